"""The shortest list: what a rule costs, and how long to search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....data.corpus import Assignment
from ....support.arrays import Bools
from ....support.errors import RoleRulesError
from ....support.wording import listed
from ...features.parsed import Parsed
from ...schemes.language import Rule
from ...schemes.rule_list import RuleList
from .candidates import Candidate
from .first_lists import by_covering, by_trees
from .listing import Listing, Prices
from .problem import Problem, WordGroups
from .search import improved

STYLES = ("shortest", "outline")
# Writing a rule down takes about as many bits as listing this many exceptions, so a rule that
# mends fewer words is more likely to describe noise than structure.
NOISE_PRICE = 3.5
_EXACT_PRICE = 0.5  # Less than a word, so that a rule pays if it mends one.
_WORK = 3e9  # At an effort of 1. It takes about ten seconds.
_PATIENCE = 1500  # The most tries without a gain. More seldom find a shorter list.
_REWEIGHTINGS = 3  # They share the work of one search.


@dataclass(frozen=True)
class RuleOptions:
    """The limits and the effort of a search for rules."""

    max_rules: int
    error_budget: float | None = None  # The share of words that may be wrong. See `budget`.
    style: str = "shortest"
    seed: int = 0
    effort: float = 1.0
    polish: bool = True  # Whether to simplify the rules for a reader, which takes time.
    features: tuple[str, ...] = ()  # Those that tests may use besides the usual ones.

    def __post_init__(self) -> None:
        if self.max_rules < 1:
            raise RoleRulesError(
                "a list has at least its default rule, so the limit must be 1 or more"
            )
        budget = self.error_budget
        if budget is not None and not 0 <= budget <= 1:
            raise RoleRulesError(f"the error budget is a share from 0 to 1, not {budget}")
        if self.style not in STYLES:
            raise RoleRulesError(f"there is no style {self.style!r}; there are {listed(STYLES)}")

    def budget(self, words: int) -> int | None:
        """Return how many of so many words may be wrong, or None if the data decide."""
        return None if self.error_budget is None else int(self.error_budget * words)


def flat_list(
    parsed: Parsed, roles: Assignment, tests: Sequence[Candidate], options: RuleOptions
) -> list[Rule]:
    """Search for the shortest list without headings that gives these roles, from these tests."""
    budget = options.budget(parsed.word_count)
    groups = WordGroups.of(parsed, roles, tests, is_exact=budget == 0)
    listing = shortest_list(groups.problem(), options, budget)
    is_cut_short = len(listing) == options.max_rules and listing.wrong.any()
    if options.polish and budget is None and is_cut_short:
        listing = _for_whole_inputs(listing, groups, parsed, roles, options)
    final = listing.polished() if options.polish else listing
    return final.rules(groups.candidates, roles.roles)


def shortest_list(
    problem: Problem, options: RuleOptions, budget: int | None, max_tests: int | None = None
) -> Listing:
    """Make a first list and improve it. Up to `budget` words may be wrong.

    With no budget, a rule is kept only if it mends about `NOISE_PRICE` words or more, unless a few
    further rules make the list exact.
    """
    seed = options.seed
    work = _work(problem, options)
    patience = round(min(1.0, options.effort) * min(_PATIENCE, 200 + problem.tests.size))
    prices = Prices(NOISE_PRICE, 0, options.max_rules, max_tests)
    if budget is not None:
        prices = prices._replace(rule=_EXACT_PRICE, budget=max(budget, problem.unavoidable))
    first = by_covering(problem, prices, seed) if max_tests else by_trees(problem, prices, seed)
    listing = improved(first, seed, work / 3, patience)
    if budget is None and len(listing) < prices.max_rules:
        # What is still wrong is not worth a rule. Giving it up spares trying again and again.
        listing = Listing(listing.entries, problem.without(listing.wrong), prices)
    listing = Listing(improved(listing, seed + 1, work * 2 / 3, patience).entries, problem, prices)
    is_nearly_exact = 0 < listing.errors <= 5 * max(len(listing), len(problem.labels))
    if budget is not None or problem.unavoidable or not is_nearly_exact:
        return listing
    # With few errors and no sign of noise, a few more rules may remove them all. In little data a
    # true rule may cover only a word or two, so there any number may be added.
    is_little = problem.count(problem.everything) < 50 * len(listing)
    room = prices.max_rules if is_little else min(prices.max_rules, 2 + len(listing) * 6 // 5)
    exact = Listing(listing.entries, problem, Prices(_EXACT_PRICE, 0, room, max_tests))
    exact = improved(exact, seed, work / 3, patience)
    return listing if exact.errors else exact


def _work(problem: Problem, options: RuleOptions) -> float:
    """Return the work that a search may spend. It grows as the root of a large problem's size."""
    return options.effort * _WORK * math.sqrt(max(1.0, len(problem.block_weights) / 400))


def _for_whole_inputs(
    listing: Listing, groups: WordGroups, parsed: Parsed, roles: Assignment, options: RuleOptions
) -> Listing:
    """Move the errors that `max_rules` forces into few inputs, since exact match counts inputs.

    A word weighs more when the rest of its input is right.
    """

    def wrong_words(listing: Listing) -> Bools:
        rules = RuleList(tuple(listing.rules(groups.candidates, roles.roles)), parsed.task)
        return ~rules.assign(parsed).agrees_with(roles)

    for attempt in range(_REWEIGHTINGS):
        wrong = wrong_words(listing)
        in_input = np.bincount(parsed.input_of, wrong)  # [inputs]: how many words are wrong.
        is_rest_right = in_input[parsed.input_of] == np.where(wrong, 1, 0)
        problem = groups.problem(np.where(is_rest_right, 4, 1))
        start = Listing(listing.entries, problem, listing.prices)
        work = _work(problem, options) / _REWEIGHTINGS
        trial = improved(start, options.seed + attempt, work, _PATIENCE)
        if len(np.unique(parsed.input_of[wrong_words(trial)])) < np.count_nonzero(in_input):
            listing = trial
    return listing
