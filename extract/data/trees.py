"""A tree over an input's words, whether a grammar, a treebank or a task gives it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

FeatureLists = dict[str, list[int | str | None]]


class Node:
    """A node is a constituent that covers words[start:end]. An integer child is a word's index."""

    # No dataclass: one cannot be defined in an exported copy that is loaded by its path.
    def __init__(
        self, label: str, children: list[Node | int], start: int, end: int, alias: str | None = None
    ) -> None:
        self.label = label
        self.alias = alias
        self.children = children
        self.start = start
        self.end = end
        self.parent: Node | None = None

    @property
    def index(self) -> int:
        """Say which of its parent's children this is, counted from 1."""
        return self.parent.children.index(self) + 1 if self.parent else 1

    def walk(self) -> Iterator[Node]:
        """Go through this node and all below it, the shallowest first, then from left to right."""
        queue = [self]
        for node in queue:
            queue.extend(child for child in node.children if isinstance(child, Node))
        return iter(queue)

    def lineage(self) -> Iterator[Node]:
        """Yield this node and its ancestors, the nearest first."""
        node: Node | None = self
        while node is not None:
            yield node
            node = node.parent


TreeFunction = Callable[[Sequence[str]], Node]


def word_parents(nodes: Iterable[Node], length: int) -> list[Node]:
    """Return the node directly above each of an input's `length` words."""
    above = {child: node for node in nodes for child in node.children}
    return [above[position] for position in range(length)]


def left_right_paths(root: Node) -> list[str]:
    """Return each word's turns from the root, such as "LR". (a b c) counts as ((a b) c)."""
    paths = [""] * root.end
    stack: list[tuple[Node | int, str]] = [(root, "")]
    while stack:
        node, path = stack.pop()
        if isinstance(node, int):
            paths[node] = path or "root"
            continue
        for index, child in enumerate(node.children):
            turns = "L" * (len(node.children) - 1 - index) + ("R" if index else "")
            stack.append((child, path + turns))
    return paths


def path_features(paths: list[str]) -> FeatureLists:
    """Make features of each word's left and right turns on the way down from the root."""
    turns = ["" if path == "root" else path for path in paths]
    return {
        "path": list(paths),
        "depth": [len(path) for path in turns],
        "first_turn": [path[:1] or None for path in turns],
        "second_turn": [path[1:2] or None for path in turns],
        "third_turn": [path[2:3] or None for path in turns],
        "last_turn": [path[-1:] or None for path in turns],
        "last_turn_but_one": [path[-2:-1] or None for path in turns],
    }


def bracketed(node: Node | int, words: Sequence[str]) -> str:
    """Write a tree as text, such as "[clause jump [count twice]]"."""
    if isinstance(node, int):
        return words[node]
    children = " ".join(bracketed(child, words) for child in node.children)
    return f"[{node.alias or node.label} {children}]"
