"""Work out a feature of constituents once for each node, however many paths and words lead to it.

A grammar of 200 rules offers some 30,000 features, which are a few dozen facts at the ends of
a few paths for each rule. Word by word, they would take minutes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import lru_cache, partial
from itertools import chain, starmap

import numpy as np

from ...data.trees import Node
from ...support.arrays import Ints, renumber, spans
from ...tasks.grammars.shape import Shape, ShapeValue, Steps
from .feature import Feature

_KEPT_PATHS = 8  # The features of one label are asked for together.


class Constituents:
    """The nodes of some shapes, numbered from 1. The number 0 stands for no node."""

    def __init__(self, shapes: Sequence[Shape]) -> None:
        self._shapes = shapes
        self._nodes: list[tuple[Shape, Node | None]] = [(shape, None) for shape in shapes[:1]]
        self._nodes += [(shape, node) for shape in shapes for node in shape.nodes]
        self._numbers = {node: number for number, (_, node) in enumerate(self._nodes)}
        self._sizes = np.array([shape.root.end for shape in shapes], dtype=np.int64)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._having: dict[str, list[int]] = defaultdict(list)
        for number, shape in enumerate(shapes):
            for label in shape.labelled:
                self._having[label].append(number)
        # For each fact: each node's value as a code, or -1 until it is asked for, and the codes.
        self._facts: dict[Hashable, tuple[Ints, dict[ShapeValue, int]]] = {}
        self.scope = lru_cache(_KEPT_PATHS)(self._scope)

    def with_scope(self, steps: Steps) -> list[int]:
        """The numbers of the shapes in which the steps might lead somewhere."""
        return self._having[steps[-1][1]] if steps else [*range(len(self._shapes))]

    def _scope(self, steps: Steps) -> tuple[Ints, Ints]:
        """The nodes that the steps lead to, and for each word of each shape, which of those."""
        numbers = self.with_scope(steps)
        nodes = chain.from_iterable(self._shapes[number].scope(steps) for number in numbers)
        found = np.zeros(self._sizes.sum(), np.int64)
        words = spans(self._starts[numbers], self._sizes[numbers])
        found[words] = np.fromiter(map(self._numbers.__getitem__, nodes), np.int64, len(words))
        return renumber(found, len(self._nodes))

    def values(self, feature: Feature) -> tuple[list[ShapeValue], Ints]:
        """The feature's distinct values, and for each node of its scope, which of those."""
        compute, arguments = feature.compute, feature.arguments
        assert compute is not None
        if (compute, arguments) not in self._facts:
            self._facts[compute, arguments] = np.full(len(self._nodes), -1, np.int32), {}
        codes, numbers = self._facts[compute, arguments]
        reached = self.scope(feature.steps)[0]
        new = reached[codes[reached] < 0].tolist()
        found = starmap(partial(compute, *arguments), map(self._nodes.__getitem__, new))
        codes[new] = [numbers.setdefault(value, len(numbers)) for value in found]
        used, places = renumber(codes[reached], len(numbers))
        values = list(numbers)
        return [values[code] for code in used.tolist()], places
