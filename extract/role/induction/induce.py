"""From given roles to the shortest rule list that the search can find."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from pydantic import BaseModel

from ...data.corpus import Assignment, Corpus
from ...features.catalogue import feature_named
from ...features.parsed import Parsed, feature_names
from ...schemes.language import Rule
from ...schemes.precedence import in_reading_order
from ...schemes.rule_list import RuleList
from ...support.arrays import Bools
from ...support.errors import RoleRulesError
from ...support.wording import counted, listed, percent
from ...tasks.task import Task
from .bound import attainable, lower_bound
from .candidates import candidates, telling_values
from .outlines import LINE_TESTS, search_outline
from .problem import MergedWords
from .search import Listing, Search
from .shortest import NOISE_PRICE, PATIENCE, shortest_list, work_for
from .tidy import with_sets

STYLES = ("shortest", "outline")
SHORT_LIST = 0.95  # A list that matches fewer inputs than this does not describe the roles.
_REWEIGHTINGS = 3
_BY_FEATURE = "by feature"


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
    style: str = "shortest",
) -> Induction:
    max_rules = max(60, 2 * roles.roles_used) if max_rules is None else max_rules
    search = partial(
        search_rules,
        max_rules=max_rules,
        error_budget=error_budget,
        seed=seed,
        effort=effort,
        style=style,
    )
    feature, is_equal = _equal_feature(parsed, roles, task)
    options = []
    if feature is not None:
        # The words whose role is that feature's value are given one role, which no label can be.
        labels = np.array(roles.roles, dtype=object)[roles.codes]
        labels[is_equal] = _BY_FEATURE
        joined = Assignment.of(map(list, np.split(labels, roles.offsets[1:-1])))
        found = search(parsed, joined, task, hidden).rules
        named = (
            replace(r, role=feature, from_feature=True) if r.role == _BY_FEATURE else r
            for r in found
        )
        options.append(RuleList(tuple(named), task))
    if feature is None or not is_equal.all():
        options.append(search(parsed, roles, task, hidden))
    rules = min(
        options, key=lambda r: len(r) + np.sum(~r.assign(parsed).agrees_with(roles)) / NOISE_PRICE
    )
    rules = in_reading_order(rules)
    quality = quality_of(rules, parsed, roles, max_rules, error_budget)
    further = telling_values(parsed, roles, task, hidden, _values_for(max_rules))
    if not quality.proved_minimal and (cut := [n for n, f in further.items() if f.left_out]):
        quality.statement += (
            f" Some rare values of {listed(cut)} were not tried; a higher --max-rules tries more."
        )
    return Induction(rules, quality)


def in_fixed_order(corpus: Corpus, roles: Assignment) -> tuple[Corpus, Assignment]:
    """The search breaks ties by order, so the rows of a file must not set it."""
    rows = roles.rows()
    order = sorted(range(len(corpus)), key=lambda row: (corpus.inputs[row], rows[row]))
    return corpus.take(order), Assignment.of(rows[row] for row in order)


def _equal_feature(parsed: Parsed, roles: Assignment, task: Task) -> tuple[str | None, Bools]:
    """The plainest feature that gives several whole roles, or most words'; and those words."""
    best: tuple[str | None, Bools] = None, np.zeros(parsed.word_count, bool)
    for name in sorted(
        feature_names(parsed), key=lambda n: feature_named(n).cost_in(parsed.grammar)
    ):
        own = RuleList((Rule(name, from_feature=True),), task).assign(parsed)
        is_equal = own.agrees_with(roles)
        named = set(roles.codes[is_equal].tolist())
        named -= set(roles.codes[~is_equal].tolist()) if is_equal.mean() <= 0.5 else set()
        if len(named) > 1 and is_equal.sum() > best[1].sum():
            best = name, is_equal
    return best


def _values_for(max_rules: int) -> int:
    return max(120, 2 * max_rules)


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
    style: str = "shortest",
) -> RuleList:
    """`error_budget` is the share of words that may be wrong. None lets the data decide."""
    if max_rules < 1:
        raise RoleRulesError("a list has at least its default rule, so the limit must be 1 or more")
    if error_budget is not None and not 0 <= error_budget <= 1:
        raise RoleRulesError(f"the error budget is a share from 0 to 1, not {error_budget}")
    if style not in STYLES:
        raise RoleRulesError(f"there is no style {style!r}; there are {listed(STYLES)}")
    budget = None if error_budget is None else int(error_budget * parsed.word_count)
    further = telling_values(parsed, roles, task, hidden, _values_for(max_rules))
    tests = candidates(parsed, task, hidden, further)
    if style == "outline":
        return search_outline(
            parsed,
            roles,
            task,
            tests,
            max_rules=max_rules,
            budget=budget,
            seed=seed,
            effort=effort,
            polish=polish,
        )
    rows = MergedWords.of(parsed, roles, tests, is_exact=budget == 0)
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
            search.adopt(listing), work_for(search.problem, effort) / _REWEIGHTINGS, PATIENCE
        )
        still_wrong = errors_by_word(trial)
        if len(set(parsed.input_of[still_wrong].tolist())) < np.count_nonzero(in_input):
            listing, wrong = trial, still_wrong
    return listing


def quality_of(
    rules: RuleList, parsed: Parsed, roles: Assignment, max_rules: int, budget: float | None
) -> Quality:
    features = feature_names(parsed)
    right = rules.assign(parsed).agrees_with(roles)
    exceptions = int((~right).sum())
    exact_match = 1 - len(set(parsed.input_of[~right].tolist())) / len(parsed)
    bound = lower_bound([parsed.column(name).codes[right] for name in features], roles.codes[right])
    if any(rule.from_feature for rule in rules.rules):  # Such a rule serves many roles.
        bound = min(len(rules), 2)
    ceiling = float(attainable(parsed, roles, features).mean())
    at_limit = len(rules) >= max_rules and exceptions > 0
    # Below the limit, a few wrong words in many inputs are noise, or what the budget allowed.
    is_close = not at_limit and 1 - right.mean() <= max(budget or 0, 1 - SHORT_LIST)
    short_list_found = is_close or exact_match >= SHORT_LIST
    scope = "over these features " + (
        "gets the same words right" if exceptions else "gives these words their roles"
    )
    # A bound over the words that it gets right proves little while more of them could be.
    is_proved = bound == len(rules) and right.mean() >= ceiling
    if is_proved:
        sentences = [f"Proved minimal: no shorter list {scope}."]
    else:
        sentences = [f"Best found: no list of fewer than {counted(bound, 'rule')} {scope}."]
    if rules.is_outline:
        below = [test for rule in rules.rules for test in rule.tests[rule.headed :]]
        sentences.insert(
            0,
            f"The outline has {counted(len(rules), 'line')}, with {counted(len(below), 'test')} "
            f"below the headings, {sum(test.negated for test in below)} of them negated. A line "
            f"may have at most {LINE_TESTS} tests, so --style shortest may need fewer rules, or "
            "match more.",
        )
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
        proved_minimal=is_proved,
        exceptions=exceptions,
        ceiling=ceiling,
        at_limit=at_limit,
        short_list_found=short_list_found,
        statement=" ".join(sentences),
    )
