"""Find groups of words that a site treats alike: those whose vectors are, along the gradients."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import cdist

from ...support.arrays import Floats, Ints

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
    # Ward's method weighs a word by how often it is repeated. Rarer words join a group afterwards.
    sightings = np.array([*counts.values()])
    common = np.sort(np.argsort(-sightings, kind="stable")[:_CLUSTERED])
    shares = sightings[common] * min(1, _CLUSTERED / sightings[common].sum())
    clustered = common.repeat(np.ceil(shares).astype(int))
    halves = [vectors[:, :, n::2].reshape(len(counts), -1) for n in (0, 1)]
    points = np.hstack(halves)
    halves = [half[clustered] for half in halves]
    *trees, tree = map(ward, (*halves, points[clustered]))

    def spread(count: int) -> float:
        return sum(map(_spread, halves[::-1], (fcluster(t, count, "maxclust") for t in trees)))

    for count in range(2, most + 1):
        if spread(count) <= _GAP * spread(count - 1):
            own = np.unique(fcluster(tree, count, "maxclust"), return_inverse=True)[1]
            centres = [points[clustered[own == n]].mean(axis=0) for n in range(own.max() + 1)]
            labels = cdist(points, np.array(centres)).argmin(axis=1)
            labels[clustered] = own
            words = list(counts)
            yield [[words[n] for n in np.flatnonzero(labels == label)] for label in set(own)]


def _spread(points: Floats, labels: Ints) -> float:
    """The sum of squares around each group's mean."""
    groups = (points[labels == label] for label in set(labels))
    return sum(float(group.var(axis=0).sum()) * len(group) for group in groups)
