"""Decision trees, as a source of candidate rules."""

from __future__ import annotations

import warnings

import numpy as np

from ...support.arrays import at_most
from .problem import Problem, unpack

_TREES = 4
_MAX_ROWS = 12_000
_MAX_LEAVES = 200


def tree_paths(problem: Problem, seed: int, *, short: bool = False) -> list[tuple[int, ...]]:
    """The tests on the way to every node of a few trees, with their shorter tails.

    With `short`, only the last one and two tests of each, from fewer trees.
    """
    from sklearn.tree import DecisionTreeClassifier  # Importing it takes over a second.

    rows = at_most(np.flatnonzero(problem.weights), _MAX_ROWS, np.random.default_rng(seed))
    number = {bits.tobytes(): test for test, bits in enumerate(problem.tests)}
    opposite = [number.get((problem.everything & ~bits).tobytes()) for bits in problem.tests]
    # A tree takes both branches of a split, so it gets only tests that have a negation.
    usable = [test for test, other in enumerate(opposite) if other is not None and test < other]
    if not usable:
        return []
    passes = unpack(problem.tests[usable])[:, rows].T.astype(np.float32)
    labels = unpack(problem.labels)[:, rows].argmax(axis=0)
    paths: dict[tuple[int, ...], None] = {}
    for index in range(2 if short else _TREES):
        learner = DecisionTreeClassifier(
            criterion="entropy",
            max_leaf_nodes=_MAX_LEAVES,
            max_features=0.3 if index else None,
            random_state=(seed + index) % 2**32,
        )
        with warnings.catch_warnings():
            # Rows are merged words, so few of them to a role is no sign of a regression problem.
            warnings.filterwarnings("ignore", "The number of unique classes")
            tree = learner.fit(passes, labels, sample_weight=problem.weights[rows]).tree_
        stack: list[tuple[int, tuple[int, ...]]] = [(0, ())]
        while stack:
            node, path = stack.pop()
            starts = range(len(path))[-2:] if short else range(min(3, len(path)))
            paths.update(dict.fromkeys(tuple(sorted(path[start:])) for start in starts))
            if tree.children_left[node] >= 0:
                test = usable[tree.feature[node]]
                stack.append((tree.children_left[node], (*path, opposite[test] or 0)))
                stack.append((tree.children_right[node], (*path, test)))
    return list(paths)
