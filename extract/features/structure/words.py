"""Features of the word itself, of its neighbours, and of the rule directly above it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ...support.wording import with_article
from ...tasks.grammars.shape import Shape, WordAt
from ..feature import Claim, Feature, ValueKind

_NEIGHBOURS = {0: "the word", -1: "the previous word", 1: "the next word"}
_TOPICS = {
    "word": "the word itself",
    "class": "its class",
    "previous_word": "the previous word",
    "previous_class": "the class of the previous word",
    "next_word": "the next word",
    "next_class": "the class of the next word",
    "parent": "the rule directly above it",
    "index": "which part of its parent it is",
}


def neighbours(offset: int, shape: Shape) -> list[WordAt | None]:
    return [shape.word_at(position + offset) for position in range(shape.root.end)]


def neighbour_classes(offset: int, shape: Shape) -> list[str | None]:
    return [shape.classes[word.position] if word else None for word in neighbours(offset, shape)]


def parent_labels(shape: Shape) -> list[str]:
    return [parent.alias or parent.label for parent in shape.parents]


def places_in_parent(shape: Shape) -> list[int]:
    return [parent.children.index(position) + 1 for position, parent in enumerate(shape.parents)]


def _feature(
    name: str,
    kind: ValueKind,
    cost: float,
    say_present: Callable[[Claim], str],
    compute: partial[Any],
    offset: int = 0,
) -> Feature:
    def say(claim: Claim) -> str:
        if not claim.is_about_absence:
            return say_present(claim)
        if not offset:
            return "always" if claim.negated else "never"
        return f"{'a' if claim.negated else 'no'} word {'follows' if offset > 0 else 'precedes'} it"

    return Feature(name, kind, cost, say, compute, path=((), name), topic=_TOPICS[name])


def _word(name: str, offset: int, cost: float) -> Feature:
    def say(claim: Claim) -> str:
        return f"{_NEIGHBOURS[offset]} {claim.verb} {claim.shown}"

    return _feature(name, "word", cost, say, partial(neighbours, offset), offset)


def _class(name: str, offset: int, cost: float) -> Feature:
    def say(claim: Claim) -> str:
        return f"{_NEIGHBOURS[offset]} {claim.verb} {with_article(claim.shown)}"

    return _feature(name, "class", cost, say, partial(neighbour_classes, offset), offset)


def _say_parent(claim: Claim) -> str:
    return f"it {claim.verb} directly inside the {claim.shown}"


def _say_index(claim: Claim) -> str:
    return claim.as_place("it", "part of its parent")


OF_WORD = {
    feature.name: feature
    for feature in (
        _word("word", 0, cost=0.0),
        _class("class", 0, cost=0.1),
        _word("previous_word", -1, cost=0.6),
        _class("previous_class", -1, cost=0.7),
        _word("next_word", 1, cost=0.6),
        _class("next_class", 1, cost=0.7),
        _feature("parent", "label", 0.5, _say_parent, partial(parent_labels)),
        _feature("index", "number", 0.3, _say_index, partial(places_in_parent)),
    )
}


def named(name: str) -> Feature | None:
    return OF_WORD.get(name)
