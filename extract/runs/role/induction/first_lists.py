"""Two ways to make a first rule list, which the search then improves."""

import warnings
from collections.abc import Iterator
from functools import reduce

import numpy as np

from ....support.arrays import Bools, Floats, at_most
from .listing import Entry, Listing, Prices
from .problem import Problem, unpack

_TREES = 4  # With this and the next three, more gives a better first list and takes longer.
_TREE_GROUPS = 12_000
_MAX_LEAVES = 200
_MAX_TESTS = 200  # The most natural ones, for covering.
_SMOOTHING = 2.0  # Purity is right words / (all words + this), so larger rules come first.


def by_covering(problem: Problem, prices: Prices, seed: int, sample: int = 4000) -> Listing:
    """Build a list greedily from a `sample` of groups: each rule is the purest for those left.

    A rule has one or two tests, and all pairs are tried. So if an exact list of such rules exists,
    this one tends to be exact too, though it may be longer.
    """
    groups = at_most(np.flatnonzero(problem.weights), sample, np.random.default_rng(seed))
    tests = np.flatnonzero(problem.costs < 2)[:_MAX_TESTS]
    passes = unpack(problem.tests[tests]).take(groups, axis=1).astype(np.float32)
    labels = problem.role_of(groups)
    weights = problem.weights[groups]
    # Between equal rules, fewer and more natural tests win. The diagonal holds the single tests.
    costs = problem.costs[tests]
    handicap = 1e-7 * (costs[:, None] + np.where(np.eye(len(tests)), 0, costs))

    def pair_counts(chosen: Bools) -> Floats:
        """Count the chosen groups' words that pass each pair of tests [tests, tests]."""
        outcomes = passes.compress(chosen, axis=1)
        both: Floats = (outcomes * weights[chosen]) @ outcomes.T
        return both

    counts_by_role = {role: pair_counts(labels == role) for role in np.unique(labels).tolist()}
    entries: list[Entry] = []
    while len(counts_by_role) > 1 and len(tests) and len(entries) < 2 * prices.max_rules:
        best = reduce(np.maximum, counts_by_role.values())  # Words of each pair's commonest role.
        total = reduce(np.add, counts_by_role.values()).astype(float)
        purity = best / (total + _SMOOTHING)
        pair = list(np.unravel_index((purity - handicap).argmax(), best.shape))
        taken = passes[pair].all(axis=0)
        if taken.all() or not taken.any():
            break
        role = np.bincount(labels[taken], weights[taken]).argmax()
        entries.append(Entry(int(role), tuple(np.unique(tests[pair]).tolist())))
        for touched in np.unique(labels[taken]).tolist():
            counts_by_role[touched] -= pair_counts(taken & (labels == touched))
        passes = passes.compress(~taken, axis=1)
        labels, weights = labels[~taken], weights[~taken]
        counts_by_role = {role: counts_by_role[role] for role in np.unique(labels).tolist()}
    entries.append(Entry(int(np.bincount(labels, weights).argmax()), ()))
    return Listing(entries, problem, prices).pruned()


def by_trees(problem: Problem, prices: Prices, seed: int) -> Listing:
    """Start from the commonest role, and put the best decision-tree path on top while that pays."""
    listing = Listing([Entry(int(problem.weigh(problem.labels).argmax()), ())], problem, prices)
    paths = list(dict.fromkeys([(), *_paths(problem, seed)]))
    passed = np.array([problem.passing(tests) for tests in paths])
    by_role = np.stack([problem.weigh(passed & label) for label in problem.labels], axis=1)
    while len(listing) < prices.max_rules:
        # A path gains the words of its commonest role, less those that were right already.
        best = int((by_role.max(axis=1) - problem.weigh(passed & ~listing.wrong)).argmax())
        longer = listing.edited(0, 0, Entry(int(by_role[best].argmax()), paths[best]))
        if longer.cost >= listing.cost:
            break
        listing = longer
    return listing


def _paths(problem: Problem, seed: int) -> Iterator[tuple[int, ...]]:
    """Yield the path of tests to each node of a few trees: whole, and minus its first 1 or 2."""
    from sklearn.tree import DecisionTreeClassifier  # Importing it takes about a second.

    groups = at_most(np.flatnonzero(problem.weights), _TREE_GROUPS, np.random.default_rng(seed))
    number = {bits.tobytes(): test for test, bits in enumerate(problem.tests)}
    opposite = [number.get((problem.everything & ~bits).tobytes(), -1) for bits in problem.tests]
    # A tree takes both branches of a split, so it gets only tests that have a negation.
    usable = [test for test, other in enumerate(opposite) if test < other]
    passes = unpack(problem.tests[usable])[:, groups].T.astype(np.float32)
    if not usable:
        return
    labels = problem.role_of(groups)
    for index in range(_TREES):
        learner = DecisionTreeClassifier(
            criterion="entropy",
            max_leaf_nodes=_MAX_LEAVES,
            max_features=None if index == 0 else 0.3,
            random_state=(seed + index) % 2**32,
        )
        with warnings.catch_warnings():
            # A group is many words, so few groups to a role is no sign of a regression problem.
            warnings.filterwarnings("ignore", "The number of unique classes")
            tree = learner.fit(passes, labels, sample_weight=problem.weights[groups]).tree_
        stack: list[tuple[int, tuple[int, ...]]] = [(0, ())]
        while stack:
            node, path = stack.pop()
            yield from (tuple(sorted(path[start:])) for start in range(3))
            if tree.children_left[node] >= 0:
                test = usable[tree.feature[node]]
                stack.append((tree.children_left[node], (*path, opposite[test])))
                stack.append((tree.children_right[node], (*path, test)))
