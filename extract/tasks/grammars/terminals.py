"""What a terminal's regular expression says about words and the spaces between them."""

from __future__ import annotations

import re
import string
from itertools import product
from re import _parser as regex_parser
from typing import Any

_MAX_SPELLINGS = 20_000
# A terminal that matches one of these is more than a gap. Those left out may start a comment.
_WORDS = set(string.ascii_letters + string.digits + string.punctuation + "éЖ猫") - set("#/;%")
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT")


def spellings_of(pattern: str) -> list[str] | None:
    """Every string that it matches, or None if there are too many. Any gap is one space."""
    found = _spellings(regex_parser.parse(pattern))
    is_blank = re.fullmatch(pattern, " ") or re.fullmatch(pattern, "\n")
    if found is None and is_blank and not any(re.fullmatch(pattern, word) for word in _WORDS):
        return [" "]
    return found


def is_run_of_words(pattern: str) -> bool:
    """Whether it repeats a class that lists a space and more, as [A-Z ]+ does."""
    parts: Any = regex_parser.parse(pattern)
    while len(parts) == 1 and str(parts[0][0]) == "SUBPATTERN":
        parts = parts[0][1][3]
    if len(parts) != 1 or str(parts[0][0]) not in _REPEATS:
        return False
    _, most, inner = parts[0][1]
    if most != regex_parser.MAXREPEAT or len(inner) != 1 or str(inner[0][0]) != "IN":
        return False
    members = inner[0][1]
    return str(members[0][0]) != "NEGATE" and {_needs_space([m]) for m in members} == {True, False}


def needs_space(pattern: str) -> bool:
    """Whether everything that it matches has a space, so that no word can."""
    return _needs_space(regex_parser.parse(pattern))


def _needs_space(parts: Any) -> bool:
    def needs(kind: str, value: Any) -> bool:
        if kind == "SUBPATTERN":
            return _needs_space(value[3])
        if kind in _REPEATS:
            return value[0] > 0 and _needs_space(value[2])
        if kind == "BRANCH":
            return all(map(_needs_space, value[1]))
        return all(text.isspace() for text in _part_spellings(kind, value) or [""])

    return any(needs(str(kind), value) for kind, value in parts)


def _spellings(parts: Any) -> list[str] | None:
    """Every string that a parsed regular expression matches, or None if there are too many."""
    options = []
    count = 1
    for kind, value in parts:
        found = _part_spellings(str(kind), value)
        if found is None or (count := count * len(found)) > _MAX_SPELLINGS:
            return None
        options.append(found)
    return list(dict.fromkeys("".join(choice) for choice in product(*options)))


def _part_spellings(kind: str, value: Any) -> list[str] | None:
    if kind == "LITERAL":
        return [chr(value)]
    if kind == "RANGE":
        return [chr(code) for code in range(value[0], value[1] + 1)]
    if kind == "CATEGORY" and str(value) == "CATEGORY_DIGIT":
        return list("0123456789")
    if kind == "CATEGORY" and str(value) == "CATEGORY_SPACE":
        return [" "]
    if kind == "MAX_REPEAT" and value[1] > 8 and "".join(_spellings(value[2]) or "").isspace():
        return [" "] if value[0] else ["", " "]
    if kind == "AT":
        return [""]
    if kind == "SUBPATTERN":
        return _spellings(value[3])
    if kind == "IN":
        branches = [[member] for member in value]
    elif kind == "BRANCH":
        branches = value[1]
    elif kind == "MAX_REPEAT" and value[1] <= 8:
        branches = [list(value[2]) * times for times in range(value[0], value[1] + 1)]
    else:
        return None
    found = [_spellings(branch) for branch in branches]
    return None if None in found else [s for spellings in found for s in spellings or ()]
