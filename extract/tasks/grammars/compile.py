"""Turn a lark grammar over characters into productions over whole words."""

from __future__ import annotations

import json
import re
from math import prod
from typing import Any

from lark import Lark, Tree
from lark.exceptions import LarkError
from lark.grammar import NonTerminal, RuleOptions
from lark.load_grammar import load_grammar

from ...support.errors import RoleRulesError, place
from .imports import import_loader
from .notations import unused_name
from .parser import Production, WordParser
from .terminals import is_run_of_words, needs_space, spellings_of

_MAX_ALTERNATIVES = 4096  # Lark writes out every combination of a rule's optional parts.
_RULE = re.compile(r"^\s*[?!]?(_?[a-z][a-z_0-9]*)(?:\.-?\d+)?\s*:", re.MULTILINE)
Spellings = dict[str, tuple[str, ...] | None]  # Each terminal's words; None for one like NUMBER.


def compile_grammar(text: str, source: str) -> tuple[WordParser, Spellings]:
    """A terminal that holds spaces, such as "turn left", becomes one leaf per word."""
    start = _start_of(text)
    try:
        loaded, _ = load_grammar(text, source, [import_loader(text)], True)
        _keep_small(loaded.rule_defs)
        lark = Lark(loaded, start=start, keep_all_tokens=True, cache=False)
    except (LarkError, OSError, re.error, json.JSONDecodeError) as error:
        cause = str(error).strip()
        if undefined := re.match(r"(?:Rule|Terminal) '?(\w+)'? used but not defined", cause):
            used = re.search(rf"\b{undefined[1]}\b", re.sub(r'//.*|"[^"\n]*"', "", text))
            if used:
                source += f", line {used.string.count(chr(10), 0, used.start()) + 1}"
        raise RoleRulesError(f"{source}: lark cannot load this grammar: {cause}") from None

    patterns: dict[str, str] = {}
    words: Spellings = {}
    phrases: list[Production] = []
    renamed: dict[str, str] = {}

    def add_terminal(name: str, spellings: list[str] | None, pattern: str) -> str:
        patterns[name], words[name] = pattern, None if spellings is None else tuple(spellings)
        return name

    def literal(word: str, flags: str) -> str:
        name = json.dumps(word, ensure_ascii=False) + flags
        return add_terminal(name, [word], f"(?{flags}:{re.escape(word)})")

    rule_names = list(dict.fromkeys(str(rule.origin.name) for rule in lark.rules))

    def fresh(name: str) -> str:
        return unused_name(name, {*rule_names, *renamed.values()})

    used_names = {symbol.name for rule in lark.rules for symbol in rule.expansion}
    for terminal in lark.terminals:
        name, pattern = str(terminal.name), terminal.pattern.to_regexp()
        if name not in used_names:
            continue
        spellings, flags = spellings_of(pattern), "i" if "(?i:" in pattern else ""
        is_named = re.search(rf"^\s*{name}\b[^:\n]*:|%import.*\b{name}\b", text, re.MULTILINE)
        if spellings is not None and any(s.split() != [s] for s in spellings):
            renamed[name] = fresh(f"_{name.lower()}_words")
            options = dict.fromkeys(tuple(spelling.split()) for spelling in spellings)
            phrases += [
                Production(renamed[name], tuple(literal(word, flags) for word in option))
                for option in options
            ]
        elif spellings is None and is_run_of_words(pattern):
            word, run = add_terminal(name, None, pattern), fresh(f"_{name.lower()}_words")
            phrases += [Production(run, (word,)), Production(run, (run, word))]
            renamed[name] = run
        elif spellings is None and needs_space(pattern):
            defined_at = is_named and text.count("\n", 0, is_named.end()) + 1
            raise RoleRulesError(
                f"{place(source, defined_at)}: the terminal {name} has a space in it and too many "
                "spellings to list, but inputs are read word by word. Make it a rule, in lower "
                "case, with a terminal for each word."
            )
        elif spellings is not None and len(spellings) == 1 and not is_named:
            renamed[name] = literal(spellings[0], flags)
        else:
            add_terminal(name, spellings, pattern)
    for name in rule_names:
        # A use of a template, such as list{item}, needs a name that a feature can hold.
        plain = re.sub(r"[^\w]+", "_", name.rstrip("}"))
        plain = plain.lstrip("_") if name == start else plain
        renamed[name] = name if plain == name else fresh(plain)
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
    return WordParser(productions, patterns, renamed[start]), words


def _start_of(text: str) -> str:
    """`start`, or else the first rule, unless that is an inlined part of another."""
    bare = re.sub(r'"(?:[^"\\\n]|\\.)*"|//.*', "", text)
    _, *parts = _RULE.split(bare)
    bodies = dict(zip(parts[::2], parts[1::2], strict=True))

    def is_part(name: str) -> bool:
        others = (body for other, body in bodies.items() if other != name)
        return name[0] == "_" and any(re.search(rf"\b{name}\b", body) for body in others)

    tops = (name for name in bodies if not is_part(name))
    return "start" if "start" in bodies else next(tops, next(iter(bodies), "start"))


def _keep_small(definitions: list[Any]) -> None:
    """Where a sequence has too many combinations, each of its choices becomes an inlined rule."""
    for _, parameters, tree, _ in list(definitions):
        for sequence in () if parameters else list(tree.find_data("expansion")):
            if _combinations(sequence) > _MAX_ALTERNATIVES:
                for number, part in enumerate(sequence.children):
                    if _combinations(part) > 1:
                        name = f"__choice_{len(definitions)}"
                        whole = Tree("expansions", [Tree("expansion", [part])])
                        definitions.append((name, (), whole, RuleOptions(keep_all_tokens=True)))
                        sequence.children[number] = Tree("value", [NonTerminal(name)])


def _combinations(part: Any) -> int:
    if not isinstance(part, Tree):
        return 1
    counts = [*map(_combinations, part.children)]
    if part.data == "expansions":
        return sum(counts)
    if part.data == "expr" and part.children[1] in ("*", "+"):
        return 2 if part.children[1] == "*" else 1
    return prod(counts) + (part.data in ("expr", "maybe"))
