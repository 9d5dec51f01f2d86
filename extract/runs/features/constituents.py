"""Work out a feature of constituents once for each node, however many paths and words lead to it.

A grammar of 200 rules offers some 30,000 features, which are a few dozen facts at the ends of
a few paths for each rule. Word by word, they would take minutes.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import lru_cache, partial
from itertools import chain

import numpy as np

from ...data.trees import Node
from ...support.arrays import Ints, renumber, spans
from ...tasks.grammars.shape import Shape, ShapeValue, Steps
from .feature import Feature

_KEPT_PATHS = 8  # A small cache is enough, as the features of one label are asked for together.


class Constituents:
    """The nodes of some shapes (parses), numbered from 1. The number 0 stands for no node."""

    def __init__(self, shapes: Sequence[Shape]) -> None:
        self._shapes = shapes
        self._nodes: list[tuple[Shape, Node | None]] = [(shapes[0], None)] if shapes else []
        self._nodes += [(shape, node) for shape in shapes for node in shape.nodes]
        self._numbers = {node: number for number, (_, node) in enumerate(self._nodes)}
        self._sizes = np.array([shape.root.end for shape in shapes], dtype=np.int64)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._shapes_with_label: dict[str, list[int]] = defaultdict(list)
        for number, shape in enumerate(shapes):
            for label in shape.labelled:
                self._shapes_with_label[label].append(number)
        # By (compute, arguments): each node's value code (-1 if not yet known), and codes by value.
        self._facts: dict[Hashable, tuple[Ints, dict[ShapeValue, int]]] = {}
        self.scope = lru_cache(_KEPT_PATHS)(self._scope)

    def with_scope(self, steps: Steps) -> list[int]:
        """Return the numbers of the shapes that have a node with the last step's label."""
        return self._shapes_with_label[steps[-1][1]] if steps else list(range(len(self._shapes)))

    def _scope(self, steps: Steps) -> tuple[Ints, Ints]:
        """Return the nodes that the steps lead to, and for each word of each shape, which one."""
        numbers = self.with_scope(steps)
        nodes = chain.from_iterable(self._shapes[number].scope(steps) for number in numbers)
        node_of = np.zeros(self._sizes.sum(), np.int64)
        words = spans(self._starts[numbers], self._sizes[numbers])
        node_of[words] = np.fromiter(map(self._numbers.__getitem__, nodes), np.int64, len(words))
        return renumber(node_of, len(self._nodes))

    def values(self, feature: Feature) -> tuple[list[ShapeValue], Ints]:
        """Return the feature's distinct values, and for each node of its scope, which it has."""
        assert feature.compute is not None
        fact = (feature.compute, feature.arguments)
        if fact not in self._facts:
            self._facts[fact] = np.full(len(self._nodes), -1, np.int32), {}
        codes, code_of_value = self._facts[fact]
        reached, _ = self.scope(feature.steps)
        new = reached[codes[reached] < 0].tolist()
        compute = partial(feature.compute, *feature.arguments)
        computed = (compute(*self._nodes[number]) for number in new)
        codes[new] = [code_of_value.setdefault(value, len(code_of_value)) for value in computed]
        used, places = renumber(codes[reached], len(code_of_value))
        values = list(code_of_value)
        return [values[code] for code in used.tolist()], places
