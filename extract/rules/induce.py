"""From given roles to the shortest rule list that the search can find."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from ..corpus.corpus import Assignment
from ..support.arrays import Bools
from ..support.errors import RoleRulesError
from ..support.wording import counted, percent
from ..syntax.features.catalogue import feature_names
from ..syntax.parsed import Parsed
from ..tasks.task import Task
from .bound import attainable, lower_bound
from .candidates import candidates
from .precedence import in_reading_order
from .problem import MergedWords, Problem
from .rule_list import RuleList
from .search import Listing, Prices, Search
from .tidy import with_sets
from .trees import tree_paths

# Writing a rule down takes about as many bits as listing this many exceptions, so a rule that
# mends fewer words is more likely to describe noise than structure.
NOISE_PRICE = 3.5
EXACT_PRICE = 0.5
SHORT_LIST = 0.95  # A list that matches fewer inputs than this does not describe the roles.
_WORK = 3e9
_PATIENCE = 1500
_REWEIGHTINGS = 3


class Quality(BaseModel):
    """How good an induced list is, on the data that it was induced from."""

    lower_bound: int
    proved_minimal: bool
    exceptions: int  # Words to which the list gives another role.
    ceiling: float  # The share of words that any list over these features could get right.
    at_limit: bool
    short_list_found: bool
    statement: str


@dataclass(frozen=True)
class Induction:
    rules: RuleList
    quality: Quality

    def __str__(self) -> str:
        return f"{self.rules}\n\n{self.quality.statement}"

    __repr__ = __str__


def induce_rules(
    parsed: Parsed,
    roles: Assignment,
    task: Task,
    hidden: Collection[str],
    *,
    max_rules: int | None = None,
    error_budget: float | None = None,
    seed: int = 0,
    effort: float = 1.0,
) -> Induction:
    max_rules = max(60, 2 * roles.roles_used) if max_rules is None else max_rules
    rules = search_rules(
        parsed,
        roles,
        task,
        hidden,
        max_rules=max_rules,
        error_budget=error_budget,
        seed=seed,
        effort=effort,
    )
    rules = in_reading_order(rules)
    return Induction(rules, quality_of(rules, parsed, roles, max_rules, error_budget))


def search_rules(
    parsed: Parsed,
    roles: Assignment,
    task: Task,
    hidden: Collection[str],
    *,
    max_rules: int,
    error_budget: float | None = None,
    seed: int = 0,
    effort: float = 1.0,
    polish: bool = True,
) -> RuleList:
    """`error_budget` is the share of words that may be wrong. None lets the data decide."""
    if max_rules < 1:
        raise RoleRulesError("a list has at least its default rule, so the limit must be 1 or more")
    if error_budget is not None and not 0 <= error_budget <= 1:
        raise RoleRulesError(f"the error budget is a share from 0 to 1, not {error_budget}")
    rows = MergedWords.of(parsed, roles, candidates(parsed, task, hidden))
    budget = None if error_budget is None else int(error_budget * parsed.word_count)
    listing = shortest_list(rows.problem(), max_rules, budget, seed, effort)

    def errors_by_word(listing: Listing) -> Bools:
        return ~listing.as_rules(rows.found, roles.roles, task).assign(parsed).agrees_with(roles)

    if polish and budget is None and len(listing) == max_rules:
        listing = _for_whole_inputs(listing, rows, parsed, errors_by_word, seed, effort)
    if polish:
        listing = Search(listing.problem, listing.prices, seed).polish(listing)
    return with_sets(listing.as_rules(rows.found, roles.roles, task), parsed)


def _for_whole_inputs(
    listing: Listing,
    rows: MergedWords,
    parsed: Parsed,
    errors_by_word: Callable[[Listing], Bools],
    seed: int,
    effort: float,
) -> Listing:
    """Where the limit leaves errors, gather them in few inputs, since exact match counts inputs.

    A word weighs more when the rest of its input is right.
    """
    wrong = errors_by_word(listing)
    for attempt in range(_REWEIGHTINGS if wrong.sum() > listing.problem.unavoidable else 0):
        in_input = np.bincount(parsed.input_of, wrong)
        others = in_input[parsed.input_of] - wrong
        search = Search(rows.problem(np.where(others == 0, 4, 1)), listing.prices, seed + attempt)
        trial = search.improve(
            search.adopt(listing), _work(search.problem, effort) / _REWEIGHTINGS, _PATIENCE
        )
        still_wrong = errors_by_word(trial)
        if len(set(parsed.input_of[still_wrong].tolist())) < np.count_nonzero(in_input):
            listing, wrong = trial, still_wrong
    return listing


def _work(problem: Problem, effort: float) -> float:
    """A larger problem gets more, but not in proportion."""
    return effort * _WORK * math.sqrt(max(1.0, len(problem.block_weights) / 400))


def shortest_list(
    problem: Problem, max_rules: int, budget: int | None, seed: int, effort: float
) -> Listing:
    patience = round(min(1.0, effort) * min(_PATIENCE, 200 + problem.tests.size))
    work = _work(problem, effort)
    prices = Prices(NOISE_PRICE, 0, max_rules)
    if budget is not None:
        prices = Prices(EXACT_PRICE, max(budget, problem.unavoidable), max_rules)
    search = Search(problem, prices, seed)
    listing = search.improve(search.from_pool(tree_paths(problem, seed)), work / 3, patience)
    if budget is None and listing.wrong.any() and len(listing) < max_rules:
        # What is still wrong is not worth a rule. Giving it up spares trying again and again.
        search = Search(problem.without(listing.wrong), prices, seed)
    listing = search.improve(search.adopt(listing), search.beam.work + work * 2 / 3, patience)
    listing = Search(problem, prices, seed).adopt(listing)
    if budget is None and not problem.unavoidable and 0 < listing.errors <= 5 * len(listing):
        return _made_exact(listing, seed, work / 3, patience) or listing
    return listing


def _made_exact(listing: Listing, seed: int, work: float, patience: int) -> Listing | None:
    """With few errors and no sign of noise, a few more rules may remove them all."""
    problem, limit = listing.problem, listing.prices.max_rules
    # In little data a true rule may cover only a word or two, so there any number may be added.
    is_little = problem.count(problem.everything) < 50 * len(listing)
    room = limit if is_little else min(limit, len(listing) + 2 + len(listing) // 5)
    search = Search(problem, Prices(EXACT_PRICE, 0, room), seed)
    exact = search.improve(search.adopt(listing), work, patience)
    return None if exact.errors else exact


def quality_of(
    rules: RuleList, parsed: Parsed, roles: Assignment, max_rules: int, budget: float | None
) -> Quality:
    features = feature_names(parsed)
    right = rules.assign(parsed).agrees_with(roles)
    exceptions = int((~right).sum())
    exact_match = 1 - len(set(parsed.input_of[~right].tolist())) / len(parsed)
    bound = lower_bound([parsed.column(name).codes[right] for name in features], roles.codes[right])
    ceiling = float(attainable(parsed, roles, features).mean())
    at_limit = len(rules) >= max_rules and exceptions > 0
    # Below the limit, a few wrong words in many inputs are noise, or what the budget allowed.
    is_close = not at_limit and 1 - right.mean() <= max(budget or 0, 1 - SHORT_LIST)
    short_list_found = is_close or exact_match >= SHORT_LIST
    scope = "over these features " + (
        "gets the same words right" if exceptions else "gives these words their roles"
    )
    if bound == len(rules):
        sentences = [f"Proved minimal: no shorter list {scope}."]
    else:
        sentences = [f"Best found: no list of fewer than {counted(bound, 'rule')} {scope}."]
    if not short_list_found:
        sentences.insert(
            0,
            f"No short list was found: {'at the limit of' if at_limit else 'with'} "
            f"{counted(len(rules), 'rule')}, the list "
            f"matches only {percent(exact_match)} of the inputs that it was induced from.",
        )
    if exceptions:
        sentences.append(f"It leaves {counted(exceptions, 'word')} as exceptions.")
    if ceiling < 1:
        sentences.append(
            "Words with identical features carry different roles, so no list can get more than "
            f"{percent(ceiling, 2)} of the words right."
        )
    return Quality(
        lower_bound=bound,
        proved_minimal=bound == len(rules),
        exceptions=exceptions,
        ceiling=ceiling,
        at_limit=at_limit,
        short_list_found=short_list_found,
        statement=" ".join(sentences),
    )
