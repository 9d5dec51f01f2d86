"""The one error type, and the helpers that make its messages point at the cause."""

from __future__ import annotations

import difflib
import logging
import unicodedata
from collections.abc import Callable, Iterable, Sequence

log = logging.getLogger("rolerules")
OUT_OF_MEMORY = (
    "there is not enough memory. A run keeps its finished stages: free some memory and repeat the "
    "command, or give fewer inputs or --jobs 1."
)


class RoleRulesError(Exception):
    """Bad input or usage. The message is complete: the command line prints it and exits with 2."""


def is_out_of_memory(error: BaseException) -> bool:
    """torch and the thread libraries raise other types than MemoryError."""
    signs = (
        "allocate memory",
        "out of memory",
        "bad_alloc",
        "can't start new thread",
        "map segment",
    )
    return isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in signs)


def place(source: object, line: int | None = None) -> str:
    return f"{source}" if line is None else f"{source}, line {line}"


def caret(words: Sequence[str], index: int) -> str:
    """Two indented lines: the words, and carets under one of them or just past the end."""
    start = max(0, index - 12)
    before = ("… " if start else "") + "".join(word + " " for word in words[start:index])
    shown = before + " ".join(words[index : index + 12])
    length = _columns(words[index]) if index < len(words) else 1
    return f"    {shown.rstrip()}\n    {' ' * _columns(before)}{'^' * max(1, length)}"


def _columns(text: str) -> int:
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )


def suggest(name: str, known: Iterable[str], whole: Callable[[str], str] = str) -> str:
    """A sentence that offers the nearest known name, with a space before it, or nothing.

    If the name is a part of what the user wrote, `whole` puts another in its place.
    """
    known = list(known)
    for other in known:
        if other != name and _folded(other) == _folded(name):
            cause = "letter case" if other.lower() == name.lower() else "the form of its accents"
            return f" Did you mean {whole(other)!r}? It differs only in {cause}."
    close = difflib.get_close_matches(name, known, n=1)
    return f" Did you mean {whole(close[0])!r}?" if close else ""


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
