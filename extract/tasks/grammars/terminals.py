"""What a terminal's regular expression says about words and the spaces between them.

Python parses an expression into `parts`, each a (kind, value). A repeat's value is (least, most,
parts), a group's ends in its parts, and a branch's ends in its alternatives.
"""

import re
import string
from itertools import product
from re import _parser as regex_parser
from typing import Any

_MAX_SPELLINGS = 20_000  # A terminal with more is open: its words are not listed.
# A terminal that matches any of these is not mere white space. #, /, ; and % may start a comment.
_VISIBLE = set(string.ascii_letters + string.digits + string.punctuation + "éЖ猫") - set("#/;%")
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT")


def spellings_of(pattern: str) -> list[str] | None:
    """List the strings that a pattern matches, or None for too many. White space is one space."""
    listed = _spellings(regex_parser.parse(pattern))
    is_blank = re.fullmatch(pattern, " ") or re.fullmatch(pattern, "\n")
    if listed is None and is_blank and not any(re.fullmatch(pattern, char) for char in _VISIBLE):
        return [" "]
    return listed


def is_run_of_words(pattern: str) -> bool:
    """Tell whether a pattern repeats a set with a space and other characters, like [A-Z ]+."""
    kind, value = _only_part(regex_parser.parse(pattern))
    while kind == "SUBPATTERN":
        kind, value = _only_part(value[-1])
    if kind not in _REPEATS:
        return False
    _, most, repeated = value
    kind, members = _only_part(repeated)
    if most != regex_parser.MAXREPEAT or kind != "IN" or str(members[0][0]) == "NEGATE":
        return False
    return {_needs_space([member]) for member in members} == {True, False}


def _only_part(parts: Any) -> tuple[str, Any]:
    return (str(parts[0][0]), parts[0][1]) if len(parts) == 1 else ("", None)


def needs_space(pattern: str) -> bool:
    """Tell whether every match of a pattern has a space in it, so that no word can match."""
    return _needs_space(regex_parser.parse(pattern))


def _needs_space(parts: Any) -> bool:
    def needs(kind: str, value: Any) -> bool:
        if kind == "SUBPATTERN":
            return _needs_space(value[-1])
        if kind in _REPEATS:
            least, _, repeated = value
            return least > 0 and _needs_space(repeated)
        if kind == "BRANCH":
            return all(map(_needs_space, value[-1]))
        return all(text.isspace() for text in _part_spellings(kind, value) or [""])

    return any(needs(str(kind), value) for kind, value in parts)


def _spellings(parts: Any) -> list[str] | None:
    """List every string that a parsed expression matches, or return None for too many."""
    options = []
    count = 1
    for kind, value in parts:
        listed = _part_spellings(str(kind), value)
        if listed is None or count * len(listed) > _MAX_SPELLINGS:
            return None
        count *= len(listed)
        options.append(listed)
    return list(dict.fromkeys("".join(choice) for choice in product(*options)))


def _part_spellings(kind: str, value: Any) -> list[str] | None:
    """List every string that one part matches, or return None for too many."""
    if kind == "LITERAL":
        return [chr(value)]
    if kind == "RANGE":
        return [chr(code) for code in range(value[0], value[1] + 1)]
    if kind == "CATEGORY" and str(value) == "CATEGORY_DIGIT":
        return list("0123456789")
    if kind == "CATEGORY" and str(value) == "CATEGORY_SPACE":
        return [" "]
    if kind == "AT":
        return [""]
    if kind == "SUBPATTERN":
        return _spellings(value[-1])
    if kind == "IN":
        branches = [[member] for member in value]
    elif kind == "BRANCH":
        branches = value[-1]
    elif kind == "MAX_REPEAT":
        least, most, repeated = value
        if most > 8:  # That is too many to list, but a run of spaces is one gap.
            is_gap = "".join(_spellings(repeated) or "").isspace()
            gaps = [" "] if least > 0 else ["", " "]
            return gaps if is_gap else None
        branches = [list(repeated) * times for times in range(least, most + 1)]
    else:
        return None
    listed = [_spellings(branch) for branch in branches]
    return None if None in listed else [s for spellings in listed for s in spellings or ()]
