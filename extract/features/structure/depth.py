"""`depth(R)`: how many constituents R enclose the word, or how many of a certain kind."""

from __future__ import annotations

import json
import re
from functools import partial

from ...data.trees import Node
from ...support.wording import ordinal, quoted, with_article
from ...tasks.grammars.grammar import Grammar
from ...tasks.grammars.shape import CountOf, Shape
from ..feature import Claim, Feature

_NAME = re.compile(r'depth\((\w+)(?:,(?:(\d+|".*")|(\w+)))?\)')


def depths(
    label: str, slot: int | str | None, holding: str | None, shape: Shape
) -> list[int | CountOf]:
    """`slot` is a place in the parent, or the word just before. `holding` is a word class."""

    def count(around: list[Node]) -> int | CountOf:
        if holding is not None:
            return sum(
                any(isinstance(c, int) and shape.classes[c] == holding for c in node.children)
                for node in around
            )
        if isinstance(slot, str):
            return CountOf(slot, tuple({node.start - 1 for node in around if node.start}))
        return sum(slot is None or node.index == slot for node in around)

    return [count([n for n in parent.lineage() if n.label == label]) for parent in shape.parents]


def named(name: str) -> Feature | None:
    if not (found := _NAME.fullmatch(name)):
        return None
    label, slot, holding = found[1], json.loads(found[2]) if found[2] else None, found[3]
    which = ""
    if holding is not None:
        which = f" that directly hold {with_article(holding)}"
    elif isinstance(slot, str):
        which = f" that come just after {quoted(slot)}"
    elif slot is not None:
        which = f" that are the {ordinal(slot)} part of their parent"

    def say(claim: Claim) -> str:
        return f"the number of {label} nodes around it{which} {claim.verb} {claim.shown}"

    def fault(grammar: Grammar) -> str | None:
        return grammar.fault_in_label(label) or (holding and grammar.fault_in_class(holding))

    return Feature(
        name,
        "number",
        0.5 if which else 0.4,
        say,
        partial(depths, label, slot, holding),
        fault=fault,
        topic=f"the number of {label} nodes around it{which}",
        counted_word=slot if isinstance(slot, str) else None,
    )
