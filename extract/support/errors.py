"""The one error type, and the helpers that make its messages point at the cause."""

import difflib
import logging
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

log = logging.getLogger("rolerules")
OUT_OF_MEMORY = (
    "there is not enough memory. A run keeps its finished stages: free some memory and repeat the "
    "command, or give fewer inputs or --jobs 1."
)
_MEMORY_SIGNS = re.compile(
    "allocate memory|out of memory|bad_alloc|can't start new thread|map segment"
)
_CONTEXT_WORDS = 12  # Shown on each side of a caret: enough to find the place, and still one line.


class RoleRulesError(Exception):
    """Bad input or usage. The message is complete: the command line prints it and exits with 2."""


def is_out_of_memory(error: BaseException) -> bool:
    """Tell whether memory ran out. With torch and the thread libraries, only the message says."""
    return isinstance(error, MemoryError) or bool(_MEMORY_SIGNS.search(str(error).lower()))


def place(source: object, line: int | None = None) -> str:
    return f"{source}" if line is None else f"{source}, line {line}"


def caret(words: Sequence[str], index: int) -> str:
    """Return two indented lines: the words, and carets under word `index` or just past the end."""
    start = max(0, index - _CONTEXT_WORDS)
    before = ("… " if start else "") + "".join(word + " " for word in words[start:index])
    shown = before + " ".join(words[index : index + _CONTEXT_WORDS])
    return caret_under(shown, len(before), len(before) + len("".join(words[index : index + 1])))


def caret_under(text: str, start: int, end: int) -> str:
    """Return two indented lines: a text, and carets under a stretch of it."""
    carets = "^" * max(1, _display_width(text[start:end]))
    return f"    {text.rstrip()}\n    {' ' * _display_width(text[:start])}{carets}"


def _display_width(text: str) -> int:
    """Count a terminal's columns: none for a combining accent, and two for a wide character."""
    spacing = [char for char in text if not unicodedata.combining(char)]
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)


def suggest(name: str, known: Iterable[str], whole: Callable[[str], str] = str) -> str:
    """Return " Did you mean …?" with the nearest known name, or "" if none is near.

    If `name` is only part of what the user wrote, `whole(suggestion)` gives the corrected whole.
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
