"""Features of the word itself, of its neighbours, and of the rule directly above it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from .....support.wording import with_article
from .....tasks.grammars.shape import Shape, WordAt
from ...feature import Claim, Feature, ValueKind

_NEIGHBOURS = {0: "the word", -1: "the previous word", 1: "the next word"}


def neighbours(offset: int, shape: Shape) -> list[WordAt | None]:
    return [shape.word_at(position + offset) for position in range(shape.root.end)]


def neighbour_classes(offset: int, shape: Shape) -> list[str | None]:
    return [None, *shape.classes, None][1 + offset :][: shape.root.end]


def parent_labels(shape: Shape) -> list[str]:
    return [parent.alias or parent.label for parent in shape.parents]


def places_in_parent(shape: Shape) -> list[int]:
    return [parent.children.index(position) + 1 for position, parent in enumerate(shape.parents)]


def _say(kind: ValueKind, offset: int, claim: Claim) -> str:
    if claim.is_about_absence and offset:
        return f"{'a' if claim.negated else 'no'} word {'follows' if offset > 0 else 'precedes'} it"
    if claim.is_about_absence:
        return "always" if claim.negated else "never"
    if kind == "number":
        return claim.as_place("it", "part of its parent")
    if kind == "label":
        return f"it {claim.verb} directly inside the {claim.shown}"
    shown = with_article(claim.shown) if kind == "class" else claim.shown
    return f"{_NEIGHBOURS[offset]} {claim.verb} {shown}"


def _feature(
    name: str, kind: ValueKind, cost: float, about: str, compute: Callable[..., Any], *offset: int
) -> Feature:
    wording = partial(_say, kind, sum(offset))
    return Feature(name, kind, cost, about, compute, offset, wording=wording, is_fact=True)


OF_WORD = {
    feature.name: feature
    for feature in (
        _feature("word", "word", 0.0, "the word itself", neighbours, 0),
        _feature("class", "class", 0.1, "its class", neighbour_classes, 0),
        _feature("previous_word", "word", 0.6, "the previous word", neighbours, -1),
        _feature(
            "previous_class", "class", 0.7, "the class of the previous word", neighbour_classes, -1
        ),
        _feature("next_word", "word", 0.6, "the next word", neighbours, 1),
        _feature("next_class", "class", 0.7, "the class of the next word", neighbour_classes, 1),
        _feature("parent", "label", 0.5, "the rule directly above it", parent_labels),
        _feature("index", "number", 0.3, "which part of its parent it is", places_in_parent),
    )
}
