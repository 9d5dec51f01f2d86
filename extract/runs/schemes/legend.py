"""Say what a formula's roles mean. Each line restates a definition, so it holds of all words."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel

from ...data.corpus import Assignment
from ...support.arrays import joint_codes, spans
from ...support.wording import as_sentence, listed, ordinal, percent, quoted, with_article
from ...tasks.task import Task
from ..features.catalogue import feature_named
from ..features.families.slot import BLANK, constituent_of
from ..features.hosts import of_any_word
from ..features.parsed import Parsed
from .english import say, say_condition, say_topic, say_values
from .formula import Factor, Formula
from .labels import ANY, TIMES
from .language import Test
from .naming import turns
from .rule_list import RuleList

_SPELLED_OUT = 6  # Of a factor with more values, those that are their own name share a line.
_GLOSSED = 3
_NAMED_ROLES = 64
_EXAMPLE_WORDS = 8


class FactorLegend(BaseModel):
    """`meanings` has a line for each label, or for several that need no more."""

    feature: str
    topic: str
    terms: list[str]  # What the grammar's names in it stand for.
    meanings: dict[str, str]

    @property
    def heading(self) -> str:
        return " ".join(map(as_sentence, (self.topic, *self.terms)))


def legend(formula: Formula, parsed: Parsed, task: Task) -> list[FactorLegend]:
    entries, told = [], set()
    for factor in formula.factors:
        meanings = _meanings(factor, parsed, task)
        own = [n for n in meanings if n not in (ANY, "none", *dict(factor.groups))]
        if len(own) > 1 and (
            len(own) > _SPELLED_OUT or feature_named(factor.feature).kind == "number"
        ):
            shown = own if len(own) <= _SPELLED_OUT else [*own[:3], "…", own[-1]]
            others = {name: text for name, text in meanings.items() if name not in own}
            meanings = {", ".join(shown): "that value", **others}
        terms = [
            text
            for text in terms_in(factor.heading.removeprefix("factor"), parsed)
            if text not in told
        ]
        told.update(terms)
        entries.append(
            FactorLegend(
                feature=factor.feature, topic=say_topic(factor), terms=terms, meanings=meanings
            )
        )
    return entries


def formula_names(rules: RuleList, parsed: Parsed) -> dict[str, str]:
    """What each role means. With too many roles to list, only the exceptions are."""
    names = {
        rule.role: say_condition(rule.tests).replace("If ", "", 1) for rule in rules.conditional
    }
    if rules.formula and len(roles := rules.formula.assign(parsed).roles) <= _NAMED_ROLES:
        meanings = [_meanings(factor, parsed, rules.task) for factor in rules.formula.factors]
        for role in roles:
            labels = zip(meanings, role.split(TIMES), strict=True)
            names[role] = "; ".join(dict.fromkeys(said[label] for said, label in labels))
    return names


def bound_to(factor: Factor, parsed: Parsed, task: Task) -> str:
    """What a word is bound to. Slots that are named by their turns read as "whether …"."""
    labels = [str(label) for label in factor.column(parsed).values if label not in ("none", ANY)]
    in_turn = [n for n, (turn, _) in turns(factor, parsed).items() if n == ordinal(turn)]
    rest = set(labels) - set(in_turn)
    if len(in_turn) < 2 or not rest <= {"alone"} or factor.classes:
        return say_topic(factor) + _of_class(factor, parsed)
    when = listed([name for name, _ in factor.groups if name in in_turn], "or")
    alone = " (or stands alone)" * bool(rest)
    own = of_any_word(factor.feature)
    whose = "its" if own == factor.feature else "the host's"
    return f"whether {whose} {constituent_of(own)} {task.background.output_verb} {when}{alone}"


def _of_class(factor: Factor, parsed: Parsed) -> str:
    """If the factor is a word of a small class, those words: they say more than its name."""
    words = [quoted(v) for v in parsed.column(factor.feature).values if isinstance(v, str)]
    is_class = parsed.grammar.is_class(re.findall(r"\w+", factor.feature)[-1])
    is_word = is_class and feature_named(factor.feature).kind == "word"
    return f" ({listed(words, 'or')})" if is_word and 0 < len(words) <= _GLOSSED else ""


def example_row(roles: Assignment, parsed: Parsed) -> int:
    """A short input that shows many roles, and few that say "none"."""
    if parsed.plain is not parsed:  # Its last word's state is the one that is shown.
        last = parsed.word_at(np.arange(len(parsed)), parsed.lengths - 1) + 1
        words = spans(last - parsed.lengths, parsed.lengths)
        parsed = parsed.plain
        roles = Assignment(roles.roles, roles.codes[words], parsed.offsets)
    tells = np.array(
        [1 - role.split(TIMES).count("none") / (2 + role.count(TIMES)) for role in roles.roles]
    )
    firsts = np.unique(joint_codes(parsed.input_of, roles.codes), return_index=True)[1]
    shown = np.bincount(parsed.input_of[firsts], tells[roles.codes[firsts]])
    distinct = np.bincount(
        parsed.input_of[
            np.unique(joint_codes(parsed.input_of, parsed.words.codes), return_index=True)[1]
        ]
    )
    too_long = np.maximum(0, parsed.lengths - _EXAMPLE_WORDS) + (parsed.lengths < 4)
    return int((np.minimum(shown, 5) - 0.1 * parsed.lengths + 0.05 * distinct - too_long).argmax())


def _meanings(factor: Factor, parsed: Parsed, task: Task) -> dict[str, str]:
    in_output, column = turns(factor, parsed), parsed.column(factor.feature)
    present = factor.column(parsed).values
    labels = [
        *dict(factor.groups),
        *map(factor.label, sorted(column.values, key=lambda v: v is None)),
    ]
    meanings = {}
    for label in (label for label in dict.fromkeys(labels) if label in present):
        values = factor.values_of(label, parsed)
        text = say_values(factor.feature, values)
        if None in values and (outside := _outside(factor.feature, parsed)) not in ("", text):
            text += f", or {outside}"
        if label in in_output and values != (BLANK,):
            turn, share = in_output[label]
            how_often = f" in {percent(share)} of the cases" * (share < 1)
            text += f", and {task.background.output_verb} {ordinal(turn)}{how_often}"
        meanings[label] = text
    if ANY in present:
        meanings[ANY] = f"its class is not {listed(factor.classes, 'or')}"
    return meanings


def _outside(feature: str, parsed: Parsed) -> str:
    """For a fact about a constituent that some words lack, the statement that it is missing."""
    if not (feature_named(feature).is_fact and feature_named(feature).steps):
        return ""
    length = f"{feature.rpartition('.')[0]}.length"
    return say(Test(length, "=", (None,))) if None in parsed.column(length).values else ""


def terms_in(text: str, parsed: Parsed) -> Iterator[str]:
    """An example of each phrase that some rules or factors name, and the words of each class."""
    grammar = parsed.grammar
    if text.split()[:1] == ["distance"] and parsed.hosting and not parsed.hosting.causal:
        yield "it is negative for a word after the host"
    for label in dict.fromkeys(re.findall(r"other\((\w+)\)", text)):
        yield f"the other {label} is the nearest one beside the word, or the left one of two"
    for name in dict.fromkeys(re.findall(r"\w+", text)):
        if name in grammar.phrase_labels:
            spans = (
                " ".join(words[node.start : node.end])
                for words, shape in zip(parsed.inputs[:200], parsed.shape_of, strict=False)
                for node in parsed.shapes[shape].nodes
                if node.label == name and node.end - node.start < len(words)
            )
            by_length = sorted({span.count(" "): span for span in spans}.items())
            if examples := [quoted(span) for _, span in by_length[:3:2]]:
                yield f"{with_article(name)} is a part such as {listed(examples, 'or')}"
        elif words := [
            quoted(str(w)) for w in parsed.words.values if grammar.class_of(str(w)) == name
        ]:
            shown = words if len(words) <= _SPELLED_OUT else [*words[:3], "the like"]
            yield f"{with_article(name)} is {listed(shown, 'or')}"
