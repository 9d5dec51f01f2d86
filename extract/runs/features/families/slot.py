"""`slot(R)`: where a constituent stands in its parent, such as "_ and clause".

`slot(word)` is the word's own. `slot(1)` is that of the top-level part that holds the word, and
`slot(2)` that of the part inside it. A second argument names the one class to spell out, or `none`.
"""

import re
from dataclasses import replace

from ....data.trees import Node
from ....support.wording import ordinal
from ....tasks.grammars.grammar import Grammar
from ....tasks.grammars.shape import Shape, Spelled
from ..feature import Feature, FeatureClaim
from ..table import WordTable

ORDER = 20
BLANK = "_"
_NAME = re.compile(r"slot\((\w+)(?:,(\w+))?\)")
_LEVELS = ("1", "2", "3")
_MAX_RULE_VALUES = 40  # A rule's slot with more is several features in disguise.
_MAX_OTHER_VALUES = 12  # The same limit for a level's or a word's slot.
_MAX_SPELLED = 6  # How many classes are each tried as the one to spell out.


def _slot_in(parent: Node, blank: Node | int, spelled: str | None, shape: Shape) -> Spelled:
    """Write the parent's children as labels, classes or spelled words, with `blank` left out."""
    shown = shape.function_classes if spelled is None else [spelled]

    def part(child: Node | int) -> str | int:
        if isinstance(child, Node) and child.label in shape.phrases:
            return child.label
        at = child if isinstance(child, int) else child.start
        return at if shape.classes[at] in shown else shape.classes[at]

    return Spelled(tuple([BLANK if child == blank else part(child) for child in parent.children]))


def node_slot(spelled: str | None, shape: Shape, node: Node | None) -> Spelled | None:
    if node is None:
        return None
    return _slot_in(node.parent, node, spelled, shape) if node.parent else Spelled((BLANK,))


def word_slots(spelled: str | None, shape: Shape) -> list[Spelled]:
    return [_slot_in(parent, at, spelled, shape) for at, parent in enumerate(shape.parents)]


def level_slots(level: int, spelled: str | None, shape: Shape) -> list[Spelled | None]:
    """Give each word the slot of its part at this level. A node with one child adds no level."""
    slots: list[Spelled | None] = [None] * shape.root.end
    waiting = [(shape.root, 0)]  # It grows as the loop goes down the tree.
    for parent, above in waiting:
        reached = above + 1 if len(parent.children) > 1 else above
        for child in parent.children:
            if reached == level:
                start = child if isinstance(child, int) else child.start
                end = child + 1 if isinstance(child, int) else child.end
                slots[start:end] = [_slot_in(parent, child, spelled, shape)] * (end - start)
            elif isinstance(child, Node):
                waiting.append((child, reached))
    return slots


def constituent_of(name: str) -> str | None:
    """Return R for `slot(R)` if R is a rule, and None for any other feature."""
    match = _NAME.fullmatch(name)
    return match[1] if match and match[1] != "word" and not match[1].isdecimal() else None


def short_name(value: str) -> str:
    """Shorten a slot such as "_ and clause" to left-of-and. Two slots may get the same name."""
    before, _, after = (side.split() for side in f" {value} ".partition(f" {BLANK} "))
    if after and not before:
        return f"left-of-{after[0]}"
    return f"right-of-{before[-1]}" if before else "alone"


def named(name: str) -> Feature | None:
    match = _NAME.fullmatch(name)
    return _slot(name, match[1], match[2]) if match else None


def _slot(name: str, of: str, spelled: str | None) -> Feature:
    """Make the slot feature of a rule, a level or the word, which `of` names."""
    if of.isdecimal() and int(of) == 0:
        raise ValueError("levels are counted from 1")
    is_rule = constituent_of(name) is not None
    part = f"{'top' if int(of) == 1 else ordinal(int(of))}-level part" if of.isdecimal() else of
    subject = "it" if of == "word" else f"its {part}"

    def say(claim: FeatureClaim) -> str:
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

    cost = (0.3 if is_rule else 0.7) + (0.3 if spelled else 0.0)
    about = "where it stands in its parent" if of == "word" else f"where {subject} stands"
    feature = Feature(name, "slot", cost, about, word_slots, (spelled,), wording=say, fault=fault)
    feature = replace(feature, factor_only=spelled is not None or not is_rule)
    if is_rule:
        return replace(feature, compute=node_slot, reads="node", steps=(("", of),))
    if of.isdecimal():
        return replace(feature, compute=level_slots, arguments=(int(of), spelled))
    return feature


def offered(table: WordTable) -> list[str]:
    """List the slots that have few values: as usual, with no words, and with one class's words."""
    grammar = table.grammar
    if grammar.is_flat:
        return []
    names = []
    for of in (*grammar.phrase_labels, "word", *_LEVELS):
        most = _MAX_RULE_VALUES if constituent_of(f"slot({of})") else _MAX_OTHER_VALUES
        bare = _slot(f"slot({of},none)", of, "none")
        if table.has_more_values(bare, most):  # Spelling out words would only make more.
            continue
        beside = {part for value in table.column(bare).values for part in str(value).split()}
        classes = [name for name in grammar.class_names() if name in beside][:_MAX_SPELLED]
        slots = [_slot(f"slot({of})", of, None), bare]
        slots += [_slot(f"slot({of},{name})", of, name) for name in classes]
        names += [slot.name for slot in slots if len(table.column(slot).values) <= most]
    return names
