"""Say rules in plain English, nested in the manner of the paper's appendix A.5."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from pydantic import BaseModel

from ..syntax.catalogue import kind_of
from ..syntax.features import Feature, feature_named
from ..wording import counted
from .language import RuleList, Test
from .precedence import Group, grouped
from .text import format_value, quoted

HOW_TO_READ = (
    "Read from the top: the first line that fits a word gives its role. Where a word has no such "
    "constituent or neighbour, every statement with 'no' or 'not' about it counts as true."
)
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
_NEIGHBOUR = {"": "the word", "previous": "the previous word", "next": "the next word"}
_EDGE = {
    "first_word": ("starts with", "does not start with"),
    "last_word": ("ends with", "does not end with"),
    "word_before": ("comes just after", "does not come just after"),
    "word_after": ("comes just before", "does not come just before"),
}


def ordinal(number: int, *, from_end: bool = False) -> str:
    if from_end and number == 1:
        return "last"
    suffix = "th" if 10 < number % 100 < 14 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    name = _ORDINALS[number - 1] if 0 < number <= len(_ORDINALS) else f"{number}{suffix}"
    return f"{name}-to-last" if from_end else name


def constituent(feature: Feature) -> str:
    phrase = "the input"
    for rank, (side, label) in enumerate(feature.steps):
        if side:
            phrase = (
                f"the {label} to the {side} of {phrase}" if rank else f"the {label} to its {side}"
            )
        else:
            phrase = f"the {label} around {phrase}" if rank else f"its {label}"
    return phrase


def say(test: Test) -> str:
    """One test as a statement about a word, which is called "it"."""
    if None in test.values and len(test.values) > 1:
        rest = tuple(value for value in test.values if value is not None)
        parts = [say(Test(test.feature, test.operator, values)) for values in (rest, (None,))]
        return f"either {parts[0]} or {parts[1]}" if test.operator == "=" else " and ".join(parts)
    kind = kind_of(test.feature)
    negated = test.operator == "!="
    verb = {"=": "is", "!=": "is not", "<=": "is at most", ">=": "is at least"}[test.operator]
    values = " or ".join(format_value(test.feature, value) for value in test.values)
    if kind == "user":
        return f"its {test.feature[1:]} {verb} {values}"
    feature = feature_named(test.feature)
    if feature.label is None and test.values == (None,):
        return _say_absent(feature, negated)
    if kind == "number":
        return _say_number(test, feature, verb, values)
    scope, attribute = constituent(feature), feature.attribute
    if attribute == "parent":
        return f"{scope if feature.steps else 'it'} {verb} directly inside the {values}"
    if attribute in _EDGE:
        return f"{scope} {_EDGE[attribute][negated]} {values}"
    side, _, what = attribute.rpartition("_")
    if not feature.steps and side in _NEIGHBOUR and what in ("word", "class"):
        return f"{_NEIGHBOUR[side]} {verb} {_with_article(values) if what == 'class' else values}"
    if test.values == (attribute.lower(),):  # A class that is named after its word.
        return f"{scope} {'does not have' if negated else 'has'} {values}"
    return f"the {attribute} of {scope} {verb} {values}"


def _with_article(noun: str) -> str:
    return f"{'an' if noun[:1].upper() in 'AEIOU' else 'a'} {noun}"


def _say_absent(feature: Feature, negated: bool) -> str:
    scope, attribute = constituent(feature), feature.attribute
    some = "a" if negated else "no"
    if attribute in ("word_before", "word_after"):
        return f"{some} word {'precedes' if attribute == 'word_before' else 'follows'} {scope}"
    if attribute.startswith(("previous_", "next_")):
        return f"{some} word {'precedes' if attribute.startswith('previous') else 'follows'} it"
    if attribute == "parent" and feature.steps:
        return f"{some} constituent encloses {scope}"
    if not attribute.islower():
        return f"{scope} has {_with_article(attribute) if negated else 'no ' + attribute}"
    if not feature.steps:
        return "always" if negated else "never"
    side, label = feature.steps[-1]
    inner = constituent(feature._replace(steps=feature.steps[:-1])) if feature.steps[:-1] else "it"
    return f"there is {'some' if negated else 'no'} {label} " + (
        f"to the {side} of {inner}" if side else f"around {inner}"
    )


def _say_number(test: Test, feature: Feature, verb: str, values: str) -> str:
    scope, attribute = constituent(feature), feature.attribute
    if attribute == "depth":
        which = ""
        if feature.holding is not None:
            which = f" that directly hold {_with_article(feature.holding)}"
        elif isinstance(feature.slot, str):
            which = f" that come just after {quoted(feature.slot)}"
        elif feature.slot is not None:
            which = f" that are the {ordinal(feature.slot)} part of their parent"
        return f"the number of {feature.label} nodes around it{which} {verb} {values}"
    if attribute == "length":
        return f"{scope} {verb} {values} word{'' if values == '1' else 's'} long"
    from_end = attribute == "position_from_end"
    place = " or ".join(ordinal(int(v or 0), from_end=from_end) for v in test.values)
    noun = "part of its parent" if attribute == "index" else f"word of {scope}"
    subject = scope if attribute == "index" and feature.steps else "it"
    if test.operator in ("=", "!="):
        return f"{subject} {verb} the {place} {noun}"
    bound = int(test.values[0] or 0)
    if attribute != "index" and bound > 1:
        count = bound if test.operator == "<=" else bound - 1
        end = "last" if from_end else "first"
        words = f"among the {end} {count} words" if count > 1 else f"the {end} word"
        if test.operator == "<=":
            return f"it is {words} of {scope}"
        return (
            f"{scope} has at least {counted(count, 'word')} {'after' if from_end else 'before'} it"
            if feature.steps
            else f"it is not {words} of {scope}"
        )
    earlier = (test.operator == "<=") != from_end
    return f"{subject} is the {place} {noun} or {'an earlier' if earlier else 'a later'} one"


def say_condition(tests: Sequence[Test]) -> str:
    return "If " + ", and ".join(map(say, tests)) if tests else "Otherwise"


class OutlineLine(BaseModel):
    """A heading, or with `rule` (counted from 1) and `outcome`, a rule."""

    depth: int
    condition: str
    rule: int | None = None
    outcome: str = ""


def outline(rules: RuleList) -> list[OutlineLine]:
    def walk(
        members: Sequence[Group | int], stated: tuple[Test, ...], depth: int
    ) -> Iterator[OutlineLine]:
        for member in members:
            if isinstance(member, Group):
                shared, inner = [member.test], member.members
                while len(inner) == 1 and isinstance(only := inner[0], Group):
                    shared, inner = [*shared, only.test], only.members
                yield OutlineLine(depth=depth, condition=say_condition(shared))
                yield from walk(inner, (*stated, *shared), depth + 1)
                continue
            rule = rules.rules[member]
            yield OutlineLine(
                depth=depth,
                condition=say_condition([test for test in rule.tests if test not in stated]),
                rule=member + 1,
                outcome=f"its role is its {rule.role}"
                if rule.from_feature
                else f"role {rule.role}",
            )

    return list(walk(grouped(rules), (), 0))


def outline_text(lines: Sequence[OutlineLine], names: Mapping[str, str] | None = None) -> str:
    """A nested list, with each rule's number in brackets, then the roles' names."""
    rows = [
        f"{'  ' * line.depth}- {line.condition}:"
        + (f" {line.outcome}  [{line.rule}]" if line.rule else "")
        for line in lines
    ]
    if names:
        rows += ["", *(f"role {role}: {name}" for role, name in names.items())]
    return "\n".join(rows)


def in_english(rules: RuleList, names: Mapping[str, str] | None = None) -> str:
    return outline_text(outline(rules), names)
