"""A first list of one- and two-test rules: the purest rule for the words that are left, in turn.

Every pair of tests is tried, so where some such list is exact, this one tends to be, if longer.
"""

from __future__ import annotations

from functools import reduce

import numpy as np

from ...support.arrays import Bools, Floats, at_most
from .problem import unpack
from .search import Entry, Listing, Search

_MAX_TESTS = 200  # The most natural ones.
_DOUBT = 2.0  # A rule's purity counts so many more wrong words, so that larger rules come first.


def by_covering(search: Search, sample: int = 4000) -> Listing:
    """It looks at so many of the rows."""
    problem = search.problem
    rows = at_most(np.flatnonzero(problem.weights), sample, search.random)
    tests = np.flatnonzero(problem.costs < 2)[:_MAX_TESTS]
    passes = unpack(problem.tests[tests]).take(rows, axis=1).astype(np.float32)
    labels, weights = unpack(problem.labels)[:, rows].argmax(axis=0), problem.weights[rows]
    # Between equal rules, fewer and more natural tests win. The diagonal holds the single tests.
    costs = problem.costs[tests]
    handicap = 1e-7 * (costs[:, None] + costs * ~np.eye(len(tests), dtype=bool))
    entries: list[Entry] = []

    def held_by(rows: Bools) -> Floats:
        """[tests, tests]: the weight of these rows that passes both."""
        own = passes.compress(rows, axis=1)
        both: Floats = (own * weights[rows]) @ own.T
        return both

    held = {role: held_by(labels == role) for role in np.unique(labels).tolist()}
    while (
        len(set(labels.tolist())) > 1 and len(tests) and len(entries) < 2 * search.prices.max_rules
    ):
        best, total = reduce(np.maximum, held.values()), reduce(np.add, held.values()).astype(float)
        pair = np.unravel_index((best / (total + _DOUBT) - handicap).argmax(), best.shape)
        taken = passes[list(pair)].all(axis=0)
        if taken.all() or not taken.any():
            break
        role = np.bincount(labels[taken], weights[taken]).argmax()
        entries.append(search.entry(int(role), sorted(set(tests[list(pair)].tolist()))))
        for touched in np.unique(labels[taken]).tolist():
            held[touched] -= held_by(taken & (labels == touched))
        passes, labels, weights = passes.compress(~taken, axis=1), labels[~taken], weights[~taken]
    entries.append(search.entry(int(np.bincount(labels, weights).argmax()), ()))
    return search.prune(Listing(entries, problem, search.prices))
