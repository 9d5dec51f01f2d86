"""Role schemes made by hand: the paper's six (appendix A.1), and two taken from the grammar."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np

from ...data.corpus import Assignment
from ...data.trees import Node, left_right_paths
from ...support.arrays import joint_codes
from ...tasks.grammars.shape import Shape
from ..features.parsed import Column, Parsed
from .scheme import FunctionScheme, RoleScheme

TOP_LEVEL_SLOT = "Top-level slot"
BOTH_POSITIONS = "LTR × host's LTR"
BAG = "BOW"
WICKEL = "Wickel"
_FROM_FEATURES = {"@path": "Tree", "@relation": "Relation", "@phrase": "Phrase"}


def hand_made(
    flat: bool, content_classes: Collection[str], features: Collection[str] = ()
) -> dict[str, RoleScheme]:
    """Return the baselines by name. A `flat` task has a tree only if its `features` give one."""
    schemes: dict[str, RoleScheme] = {
        "LTR": _by_position(lambda index, length: f"{index}"),
        "RTL": _by_position(lambda index, length: f"{length - 1 - index}"),
        "Bi": _by_position(lambda index, length: f"({index},{length - 1 - index})"),
        WICKEL: FunctionScheme(_wickel),
        BAG: _by_position(lambda index, length: "0"),
    }
    for feature, name in _FROM_FEATURES.items():
        if feature in features:
            schemes[name] = _by_feature(feature)
    if not flat:
        paths = partial(_labelled_paths, content_classes=content_classes)
        schemes["Tree"] = _by_shape(lambda shape: left_right_paths(shape.root))
        schemes[TOP_LEVEL_SLOT] = FunctionScheme(partial(paths, top_only=True))
        schemes["Labelled path"] = FunctionScheme(partial(paths, top_only=False))
    return schemes


def baselines_for_hosts() -> dict[str, RoleScheme]:
    """Return the baselines for runs with a state for each word. They use no word after the host."""
    return {
        "LTR": _by_feature("position"),
        "Distance": _by_feature("distance"),
        BOTH_POSITIONS: FunctionScheme(_both_positions),
        BAG: _by_position(lambda index, length: "0"),
    }


def _both_positions(parsed: Parsed) -> Assignment:
    word, host = parsed.column("position"), parsed.column("host(position)")
    labels = [f"({a},{b})" for a in word.values for b in host.values]
    codes = word.codes.astype(np.int64) * len(host.values) + host.codes
    return parsed.as_roles(Column.of(labels, codes))


def _by_feature(name: str) -> RoleScheme:
    return FunctionScheme(lambda parsed: parsed.as_roles(parsed.column(name)))


BY_LENGTH = _by_feature("length")  # It ignores order, but can fit a mean of word vectors.


def _by_shape(roles_of: Callable[[Shape], Sequence[str]]) -> RoleScheme:
    return FunctionScheme(lambda parsed: parsed.by_shape(roles_of))


def _by_position(role: Callable[[int, int], str]) -> RoleScheme:
    """Make a scheme from a function of a word's index and its input's length."""
    return _by_shape(lambda shape: [role(index, shape.root.end) for index in range(shape.root.end)])


def _wickel(parsed: Parsed) -> Assignment:
    """Give each word its two neighbours as its role, with # past an end of the input."""
    before, after = parsed.column("previous_word"), parsed.column("next_word")
    codes = joint_codes(before.codes, after.codes)
    roles = tuple(
        f"{before.values[before.codes[word]] or '#'}_{after.values[after.codes[word]] or '#'}"
        for word in np.unique(codes, return_index=True)[1]
    )
    return Assignment(roles, codes, parsed.offsets)


def _labelled_paths(
    parsed: Parsed, content_classes: Collection[str], *, top_only: bool
) -> Assignment:
    """Give each word its path from the root as its role, or with `top_only` its top step."""
    phrases = set(parsed.grammar.phrase_labels)
    paths_of: dict[tuple[int, tuple[str, ...]], list[str]] = {}
    keys = list(zip(parsed.shape_of.tolist(), parsed.patterns(content_classes), strict=True))
    for shape, pattern in keys:
        if (shape, pattern) not in paths_of:
            root = parsed.shapes[shape].root
            paths_of[shape, pattern] = _spell_paths(root, pattern, phrases, top_only)
    return Assignment.of(paths_of[key] for key in keys)


def _spell_paths(
    root: Node, pattern: Sequence[str], phrases: Collection[str], top_only: bool
) -> list[str]:
    """Spell each word's path. The step `command(_,and,clause)` goes to a command's first child."""

    def name(child: Node | int) -> str:
        if isinstance(child, Node) and child.label in phrases:
            return child.label
        return pattern[child if isinstance(child, int) else child.start]

    paths = [""] * root.end
    stack = [(root, "")]
    while stack:
        node, path = stack.pop()
        names = [name(child) for child in node.children]
        for index, child in enumerate(node.children):
            step = f"{path}{node.label}({','.join([*names[:index], '_', *names[index + 1 :]])})"
            if isinstance(child, int):
                paths[child] = step
            # A start rule that only wraps another rule is not the top level; that rule is.
            elif top_only and (len(node.children) > 1 or not _holds_phrases(child, phrases)):
                paths[child.start : child.end] = [step] * (child.end - child.start)
            else:
                stack.append((child, step + "/"))
    return paths


def _holds_phrases(node: Node, phrases: Collection[str]) -> bool:
    return any(isinstance(child, Node) and child.label in phrases for child in node.children)
