"""`slot(R)`: where a constituent stands in its parent, such as "_ and clause".

`slot(word)` is the word's own. `slot(1)` is that of the top-level part that holds the word, and
`slot(2)` that of the part inside it. A second argument names the one class to spell out, or `none`.
"""

from __future__ import annotations

import re
from functools import partial

from ..data.trees import Node
from ..support.arrays import Ints, joint_codes
from ..support.wording import ordinal
from ..tasks.grammars.grammar import Grammar
from ..tasks.grammars.shape import Shape, Spelled
from .feature import Claim, Feature
from .forest import Forest
from .parsed import Parsed

BLANK = "_"
_NAME = re.compile(r"slot\((\w+)(?:,(\w+))?\)")
_LEVELS = ("1", "2", "3")
# Of a level's or a word's slot, and of a rule's. With more it is several features in disguise.
_MAX_VALUES = (12, 40)
_MAX_SPELLED = 6  # So many classes are each tried as the one to spell out.


def slots(of: str, spelled: str | None, shape: Shape) -> list[Spelled | None]:
    shown = shape.function_classes if spelled is None else [spelled]

    def part(child: Node | int) -> str | int:
        if isinstance(child, Node) and child.label in shape.phrases:
            return child.label
        at = child if isinstance(child, int) else child.start
        return at if shape.classes[at] in shown else shape.classes[at]

    def slot(at: int) -> Spelled | None:
        nodes = list(shape.parents[at].lineage())
        steps = list(zip([at, *nodes[:-1]], nodes, strict=True))  # Child and parent, upwards.
        if of.isdecimal():
            steps = [step for step in reversed(steps) if len(step[1].children) > 1][int(of) - 1 :]
        elif of != "word":
            steps = [step for step in steps if isinstance(step[0], Node) and step[0].label == of]
        if not steps:
            return Spelled((BLANK,)) if shape.root.label == of else None
        own, parent = steps[0]
        return Spelled(tuple(BLANK if child == own else part(child) for child in parent.children))

    return [slot(at) for at in range(shape.root.end)]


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
    if not (found := _NAME.fullmatch(name)):
        return None
    of, spelled = found.groups()
    if of.isdecimal() and not int(of):
        raise ValueError("levels are counted from 1")
    subject, absent = f"its {of}", f"it is in no {of}"
    if of == "word":
        subject, absent = "it", "never"
    elif of.isdecimal():
        part = "top-level part" if int(of) == 1 else f"{ordinal(int(of))}-level part"
        subject, absent = f"its {part}", f"it is in no {part}"

    def say(claim: Claim) -> str:
        if claim.is_about_absence:
            return (
                absent.replace("in no", "in some").replace("never", "always")
                if claim.negated
                else absent
            )
        verb = "does not stand" if claim.negated else "stands"
        where = "alone" if claim.values == (BLANK,) else f"at the {BLANK} in {claim.shown}"
        return f"{subject} {verb} {where}"

    def fault(grammar: Grammar) -> str | None:
        in_label = grammar.fault_in_label(of) if constituent_of(name) else None
        return in_label or (None if spelled in (None, "none") else grammar.fault_in_class(spelled))

    return Feature(
        name,
        "slot",
        (0.3 if constituent_of(name) else 0.7) + 0.3 * bool(spelled),
        say,
        partial(slots, of, spelled),
        fault=fault,
        topic=f"where {subject} stands" + " in its parent" * (of == "word"),
        factor_only=bool(spelled) or not constituent_of(name),
        since=2,
    )


def offered(parsed: Parsed) -> list[str]:
    grammar = parsed.grammar
    if grammar.is_flat:
        return []
    names = []
    for of in (*grammar.phrase_labels, "word", *_LEVELS):
        most = _MAX_VALUES[bool(constituent_of(f"slot({of})"))]
        if _places(of, parsed.plain.forest) > most:  # In a long list, spelling them would be slow.
            continue
        bare = f"slot({of},none)"
        beside = {part for value in parsed.column(bare).values for part in str(value).split()}
        classes = [name for name in grammar.class_names() if name in beside][:_MAX_SPELLED]
        own = [f"slot({of})", bare, *(f"slot({of},{name})" for name in classes)]
        names += [n for n in filter(_NAME.fullmatch, own) if len(parsed.column(n).values) <= most]
    return names


def in_slot(of: str, forest: Forest) -> Ints:
    """For each word of the forest, the node whose slot it is."""
    if of == "word":
        return forest.leaves
    if not of.isdecimal():
        return forest.scope((("", of),))
    branches = forest.past_children - forest.first_child > 1
    wanted = branches[forest.parent] & (forest.sums(branches) - branches == int(of))
    return forest.nearest(wanted)[forest.leaves]


def _places(of: str, forest: Forest) -> int:
    """Slots differ at least where the numbers of parts before or after the blank do."""
    nodes = in_slot(of, forest)
    nodes = nodes[forest.parent[nodes] >= 0]
    after = forest.past_children[forest.parent[nodes]] - nodes
    return int(joint_codes(forest.index[nodes], after).max(initial=0))
