"""A parse with its words' classes, and values that such a parse leaves for the words to settle."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

from ...data.trees import Node

Value = int | str | None
# (side, label) pairs that lead to a constituent.
# The side is "left", "right", "other" for either, or "" for upwards.
Steps = tuple[tuple[str, str], ...]


class WordAt(NamedTuple):
    """The value is whichever word stands at this position."""

    position: int


class CountOf(NamedTuple):
    """The value is how many of these positions hold the word."""

    word: str
    positions: tuple[int, ...]


class Spelled(NamedTuple):
    """The value is these parts, joined by spaces. A number stands for the word at that position."""

    parts: tuple[str | int, ...]


ShapeValue = Value | WordAt | CountOf | Spelled


def settled(value: ShapeValue, words: Sequence[str]) -> Value:
    if isinstance(value, WordAt):
        return words[value.position]
    if isinstance(value, CountOf):
        return sum(words[position] == value.word for position in value.positions)
    if isinstance(value, Spelled):
        return " ".join(part if isinstance(part, str) else words[part] for part in value.parts)
    return value


class Shape:
    """A parse and its words' classes: all that inputs with the same structure have in common.

    `phrases` and `function_classes` are the grammar's.
    """

    def __init__(
        self,
        root: Node,
        classes: Sequence[str],
        phrases: Collection[str] = (),
        function_classes: Collection[str] = (),
    ) -> None:
        self.root, self.classes = root, classes
        self.phrases, self.function_classes = phrases, function_classes
        self._scopes: dict[Steps, list[Node | None]] = {}
        self._heads: dict[Node, dict[str, int]] = {}

    @cached_property
    def nodes(self) -> list[Node]:
        return list(self.root.walk())

    @cached_property
    def parents(self) -> list[Node]:
        """The node directly above each word."""
        above = {c: node for node in self.nodes for c in node.children if isinstance(c, int)}
        return [above[position] for position in range(self.root.end)]

    def word_at(self, position: int) -> WordAt | None:
        return WordAt(position) if 0 <= position < self.root.end else None

    def head(self, node: Node, word_class: str) -> WordAt | None:
        """The node's word of this class: the highest in the tree, then the leftmost."""
        if node not in self._heads:
            leaves = [c for below in node.walk() for c in below.children if isinstance(c, int)]
            self._heads[node] = {self.classes[leaf]: leaf for leaf in reversed(leaves)}
        return self.word_at(self._heads[node].get(word_class, -1))

    def scope(self, steps: Steps) -> list[Node | None]:
        """The constituent that the steps lead to, from each word."""
        if not steps:
            return [self.root] * self.root.end
        if steps not in self._scopes:
            origins: Sequence[Node | int | None] = (
                self.scope(steps[:-1]) if steps[:-1] else range(self.root.end)
            )
            self._scopes[steps] = [self._step(origin, *steps[-1]) for origin in origins]
        return self._scopes[steps]

    def _step(self, origin: Node | int | None, side: str, label: str) -> Node | None:
        """The nearest such ancestor, or the nearest sibling of the origin or of an ancestor."""
        if origin is None:
            return None
        above = self.parents[origin] if isinstance(origin, int) else origin.parent
        while above is not None:
            if not side and above.label == label:
                return above
            if side:
                place = above.children.index(origin)
                before, after = above.children[:place], above.children[place + 1 :]
                sides = {"left": before[::-1], "right": after, "other": before[::-1] + after}
                for other in sides[side]:
                    if isinstance(other, Node) and other.label == label:
                        return other
            origin, above = above, above.parent
        return None
