"""The tree over a sequence of digits (McCoy et al. 2019). Exported programs carry a copy."""

from collections.abc import Sequence
from functools import cache

from ...data.trees import FeatureLists, Node, left_right_paths, path_features


def digit_tree(words: Sequence[str]) -> Node:
    """Build the tree by merging the smallest digit with its right neighbour, over and over.

    The pair takes the neighbour's value. The last digit is never picked, and ties go to the left.
    """
    values = [int(word) for word in words]
    nodes = [Node("digit", [place], place, place + 1) for place in range(len(words))]
    while len(nodes) > 1:
        at = values.index(min(values[:-1]))
        left, right = nodes[at : at + 2]
        nodes[at : at + 2] = [Node("pair", [left, right], left.start, right.end)]
        del values[at]
    return nodes[0]


def task_features(words: Sequence[str]) -> FeatureLists:
    """Give each digit the features of its path in the tree."""
    # The tree ignores the last digit and needs only the others' ranks, so the cache stays small.
    ranked = sorted(set(words[:-1]))
    return _features_of_ranks((*(str(ranked.index(word)) for word in words[:-1]), "0"))


@cache
def _features_of_ranks(ranks: tuple[str, ...]) -> FeatureLists:
    return path_features(left_right_paths(digit_tree(ranks)))
