"""Features of the word itself, of its neighbours, and of the rule directly above it."""

from functools import partial

from .....support.wording import with_article
from .....tasks.grammars.shape import Shape, WordAt
from ...feature import Feature, FeatureClaim, ValueKind

_NEIGHBOURS = {0: "the word", -1: "the previous word", 1: "the next word"}


def neighbours(offset: int, shape: Shape) -> list[WordAt | None]:
    return [shape.word_at(position + offset) for position in range(shape.root.end)]


def neighbour_classes(offset: int, shape: Shape) -> list[str | None]:
    padded = [None, *shape.classes, None]
    return padded[1 + offset : 1 + offset + shape.root.end]


def parent_labels(shape: Shape) -> list[str]:
    return [parent.alias or parent.label for parent in shape.parents]


def places_in_parent(shape: Shape) -> list[int]:
    return [parent.children.index(position) + 1 for position, parent in enumerate(shape.parents)]


def _say(kind: ValueKind, offset: int, claim: FeatureClaim) -> str:
    """Put in English a test of the word `offset` places on, or of the rule above the word."""
    if claim.is_about_absence and offset != 0:
        return f"{'a' if claim.negated else 'no'} word {'follows' if offset > 0 else 'precedes'} it"
    if claim.is_about_absence:
        return "always" if claim.negated else "never"
    if kind == "number":
        return claim.as_place("it", "part of its parent")
    if kind == "label":
        return f"it {claim.verb} directly inside the {claim.shown}"
    shown = with_article(claim.shown) if kind == "class" else claim.shown
    return f"{_NEIGHBOURS[offset]} {claim.verb} {shown}"


def _of_parent(name: str, kind: ValueKind, cost: float, about: str) -> Feature:
    compute = parent_labels if kind == "label" else places_in_parent
    return Feature(name, kind, cost, about, compute, wording=partial(_say, kind, 0), is_fact=True)


def _neighbour(name: str, kind: ValueKind, cost: float, about: str, offset: int) -> Feature:
    """Make the feature of the word or class that stands `offset` places after a word."""
    compute = neighbours if kind == "word" else neighbour_classes
    wording = partial(_say, kind, offset)
    return Feature(name, kind, cost, about, compute, (offset,), wording=wording, is_fact=True)


_FEATURES = (
    _neighbour("word", "word", 0.0, "the word itself", 0),
    _neighbour("class", "class", 0.1, "its class", 0),
    _neighbour("previous_word", "word", 0.6, "the previous word", -1),
    _neighbour("previous_class", "class", 0.7, "the class of the previous word", -1),
    _neighbour("next_word", "word", 0.6, "the next word", 1),
    _neighbour("next_class", "class", 0.7, "the class of the next word", 1),
    _of_parent("parent", "label", 0.5, "the rule directly above it"),
    _of_parent("index", "number", 0.3, "which part of its parent it is"),
)
OF_WORD = {feature.name: feature for feature in _FEATURES}
