"""A parse with its words' classes, and values that such a parse leaves for the words to settle.

Exported programs carry a copy, so it may use only the standard library.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cache, cached_property
from itertools import groupby
from typing import NamedTuple

from ...data.trees import Node

Value = int | str | None
# (side, label) pairs that lead to a constituent.
# The side is "left", "right", "other" for either, or "" for upwards.
Steps = tuple[tuple[str, str], ...]


class Spelled(NamedTuple):
    """The value is these parts, joined by spaces. A number stands for the word at that position."""

    parts: tuple[str | int, ...]

    @property
    def positions(self) -> list[int]:
        return [part for part in self.parts if isinstance(part, int)]


class WordAt(NamedTuple):
    """The value is whichever word stands at this position."""

    position: int


class CountOf(NamedTuple):
    """The value is how many of these positions hold the word."""

    word: str
    positions: tuple[int, ...]


class DistanceFrom(NamedTuple):
    """The value is how far the word itself stands from this position."""

    position: int


_word_at = cache(WordAt)  # Looking one up is quicker than making one.
ShapeValue = Value | Spelled | WordAt | CountOf | DistanceFrom


def settled(value: ShapeValue, words: Sequence[str], at: int) -> Value:
    """The value for the word at the position `at` of an input."""
    if isinstance(value, Spelled):
        return " ".join(part if isinstance(part, str) else words[part] for part in value.parts)
    if isinstance(value, WordAt):
        return words[value.position]
    if isinstance(value, CountOf):
        return sum(words[position] == value.word for position in value.positions)
    return abs(at - value.position) if isinstance(value, DistanceFrom) else value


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

    @cached_property
    def nodes(self) -> list[Node]:
        """The highest first, then from left to right."""
        return list(self.root.walk())

    @cached_property
    def labelled(self) -> dict[str, list[Node]]:
        """The nodes by label, in that order."""
        labelled: dict[str, list[Node]] = {}
        for node in self.nodes:
            labelled.setdefault(node.label, []).append(node)
        return labelled

    @cached_property
    def parents(self) -> list[Node]:
        """The node directly above each word."""
        above = {c: node for node in self.nodes for c in node.children if isinstance(c, int)}
        return [above[position] for position in range(self.root.end)]

    @cached_property
    def heads(self) -> dict[str, dict[Node, int]]:
        """By class, the position of each node's word of it: the highest, then the leftmost."""
        heads: dict[str, dict[Node, int]] = {name: {} for name in self.classes}
        for node in self.nodes:
            for word in node.children:
                if isinstance(word, int):
                    known, above = heads[self.classes[word]], node
                    while above not in known:
                        known[above], above = word, above.parent or above
        return heads

    def word_at(self, position: int) -> WordAt | None:
        return _word_at(position) if 0 <= position < self.root.end else None

    def scope(self, steps: Steps) -> list[Node | None]:
        """The constituent that the steps lead to, from each word.

        A step leads to the nearest such ancestor, or sibling of the origin or of an ancestor.
        """
        found: list[Node | None] = [None if steps else self.root] * self.root.end
        for side, label in steps[:1]:
            for start, end, node in self._reaches(side, label):
                found[start:end] = [node] * (end - start)
        for side, label in steps[1:]:
            leads = {node: node and self._step(node, side, label) for node in set(found)}
            found = [leads[node] for node in found]
        return found

    def _step(self, origin: Node, side: str, label: str) -> Node | None:
        if not side:
            return next((n for n in origin.lineage() if n.label == label and n is not origin), None)
        reaches = reversed(list(self._reaches(side, label)))
        return next((n for a, b, n in reaches if a <= origin.start and origin.end <= b), None)

    def _reaches(self, side: str, label: str) -> Iterator[tuple[int, int, Node]]:
        """Runs of words from which a step reaches a node. A later run has a nearer node."""
        for parent, group in groupby(self.labelled.get(label, ()), lambda node: node.parent):
            siblings = list(group)
            if not side:
                yield from [(node.start, node.end, node) for node in siblings]
            if parent and side in ("right", "other"):
                yield from [(parent.start, node.start, node) for node in reversed(siblings)]
            if parent and side in ("left", "other"):
                yield from [(node.end, parent.end, node) for node in siblings]
