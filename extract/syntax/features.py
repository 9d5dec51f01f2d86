"""What each named feature means. `docs/rules.md` lists them.

A name is a path of steps to a constituent, then something about that constituent, as in
`clause.length`. With no steps, the constituent is the whole input.

Exported programs carry a copy of this module, so it imports only the parser and the standard
library.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

from .parser import Node

NEIGHBOURS = {"": 0, "previous_": -1, "next_": 1}
OF_WORD = ("word", "class", "previous_word", "previous_class", "next_word", "next_class", "parent")
NUMBERS = ("position", "position_from_end", "length", "index")
EDGES = ("first_word", "last_word", "word_before", "word_after")

_STEP = re.compile(r"(left|right)\((\w+)\)|(\w+)")
_DEPTH = re.compile(r'depth\((\w+)(?:,(?:(\d+|".*")|(\w+)))?\)')


class Feature(NamedTuple):
    """`steps` holds (side, label) pairs, where the side is "left", "right" or "" for upwards."""

    steps: tuple[tuple[str, str], ...]
    attribute: str
    label: str | None = None  # These three belong to `depth(label,slot)` and `depth(label,CLASS)`.
    slot: int | str | None = None
    holding: str | None = None


class WordAt(NamedTuple):
    """The value is whichever word stands at this position."""

    position: int


class CountOf(NamedTuple):
    """The value is how many of these positions hold the word."""

    word: str
    positions: tuple[int, ...]


@cache
def feature_named(name: str) -> Feature:
    if depth := _DEPTH.fullmatch(name):
        return Feature((), "depth", depth[1], json.loads(depth[2]) if depth[2] else None, depth[3])
    *path, attribute = name.split(".")
    steps = []
    for part in path:
        step = _STEP.fullmatch(part)
        if step is None:
            raise ValueError(f"{part!r} is not a step to a constituent")
        steps.append((step[1] or "", step[2] or step[3]))
    return Feature(tuple(steps), attribute)


class Shape:
    """A parse and its words' classes: all that inputs with the same structure have in common."""

    def __init__(self, root: Node, classes: Sequence[str]) -> None:
        self.root = root
        self.classes = classes
        self._scopes: dict[tuple[tuple[str, str], ...], list[Node | None]] = {}
        self._heads: dict[Node, dict[str, int]] = {}

    @cached_property
    def nodes(self) -> list[Node]:
        return list(self.root.walk())

    @cached_property
    def parents(self) -> list[Node]:
        """The node directly above each word."""
        above = {c: node for node in self.nodes for c in node.children if isinstance(c, int)}
        return [above[position] for position in range(self.root.end)]

    def values(self, feature: Feature) -> list[int | str | WordAt | CountOf | None]:
        """The feature's value for each word. None means that there is no such thing."""
        if feature.attribute == "depth":
            return [self._depth(feature, parent) for parent in self.parents]
        if feature.attribute in OF_WORD and not feature.steps:
            return [self._of_word(feature.attribute, i) for i in range(self.root.end)]
        if feature.attribute == "index" and not feature.steps:
            return [parent.children.index(i) + 1 for i, parent in enumerate(self.parents)]
        scope = self._scope(feature.steps)
        if feature.attribute == "position":
            return [i - node.start + 1 if node else None for i, node in enumerate(scope)]
        if feature.attribute == "position_from_end":
            return [node.end - i if node else None for i, node in enumerate(scope)]
        found = {
            node: self._of_node(feature.attribute, node) if node else None for node in set(scope)
        }
        return [found[node] for node in scope]

    def evaluate(self, name: str, words: Sequence[str]) -> list[int | str | None]:
        """The values of a feature for one input with this shape."""
        return [
            words[value.position]
            if isinstance(value, WordAt)
            else sum(words[position] == value.word for position in value.positions)
            if isinstance(value, CountOf)
            else value
            for value in self.values(feature_named(name))
        ]

    def _word_at(self, position: int) -> WordAt | None:
        return WordAt(position) if 0 <= position < self.root.end else None

    def _of_word(self, attribute: str, position: int) -> str | WordAt | None:
        if attribute == "parent":
            return self.parents[position].alias or self.parents[position].label
        found = self._word_at(position + NEIGHBOURS[attribute[: attribute.rfind("_") + 1]])
        return self.classes[found.position] if found and attribute.endswith("class") else found

    def _of_node(self, attribute: str, node: Node) -> int | str | WordAt | None:
        if attribute == "length":
            return node.end - node.start
        if attribute == "index":
            return _index(node)
        if attribute == "parent":
            return (node.parent.alias or node.parent.label) if node.parent else None
        if attribute in EDGES:
            edges = (node.start, node.end - 1, node.start - 1, node.end)
            return self._word_at(edges[EDGES.index(attribute)])
        if node not in self._heads:
            leaves = [c for below in node.walk() for c in below.children if isinstance(c, int)]
            self._heads[node] = {self.classes[leaf]: leaf for leaf in reversed(leaves)}
        return self._word_at(self._heads[node].get(attribute, -1))

    def _depth(self, feature: Feature, parent: Node) -> int | CountOf:
        around = [node for node in parent.lineage() if node.label == feature.label]
        if feature.holding is not None:
            return sum(
                any(
                    isinstance(c, int) and self.classes[c] == feature.holding for c in node.children
                )
                for node in around
            )
        if isinstance(feature.slot, str):
            return CountOf(feature.slot, tuple({node.start - 1 for node in around if node.start}))
        return sum(feature.slot is None or _index(node) == feature.slot for node in around)

    def _scope(self, steps: tuple[tuple[str, str], ...]) -> list[Node | None]:
        """The constituent that the steps lead to, from each word."""
        if not steps:
            return [self.root] * self.root.end
        if steps not in self._scopes:
            origins: Sequence[Node | int | None] = (
                self._scope(steps[:-1]) if steps[:-1] else range(self.root.end)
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
                for other in reversed(before) if side == "left" else after:
                    if isinstance(other, Node) and other.label == label:
                        return other
            origin, above = above, above.parent
        return None


def _index(node: Node) -> int:
    """Which of its parent's children this is, counted from 1."""
    return node.parent.children.index(node) + 1 if node.parent else 1
