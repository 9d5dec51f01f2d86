"""The nodes and words of many parses as arrays, so that one operation serves them all."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import chain, pairwise

import numpy as np

from ..data.trees import Node
from ..support.arrays import Bools, Ints, renumber
from ..tasks.grammars.shape import Shape, Steps

NONE = -1  # No node. Every array has a last entry for it.
_KEPT = 8  # The features of one label are asked for together.


class Forest:
    """A word is a node too, with its class as its label. Nodes are numbered level by level.

    `label` and `alias` are places in `names`, `start` and `end` count the words of the node's own
    parse, and `index` its siblings from 1. `leaves` has the words, shape after shape.
    """

    def __init__(self, shapes: Sequence[Shape]) -> None:
        nodes: list[Node | int] = [shape.root for shape in shapes]
        parents, owners, levels = [NONE] * len(nodes), list(range(len(nodes))), [0]
        while levels[-1] < len(nodes):
            levels.append(len(nodes))
            for number in range(levels[-2], levels[-1]):
                if isinstance(node := nodes[number], Node):
                    nodes += node.children
                    parents += [number] * len(node.children)
                    owners += [owners[number]] * len(node.children)
        self._levels = [slice(*ends) for ends in pairwise(levels)][1:]
        self.parent: Ints = np.array([*parents, NONE])
        self.is_word: Bools = np.array([*(isinstance(node, int) for node in nodes), False])
        inner, words = [n for n in nodes if isinstance(n, Node)], np.flatnonzero(self.is_word)
        classes = list(chain.from_iterable(shape.classes for shape in shapes))
        labels, aliases = [n.label for n in inner], [n.alias or n.label for n in inner]
        self.names = list(dict.fromkeys(chain(classes, labels, aliases)))
        self._codes = {name: code for code, name in enumerate(self.names)}

        def merged(of_inner: Sequence[int], of_words: Ints) -> Ints:
            values = np.full(len(self.parent), NONE)
            values[:-1][~self.is_word[:-1]], values[words] = of_inner, of_words
            return values

        positions = np.array([node for node in nodes if isinstance(node, int)], dtype=np.int64)
        self.start = merged([node.start for node in inner], positions)
        self.end = merged([node.end for node in inner], positions + 1)
        sizes = self.end[: len(shapes)]
        places = (np.cumsum(sizes) - sizes)[np.array(owners, dtype=np.int64)[words]] + positions
        self.leaves = np.empty_like(words)
        self.leaves[places] = words
        code = self._codes.__getitem__
        of_words = np.array([*map(code, classes)], dtype=np.int64)[places]
        self.label, self.alias = (merged([*map(code, n)], of_words) for n in (labels, aliases))
        numbers = np.arange(len(self.parent))
        # Parents stand in order, so each node's children are one run.
        self.first_child, self.past_children = (
            np.searchsorted(self.parent[:-1], numbers, side) for side in ("left", "right")
        )
        self.index = np.where(self.parent < 0, 1, numbers - self.first_child[self.parent] + 1)
        self.step = lru_cache(_KEPT)(self._step)
        self.scope = lru_cache(_KEPT)(self._scope)
        self.reached = lru_cache(_KEPT)(self._reached)
        self._numbers = np.r_[numbers[:-1], NONE]
        self.heads = cache(self._heads)

    def named(self, name: str, *, words: bool = False) -> Bools:
        """Which nodes are constituents with this label, or else words of this class."""
        found: Bools = (self.label == self._codes.get(name, -2)) & (self.is_word == words)
        return found

    def among(self, wanted: Iterable[str]) -> Bools:
        """Which of `names` are these."""
        found = np.zeros(len(self.names), dtype=bool)
        found[[self._codes[name] for name in wanted if name in self._codes]] = True
        return found

    def _scope(self, steps: Steps) -> Ints:
        """As `Shape.scope`, for each of `leaves`."""
        if not steps:
            return self.nearest(self.parent < 0)[self.leaves]
        origins = self.scope(steps[:-1]) if steps[:-1] else self.leaves
        return self.step(*steps[-1])[origins]

    def _reached(self, steps: Steps) -> Ints:
        """The distinct nodes of that scope, in order."""
        return renumber(self.scope(steps) + 1, len(self.parent))[0] - 1

    def _step(self, side: str, label: str) -> Ints:
        """From each node, the nearest such ancestor, or sibling of it or of an ancestor."""
        wanted, parent = self.named(label), self.parent
        if not side:
            return self._inherited(np.where(wanted[parent], parent, NONE))
        found, before = np.r_[np.flatnonzero(wanted), NONE], np.cumsum(wanted)
        left, right = (
            np.where((parent[other] == parent) & (parent >= 0), other, NONE)
            for other in (found[before - wanted - 1], found[before])
        )
        own = {"left": left, "right": right}.get(side)
        return self._inherited(np.where(left < 0, right, left) if own is None else own)

    def _inherited(self, values: Ints) -> Ints:
        """A node without a value takes its parent's."""
        for level in self._levels:
            own = values[level]
            np.copyto(own, values[self.parent[level]], where=own < 0)
        return values

    def nearest(self, wanted: Bools) -> Ints:
        """For each node, the nearest of these among itself and its ancestors."""
        return self._inherited(np.where(wanted, self._numbers, NONE))

    def sums(self, counted: Bools) -> Ints:
        """For each node, how many of these are among itself and its ancestors."""
        total = counted.astype(np.int64)
        for level in self._levels:
            total[level] += total[self.parent[level]]
        return total

    def _heads(self, word_class: str) -> Ints:
        """As `Shape.head`: for each node, the position of its word of this class."""
        last = len(self.parent) - 1
        best = np.where(self.named(word_class, words=True), self._numbers, last)
        for level in reversed(self._levels):
            np.minimum.at(best, self.parent[level], best[level].copy())
        return self.start[best].astype(np.int16)
