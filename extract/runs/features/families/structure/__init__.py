"""The features that a parse gives: of the word, of a constituent, and of its depth."""

import json

from ...feature import Feature
from ...table import WordTable
from . import constituents, depth, words
from .constituents import EDGES, NUMBERS

ORDER = 0  # It is asked last for a name, since it takes any unknown one for a word class.
# Past these, more features would slow a search and mostly fit accidents.
_MAX_CLASSES = 24
_MAX_SLOT_WORDS = 8


def named(name: str) -> Feature:
    return words.OF_WORD.get(name) or depth.named(name) or constituents.named(name)


def offered(table: WordTable) -> list[str]:
    """List the names to try. Their order settles ties of cost, so it affects every search."""
    grammar = table.grammar
    names = ["word", "previous_word", "next_word", "position", "position_from_end", "length"]
    if grammar.is_flat:
        return names
    classes = [str(name) for name in table.column(named("class")).values][:_MAX_CLASSES]
    names += ["class", "previous_class", "next_class", "parent", "index"]
    names += ["first_word", "last_word", *classes]
    for label in grammar.phrase_labels:
        names += [f"{label}.{a}" for a in (*NUMBERS, *EDGES, "parent", *classes)]
        for side in ("left", "right"):
            names += [f"{side}({label}).{a}" for a in ("length", "last_word", *classes)]
        names += [f"other({label}).{a}" for a in ("length", *classes)]
        if label in grammar.recursive:
            names += _recursive_names(label, classes, table)
    return names


def _recursive_names(label: str, classes: list[str], table: WordTable) -> list[str]:
    """List the further names for a rule that can hold itself: depths, and facts further up."""
    names = [f"depth({label})", *(f"depth({label},{name})" for name in classes)]
    places = [v for v in table.column(named(f"{label}.index")).values if v is not None]
    before = [v for v in table.column(named(f"{label}.word_before")).values if v is not None]
    slots = places[:4] + before if len(before) <= _MAX_SLOT_WORDS else places[:4]
    for slot in slots:
        names.append(f"depth({label},{json.dumps(slot, ensure_ascii=False)})")
    for path in (f"{label}.{label}", f"{label}.{label}.{label}"):
        names += [f"{path}.{a}" for a in ("index", "word_before", "word_after", *classes)]
    return names
