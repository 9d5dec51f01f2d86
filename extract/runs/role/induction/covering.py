"""A first list of one- and two-test rules: the purest rule for the words that are left, in turn.

Every pair of tests is tried, so where some such list is exact, this one tends to be, if longer.
"""

from __future__ import annotations

from functools import reduce

import numpy as np

from ....support.arrays import Bools, Floats, at_most
from .listing import Entry, Listing, Prices
from .problem import Problem, unpack

_MAX_TESTS = 200  # The most natural ones.
_DOUBT = 2.0  # A rule's purity counts so many more wrong words, so that larger rules come first.


def by_covering(problem: Problem, prices: Prices, seed: int, sample: int = 4000) -> Listing:
    """It looks at a sample of the groups."""
    groups = at_most(np.flatnonzero(problem.weights), sample, np.random.default_rng(seed))
    tests = np.flatnonzero(problem.costs < 2)[:_MAX_TESTS]
    passes = unpack(problem.tests[tests]).take(groups, axis=1).astype(np.float32)
    labels, weights = unpack(problem.labels)[:, groups].argmax(axis=0), problem.weights[groups]
    # Between equal rules, fewer and more natural tests win. The diagonal holds the single tests.
    costs = problem.costs[tests]
    handicap = 1e-7 * (costs[:, None] + costs * ~np.eye(len(tests), dtype=bool))

    def held_by(some: Bools) -> Floats:
        """[tests, tests]: how many of these groups' words pass both."""
        own = passes.compress(some, axis=1)
        both: Floats = (own * weights[some]) @ own.T
        return both

    held = {role: held_by(labels == role) for role in np.unique(labels).tolist()}
    entries: list[Entry] = []
    while len(held) > 1 and len(tests) and len(entries) < 2 * prices.max_rules:
        best, total = reduce(np.maximum, held.values()), reduce(np.add, held.values()).astype(float)
        pair = list(np.unravel_index((best / (total + _DOUBT) - handicap).argmax(), best.shape))
        taken = passes[pair].all(axis=0)
        if taken.all() or not taken.any():
            break
        role = np.bincount(labels[taken], weights[taken]).argmax()
        entries.append(Entry(int(role), tuple(np.unique(tests[pair]).tolist())))
        for touched in np.unique(labels[taken]).tolist():
            held[touched] -= held_by(taken & (labels == touched))
        passes, labels, weights = passes.compress(~taken, axis=1), labels[~taken], weights[~taken]
        held = {role: held[role] for role in np.unique(labels).tolist()}
    entries.append(Entry(int(np.bincount(labels, weights).argmax()), ()))
    return Listing(entries, problem, prices).pruned()
