"""Read pretrained word vectors, in the text formats of GloVe and word2vec."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from ..support.arrays import Floats
from ..support.errors import RoleRulesError, place
from ..support.wording import counted
from .encodings import PICKLE_SUFFIXES
from .numbers import finite_numbers, is_number
from .text import opened, pickle_refusal

WordVectors = dict[str, Floats]
_SPACE = re.compile(r"[ \t]+")  # A no-break space can be part of a word.


def read_word_vectors(path: str | Path, words: Collection[str]) -> WordVectors:
    """The vectors of those words that have one, as they are written or else in lower case.

    Such files run to gigabytes, so only the lines of these words are kept, or checked.
    """
    wanted = {*words, *(word.lower() for word in words)}
    found: WordVectors = {}
    width = promised = entries = 0
    for number, text in _lines(path):
        word, *rest = _SPACE.split(text, 1)
        entries += 1
        if width and (word not in wanted or word in found):
            continue
        values = rest[0].split() if rest else []
        if not width:
            is_sizes = word.isdecimal() and len(values) == 1 and values[0].isdecimal()
            if is_sizes or (word.startswith("#") and not all(map(is_number, values or "-"))):
                promised, entries = int(word) if is_sizes else promised, 0
                continue  # word2vec's first line, or a comment.
            width = len(values)
        if len(values) > width and not is_number(values[0]):
            continue  # GloVe has a few entries with spaces, such as "at name@domain.com".
        if len(values) != width or not width:
            expected = f"but the first vector has {width}" if width else "after the word"
            raise RoleRulesError(
                f"{place(path, number)}: {counted(len(values), 'number')}, {expected}"
            )
        found[word] = finite_numbers(place(path, number), values)
    if entries < promised:
        raise RoleRulesError(
            f"{path} ends after {entries:,} of the {promised:,} vectors in its first line"
        )
    known = {
        w: found[w if w in found else w.lower()] for w in words if {w, w.lower()} & found.keys()
    }
    if not known:
        raise RoleRulesError(f"{path} has a vector for none of the inputs' words")
    return known


def _lines(path: str | Path) -> Iterator[tuple[int, str]]:
    if str(path).lower().endswith(PICKLE_SUFFIXES):
        raise pickle_refusal(path)
    problem = "this is not text. Word vectors must be text in UTF-8: a word, then its numbers."
    with opened(path) as stream:
        # word2vec can cut a long word inside a character, so a byte that does not decode is let by.
        text = io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), errors="replace")
        for number, line in enumerate(text, start=1):
            if "\0" in line or "\ufffd" in line.partition(" ")[2]:
                raise RoleRulesError(f"{place(path, number)}: {problem}")
            if line := line.strip("\ufeff \t\n"):
                yield number, line
