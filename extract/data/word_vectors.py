"""Read pretrained word vectors, in the text formats of GloVe and word2vec."""

from __future__ import annotations

import gzip
import io
import json
import re
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

from ..support.arrays import Floats
from ..support.errors import RoleRulesError, place
from ..support.wording import counted
from .encodings import PICKLE_SUFFIXES
from .numbers import finite_numbers, is_number
from .table import Row
from .text import pickle_refusal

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
        found[word] = finite_numbers(path, Row(number, values))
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
    advice = "Word vectors must be text in UTF-8: a word, then its numbers."
    try:
        with open(path, "rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            encoding = json.detect_encoding(stream.read(4))
            stream.seek(0)
            text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
            for number, line in enumerate(text, start=1):
                # word2vec can cut a long word inside a character, so only the rest must decode.
                if "\0" in line or not (line.isascii() or _is_unicode(line.partition(" ")[2])):
                    raise RoleRulesError(f"{place(path, number)}: this is not text. {advice}")
                if line := line.replace("\ufeff", "").strip("\x1a \t\r\n"):
                    yield number, line
    except (gzip.BadGzipFile, EOFError, zlib.error, UnicodeError) as error:
        raise RoleRulesError(f"{path} is damaged: {error}. {advice}") from None
    except OSError as error:
        raise RoleRulesError(f"cannot read {path}: {error.strerror}") from None


def _is_unicode(line: str) -> bool:
    return not any("\udc80" <= character <= "\udcff" for character in line)
