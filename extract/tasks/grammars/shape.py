"""A shape is an input's parse and its words' classes, without the words themselves.

Features are computed once for each shape. A value that depends on the words is a placeholder, such
as `WordAt(2)`, which `filled_in` fills in for each input.
Exported programs carry a copy of this module, so it may use only the standard library.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cache, cached_property
from itertools import groupby
from typing import NamedTuple

from ...data.trees import Node, word_parents

Value = int | str | None
# A path from a word to a constituent, as (side, label) steps. The side is "" for an ancestor, or
# else "left", "right" or "other" (either) for a sibling of the origin or of an ancestor.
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


def filled_in(value: ShapeValue, words: Sequence[str], at: int) -> Value:
    """Turn a shape's value into the real one, for the word at the position `at` of an input."""
    if isinstance(value, Spelled):
        return " ".join(part if isinstance(part, str) else words[part] for part in value.parts)
    if isinstance(value, WordAt):
        return words[value.position]
    if isinstance(value, CountOf):
        return sum(words[position] == value.word for position in value.positions)
    return abs(at - value.position) if isinstance(value, DistanceFrom) else value


class Shape:
    """This is a parse with its words' classes. `phrases` and `function_classes` are a grammar's."""

    def __init__(
        self,
        root: Node,
        classes: Sequence[str],
        phrases: Collection[str] = (),
        function_classes: Collection[str] = (),
    ) -> None:
        self.root = root
        self.classes = classes
        self.phrases = phrases
        self.function_classes = function_classes

    @cached_property
    def nodes(self) -> list[Node]:
        """List the nodes, the highest first, then from left to right."""
        return list(self.root.walk())

    @cached_property
    def labelled(self) -> dict[str, list[Node]]:
        """Group the nodes by label, in the order of `nodes`."""
        labelled: dict[str, list[Node]] = {}
        for node in self.nodes:
            labelled.setdefault(node.label, []).append(node)
        return labelled

    @cached_property
    def parents(self) -> list[Node]:
        """List the node directly above each word."""
        return word_parents(self.nodes, self.root.end)

    @cached_property
    def heads(self) -> dict[str, dict[Node, int]]:
        """`heads[class][node]` is the position of the node's highest, leftmost word of a class."""
        heads: dict[str, dict[Node, int]] = {name: {} for name in self.classes}
        for node in self.nodes:
            for word in node.children:
                if isinstance(word, int):
                    of_class = heads[self.classes[word]]
                    above: Node | None = node
                    while above is not None and above not in of_class:
                        of_class[above] = word
                        above = above.parent
        return heads

    def word_at(self, position: int) -> WordAt | None:
        return _word_at(position) if 0 <= position < self.root.end else None

    def scope(self, steps: Steps) -> list[Node | None]:
        """For each word, return the constituent that the steps lead to, or None."""
        if not steps:
            return [self.root] * self.root.end
        reached: list[Node | None] = [None] * self.root.end
        for start, end, node in self._reaches(*steps[0]):
            reached[start:end] = [node] * (end - start)
        for side, label in steps[1:]:
            leads = {node: self._step(node, side, label) for node in set(reached) if node}
            reached = [leads[node] if node else None for node in reached]
        return reached

    def _step(self, origin: Node, side: str, label: str) -> Node | None:
        """Return the nearest node with this label on this side of `origin`, or above it."""
        if not side:
            return next((n for n in origin.lineage() if n.label == label and n is not origin), None)
        reaches = reversed(list(self._reaches(side, label)))
        return next((n for a, b, n in reaches if a <= origin.start and origin.end <= b), None)

    def _reaches(self, side: str, label: str) -> Iterator[tuple[int, int, Node]]:
        """Yield (start, end, node) if this step leads from words[start:end] to the node.

        Spans overlap, and a nearer node comes later, so the last span that holds a word wins.
        """
        for parent, group in groupby(self.labelled.get(label, ()), lambda node: node.parent):
            siblings = list(group)
            if not side:
                yield from [(node.start, node.end, node) for node in siblings]
            if parent and side in ("right", "other"):
                yield from [(parent.start, node.start, node) for node in reversed(siblings)]
            if parent and side in ("left", "other"):
                yield from [(node.end, parent.end, node) for node in siblings]
