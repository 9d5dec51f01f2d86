"""Rewrite a grammar in NLTK's notation, or of weighted lines, as a lark grammar."""

import json
import re
from collections.abc import Collection, Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ...data.numbers import is_number
from ...data.text import has_content, suffix_of
from ...support.errors import RoleRulesError, place

_NAME = r"[\w/](?:(?!->)[\w/^<>-])*"
_NLTK_RULE = re.compile(rf"\s*({_NAME})\s*->(.*)")
# A word in either kind of quotes, a symbol, a bar, a weight or a comment.
_NLTK_PART = re.compile(rf"""\s*(?:'([^']*)'|"([^"]*)"|({_NAME})|(\|)|\[[\d.]+\]|#.*)""")


class _Symbol(NamedTuple):
    text: str
    is_word: bool


class _Rule(NamedTuple):
    line: int
    name: str
    symbols: list[_Symbol]


def as_lark(path: Path, text: str) -> str:
    """Rewrite a grammar in lark's notation, if it is in another. Weights are dropped."""
    lines = [(n, t) for n, t in enumerate(text.split("\n"), 1) if has_content(t)]
    suffix = suffix_of(path)
    if suffix == ".gr":
        rules = list(_weighted_rules(path, lines))
        start = next((rule.name for rule in rules if rule.name == "ROOT"), None)
    elif suffix != ".lark" and any(_NLTK_RULE.match(line) for _, line in lines[:2]):
        rules = list(_nltk_rules(path, lines))
        declared = re.search(r"(?m)^\s*%\s*start\s+(\S+)", text)
        start = declared[1] if declared else None
    else:
        return text
    if not rules:
        raise RoleRulesError(f"{path} holds no rules")
    return _lark_text(path, rules, start or rules[0].name)


def unused_name(name: str, taken: Collection[str]) -> str:
    """Return the first of name, name_2, name_3 and so on that is not taken."""
    numbered = (f"{name}_{number}" for number in count(2))
    return next(n for n in numbered if n not in taken) if name in taken else name


def _weighted_rules(path: Path, lines: list[tuple[int, str]]) -> Iterator[_Rule]:
    """Read lines like "1 S NP VP". A symbol that has no rule of its own is a word."""
    rows = [(number, re.sub(r"\s#\s.*", "", line).split()) for number, line in lines]
    names = {parts[1] for _, parts in rows if len(parts) > 1}
    for number, parts in rows:
        if len(parts) < 2 or not is_number(parts[0]):
            raise RoleRulesError(
                f"{place(path, number)}: expected a weight, a symbol, and what it stands for"
            )
        yield _Rule(number, parts[1], [_Symbol(part, part not in names) for part in parts[2:]])


def _nltk_rules(path: Path, lines: list[tuple[int, str]]) -> Iterator[_Rule]:
    """Read lines like "S -> NP VP | 'yes'". A backslash at the end continues a line."""
    name = ""
    is_continued = False
    symbols: list[_Symbol] = []
    for number, line in lines:
        if line.lstrip().startswith("%"):
            continue
        if not is_continued:
            if not (rule := _NLTK_RULE.match(line)):
                raise RoleRulesError(f"{place(path, number)}: expected a rule, as in S -> NP VP")
            name, line = rule.groups()
        is_continued = line.rstrip().endswith("\\")
        rest = line.rstrip().removesuffix("\\").rstrip()
        while rest:
            if not (part := _NLTK_PART.match(rest)):
                raise RoleRulesError(f"{place(path, number)}: cannot read {rest.strip()[:40]!r}")
            single_quoted, double_quoted, symbol, bar = part.groups()
            if bar:
                yield _Rule(number, name, symbols)
                symbols = []
            elif text := single_quoted or double_quoted or symbol:
                symbols.append(_Symbol(text, is_word=not symbol))
            rest = rest[part.end() :]
        if not is_continued:
            yield _Rule(number, name, symbols)
            symbols = []


def _lark_text(path: Path, rules: list[_Rule], start: str) -> str:
    """Write rules in lark's notation. One that only lists single words becomes a terminal."""
    options: dict[str, list[list[_Symbol]]] = {start: []}
    for rule in rules:
        options.setdefault(rule.name, []).append(rule.symbols)
    if not options[start]:
        raise RoleRulesError(f"{path}: the start symbol {start} has no rule")
    for rule in rules:
        if missing := [s.text for s in rule.symbols if not s.is_word and s.text not in options]:
            raise RoleRulesError(
                f"{place(path, rule.line)}: {missing[0]} has no rule. If it is a word, quote it."
            )
    names: dict[str, str] = {}
    for name, rows in options.items():
        identifier = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")
        identifier = identifier if identifier[:1].isalpha() else f"x{identifier}"
        is_class = name != start and all(
            len(row) == 1 and row[0].is_word and " " not in row[0].text for row in rows
        )
        taken = set() if name == start else {"start", *names.values()}  # The start comes first.
        names[name] = unused_name(identifier.upper() if is_class else identifier, taken)

    def written(row: list[_Symbol]) -> str:
        return " ".join(
            json.dumps(s.text, ensure_ascii=False) if s.is_word else names[s.text] for s in row
        )

    return "".join(
        f"{names[name]}: {' | '.join(dict.fromkeys(map(written, rows)))}\n"
        for name, rows in options.items()
    )
