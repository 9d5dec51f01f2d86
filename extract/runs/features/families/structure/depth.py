"""`depth(R)`: how many constituents R enclose the word, or how many of a certain kind."""

import json
import re

from .....data.trees import Node
from .....support.wording import ordinal, quoted, with_article
from .....tasks.grammars.grammar import Grammar
from .....tasks.grammars.shape import CountOf, Shape
from ...feature import Feature

_NAME = re.compile(r'depth\((\w+)(?:,(?:(\d+|".*")|(\w+)))?\)')


def depth_of(
    slot: int | str | None, holding: str | None, shape: Shape, node: Node | None
) -> int | CountOf:
    """Count the node and those around it with its label, or only those of a certain kind.

    They must have `slot` as their place in the parent or the word before, or a word of `holding`.
    """
    if node is None or (holding and holding not in shape.heads):
        return 0
    around = [other for other in node.lineage() if other.label == node.label]
    if holding is not None:
        return sum(shape.heads[holding].get(other) in other.children for other in around)
    if isinstance(slot, str):
        return CountOf(slot, tuple({other.start - 1 for other in around if other.start}))
    return len(around) if slot is None else sum(other.index == slot for other in around)


def named(name: str) -> Feature | None:
    if not (match := _NAME.fullmatch(name)):
        return None
    label, slot_text, holding = match.groups()
    slot = json.loads(slot_text) if slot_text else None
    which = ""
    if holding is not None:
        which = f" that directly hold {with_article(holding)}"
    elif isinstance(slot, str):
        which = f" that come just after {quoted(slot)}"
    elif slot is not None:
        which = f" that are the {ordinal(slot)} part of their parent"

    def fault(grammar: Grammar) -> str | None:
        in_class = grammar.fault_in_class(holding) if holding else None
        return grammar.fault_in_label(label) or in_class

    return Feature(
        name,
        "number",
        0.5 if which else 0.4,
        f"the number of {label} nodes around it{which}",
        depth_of,
        (slot, holding),
        reads="node",
        steps=(("", label),),
        fault=fault,
        counted_word=slot if isinstance(slot, str) else None,
    )
