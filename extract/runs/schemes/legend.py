"""Say what a formula's roles mean. Each line restates a definition, so it holds of all words."""

import re
from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel

from ...data.corpus import Assignment
from ...support.arrays import Ints, joint_codes, spans
from ...support.wording import as_sentence, listed, ordinal, percent, quoted, with_article
from ...tasks.task import Task
from ..features.catalogue import feature_named
from ..features.families.slot import BLANK, constituent_of
from ..features.hosts import without_host
from ..features.parsed import Parsed
from .english import say, say_topic, say_values
from .formula import Factor, Formula
from .labels import ANY, TIMES
from .language import Test
from .naming import turns
from .rule_list import RuleList

_SPELLED_OUT = 6  # A longer list of ungrouped values, or of a class's words, is abbreviated.
_GLOSSED = 3  # The words of a class are listed in a finding only if they are this few.
_NAMED_ROLES = 64  # A list of more roles would not be read.
_EXAMPLE_WORDS = 8  # A longer example shows more roles, and is harder to take in.


class FactorLegend(BaseModel):
    """What one factor is, and the meaning of each label. Ungrouped values may share an entry."""

    feature: str
    topic: str
    terms: list[str]  # What the grammar's names in it stand for.
    meanings: dict[str, str]

    @property
    def heading(self) -> str:
        return " ".join(map(as_sentence, (self.topic, *self.terms)))


def legend(formula: Formula, parsed: Parsed, task: Task) -> list[FactorLegend]:
    """Explain each factor. A name from the grammar is explained only where it first occurs."""
    entries = []
    explained: set[str] = set()
    for factor in formula.factors:
        meanings = _with_ungrouped_merged(_meanings(factor, parsed, task), factor)
        all_terms = explain_names(factor.heading.removeprefix("factor"), parsed)
        terms = [term for term in all_terms if term not in explained]
        explained.update(terms)
        topic = say_topic(factor)
        entry = FactorLegend(feature=factor.feature, topic=topic, terms=terms, meanings=meanings)
        entries.append(entry)
    return entries


def _with_ungrouped_merged(meanings: dict[str, str], factor: Factor) -> dict[str, str]:
    """Give one entry to the labels that are just their values, if they are many or numbers."""
    ungrouped = [label for label in meanings if label not in (ANY, "none", *dict(factor.groups))]
    is_number = feature_named(factor.feature).kind == "number"
    if len(ungrouped) <= (1 if is_number else _SPELLED_OUT):
        return meanings
    shown = ungrouped if len(ungrouped) <= _SPELLED_OUT else [*ungrouped[:3], "…", ungrouped[-1]]
    others = {label: text for label, text in meanings.items() if label not in ungrouped}
    return {", ".join(shown): "that value", **others}


def formula_names(rules: RuleList, parsed: Parsed) -> dict[str, str]:
    """Say what each role of the formula means, unless it has too many."""
    names = {}
    roles = rules.formula.assign(parsed).roles if rules.formula else ()
    if rules.formula and len(roles) <= _NAMED_ROLES:
        meanings = [_meanings(factor, parsed, rules.task) for factor in rules.formula.factors]
        for role in roles:
            labels = zip(meanings, role.split(TIMES), strict=True)
            names[role] = "; ".join(dict.fromkeys(said[label] for said, label in labels))
    return names


def bound_to(factor: Factor, parsed: Parsed, task: Task) -> str:
    """Complete "a word is bound to …", as with "whether its clause is carried out first or …"."""
    labels = [str(label) for label in factor.column(parsed).values if label not in ("none", ANY)]
    ordinals = [name for name, (turn, _) in turns(factor, parsed).items() if name == ordinal(turn)]
    rest = set(labels) - set(ordinals)
    if len(ordinals) < 2 or rest - {"alone"} or factor.classes:
        return say_topic(factor) + _class_words(factor, parsed)
    when = listed([name for name, _ in factor.groups if name in ordinals], "or")
    alone = " (or stands alone)" if rest else ""
    feature = without_host(factor.feature)
    whose = "its" if feature == factor.feature else "the host's"
    return f"whether {whose} {constituent_of(feature)} {task.background.output_verb} {when}{alone}"


def _class_words(factor: Factor, parsed: Parsed) -> str:
    """List in brackets the words that a factor can be, if they are of one small class."""
    words = [quoted(v) for v in parsed.column(factor.feature).values if isinstance(v, str)]
    is_class = parsed.grammar.is_class(re.findall(r"\w+", factor.feature)[-1])
    is_word = is_class and feature_named(factor.feature).kind == "word"
    return f" ({listed(words, 'or')})" if is_word and 0 < len(words) <= _GLOSSED else ""


def example_row(roles: Assignment, parsed: Parsed) -> int:
    """Choose a short input that shows many roles, and few that say "none"."""
    if parsed.hosting:  # Keep only the roles in each last word's state, as the report shows those.
        ends = parsed.word_at(np.arange(len(parsed)), parsed.lengths - 1) + 1
        words = spans(ends - parsed.lengths, parsed.lengths)
        parsed = parsed.without_hosts
        roles = Assignment(roles.roles, roles.codes[words], parsed.offsets)
    role_labels = [role.split(TIMES) for role in roles.roles]
    worth = np.array([1 - labels.count("none") / (1 + len(labels)) for labels in role_labels])
    firsts = _first_in_input(parsed, roles.codes)  # A role counts once in each input.
    roles_shown = np.bincount(parsed.input_of[firsts], worth[roles.codes[firsts]])
    distinct_words = np.bincount(parsed.input_of[_first_in_input(parsed, parsed.words.codes)])
    bad_length = np.where(parsed.lengths < 4, 1, np.maximum(0, parsed.lengths - _EXAMPLE_WORDS))
    # Five roles are enough. Among inputs that show as many, prefer short ones with varied words.
    scores = np.minimum(roles_shown, 5) - 0.1 * parsed.lengths + 0.05 * distinct_words - bad_length
    return int(scores.argmax())


def _first_in_input(parsed: Parsed, codes: Ints) -> Ints:
    """Return the indices of the words that are the first with their code in their input."""
    return np.unique(joint_codes(parsed.input_of, codes), return_index=True)[1]


def _meanings(factor: Factor, parsed: Parsed, task: Task) -> dict[str, str]:
    """Say what each label that occurs means, with its usual turn in the output if it has one."""
    usual_turns = turns(factor, parsed)
    present = factor.column(parsed).values
    meanings = {}
    for label in dict.fromkeys([*dict(factor.groups), *factor.value_labels(parsed)]):
        if label not in present:
            continue
        values = factor.values_of(label, parsed)
        text = say_values(factor.feature, values)
        missing = _say_constituent_missing(factor.feature, parsed) if None in values else ""
        if missing not in ("", text):
            text += f", or {missing}"
        if label in usual_turns and values != (BLANK,):
            turn, share = usual_turns[label]
            how_often = f" in {percent(share)} of the cases" if share < 1 else ""
            text += f", and {task.background.output_verb} {ordinal(turn)}{how_often}"
        meanings[label] = text
    if ANY in present:
        meanings[ANY] = f"its class is not {listed(factor.classes, 'or')}"
    return meanings


def _say_constituent_missing(feature: str, parsed: Parsed) -> str:
    """For a feature such as `clause.COUNT`, say that the word is in no clause, if some word is."""
    if not (feature_named(feature).is_fact and feature_named(feature).steps):
        return ""
    length = f"{feature.rpartition('.')[0]}.length"  # It is None only if there is no constituent.
    return say(Test(length, "=", (None,))) if None in parsed.column(length).values else ""


def explain_names(text: str, parsed: Parsed) -> Iterator[str]:
    """Explain the names in some rules or factors: a phrase by examples, a class by its words."""
    grammar = parsed.grammar
    if text.split()[:1] == ["distance"] and parsed.hosting and not parsed.hosting.causal:
        yield "it is negative for a word after the host"
    for label in dict.fromkeys(re.findall(r"other\((\w+)\)", text)):
        yield f"the other {label} is the nearest one beside the word, or the left one of two"
    for name in dict.fromkeys(re.findall(r"\w+", text)):
        if name in grammar.phrase_labels:
            if examples := _phrase_examples(name, parsed):
                yield f"{with_article(name)} is a part such as {listed(examples, 'or')}"
            continue
        words = [quoted(w) for w in map(str, parsed.words.values) if grammar.class_of(w) == name]
        if words:
            shown = words if len(words) <= _SPELLED_OUT else [*words[:3], "the like"]
            yield f"{with_article(name)} is {listed(shown, 'or')}"


def _phrase_examples(label: str, parsed: Parsed) -> list[str]:
    """Quote a phrase of the shortest length and one of the third shortest, from early inputs."""
    by_length = {}
    for words, shape in zip(parsed.inputs[:200], parsed.shape_of, strict=False):
        for node in parsed.shapes[shape].nodes:
            if node.label == label and node.end - node.start < len(words):
                phrase = " ".join(words[node.start : node.end])
                by_length[phrase.count(" ")] = phrase
    return [quoted(by_length[length]) for length in sorted(by_length)[:3:2]]
