"""`slot(R)`: where a constituent stands in its parent, such as "_ and clause".

`slot(word)` is the word's own. `slot(1)` is that of the top-level part that holds the word, and
`slot(2)` that of the part inside it. A second argument names the one class to spell out, or `none`.
"""

from __future__ import annotations

import re
from dataclasses import replace

from ....data.trees import Node
from ....support.wording import ordinal
from ....tasks.grammars.grammar import Grammar
from ....tasks.grammars.shape import Shape, Spelled
from ..feature import Claim, Feature
from ..table import WordTable

ORDER = 20
BLANK = "_"
_NAME = re.compile(r"slot\((\w+)(?:,(\w+))?\)")
_LEVELS = ("1", "2", "3")
# Of a level's or a word's slot, and of a rule's. With more it is several features in disguise.
_MAX_VALUES = (12, 40)
_MAX_SPELLED = 6  # So many classes are each tried as the one to spell out.


def _slot_in(parent: Node, own: Node | int, spelled: str | None, shape: Shape) -> Spelled:
    shown = shape.function_classes if spelled is None else [spelled]

    def part(child: Node | int) -> str | int:
        if isinstance(child, Node) and child.label in shape.phrases:
            return child.label
        at = child if isinstance(child, int) else child.start
        return at if shape.classes[at] in shown else shape.classes[at]

    return Spelled(tuple([BLANK if child == own else part(child) for child in parent.children]))


def node_slot(spelled: str | None, shape: Shape, node: Node | None) -> Spelled | None:
    if node is None:
        return None
    return _slot_in(node.parent, node, spelled, shape) if node.parent else Spelled((BLANK,))


def word_slots(spelled: str | None, shape: Shape) -> list[Spelled]:
    return [_slot_in(parent, at, spelled, shape) for at, parent in enumerate(shape.parents)]


def level_slots(level: int, spelled: str | None, shape: Shape) -> list[Spelled | None]:
    """A node with one child is no level."""
    slots: list[Spelled | None] = [None] * shape.root.end
    waiting = [(shape.root, 0)]
    for parent, above in waiting:
        reached = above + (len(parent.children) > 1)
        for child in parent.children:
            if reached == level:
                start, end = (
                    (child, child + 1) if isinstance(child, int) else (child.start, child.end)
                )
                slots[start:end] = [_slot_in(parent, child, spelled, shape)] * (end - start)
            elif isinstance(child, Node):
                waiting.append((child, reached))
    return slots


def constituent_of(name: str) -> str | None:
    """The rule whose slot this feature is, if it is one."""
    found = _NAME.fullmatch(name)
    return found[1] if found and found[1] != "word" and not found[1].isdecimal() else None


def short_name(value: str) -> str:
    """Such as left-of-and. Two slots may have the same."""
    before, _, after = (side.split() for side in f" {value} ".partition(f" {BLANK} "))
    if after and not before:
        return f"left-of-{after[0]}"
    return f"right-of-{before[-1]}" if before else "alone"


def named(name: str) -> Feature | None:
    found = _NAME.fullmatch(name)
    return found and _slot(name, found[1], found[2])


def _slot(name: str, of: str, spelled: str | None) -> Feature:
    if of.isdecimal() and not int(of):
        raise ValueError("levels are counted from 1")
    is_rule = bool(constituent_of(name))
    part = f"{'top' if int(of) == 1 else ordinal(int(of))}-level part" if of.isdecimal() else of
    subject = "it" if of == "word" else f"its {part}"

    def say(claim: Claim) -> str:
        if claim.is_about_absence and of == "word":
            return "always" if claim.negated else "never"
        if claim.is_about_absence:
            return f"it is in {'some' if claim.negated else 'no'} {part}"
        verb = "does not stand" if claim.negated else "stands"
        where = "alone" if claim.values == (BLANK,) else f"at the {BLANK} in {claim.shown}"
        return f"{subject} {verb} {where}"

    def fault(grammar: Grammar) -> str | None:
        in_label = grammar.fault_in_label(of) if is_rule else None
        return in_label or (None if spelled in (None, "none") else grammar.fault_in_class(spelled))

    feature = Feature(
        name,
        "slot",
        (0.3 if is_rule else 0.7) + 0.3 * bool(spelled),
        f"where {subject} stands" + " in its parent" * (of == "word"),
        word_slots,
        (spelled,),
        wording=say,
        fault=fault,
        factor_only=bool(spelled) or not is_rule,
    )
    if is_rule:
        return replace(feature, compute=node_slot, reads="node", steps=(("", of),))
    if of.isdecimal():
        return replace(feature, compute=level_slots, arguments=(int(of), spelled))
    return feature


def offered(table: WordTable) -> list[str]:
    grammar = table.grammar
    if grammar.is_flat:
        return []
    names = []
    for of in (*grammar.phrase_labels, "word", *_LEVELS):
        most = _MAX_VALUES[bool(constituent_of(f"slot({of})"))]
        bare = _slot(f"slot({of},none)", of, "none")
        if table.has_more_values(bare, most):  # Spelling out words would only make more.
            continue
        beside = {part for value in table.column(bare).values for part in str(value).split()}
        classes = [name for name in grammar.class_names() if name in beside][:_MAX_SPELLED]
        own = map(named, [f"slot({of})", bare.name, *(f"slot({of},{name})" for name in classes)])
        names += [slot.name for slot in own if slot and len(table.column(slot).values) <= most]
    return names
