"""Parse a list of words with lark's Earley parser, so that the leaves are exactly the words.

Exported programs carry a copy of it, so it may use only lark and the standard library.
"""

import copy
import math
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

from lark.common import LexerConf, ParserConf
from lark.exceptions import UnexpectedEOF, UnexpectedToken
from lark.grammar import NonTerminal, Terminal
from lark.grammar import Rule as LarkRule
from lark.parsers.earley import Parser as EarleyParser
from lark.parsers.earley_forest import TokenNode

from ...data.trees import Node


class Production(NamedTuple):
    """A production is one alternative of a rule. A name that starts with `_` makes no node."""

    name: str
    symbols: tuple[str, ...]
    alias: str | None = None
    inline_single: bool = False  # As lark's ?rule, it makes no node above a single child.
    priority: int = 0


class RejectedError(ValueError):
    """The word at `index`, or the end of the input, is not one of the `expected` terminals."""

    def __init__(self, index: int, expected: Sequence[str]) -> None:
        super().__init__(f"the grammar rejects the input at word {index + 1}")
        self.index = index
        self.expected = sorted(set(expected))


class TooManyParsesError(RejectedError):
    """The parser gave up at the word at `index`."""


class WordParser:
    """This parses words. `terminals` gives each terminal's pattern, for a whole word to match."""

    def __init__(
        self, productions: Sequence[Production], terminals: Mapping[str, str], start: str
    ) -> None:
        self.productions = list(productions)
        self.terminals = dict(terminals)
        self.start = start
        self._patterns = {name: re.compile(pattern) for name, pattern in terminals.items()}
        self._matches: dict[str, tuple[str, ...]] = {}

    @cached_property
    def _earley(self) -> Any:
        rules = [
            LarkRule(
                NonTerminal(name),
                [Terminal(s) if s in self.terminals else NonTerminal(s) for s in symbols],
                order=order,
            )
            for order, (name, symbols, *_) in enumerate(self.productions)
        ]
        return _Earley(
            LexerConf([], re),
            ParserConf(rules, {}, [self.start]),
            lambda terminal, token: terminal.name in token[1],
            tree_class=None,
        )

    def matches(self, word: str) -> tuple[str, ...]:
        """Return the terminals that this word can be."""
        if word not in self._matches:
            self._matches[word] = tuple(
                name for name, pattern in self._patterns.items() if pattern.fullmatch(word)
            )
        return self._matches[word]

    def parse(
        self, words: Sequence[str], *, rival: bool = False, most: float = math.inf
    ) -> tuple[Node, bool]:
        """Return the parse, and whether the input has another. `rival` asks for that other.

        Of several parses, the one with the higher priority wins, then the earlier alternative,
        then the longer first part, which makes operators associate to the left. Parsing gives up
        after `most` partial derivations, whose number can grow with the cube of the input's length.
        """
        # A token is a word's index and all its terminals, so lark's own lexer is replaced.
        tokens = [(index, self.matches(word)) for index, word in enumerate(words)]
        earley = copy.copy(self._earley)
        earley.ways_left = most
        try:
            forest = earley.parse(SimpleNamespace(lex=lambda _: tokens), self.start)
        except UnexpectedToken as error:
            raise RejectedError(error.token[0], list(error.expected)) from None
        except UnexpectedEOF as error:
            raise RejectedError(len(words), [str(name) for name in error.expected]) from None
        try:
            reader = _ForestReader(self.productions, rival, {})
            parts = reader.read(forest)
        except _CycleError:
            reader = _ForestReader(self.productions, rival, _heights(forest))
            parts = reader.read(forest)
        return as_root(parts, self.start, len(words)), reader.ambiguous


def as_root(parts: list[Node | int], start: str, length: int) -> Node:
    """Join the parts into one tree, and tell each node its parent."""
    root = parts[0] if len(parts) == 1 else None
    if not isinstance(root, Node):
        root = Node(start, parts, 0, length)
    nodes = [root]
    for node in nodes:  # The list grows as children are found.
        for child in node.children:
            if isinstance(child, Node):
                child.parent = node
                nodes.append(child)
    return root


class _Earley(EarleyParser):
    """This is lark's Earley parser, but it gives up after `ways_left` partial derivations."""

    ways_left = math.inf

    def predict_and_complete(self, *arguments: Any) -> None:
        super().predict_and_complete(*arguments)  # type: ignore[no-untyped-call]
        if self.ways_left < math.inf:
            words_read, _, columns, *_ = arguments
            items = columns[words_read]
            symbols = {id(item.node): item.node for item in items if item.node is not None}
            # Iterating over a symbol gives its derivations.
            self.ways_left -= sum(1 for symbol in symbols.values() for _ in symbol)
            if self.ways_left < 0:
                raise TooManyParsesError(words_read - 1, [])


class _CycleError(Exception):
    """The preferred derivation goes round in a circle, as rules that can be empty allow."""


def _symbols_below(packed: Any) -> list[Any]:
    return [part for part in packed.children if not isinstance(part, TokenNode)]


def _heights(forest: Any) -> dict[int, int]:
    """Map the id of each symbol of the forest to the height of its lowest derivation."""
    symbols = [forest]
    met = {id(forest)}
    for symbol in symbols:
        for part in (part for packed in symbol for part in _symbols_below(packed)):
            if id(part) not in met:
                met.add(id(part))
                symbols.append(part)
    heights: dict[int, int] = {}
    for height in range(len(symbols)):
        ready = [
            id(symbol)
            for symbol in symbols
            if id(symbol) not in heights
            and any(all(id(part) in heights for part in _symbols_below(p)) for p in symbol)
        ]
        if not ready:
            break
        heights.update(dict.fromkeys(ready, height))
    return heights


class _ForestReader:
    """This takes one tree out of lark's parse forest: given `heights`, one of the least height.

    Each of a symbol's derivations is a `packed` node, with a `left` and a `right` part.
    """

    def __init__(
        self, productions: Sequence[Production], rival: bool, heights: Mapping[int, int]
    ) -> None:
        self.heights = heights
        self._has_priorities = any(production.priority for production in productions)
        self._best_priority: dict[int, int] = {}
        self.productions = productions
        self.rival = rival
        self.ambiguous = False
        self._being_read: set[int] = set()  # The ids of the current symbol and its ancestors.

    def read(self, symbol: Any) -> list[Node | int]:
        """Return the nodes and words that a symbol adds to its parent's children."""
        # Descend the left edge in a loop: `word*` nests once per word, too deep for recursion.
        edge = []
        while symbol is not None and not isinstance(symbol, TokenNode):
            self._being_read.add(id(symbol))
            packed = self._choose(symbol)
            edge.append((symbol, packed))
            symbol = packed.left or packed.right
        parts: list[Node | int] = [] if symbol is None else [symbol.token[0]]
        for symbol, packed in reversed(edge):
            if packed.left is not None and packed.right is not None:
                parts += self.read(packed.right)
            self._being_read.discard(id(symbol))
            production = self.productions[packed.rule.order]
            if symbol.is_intermediate or production.name.startswith("_") or not parts:
                continue
            is_inlined = production.inline_single and len(parts) == 1 and not production.alias
            if not is_inlined:
                parts = [Node(production.name, parts, symbol.start, symbol.end, production.alias)]
        return parts

    def _choose(self, symbol: Any) -> Any:
        """Return a symbol's best derivation, or for a `rival`, the next best at the first fork."""
        options = sorted(
            (p for p in symbol if all(self._avoids_cycle(b, symbol) for b in _symbols_below(p))),
            key=lambda p: (
                -self._priority(p, symbol),
                p.rule.order,
                -(p.left.end if p.left else 0),  # The longer first part.
            ),
        )
        if not options:
            raise _CycleError
        if len(options) > 1 and not self.ambiguous:
            self.ambiguous = True
            return options[1] if self.rival else options[0]
        return options[0]

    def _avoids_cycle(self, part: Any, symbol: Any) -> bool:
        if self.heights:
            return self.heights[id(part)] < self.heights[id(symbol)]
        return id(part) not in self._being_read

    def _priority(self, packed: Any, symbol: Any) -> int:
        """Return the highest sum of priorities over a whole derivation, as lark does."""
        if not self._has_priorities:
            return 0
        total = 0 if symbol.is_intermediate else self.productions[packed.rule.order].priority
        for part in _symbols_below(packed):
            if id(part) not in self._best_priority:
                self._best_priority[id(part)] = 0  # In case it derives itself.
                self._best_priority[id(part)] = max(self._priority(way, part) for way in part)
            total += self._best_priority[id(part)]
        return int(total)
