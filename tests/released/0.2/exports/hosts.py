"""Role-assignment rules. `assign(words)` gives each word its role.
It gives a list of them for each word as the host.

Written by rolerules.
"""


from __future__ import annotations

import copy
import json
import math
import re
from collections.abc import Collection
from collections.abc import Iterator
from collections.abc import Mapping
from collections.abc import Sequence
from functools import cache
from functools import cached_property
from lark.common import LexerConf
from lark.common import ParserConf
from lark.exceptions import UnexpectedEOF
from lark.exceptions import UnexpectedToken
from lark.grammar import NonTerminal
from lark.grammar import Rule as LarkRule
from lark.grammar import Terminal
from lark.parsers.earley import Parser as EarleyParser
from lark.parsers.earley_forest import TokenNode
from types import SimpleNamespace
from typing import Any
from typing import NamedTuple


def role(x):
    """The role of a word with the features `x`, then any that it is a sum of."""
    return formula_roles(x)


FACTORS = [('distance', {0: 'near', 1: 'near'}, ()),
 ('same(clause)', {}, ()),
 ('host(class)', {}, ()),
 ('so_far(word)', {}, ())]
TERMS = ((0, 1), (2, 3))
USER_FEATURES = []
START = 'start'
PRODUCTIONS = [('start', ('clause', 'CONNECTIVE', 'clause'), None, False, 0),
 ('start', ('clause',), None, False, 0),
 ('clause', ('ACTION', 'ROTATION', 'DIRECTION', 'COUNT'), None, False, 0),
 ('clause', ('ACTION', 'ROTATION', 'DIRECTION'), None, False, 0),
 ('clause', ('ACTION', 'DIRECTION', 'COUNT'), None, False, 0),
 ('clause', ('ACTION', 'DIRECTION'), None, False, 0),
 ('clause', ('ACTION', 'COUNT'), None, False, 0),
 ('clause', ('ACTION',), None, False, 0),
 ('clause', ('TURN', 'ROTATION', 'DIRECTION', 'COUNT'), None, False, 0),
 ('clause', ('TURN', 'ROTATION', 'DIRECTION'), None, False, 0),
 ('clause', ('TURN', 'DIRECTION', 'COUNT'), None, False, 0),
 ('clause', ('TURN', 'DIRECTION'), None, False, 0)]
TERMINALS = {'ACTION': '(?:walk|look|jump|run)',
 'TURN': 'turn',
 'ROTATION': '(?:opposite|around)',
 'DIRECTION': '(?:right|left)',
 'COUNT': '(?:thrice|twice)',
 'CONNECTIVE': '(?:after|and)'}
CLASSES = {('ACTION',): 'ACTION',
 ('CONNECTIVE',): 'CONNECTIVE',
 ('COUNT',): 'COUNT',
 ('DIRECTION',): 'DIRECTION',
 ('ROTATION',): 'ROTATION',
 ('TURN',): 'TURN'}
PHRASES = ['clause']
FUNCTION_CLASSES = ['ACTION', 'TURN', 'ROTATION', 'DIRECTION', 'COUNT', 'CONNECTIVE']
STAND_INS = None
CAUSAL = True


# How inputs are parsed, and what each feature means.


class Node:
    """A constituent that covers words[start:end]. An integer child is a word's index."""

    # No dataclass: one cannot be defined in an exported copy that is loaded by its path.
    def __init__(
        self, label: str, children: list[Node | int], start: int, end: int, alias: str | None = None
    ) -> None:
        self.label, self.alias, self.children = label, alias, children
        self.start, self.end = start, end
        self.parent: Node | None = None

    @property
    def index(self) -> int:
        """Which of its parent's children this is, counted from 1."""
        return self.parent.children.index(self) + 1 if self.parent else 1

    def walk(self) -> Iterator[Node]:
        """This node and all below it, the shallowest first, then from left to right."""
        queue = [self]
        for node in queue:
            queue.extend(child for child in node.children if isinstance(child, Node))
        return iter(queue)

    def lineage(self) -> Iterator[Node]:
        """This node and its ancestors, the nearest first."""
        node: Node | None = self
        while node is not None:
            yield node
            node = node.parent


Steps = tuple[tuple[str, str], ...]


class WordAt(NamedTuple):
    """The value is whichever word stands at this position."""

    position: int


class Shape:
    """A parse and its words' classes: all that inputs with the same structure have in common.

    `phrases` and `function_classes` are the grammar's.
    """

    def __init__(
        self,
        root: Node,
        classes: Sequence[str],
        phrases: Collection[str] = (),
        function_classes: Collection[str] = (),
    ) -> None:
        self.root, self.classes = root, classes
        self.phrases, self.function_classes = phrases, function_classes
        self._scopes: dict[Steps, list[Node | None]] = {}
        self._heads: dict[Node, dict[str, int]] = {}

    @cached_property
    def nodes(self) -> list[Node]:
        return list(self.root.walk())

    @cached_property
    def parents(self) -> list[Node]:
        """The node directly above each word."""
        above = {c: node for node in self.nodes for c in node.children if isinstance(c, int)}
        return [above[position] for position in range(self.root.end)]

    def word_at(self, position: int) -> WordAt | None:
        return WordAt(position) if 0 <= position < self.root.end else None

    def head(self, node: Node, word_class: str) -> WordAt | None:
        """The node's word of this class: the highest in the tree, then the leftmost."""
        if node not in self._heads:
            leaves = [c for below in node.walk() for c in below.children if isinstance(c, int)]
            self._heads[node] = {self.classes[leaf]: leaf for leaf in reversed(leaves)}
        return self.word_at(self._heads[node].get(word_class, -1))

    def scope(self, steps: Steps) -> list[Node | None]:
        """The constituent that the steps lead to, from each word."""
        if not steps:
            return [self.root] * self.root.end
        if steps not in self._scopes:
            origins: Sequence[Node | int | None] = (
                self.scope(steps[:-1]) if steps[:-1] else range(self.root.end)
            )
            self._scopes[steps] = [self._step(origin, *steps[-1]) for origin in origins]
        return self._scopes[steps]

    def _step(self, origin: Node | int | None, side: str, label: str) -> Node | None:
        """The nearest such ancestor, or the nearest sibling of the origin or of an ancestor."""
        if origin is None:
            return None
        above = self.parents[origin] if isinstance(origin, int) else origin.parent
        while above is not None:
            if not side and above.label == label:
                return above
            if side:
                place = above.children.index(origin)
                before, after = above.children[:place], above.children[place + 1 :]
                sides = {"left": before[::-1], "right": after, "other": before[::-1] + after}
                for other in sides[side]:
                    if isinstance(other, Node) and other.label == label:
                        return other
            origin, above = above, above.parent
        return None


Value = int | str | None


_SHAPES: dict[tuple[tuple[str, ...], ...], Shape] = {}


class Production(NamedTuple):
    """One alternative of a grammar rule. A name that starts with `_` makes no node."""

    name: str
    symbols: tuple[str, ...]
    alias: str | None = None
    inline_single: bool = False
    priority: int = 0


class RejectedError(ValueError):
    """The word at `index`, or the end of the input, is not one of the `expected` terminals."""

    def __init__(self, index: int, expected: Sequence[str]) -> None:
        super().__init__(f"the grammar rejects the input at word {index + 1}")
        self.index = index
        self.expected = sorted(set(expected))


class _CycleError(Exception):
    """The preferred derivation goes round in a circle, as rules that can be empty allow."""


class TooManyParsesError(RejectedError):
    """The parser gave up at the word at `index`."""


class _Earley(EarleyParser):
    """It gives up when it has found more than `left` ways to build parts of the input."""

    left = math.inf

    def predict_and_complete(self, *arguments: Any) -> None:
        super().predict_and_complete(*arguments)
        if self.left < math.inf:
            at, _, columns, *_ = arguments
            symbols = {id(item.node): item.node for item in columns[at] if item.node is not None}
            self.left -= sum(1 for symbol in symbols.values() for _ in symbol)
            if self.left < 0:
                raise TooManyParsesError(at - 1, [])


def _symbols_below(packed: Any) -> list[Any]:
    return [part for part in packed.children if not isinstance(part, TokenNode)]


class _ForestReader:
    """Takes one tree out of lark's shared parse forest. With `heights`, a lowest one."""

    def __init__(
        self, productions: Sequence[Production], rival: bool, heights: Mapping[int, int]
    ) -> None:
        self.heights = heights
        self._has_priorities = any(production.priority for production in productions)
        self._best: dict[int, int] = {}
        self.productions = productions
        self.rival = rival
        self.ambiguous = False
        self._open: set[int] = set()

    def read(self, symbol: Any) -> list[Node | int]:
        """What a symbol adds to its parent's children."""
        # A loop, not recursion, along the left edge: `word*` nests once per word.
        edge = []
        while symbol is not None and not isinstance(symbol, TokenNode):
            self._open.add(id(symbol))
            edge.append((symbol, self._choose(symbol)))
            symbol = edge[-1][1].left or edge[-1][1].right
        parts: list[Node | int] = [] if symbol is None else [symbol.token[0]]
        for symbol, packed in reversed(edge):
            if packed.left is not None and packed.right is not None:
                parts += self.read(packed.right)
            self._open.discard(id(symbol))
            production = self.productions[packed.rule.order]
            if symbol.is_intermediate or production.name.startswith("_") or not parts:
                continue
            if not (production.inline_single and len(parts) == 1 and not production.alias):
                parts = [Node(production.name, parts, symbol.start, symbol.end, production.alias)]
        return parts

    def _choose(self, symbol: Any) -> Any:
        options = sorted(
            (p for p in symbol if all(self._may_enter(b, symbol) for b in _symbols_below(p))),
            key=lambda p: (
                -self._priority(p, symbol),
                p.rule.order,
                -(p.left.end if p.left else 0),
            ),
        )
        if not options:
            raise _CycleError
        first_fork = len(options) > 1 and not self.ambiguous
        self.ambiguous |= first_fork
        return options[1 if first_fork and self.rival else 0]

    def _may_enter(self, part: Any, symbol: Any) -> bool:
        if self.heights:
            return self.heights[id(part)] < self.heights[id(symbol)]
        return id(part) not in self._open

    def _priority(self, packed: Any, symbol: Any) -> int:
        """As in lark, the priorities of a whole derivation are summed."""
        if not self._has_priorities:
            return 0
        total = 0 if symbol.is_intermediate else self.productions[packed.rule.order].priority
        for part in _symbols_below(packed):
            if id(part) not in self._best:
                self._best[id(part)] = 0  # In case it derives itself.
                self._best[id(part)] = max(self._priority(option, part) for option in part)
            total += self._best[id(part)]
        return int(total)


def _heights(forest: Any) -> dict[int, int]:
    """For each symbol of the forest, the height of its lowest derivation."""
    symbols, met = [forest], {id(forest)}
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


def as_root(parts: list[Node | int], start: str, length: int) -> Node:
    """One tree of all the parts, in which each node knows its parent."""
    root = parts[0] if len(parts) == 1 else None
    if not isinstance(root, Node):
        root = Node(start, parts, 0, length)
    nodes = [root]
    for node in nodes:
        for child in node.children:
            if isinstance(child, Node):
                child.parent = node
                nodes.append(child)
    return root


class WordParser:
    """`terminals` maps each terminal to a regular expression that a whole word must match."""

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
        """The terminals that this word can be."""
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
        then the longer first part, which makes operators associate to the left. `most` limits the
        ways to build the input's parts, which can grow with the cube of its length.
        """
        tokens = [(index, self.matches(word)) for index, word in enumerate(words)]
        earley = copy.copy(self._earley)
        earley.left = most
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


@cache
def _parser() -> WordParser:
    return WordParser([Production(*fields) for fields in PRODUCTIONS], TERMINALS, START)


def _plain(value: Any) -> Value:
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if value is None or isinstance(value, int) else str(value)


class Trace(NamedTuple):
    """The output's length, and for each word the places in it that show the word, from 1."""

    length: int | None
    places: tuple[tuple[int, ...], ...]


def trace_of(
    size: int, output: Sequence[str] | None, swapped: Mapping[int, Sequence[str] | None]
) -> Trace:
    """A word shows up where its swap turns one symbol into one other, and changes nothing else."""
    places: list[tuple[int, ...]] = [()] * size
    for at, other in swapped.items():
        if output is not None and other is not None and len(other) == len(output):
            changed = [n for n in range(len(output)) if output[n] != other[n]]
            if len({(output[n], other[n]) for n in changed}) == 1:
                places[at] = tuple(n + 1 for n in changed)
    return Trace(None if output is None else len(output), tuple(places))


def with_each_swapped(
    words: Sequence[str], classes: Sequence[str], stand_ins: Mapping[str, Sequence[str]]
) -> dict[int, tuple[str, ...]]:
    """By position, the input with another word of the same class there, if there is one."""
    found = {}
    for at, (word, name) in enumerate(zip(words, classes, strict=True)):
        for other in stand_ins.get(name, ()):
            if other != word:
                found[at] = (*words[:at], other, *words[at + 1 :])
                break
    return found


def _traced(words: list[str], classes: Sequence[str], interpreter: Any) -> Trace:
    def answer(some: Sequence[str]) -> list[str] | None:
        output = interpreter(list(some))
        if output is None:
            return None
        return output.split() if isinstance(output, str) else [*map(str, output)]

    if interpreter is None:
        raise ValueError("the rules need each input's output: pass a function as `interpreter`")
    swapped = with_each_swapped(words, classes, STAND_INS or {})
    return trace_of(len(words), answer(words), {at: answer(new) for at, new in swapped.items()})


class CountOf(NamedTuple):
    """The value is how many of these positions hold the word."""

    word: str
    positions: tuple[int, ...]


class Spelled(NamedTuple):
    """The value is these parts, joined by spaces. A number stands for the word at that position."""

    parts: tuple[str | int, ...]


ShapeValue = Value | WordAt | CountOf | Spelled


def settled(value: ShapeValue, words: Sequence[str]) -> Value:
    if isinstance(value, WordAt):
        return words[value.position]
    if isinstance(value, CountOf):
        return sum(words[position] == value.word for position in value.positions)
    if isinstance(value, Spelled):
        return " ".join(part if isinstance(part, str) else words[part] for part in value.parts)
    return value


def _columns(words: list[str], features: Any, interpreter: Any) -> dict[str, list[Value]]:
    terminals = tuple(map(_parser().matches, words))
    if terminals not in _SHAPES:
        classes = [CLASSES.get(names) or "_".join(names) for names in terminals]
        _SHAPES[terminals] = Shape(_parser().parse(words)[0], classes, PHRASES, FUNCTION_CLASSES)
    shape, columns = _SHAPES[terminals], {}
    read: dict[str | None, list[Any]] = {None: [], "words": [words]}
    if STAND_INS is not None:
        read["output"] = [_traced(words, shape.classes, interpreter or TASK_INTERPRETER)]
    for name, (compute, arguments, reads) in FEATURES.items():
        columns[name] = [settled(v, words) for v in compute(*arguments, shape, *read[reads])]
    if USER_FEATURES:
        features = features or TASK_FEATURES
        if features is None:
            raise ValueError(f"the rules use {USER_FEATURES}: pass the function as `features`")
        given = features(words)
        for name in USER_FEATURES:  # A role scheme gives its one list with no name.
            columns[name] = [*map(_plain, given[name[1:]] if hasattr(given, "keys") else given)]
    return columns


def _held(columns: dict[str, list[Value]], length: int, host: int) -> list[list[str]]:
    return [
        role(
            {name: column[i] for name, column in columns.items()}
            | {name: relate(columns[base], i, host) for name, (relate, base) in OF_HOSTS.items()}
        )
        for i in range(min(length, host + 1) if CAUSAL else length)
    ]


def assign_by_host(
    words: str | Sequence[str], features: Any = None, interpreter: Any = None
) -> list[list[str]]:
    """For each word of one input, the roles of the words that its state holds."""
    words = words.split() if isinstance(words, str) else list(words)
    columns = _columns(words, features, interpreter)
    return [[r[0] for r in _held(columns, len(words), host)] for host in range(len(words))]


def distance_back(values: Sequence[Value], word: int, host: int) -> Value:
    return host - word


def host_value(values: Sequence[Value], word: int, host: int) -> Value:
    return values[host] if 0 <= host < len(values) else None


def is_shared(values: Sequence[Value], word: int, host: int) -> Value:
    own = values[word]
    return "same" if own is not None and own == host_value(values, word, host) else "other"


def count_so_far(values: Sequence[Value], word: int, host: int) -> Value:
    return values[: host + 1].count(values[word])


EDGES = ("first_word", "last_word", "word_before", "word_after")


def facts(steps: Steps, fact: str, shape: Shape) -> list[ShapeValue]:
    """For each word, this fact about the constituent that the steps lead to."""

    def of(node: Node) -> ShapeValue:
        if fact == "length":
            return node.end - node.start
        if fact == "index":
            return node.index
        if fact == "parent":
            return (node.parent.alias or node.parent.label) if node.parent else None
        if fact in EDGES:
            edges = (node.start, node.end - 1, node.start - 1, node.end)
            return shape.word_at(edges[EDGES.index(fact)])
        return shape.head(node, fact)

    scope = shape.scope(steps)
    if fact == "position":
        return [i - node.start + 1 if node else None for i, node in enumerate(scope)]
    if fact == "position_from_end":
        return [node.end - i if node else None for i, node in enumerate(scope)]
    found = {node: of(node) if node else None for node in set(scope)}
    return [found[node] for node in scope]


def constituent_spans(label: str, shape: Shape) -> list[str | None]:
    return [f"{n.start + 1}..{n.end}" if n else None for n in shape.scope((("", label),))]


def neighbours(offset: int, shape: Shape) -> list[WordAt | None]:
    return [shape.word_at(position + offset) for position in range(shape.root.end)]


def neighbour_classes(offset: int, shape: Shape) -> list[str | None]:
    return [shape.classes[word.position] if word else None for word in neighbours(offset, shape)]


ANY = "*"  # In place of a factor that does not apply.


TIMES = "·"


def plain_label(value: Value) -> str:
    """The name of a value that the formula does not list."""
    if value is None:
        return "none"
    text = "-".join(str(value).split())
    return json.dumps(text) if text in ("none", ANY, "") or TIMES in text else text


def summand_labels(labels: Sequence[str], terms: Sequence[Collection[int]]) -> tuple[str, ...]:
    """The role in each product of a sum, given the word's label for each factor."""
    return tuple(
        TIMES.join(label if n in term else ANY for n, label in enumerate(labels)) for term in terms
    )


def formula_roles(x: Mapping[str, Value]) -> list[str]:
    labels = [
        ANY if classes and x["class"] not in classes else names.get(x[name]) or plain_label(x[name])
        for name, names, classes in FACTORS
    ]
    return [TIMES.join(labels), *summand_labels(labels, TERMS)]


FEATURES = {
    'position': (facts, ((), 'position'), None),
    'span(clause)': (constituent_spans, ('clause',), None),
    'class': (neighbour_classes, (0,), None),
    'word': (neighbours, (0,), None),
}


OF_HOSTS = {
    'distance': (distance_back, 'position'),
    'same(clause)': (is_shared, 'span(clause)'),
    'host(class)': (host_value, 'class'),
    'so_far(word)': (count_so_far, 'word'),
}
assign = assign_by_host


TASK_FEATURES = None
TASK_INTERPRETER = None
