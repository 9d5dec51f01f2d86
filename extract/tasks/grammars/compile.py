"""Turn a lark grammar over characters into productions over whole words."""

import json
import re
from dataclasses import dataclass, field
from math import prod
from typing import Any

from lark import Lark, Tree
from lark.grammar import NonTerminal, RuleOptions
from lark.load_grammar import load_grammar

from ...support.errors import RoleRulesError, place
from .imports import import_loader
from .notations import unused_name
from .parser import Production, WordParser
from .terminals import is_run_of_words, needs_space, spellings_of

_MAX_ALTERNATIVES = 4096  # Lark writes out every combination of a rule's optional parts.
_RULE = re.compile(r"^\s*[?!]?(_?[a-z][a-z_0-9]*)(?:\.-?\d+)?\s*:", re.MULTILINE)
_DEFINITION = re.compile(r"^\s*(?:%\w+ +|[?!])?(%ignore|\w+(?=[^\s:]*\s*:))", re.MULTILINE)
# Strings and comments are matched only to be passed over.
_TOKEN = re.compile(
    r'"(?P<first>\w)"\s*\.\.\s*"(?P<last>\w)"|"(?:\\.|[^"\\\n])*"|(?://|#).*|'
    r"/(?P<pattern>(?:\\.|[^/\\])+)/(?P<flags>[imslux]*)"
)
Spellings = dict[str, tuple[str, ...] | None]  # Each terminal's words; None for one like NUMBER.


def compile_grammar(text: str, source: str) -> tuple[WordParser, Spellings]:
    """Return a parser over whole words for a lark grammar, and each terminal's words."""
    start = _start_of(text)
    lark = _load(text, source, start)
    symbols = _WordSymbols(text, source, [str(rule.origin.name) for rule in lark.rules])
    used_names = {symbol.name for rule in lark.rules for symbol in rule.expansion}
    for terminal in lark.terminals:
        if str(terminal.name) in used_names:
            symbols.convert_terminal(str(terminal.name), terminal.pattern.to_regexp())
    symbols.rename_rules(start)
    priorities = {terminal.name: terminal.priority or 0 for terminal in lark.terminals}
    productions = [
        Production(
            symbols.renamed[rule.origin.name],
            tuple(symbols.renamed.get(s.name, str(s.name)) for s in rule.expansion),
            str(rule.alias) if rule.alias else None,
            bool(rule.options.expand1),
            (rule.options.priority or 0) + sum(priorities.get(s.name, 0) for s in rule.expansion),
        )
        for rule in lark.rules
    ]
    productions = list(dict.fromkeys([*productions, *symbols.phrases]))
    defined = {production.name for production in productions} | set(symbols.patterns)
    if missing := sorted({s for p in productions for s in p.symbols} - defined):
        raise RoleRulesError(f"{source}: {missing[0]} is declared, but no words are given for it")
    return WordParser(productions, symbols.patterns, symbols.renamed[start]), symbols.spellings


def _load(text: str, source: str, start: str) -> Lark:
    try:
        loaded, _ = load_grammar(text, source, [import_loader(text)], True)
        _split_large_rules(loaded.rule_defs)
        return Lark(loaded, start=start, keep_all_tokens=True, cache=False)
    except Exception as error:  # Lark lets through the errors of `re`, and of `regex` if installed.
        _require_valid_patterns(text, source)
        cause = str(error).strip()
        if undefined := re.match(r"(?:Rule|Terminal) '?(\w+)'? used but not defined", cause):
            bare = re.sub(r'//.*|"[^"\n]*"', "", text)
            if use := re.search(rf"\b{undefined[1]}\b", bare):
                source = place(source, bare.count("\n", 0, use.start()) + 1)
        raise RoleRulesError(f"{source}: lark cannot load this grammar: {cause}") from None


def _require_valid_patterns(text: str, source: str) -> None:
    """Refuse the first regular expression or range that is invalid. Lark would not say where."""
    for token in _TOKEN.finditer(text):
        pattern = f"[{token['first']}-{token['last']}]" if token["first"] else token["pattern"]
        try:
            re.compile(pattern or "", re.VERBOSE if "x" in (token["flags"] or "") else 0)
        except (re.error, OverflowError) as error:
            before = text[: token.start()]
            name = ["the grammar", *_DEFINITION.findall(before)][-1]
            where = place(source, before.count("\n") + 1)
            raise RoleRulesError(
                f"{where}: {token[0]} in {name} is not a valid regular expression: {error}"
            ) from None


@dataclass
class _WordSymbols:
    """This collects the symbols of the grammar over words, as lark's are converted one by one."""

    text: str
    source: str
    rule_names: list[str]
    patterns: dict[str, str] = field(default_factory=dict)
    spellings: Spellings = field(default_factory=dict)
    phrases: list[Production] = field(default_factory=list)  # For terminals of several words.
    renamed: dict[str, str] = field(default_factory=dict)  # From lark's names to ours.

    def convert_terminal(self, name: str, pattern: str) -> None:
        """Add a terminal. One with spaces, like "turn left", becomes a rule over its words."""
        spellings = spellings_of(pattern)
        flags = "i" if "(?i:" in pattern else ""
        definition = re.search(rf"(?m)^\s*{name}\b[^:\n]*:|%import.*\b{name}\b", self.text)
        if spellings is not None and any(s.split() != [s] for s in spellings):
            rule = self._rename(name, f"_{name.lower()}_words")
            for words in dict.fromkeys(tuple(spelling.split()) for spelling in spellings):
                self.phrases.append(Production(rule, tuple(self._literal(w, flags) for w in words)))
        elif spellings is None and is_run_of_words(pattern):
            self._add(name, None, pattern)  # [A-Z ]+ becomes one or more words that match it.
            rule = self._rename(name, f"_{name.lower()}_words")
            self.phrases += [Production(rule, (name,)), Production(rule, (rule, name))]
        elif spellings is None and needs_space(pattern):
            line = self.text.count("\n", 0, definition.end()) + 1 if definition else None
            raise RoleRulesError(
                f"{place(self.source, line)}: the terminal {name} has a space in it and too many "
                "spellings to list, but inputs are read word by word. Make it a rule, in lower "
                "case, with a terminal for each word."
            )
        elif spellings is not None and len(spellings) == 1 and not definition:
            self.renamed[name] = self._literal(spellings[0], flags)  # Quoted in a rule, as "and".
        else:
            self._add(name, spellings, pattern)

    def rename_rules(self, start: str) -> None:
        """Make rule names fit for features: a template's list{item} becomes list_item."""
        for name in dict.fromkeys(self.rule_names):
            identifier = re.sub(r"[^\w]+", "_", name.rstrip("}"))
            identifier = identifier.lstrip("_") if name == start else identifier
            self.renamed[name] = name if identifier == name else self._rename(name, identifier)

    def _rename(self, name: str, wanted: str) -> str:
        self.renamed[name] = unused_name(wanted, {*self.rule_names, *self.renamed.values()})
        return self.renamed[name]

    def _add(self, name: str, spellings: list[str] | None, pattern: str) -> None:
        self.patterns[name] = pattern
        self.spellings[name] = None if spellings is None else tuple(spellings)

    def _literal(self, word: str, flags: str) -> str:
        """Add a terminal for just this word, and return its name: the word in quotes."""
        name = json.dumps(word, ensure_ascii=False) + flags
        self._add(name, [word], f"(?{flags}:{re.escape(word)})")
        return name


def _start_of(text: str) -> str:
    """Find the start rule: `start`, or else the first that is not a _helper of another rule."""
    bare = re.sub(r'"(?:[^"\\\n]|\\.)*"|//.*', "", text)
    _, *parts = _RULE.split(bare)
    bodies = dict(zip(parts[::2], parts[1::2], strict=True))

    def is_helper(name: str) -> bool:
        others = (body for other, body in bodies.items() if other != name)
        return name[0] == "_" and any(re.search(rf"\b{name}\b", body) for body in others)

    tops = (name for name in bodies if not is_helper(name))
    return "start" if "start" in bodies or not bodies else next(tops, next(iter(bodies)))


def _split_large_rules(definitions: list[Any]) -> None:
    """Where lark would expand a sequence into too many alternatives, give each choice a rule."""
    trees = [tree for _, parameters, tree, _ in definitions if not parameters]  # No templates.
    for sequence in [sequence for tree in trees for sequence in tree.find_data("expansion")]:
        if _combinations(sequence) > _MAX_ALTERNATIVES:
            for number, part in enumerate(sequence.children):
                if _combinations(part) > 1:
                    name = f"__choice_{len(definitions)}"
                    whole = Tree("expansions", [Tree("expansion", [part])])
                    definitions.append((name, (), whole, RuleOptions(keep_all_tokens=True)))
                    sequence.children[number] = Tree("value", [NonTerminal(name)])


def _combinations(part: Any) -> int:
    """Count the alternatives that lark would write out for this part of a rule."""
    if not isinstance(part, Tree):
        return 1
    counts = [_combinations(child) for child in part.children]
    if part.data == "expansions":
        return sum(counts)
    if part.data == "expr" and part.children[1] in ("*", "+"):
        return 2 if part.children[1] == "*" else 1
    return prod(counts) + 1 if part.data in ("expr", "maybe") else prod(counts)  # It may be absent.
