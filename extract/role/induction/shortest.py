"""The shortest list for one problem: what a rule costs, and how long to search."""

from __future__ import annotations

import math

from .covering import by_covering
from .problem import Problem
from .search import Listing, Prices, Search
from .trees import tree_paths

# Writing a rule down takes about as many bits as listing this many exceptions, so a rule that
# mends fewer words is more likely to describe noise than structure.
NOISE_PRICE = 3.5
EXACT_PRICE = 0.5
_WORK = 3e9
PATIENCE = 1500


def work_for(problem: Problem, effort: float) -> float:
    """A larger problem gets more, but not in proportion."""
    return effort * _WORK * math.sqrt(max(1.0, len(problem.block_weights) / 400))


def shortest_list(
    problem: Problem,
    max_rules: int,
    budget: int | None,
    seed: int,
    effort: float,
    max_tests: int | None = None,
) -> Listing:
    patience = round(min(1.0, effort) * min(PATIENCE, 200 + problem.tests.size))
    work = work_for(problem, effort)
    prices = Prices(NOISE_PRICE, 0, max_rules, max_tests)
    if budget is not None:
        prices = Prices(EXACT_PRICE, max(budget, problem.unavoidable), max_rules, max_tests)
    search = Search(problem, prices, seed)
    starts = [search.from_pool(tree_paths(problem, seed, short=max_tests is not None))]
    if max_tests is not None:
        starts.append(by_covering(search))
        if not all(start.is_hopeless for start in starts):
            starts = [search.improve(start, 0, 0) for start in starts]
    listing = search.improve(min(starts, key=lambda start: start.cost), work / 3, patience)
    if budget is None and listing.wrong.any() and len(listing) < max_rules:
        # What is still wrong is not worth a rule. Giving it up spares trying again and again.
        search = Search(problem.without(listing.wrong), prices, seed)
    listing = search.improve(search.adopt(listing), search.beam.work + work * 2 / 3, patience)
    listing = Search(problem, prices, seed).adopt(listing)
    is_nearly_exact = 0 < listing.errors <= 5 * max(len(listing), len(problem.labels))
    if budget is None and not problem.unavoidable and is_nearly_exact:
        return _made_exact(listing, seed, work / 3, patience) or listing
    return listing


def _made_exact(listing: Listing, seed: int, work: float, patience: int) -> Listing | None:
    """With few errors and no sign of noise, a few more rules may remove them all."""
    problem, limit = listing.problem, listing.prices.max_rules
    # In little data a true rule may cover only a word or two, so there any number may be added.
    is_little = problem.count(problem.everything) < 50 * len(listing)
    room = limit if is_little else min(limit, len(listing) + 2 + len(listing) // 5)
    search = Search(problem, Prices(EXACT_PRICE, 0, room, listing.prices.max_tests), seed)
    exact = search.improve(search.adopt(listing), work, patience)
    return None if exact.errors else exact
