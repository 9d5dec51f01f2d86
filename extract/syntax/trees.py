"""Features of a tree that comes from a treebank or a task, and not from a lark grammar.

Exported programs may carry a copy of this module, so it imports only the parser.
"""

from __future__ import annotations

from .parser import Node

FeatureLists = dict[str, list[int | str | None]]


def left_right_paths(root: Node) -> list[str]:
    """A node with more than two children is taken to branch to the left: ((a b) c)."""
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
    """From each word's left and right turns on the way down from the root."""
    turns = ["" if path == "root" else path for path in paths]
    return {
        "path": [*paths],
        "depth": [len(path) for path in turns],
        "first_turn": [path[:1] or None for path in turns],
        "second_turn": [path[1:2] or None for path in turns],
        "third_turn": [path[2:3] or None for path in turns],
        "last_turn": [path[-1:] or None for path in turns],
        "last_turn_but_one": [path[-2:-1] or None for path in turns],
    }
