"""Read pretrained word vectors, in the text formats of GloVe and word2vec."""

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
    """Read the vectors of those words that have one, as they are written or else in lower case.

    Such files run to gigabytes, so only the lines of these words are kept, or checked.
    """
    wanted = {*words, *(word.lower() for word in words)}
    vectors: WordVectors = {}
    width = 0  # It stays 0 until the first vector is read.
    promised = entries = 0  # How many vectors word2vec's first line announces, and how many came.
    for number, text in _lines(path):
        word, *rest = _SPACE.split(text, 1)
        entries += 1
        if width and (word not in wanted or word in vectors):
            continue
        values = rest[0].split() if rest else []
        if not width:
            is_header = word.isdecimal() and len(values) == 1 and values[0].isdecimal()
            is_comment = word.startswith("#") and not (values and all(map(is_number, values)))
            if is_header or is_comment:
                promised = int(word) if is_header else promised
                entries = 0
                continue
            width = len(values)
        if len(values) > width and not is_number(values[0]):
            continue  # GloVe has a few entries with spaces, such as "at name@domain.com".
        if len(values) != width or not width:
            expected = f"but the first vector has {width}" if width else "after the word"
            raise RoleRulesError(
                f"{place(path, number)}: {counted(len(values), 'number')}, {expected}"
            )
        vectors[word] = finite_numbers(place(path, number), values)
    if entries < promised:
        raise RoleRulesError(
            f"{path} ends after {entries:,} of the {promised:,} vectors in its first line"
        )
    spellings = {word: word if word in vectors else word.lower() for word in words}
    known = {word: vectors[spelling] for word, spelling in spellings.items() if spelling in vectors}
    if not known:
        raise RoleRulesError(f"{path} has a vector for none of the inputs' words")
    return known


def _lines(path: str | Path) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines that are not blank, without holding the file in memory."""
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
