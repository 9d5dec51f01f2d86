"""Turn a lark grammar over characters into productions over whole words."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from itertools import product
from re import _parser as regex_parser
from typing import Any

from lark import Lark
from lark.exceptions import LarkError

from ..support.errors import RoleRulesError
from .imports import import_loader
from .parser import Production, WordParser

_MAX_SPELLINGS = 20_000


@dataclass(frozen=True)
class CompiledGrammar:
    """`words` lists each terminal's words, or holds None for an open one such as NUMBER."""

    parser: WordParser
    words: dict[str, tuple[str, ...] | None]


def compile_grammar(text: str, source: str) -> CompiledGrammar:
    """A terminal that holds spaces, such as "turn left", becomes one leaf per word."""
    first_rule = re.search(r"^\s*[?!]?([a-z][a-z_0-9]*)(\.-?\d+)?\s*:", text, re.MULTILINE)
    has_start = re.search(r"^\s*[?!]?start(\.-?\d+)?\s*:", text, re.MULTILINE)
    start = first_rule[1] if first_rule and not has_start else "start"
    try:
        lark = Lark(
            text,
            start=start,
            keep_all_tokens=True,
            source_path=source,
            import_paths=[import_loader(text)],
            cache=False,
        )
    except (LarkError, OSError, re.error, json.JSONDecodeError) as error:
        cause = str(error).strip()
        if undefined := re.match(r"(?:Rule|Terminal) '?(\w+)'? used but not defined", cause):
            used = re.search(rf"\b{undefined[1]}\b", re.sub(r'//.*|"[^"\n]*"', "", text))
            if used:
                source += f", line {used.string.count(chr(10), 0, used.start()) + 1}"
        raise RoleRulesError(f"{source}: lark cannot load this grammar: {cause}") from None

    patterns: dict[str, str] = {}
    words: dict[str, tuple[str, ...] | None] = {}
    phrases: list[Production] = []
    renamed: dict[str, str] = {}

    def add_terminal(name: str, spellings: list[str] | None, pattern: str) -> str:
        patterns[name], words[name] = pattern, None if spellings is None else tuple(spellings)
        return name

    def literal(word: str, flags: str) -> str:
        name = json.dumps(word, ensure_ascii=False) + flags
        return add_terminal(name, [word], f"(?{flags}:{re.escape(word)})")

    used_names = {symbol.name for rule in lark.rules for symbol in rule.expansion}
    for terminal in lark.terminals:
        name, pattern = str(terminal.name), terminal.pattern.to_regexp()
        if name not in used_names:
            continue
        spellings = _spellings(regex_parser.parse(pattern))
        flags = "i" if "(?i:" in pattern else ""
        is_blank = re.fullmatch(pattern, " ") or re.fullmatch(pattern, "\n")
        if spellings is None and is_blank and not re.fullmatch(pattern, "a"):
            spellings = [" "]
        is_named = re.search(rf"^\s*{name}\b[^:\n]*:|%import.*\b{name}\b", text, re.MULTILINE)
        if spellings is not None and any(s.split() != [s] for s in spellings):
            renamed[name] = "_" + name.lower() + "_words"
            options = dict.fromkeys(tuple(spelling.split()) for spelling in spellings)
            phrases += [
                Production(renamed[name], tuple(literal(word, flags) for word in option))
                for option in options
            ]
        elif spellings is not None and len(spellings) == 1 and not is_named:
            renamed[name] = literal(spellings[0], flags)
        else:
            add_terminal(name, spellings, pattern)
    for name in dict.fromkeys(str(rule.origin.name) for rule in lark.rules):
        # A use of a template, such as list{item}, needs a name that a feature can hold.
        renamed[name] = re.sub(r"[^\w]+", "_", name.rstrip("}"))
    priorities = {terminal.name: terminal.priority or 0 for terminal in lark.terminals}
    productions = [
        Production(
            renamed[rule.origin.name],
            tuple(renamed.get(symbol.name, str(symbol.name)) for symbol in rule.expansion),
            str(rule.alias) if rule.alias else None,
            bool(rule.options.expand1),
            (rule.options.priority or 0) + sum(priorities.get(s.name, 0) for s in rule.expansion),
        )
        for rule in lark.rules
    ]
    productions = list(dict.fromkeys([*productions, *phrases]))
    defined = {production.name for production in productions} | set(patterns)
    if missing := sorted({s for p in productions for s in p.symbols} - defined):
        raise RoleRulesError(f"{source}: {missing[0]} is declared, but no words are given for it")
    return CompiledGrammar(WordParser(productions, patterns, start), words)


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
