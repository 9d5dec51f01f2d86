"""Which features a grammar offers, how natural each is, and what kind of value it has."""

from __future__ import annotations

import json
from typing import Literal

from ..errors import suggest
from .features import EDGES, NUMBERS, OF_WORD, feature_named
from .grammar import Grammar
from .parsed import USER_PREFIX, Parsed

Kind = Literal["number", "word", "class", "label", "user"]

# Between tests that say the same thing on the data, the one with the lower figure is printed.
_AWKWARDNESS = {
    "word": 0.0,
    "class": 0.1,
    "position": 0.2,
    "position_from_end": 0.2,
    "word_after": 0.15,
    "word_before": 0.15,
    "index": 0.3,
    "last_word": 0.5,
    "first_word": 0.6,
    "next_word": 0.6,
    "previous_word": 0.6,
    "next_class": 0.7,
    "previous_class": 0.7,
    "length": 0.8,
    "depth": 0.4,
    "parent": 0.5,
}
_OVER_INPUT = ("position", "position_from_end", "length", *EDGES)
_OF_CLASS = 0.3
_MAX_CLASSES = 24
_MAX_SLOT_WORDS = 8


def kind_of(name: str) -> Kind:
    if name.startswith(USER_PREFIX):
        return "user"
    attribute = feature_named(name).attribute
    if attribute in (*NUMBERS, "depth"):
        return "number"
    if attribute == "parent":
        return "label"
    return "class" if attribute in OF_WORD and attribute.endswith("class") else "word"


def awkwardness(name: str, grammar: Grammar) -> float:
    """From 0 to about 3: how much a reader must work to see what a test of it is about."""
    if name.startswith(USER_PREFIX):
        return 0.2
    feature = feature_named(name)
    cost = _AWKWARDNESS.get(feature.attribute, _OF_CLASS)
    cost += 0.1 * (feature.slot is not None or feature.holding is not None)
    if not feature.steps and feature.attribute in _OVER_INPUT and grammar.phrase_labels:
        cost += 1.2  # Counting over the whole input tends to fit by accident.
    return cost + sum(1.0 if side else 0.3 * rank for rank, (side, _) in enumerate(feature.steps))


def feature_names(parsed: Parsed) -> list[str]:
    """The features worth testing on these inputs: those with more than one value."""
    grammar = parsed.grammar
    names = ["word", "previous_word", "next_word", "position", "position_from_end", "length"]
    if not grammar.is_flat:
        classes = [str(name) for name in parsed.column("class").values][:_MAX_CLASSES]
        names += ["class", "previous_class", "next_class", "parent", "index"]
        names += ["first_word", "last_word"]
        names += classes
        for label in grammar.phrase_labels:
            names += [f"{label}.{a}" for a in (*NUMBERS, *EDGES, "parent", *classes)]
            for side in ("left", "right"):
                names += [f"{side}({label}).{a}" for a in ("length", "last_word", *classes)]
            if label in grammar.recursive:
                names += _recursive_names(label, classes, parsed)
    names += parsed.user_columns
    return [name for name in names if len(parsed.column(name).values) > 1]


def _recursive_names(label: str, classes: list[str], parsed: Parsed) -> list[str]:
    names = [f"depth({label})", *(f"depth({label},{name})" for name in classes)]
    slots = [slot for slot in parsed.column(f"{label}.index").values if slot is not None]
    leads = [word for word in parsed.column(f"{label}.word_before").values if word is not None]
    for slot in (*slots[:4], *(leads if len(leads) <= _MAX_SLOT_WORDS else ())):
        names.append(f"depth({label},{json.dumps(slot, ensure_ascii=False)})")
    for path in (f"{label}.{label}", f"{label}.{label}.{label}"):
        names += [f"{path}.{a}" for a in ("index", "word_before", "word_after", *classes)]
    return names


def fault_in(name: str, grammar: Grammar) -> str | None:
    """Why this is not a feature of the grammar, or None if it is one."""
    if name.startswith(USER_PREFIX):
        return None
    try:
        feature = feature_named(name)
    except ValueError as error:
        return f"{name!r} is not a feature: {error}."
    for label in (*(label for _, label in feature.steps), feature.label):
        if label is not None and label not in grammar.labels:
            return f"the grammar has no rule {label!r}." + suggest(label, grammar.labels)
    if feature.holding is not None and not grammar.is_class(feature.holding):
        return f"the grammar has no word class {feature.holding!r}." + suggest(
            feature.holding, grammar.class_names()
        )
    if not feature.steps:
        known = [*OF_WORD, *NUMBERS, *EDGES, *(["depth"] if feature.label else [])]
    elif any(side for side, _ in feature.steps):
        known = ["length", "index", "parent", *EDGES]
    else:
        known = [*NUMBERS, "parent", *EDGES]
    if feature.attribute in known or grammar.is_class(feature.attribute):
        return None
    return f"there is no feature {name!r}." + suggest(
        feature.attribute, [*known, *grammar.class_names()]
    )
