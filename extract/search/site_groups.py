"""Find groups of words that a site treats alike: those whose vectors are, along the gradients."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward

from ..support.arrays import Floats, Ints

MOST_GROUPS = 8
_LEAST_SIZE = 3  # Of a group, on average. A few words can fall into pairs by chance.
# A further group must leave at most so much of the spread. Cutting evenly spread words leaves a
# quarter or more, so that makes no groups.
_GAP = 0.2
_CLUSTERED = 500  # Points, about. The time grows with their square.


def groupings(counts: Counter[str], vectors: Floats) -> Iterator[list[list[str]]]:
    """Those with a clear gap, the smallest first. `vectors` is [words, roles, gradients].

    A gradient knows only its own edit's words well, so groups that are formed along half of the
    gradients must hold along the other half.
    """
    if (most := min(MOST_GROUPS, len(counts) // _LEAST_SIZE)) < 2 or vectors.shape[2] < 2:
        return
    # Ward's method weighs a word by how often it is repeated.
    shares = np.array([*counts.values()]) * min(1, _CLUSTERED / counts.total())
    repeats = np.ceil(shares).astype(int)
    halves = [vectors[:, :, n::2].reshape(len(counts), -1).repeat(repeats, 0) for n in (0, 1)]
    *trees, tree = map(ward, (*halves, np.hstack(halves)))

    def spread(count: int) -> float:
        return sum(map(_spread, halves[::-1], (fcluster(t, count, "maxclust") for t in trees)))

    for count in range(2, most + 1):
        if spread(count) <= _GAP * spread(count - 1):
            labels = dict(
                zip(counts, fcluster(tree, count, "maxclust")[np.cumsum(repeats) - 1], strict=True)
            )
            yield [[word for word in labels if labels[word] == n] for n in set(labels.values())]


def _spread(points: Floats, labels: Ints) -> float:
    """The sum of squares around each group's mean."""
    groups = (points[labels == label] for label in set(labels))
    return sum(float(group.var(axis=0).sum()) * len(group) for group in groups)
