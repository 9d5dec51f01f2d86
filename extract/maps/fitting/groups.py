"""Find groups of words that a site treats alike: their vectors are close along the gradients."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import cdist

from ...support.arrays import Floats, Ints
from ..settings import MapSettings


def groupings(
    sightings: Counter[str], vectors: Floats, settings: MapSettings, anyway: int = 0
) -> Iterator[list[list[str]]]:
    """Yield each grouping that leaves far less spread than one with a group fewer, smallest first.

    Those of up to `anyway` groups are given even without such a gap.

    `vectors` is [words, roles, gradients]. A gradient mostly reflects its own edit's words, so this
    cross-validates: words are clustered on half of the gradients, and scored on the other half.
    """
    words = list(sightings)
    most = min(settings.most_groups, len(words) // settings.least_group_size)
    if most < 2 or vectors.shape[2] < 2:
        return
    even = vectors[:, :, ::2].reshape(len(words), -1)
    odd = vectors[:, :, 1::2].reshape(len(words), -1)
    points = np.hstack([even, odd])
    clustered = _weighted_sample(np.array(list(sightings.values())), settings.clustered_words)
    even_tree, odd_tree, tree = (ward(half[clustered]) for half in (even, odd, points))

    def crossed_spread(count: int) -> float:
        by_even = _spread(odd[clustered], fcluster(even_tree, count, "maxclust"))
        return by_even + _spread(even[clustered], fcluster(odd_tree, count, "maxclust"))

    for count in range(2, most + 1):
        gap = settings.group_gap
        if count <= anyway or crossed_spread(count) <= gap * crossed_spread(count - 1):
            labels = _all_labels(points, clustered, fcluster(tree, count, "maxclust"))
            yield [[words[n] for n in np.flatnonzero(labels == label)] for label in set(labels)]


def _weighted_sample(sightings: Ints, size: int) -> Ints:
    """Give about `size` indices of the commonest words, each repeated in proportion to its count.

    Ward's method takes no weights, so this is how a common word comes to count for more.
    """
    common = np.sort(np.argsort(-sightings, kind="stable")[:size])
    repeats = sightings[common] * min(1, size / sightings[common].sum())
    return common.repeat(np.ceil(repeats).astype(int))


def _all_labels(points: Floats, clustered: Ints, labels: Ints) -> Ints:
    """Label every point: the `clustered` ones as given, and the others by the nearest centre."""
    names = np.unique(labels)
    centres = np.array([points[clustered[labels == name]].mean(axis=0) for name in names])
    every: Ints = names[cdist(points, centres).argmin(axis=1)]
    every[clustered] = labels
    return every


def _spread(points: Floats, labels: Ints) -> float:
    """Add up the squared distances of the points from their group's mean."""
    groups = (points[labels == label] for label in set(labels))
    return sum(float(group.var(axis=0).sum()) * len(group) for group in groups)
