"""A first list of rules of any length, from the paths in decision trees."""

from __future__ import annotations

import warnings
from collections.abc import Iterator

import numpy as np

from ....support.arrays import at_most
from .listing import Entry, Listing, Prices
from .problem import Problem, unpack

_TREES = 4
_SAMPLE = 12_000  # Groups.
_MAX_LEAVES = 200


def by_trees(problem: Problem, prices: Prices, seed: int) -> Listing:
    """Start from the commonest role, and put the most useful path on top, while that pays."""
    listing = Listing([Entry(int(problem.weigh(problem.labels).argmax()), ())], problem, prices)
    paths = list(dict.fromkeys([(), *_paths(problem, seed)]))
    passed = np.array([problem.passing(tests) for tests in paths])
    held = np.stack([problem.weigh(passed & label) for label in problem.labels], axis=1)
    while len(listing) < prices.max_rules:
        best = int((held.max(axis=1) - problem.weigh(passed & ~listing.wrong)).argmax())
        longer = listing.edited(0, 0, Entry(int(held[best].argmax()), paths[best]))
        if longer.cost >= listing.cost:
            break
        listing = longer
    return listing


def _paths(problem: Problem, seed: int) -> Iterator[tuple[int, ...]]:
    """The tests on the way to every node of a few trees, also without the first one or two."""
    from sklearn.tree import DecisionTreeClassifier  # Importing it takes about a second.

    groups = at_most(np.flatnonzero(problem.weights), _SAMPLE, np.random.default_rng(seed))
    number = {bits.tobytes(): test for test, bits in enumerate(problem.tests)}
    opposite = [number.get((problem.everything & ~bits).tobytes(), -1) for bits in problem.tests]
    # A tree takes both branches of a split, so it gets only tests that have a negation.
    usable = [test for test, other in enumerate(opposite) if test < other]
    passes = unpack(problem.tests[usable])[:, groups].T.astype(np.float32)
    labels = unpack(problem.labels)[:, groups].argmax(axis=0)
    for index in range(_TREES if usable else 0):
        learner = DecisionTreeClassifier(
            criterion="entropy",
            max_leaf_nodes=_MAX_LEAVES,
            max_features=0.3 if index else None,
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
