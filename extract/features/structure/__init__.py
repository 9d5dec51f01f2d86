"""The features that a parse gives: of the word, of a constituent, and of its depth."""

from __future__ import annotations

import json

from ..feature import Feature
from ..parsed import Parsed
from . import constituents, depth, words
from .constituents import EDGES, NUMBERS

# Past these, more features would slow a search and mostly fit accidents.
_MAX_CLASSES = 24
_MAX_SLOT_WORDS = 8


def named(name: str) -> Feature:
    return words.named(name) or depth.named(name) or constituents.named(name)


def offered(parsed: Parsed) -> list[str]:
    """The order settles ties of cost, so it is part of every search's result."""
    grammar = parsed.grammar
    names = ["word", "previous_word", "next_word", "position", "position_from_end", "length"]
    if grammar.is_flat:
        return names
    classes = [str(name) for name in parsed.column("class").values][:_MAX_CLASSES]
    names += ["class", "previous_class", "next_class", "parent", "index"]
    names += ["first_word", "last_word", *classes]
    for label in grammar.phrase_labels:
        names += [f"{label}.{a}" for a in (*NUMBERS, *EDGES, "parent", *classes)]
        for side in ("left", "right"):
            names += [f"{side}({label}).{a}" for a in ("length", "last_word", *classes)]
        names += [f"other({label}).{a}" for a in ("length", *classes)]
        if label in grammar.recursive:
            names += _recursive_names(label, classes, parsed)
    return names


def _recursive_names(label: str, classes: list[str], parsed: Parsed) -> list[str]:
    names = [f"depth({label})", *(f"depth({label},{name})" for name in classes)]
    slots = [slot for slot in parsed.column(f"{label}.index").values if slot is not None]
    leads = [word for word in parsed.column(f"{label}.word_before").values if word is not None]
    for slot in (*slots[:4], *(leads if len(leads) <= _MAX_SLOT_WORDS else ())):
        names.append(f"depth({label},{json.dumps(slot, ensure_ascii=False)})")
    for path in (f"{label}.{label}", f"{label}.{label}.{label}"):
        names += [f"{path}.{a}" for a in ("index", "word_before", "word_after", *classes)]
    return names
