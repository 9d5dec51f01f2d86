"""Rewrite a grammar in NLTK's notation, or of weighted lines, as a lark grammar."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from ...data.numbers import is_number
from ...data.text import suffix_of
from ...support.errors import RoleRulesError, place

_NAME = r"[\w/](?:(?!->)[\w/^<>-])*"
_NLTK_RULE = re.compile(rf"\s*({_NAME})\s*->(.*)")
_NLTK_PART = re.compile(rf"""\s*(?:'([^']*)'|"([^"]*)"|({_NAME})|(\|)|\[[\d.]+\]|#.*)""")


class _Symbol(NamedTuple):
    text: str
    is_word: bool


class _Rule(NamedTuple):
    line: int
    name: str
    symbols: list[_Symbol]


def as_lark(path: Path, text: str) -> str:
    """Weights are dropped. A symbol that only stands for single words becomes a word class."""
    lines = [(n, t) for n, t in enumerate(text.split("\n"), 1) if t.strip()[:1] not in ("", "#")]
    suffix = suffix_of(path)
    if suffix == ".gr":
        rules = list(_weighted(path, lines))
        start = next((rule.name for rule in rules if rule.name == "ROOT"), None)
    elif suffix != ".lark" and any(_NLTK_RULE.match(line) for _, line in lines[:2]):
        rules = list(_nltk(path, lines))
        start = (re.findall(r"(?m)^\s*%\s*start\s+(\S+)", text) or [None])[0]
    else:
        return text
    if not rules:
        raise RoleRulesError(f"{path} holds no rules")
    return _lark(path, rules, start or rules[0].name)


def unused_name(name: str, taken: Collection[str]) -> str:
    return next(n for k in range(1, 10**6) if (n := name + f"_{k}" * (k > 1)) not in taken)


def _weighted(path: Path, lines: list[tuple[int, str]]) -> Iterator[_Rule]:
    rows = [(number, re.sub(r"\s#\s.*", "", line).split()) for number, line in lines]
    names = {parts[1] for _, parts in rows if len(parts) > 1}
    for number, parts in rows:
        if len(parts) < 2 or not is_number(parts[0]):
            raise RoleRulesError(
                f"{place(path, number)}: expected a weight, a symbol, and what it stands for"
            )
        yield _Rule(number, parts[1], [_Symbol(part, part not in names) for part in parts[2:]])


def _nltk(path: Path, lines: list[tuple[int, str]]) -> Iterator[_Rule]:
    name, goes_on, symbols = "", False, list[_Symbol]()
    for number, line in lines:
        if line.lstrip().startswith("%"):
            continue
        if not goes_on:
            if not (rule := _NLTK_RULE.match(line)):
                raise RoleRulesError(f"{place(path, number)}: expected a rule, as in S -> NP VP")
            name, line = rule.groups()
        rest, goes_on = line.rstrip().removesuffix("\\").rstrip(), line.rstrip().endswith("\\")
        while rest:
            if not (part := _NLTK_PART.match(rest)):
                raise RoleRulesError(f"{place(path, number)}: cannot read {rest.strip()[:40]!r}")
            if part[4]:
                yield _Rule(number, name, symbols)
                symbols = []
            elif text := part[1] or part[2] or part[3]:
                symbols.append(_Symbol(text, not part[3]))
            rest = rest[part.end() :]
        if not goes_on:
            yield _Rule(number, name, symbols)
            symbols = []


def _lark(path: Path, rules: list[_Rule], start: str) -> str:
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
        plain = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")
        plain = plain if plain[:1].isalpha() else f"x{plain}"
        is_class = name != start and all(
            len(row) == 1 and row[0].is_word and " " not in row[0].text for row in rows
        )
        taken = {*names.values(), *["start"] * (name != start)}
        names[name] = unused_name(plain.upper() if is_class else plain, taken)

    def written(row: list[_Symbol]) -> str:
        return " ".join(
            json.dumps(s.text, ensure_ascii=False) if s.is_word else names[s.text] for s in row
        )

    return "".join(
        f"{names[name]}: {' | '.join(dict.fromkeys(map(written, rows)))}\n"
        for name, rows in options.items()
    )
