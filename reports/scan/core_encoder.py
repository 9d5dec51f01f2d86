"""The closed form e(S) = W sum(f (x) r) + b: `encode(inputs)` gives the network's states.

It needs numpy, lark, safetensors, and the weights file of the same name.

Written by rolerules.
"""


from __future__ import annotations

import copy
import json
import lark
import math
import numpy as np
import re
import sys
import warnings
from collections.abc import Callable
from collections.abc import Collection
from collections.abc import Iterable
from collections.abc import Iterator
from collections.abc import Mapping
from collections.abc import Sequence
from functools import cache
from functools import cached_property
from itertools import groupby
from lark.common import LexerConf
from lark.common import ParserConf
from lark.exceptions import UnexpectedEOF
from lark.exceptions import UnexpectedToken
from lark.grammar import NonTerminal
from lark.grammar import Rule as LarkRule
from lark.grammar import Terminal
from lark.parsers.earley import Parser as EarleyParser
from lark.parsers.earley_forest import TokenNode
from numbers import Integral
from pathlib import Path
from safetensors.numpy import load_file
from types import SimpleNamespace
from typing import Any
from typing import NamedTuple


def role(x):
    """The role of a word with the features `x`, then any that it is a sum of."""
    if x['slot(clause)'] == '_ and clause' and x['next_word'] == 'opposite':
        return ['1']
    if x['slot(clause)'] == '_ and clause' and x['clause.position'] == 2 and x['clause.COUNT'] is None:
        return ['1']
    if x['slot(clause)'] == '_ and clause' and x['clause.ROTATION'] is None:
        return ['1']
    if x['slot(clause)'] == '_ and clause':
        return ['35']
    if x['slot(clause)'] == '_ after clause' and x['next_word'] == 'opposite':
        return ['18']
    if x['slot(clause)'] == '_ after clause':
        return ['24']
    if x['slot(clause)'] == 'clause and _' and x['next_word'] == 'opposite':
        return ['18']
    if x['slot(clause)'] == 'clause and _':
        return ['24']
    if x['slot(clause)'] == 'clause after _' and x['next_word'] == 'opposite':
        return ['1']
    if x['slot(clause)'] == 'clause after _' and x['clause.position_from_end'] == 1 and x['clause.ROTATION'] is None:
        return ['6']
    if x['slot(clause)'] == 'clause after _' and x['class'] == 'ROTATION' and x['clause.position_from_end'] == 2:
        return ['48']
    return ['4']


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
CAUSAL = False


# How inputs are parsed, and what each feature means.


def require_lark() -> None:
    if tuple(map(int, lark.__version__.split(".")[:2])) < (1, 3):
        raise ImportError(
            f"this program needs lark 1.3 or later, since lark {lark.__version__} would give wrong "
            "roles. Run: pip install 'lark>=1.3'"
        )


class Node:
    """A node is a constituent that covers words[start:end]. An integer child is a word's index."""

    # No dataclass: one cannot be defined in an exported copy that is loaded by its path.
    def __init__(
        self, label: str, children: list[Node | int], start: int, end: int, alias: str | None = None
    ) -> None:
        self.label = label
        self.alias = alias
        self.children = children
        self.start = start
        self.end = end
        self.parent: Node | None = None

    @property
    def index(self) -> int:
        """Say which of its parent's children this is, counted from 1."""
        return self.parent.children.index(self) + 1 if self.parent else 1

    def walk(self) -> Iterator[Node]:
        """Go through this node and all below it, the shallowest first, then from left to right."""
        queue = [self]
        for node in queue:
            queue.extend(child for child in node.children if isinstance(child, Node))
        return iter(queue)

    def lineage(self) -> Iterator[Node]:
        """Yield this node and its ancestors, the nearest first."""
        node: Node | None = self
        while node is not None:
            yield node
            node = node.parent


Steps = tuple[tuple[str, str], ...]


class WordAt(NamedTuple):
    """The value is whichever word stands at this position."""

    position: int


_word_at = cache(WordAt)  # Looking one up is quicker than making one.


def word_parents(nodes: Iterable[Node], length: int) -> list[Node]:
    """Return the node directly above each of an input's `length` words."""
    above = {child: node for node in nodes for child in node.children}
    return [above[position] for position in range(length)]


class Shape:
    """This is a parse with its words' classes. `phrases` and `function_classes` are a grammar's."""

    def __init__(
        self,
        root: Node,
        classes: Sequence[str],
        phrases: Collection[str] = (),
        function_classes: Collection[str] = (),
    ) -> None:
        self.root = root
        self.classes = classes
        self.phrases = phrases
        self.function_classes = function_classes

    @cached_property
    def nodes(self) -> list[Node]:
        """List the nodes, the highest first, then from left to right."""
        return list(self.root.walk())

    @cached_property
    def labelled(self) -> dict[str, list[Node]]:
        """Group the nodes by label, in the order of `nodes`."""
        labelled: dict[str, list[Node]] = {}
        for node in self.nodes:
            labelled.setdefault(node.label, []).append(node)
        return labelled

    @cached_property
    def parents(self) -> list[Node]:
        """List the node directly above each word."""
        return word_parents(self.nodes, self.root.end)

    @cached_property
    def heads(self) -> dict[str, dict[Node, int]]:
        """`heads[class][node]` is the position of the node's highest, leftmost word of a class."""
        heads: dict[str, dict[Node, int]] = {name: {} for name in self.classes}
        for node in self.nodes:
            for word in node.children:
                if isinstance(word, int):
                    of_class = heads[self.classes[word]]
                    above: Node | None = node
                    while above is not None and above not in of_class:
                        of_class[above] = word
                        above = above.parent
        return heads

    def word_at(self, position: int) -> WordAt | None:
        return _word_at(position) if 0 <= position < self.root.end else None

    def scope(self, steps: Steps) -> list[Node | None]:
        """For each word, return the constituent that the steps lead to, or None."""
        if not steps:
            return [self.root] * self.root.end
        reached: list[Node | None] = [None] * self.root.end
        for start, end, node in self._reaches(*steps[0]):
            reached[start:end] = [node] * (end - start)
        for side, label in steps[1:]:
            leads = {node: self._step(node, side, label) for node in set(reached) if node}
            reached = [leads[node] if node else None for node in reached]
        return reached

    def _step(self, origin: Node, side: str, label: str) -> Node | None:
        """Return the nearest node with this label on this side of `origin`, or above it."""
        if not side:
            return next((n for n in origin.lineage() if n.label == label and n is not origin), None)
        reaches = reversed(list(self._reaches(side, label)))
        return next((n for a, b, n in reaches if a <= origin.start and origin.end <= b), None)

    def _reaches(self, side: str, label: str) -> Iterator[tuple[int, int, Node]]:
        """Yield (start, end, node) if this step leads from words[start:end] to the node.

        Spans overlap, and a nearer node comes later, so the last span that holds a word wins.
        """
        for parent, group in groupby(self.labelled.get(label, ()), lambda node: node.parent):
            siblings = list(group)
            if not side:
                yield from [(node.start, node.end, node) for node in siblings]
            if parent and side in ("right", "other"):
                yield from [(parent.start, node.start, node) for node in reversed(siblings)]
            if parent and side in ("left", "other"):
                yield from [(node.end, parent.end, node) for node in siblings]


Value = int | str | None


_SHAPES: dict[tuple[tuple[str, ...], ...], Shape] = {}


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


class _CycleError(Exception):
    """The preferred derivation goes round in a circle, as rules that can be empty allow."""


class TooManyParsesError(RejectedError):
    """The parser gave up at the word at `index`."""


class _Earley(EarleyParser):
    """This is lark's Earley parser, but it gives up after `ways_left` partial derivations."""

    ways_left = math.inf

    def predict_and_complete(self, *arguments: Any) -> None:
        super().predict_and_complete(*arguments)
        if self.ways_left < math.inf:
            words_read, _, columns, *_ = arguments
            items = columns[words_read]
            symbols = {id(item.node): item.node for item in items if item.node is not None}
            # Iterating over a symbol gives its derivations.
            self.ways_left -= sum(1 for symbol in symbols.values() for _ in symbol)
            if self.ways_left < 0:
                raise TooManyParsesError(words_read - 1, [])


def _symbols_below(packed: Any) -> list[Any]:
    return [part for part in packed.children if not isinstance(part, TokenNode)]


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


@cache
def _parser() -> WordParser:
    return WordParser([Production(*fields) for fields in PRODUCTIONS], TERMINALS, START)


class Trace(NamedTuple):
    """A trace has the output's length, and each input word's positions in the output, from 1."""

    length: int | None
    places: tuple[tuple[int, ...], ...]


def trace_of(
    size: int, output: Sequence[str] | None, swapped: Mapping[int, Sequence[str] | None]
) -> Trace:
    """Trace an input of `size` words, given its output and the output after each word's swap.

    A word shows up where the output changes, if one symbol turns into one other throughout:
    swapping jump for walk in "jump twice" turns JUMP JUMP into WALK WALK, so jump has (1, 2).
    """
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
    """Map each position to the input with another word of its class there, if there is one."""
    swapped = {}
    for at, (word, name) in enumerate(zip(words, classes, strict=True)):
        for other in stand_ins.get(name, ()):
            if other != word:
                swapped[at] = (*words[:at], other, *words[at + 1 :])
                break
    return swapped


def _traced(words: list[str], classes: Sequence[str], interpreter: Any) -> Trace:
    """Find where the output changes when each word is swapped for another."""

    def answer(input_words: Sequence[str]) -> list[str] | None:
        output = interpreter(list(input_words))
        if output is None:
            return None
        return output.split() if isinstance(output, str) else [str(item) for item in output]

    if interpreter is None:
        raise ValueError("the rules need each input's output: pass a function as `interpreter`")
    swapped = with_each_swapped(words, classes, STAND_INS or {})
    return trace_of(len(words), answer(words), {at: answer(new) for at, new in swapped.items()})


def class_of_word(word: str) -> str:
    names = _parser().matches(word)
    return CLASSES.get(names) or "_".join(names)


class CountOf(NamedTuple):
    """The value is how many of these positions hold the word."""

    word: str
    positions: tuple[int, ...]


class DistanceFrom(NamedTuple):
    """The value is how far the word itself stands from this position."""

    position: int


class Spelled(NamedTuple):
    """The value is these parts, joined by spaces. A number stands for the word at that position."""

    parts: tuple[str | int, ...]

    @property
    def positions(self) -> list[int]:
        return [part for part in self.parts if isinstance(part, int)]


ShapeValue = Value | Spelled | WordAt | CountOf | DistanceFrom


def filled_in(value: ShapeValue, words: Sequence[str], at: int) -> Value:
    """Turn a shape's value into the real one, for the word at the position `at` of an input."""
    if isinstance(value, Spelled):
        return " ".join(part if isinstance(part, str) else words[part] for part in value.parts)
    if isinstance(value, WordAt):
        return words[value.position]
    if isinstance(value, CountOf):
        return sum(words[position] == value.word for position in value.positions)
    return abs(at - value.position) if isinstance(value, DistanceFrom) else value


def plain_values(values: Iterable[Any]) -> list[Value]:
    """Turn a user's values into whole numbers, text or None. Exported programs carry a copy."""

    def plain(value: Any) -> Value:
        if type(value).__name__ == "bool":  # NumPy's too.
            return "yes" if value else "no"
        return int(value) if isinstance(value, Integral) else str(value)

    return [v if v is None or type(v) in (int, str) else plain(v) for v in values]


def columns_of(words: list[str], features: Any, interpreter: Any) -> dict[str, list[Value]]:
    """Work out each feature's value for every word of one input."""
    terminals = tuple(map(_parser().matches, words))
    if terminals not in _SHAPES:
        classes = [class_of_word(word) for word in words]
        _SHAPES[terminals] = Shape(_parser().parse(words)[0], classes, PHRASES, FUNCTION_CLASSES)
    shape = _SHAPES[terminals]
    columns = {}
    inputs: dict[str, list[Any]] = {"shape": [], "words": [words]}  # By what a feature reads.
    if STAND_INS is not None:
        inputs["output"] = [_traced(words, shape.classes, interpreter or TASK_INTERPRETER)]
    for name, (compute, arguments, reads, steps) in FEATURES.items():
        if reads == "node":
            values = [compute(*arguments, shape, node) for node in shape.scope(steps)]
        else:
            values = compute(*arguments, shape, *inputs[reads])
        columns[name] = [filled_in(value, words, at) for at, value in enumerate(values)]
    if USER_FEATURES:
        features = features or TASK_FEATURES
        if features is None:
            raise ValueError(f"the rules use {USER_FEATURES}: pass the function as `features`")
        given = features(words)
        for name in USER_FEATURES:  # A role scheme gives its one list with no name.
            values = given[name.removeprefix("@")] if hasattr(given, "keys") else given
            columns[name] = plain_values(values)
    return columns


def held_roles(columns: dict[str, list[Value]], length: int, host: int) -> list[list[str]]:
    """List the role, and then its summands, of each word that the state at `host` holds."""
    return [
        role(
            {name: column[i] for name, column in columns.items()}
            | {name: relate(columns[base], i, host) for name, (relate, base) in OF_HOSTS.items()}
        )
        for i in range(min(length, host + 1) if CAUSAL else length)
    ]


def roles_of(words: list[str], features: Any, interpreter: Any) -> list[list[str]]:
    return held_roles(columns_of(words, features, interpreter), len(words), -1)


def assign(words: str | Sequence[str], features: Any = None, interpreter: Any = None) -> list[str]:
    """Give each word of one input its role. Some rules need a user's functions for that."""
    words = words.split() if isinstance(words, str) else list(words)
    return [parts[0] for parts in roles_of(words, features, interpreter)]


WORD_END = "word"  # The kind of a word's only state, or of its last token.


_Inputs = Sequence[str | Sequence[str]]


@cache
def _stored() -> tuple[dict[str, Any], dict[str, Any]]:
    """Read the weights file beside this program: its arrays, and the names of their rows."""
    arrays = load_file(Path(__file__).with_suffix(".safetensors"))
    return arrays, json.loads(arrays["names"].tobytes())


_NEIGHBOURS = 32  # The most fillers and roles that one prediction draws on. More take longer.


_DAMPING = 1e-4  # More would quieten the noise in nearly dependent vectors, and bias the weights.


def _mixture(parts: Any, whole: Any, freedom: int) -> tuple[Any, Any, float]:
    """Return the weights [n] with which `parts` [n, …] come closest to `whole`, and the residual.

    Last comes the mean squared error to expect elsewhere, given `whole`'s degrees of `freedom`.
    """
    flat = parts.reshape(len(parts), -1)
    gram = flat @ flat.T
    even = np.full(len(flat), 1 / len(flat))  # In doubt, all parts count alike.
    damping = _DAMPING * np.trace(gram) / len(gram) or 1.0
    cross = flat @ whole.ravel() + damping * even
    weights = np.linalg.solve(gram + damping * np.eye(len(gram)), cross)
    residual = whole - np.tensordot(weights, parts, 1)
    return weights, residual, np.square(residual).sum() * freedom / max(1, freedom - len(flat)) ** 2


class Completion:
    """A `table` [pairs, d] of the vectors of `pairs`, which predicts those of other pairs.

    If a vector is W (f ⊗ r), a filler that is a mixture of others in some roles is that mixture in
    every role, and likewise for roles. Either fact gives the missing vector exactly, and each
    corrects what the other misses. Only differences between words of one class are used, since a
    fit fixes the rest only up to terms that cancel in every input.
    """

    def __init__(
        self, pairs: Sequence[Sequence[str]], table: Any, class_of: Callable[[str], str]
    ) -> None:
        self.fillers = {name: n for n, name in enumerate(dict.fromkeys(f for f, _ in pairs))}
        self.roles = {name: n for n, name in enumerate(dict.fromkeys(r for _, r in pairs))}
        self.table = table
        self.classes = np.array([class_of(filler) for filler in self.fillers])
        # The table's row for filler number f in role number r, or -1.
        self.rows = np.full((len(self.fillers), len(self.roles)), -1, np.int32)
        for row, (filler, role) in enumerate(pairs):
            self.rows[self.fillers[filler], self.roles[role]] = row
        self._predicted: dict[tuple[int, int], Any] = {}

    def has(self, filler: str, role: str) -> bool:
        return bool(self.rows[self.fillers[filler], self.roles[role]] >= 0)

    def vector(self, filler: str, role: str) -> Any:
        """Return the vector [d] of a filler and a role that training each showed."""
        f, r = self.fillers[filler], self.roles[role]
        if self.rows[f, r] >= 0:
            return self.table[self.rows[f, r]]
        if (f, r) not in self._predicted:
            self._predicted[f, r] = self._predict(f, r).astype(np.float32)
        return self._predicted[f, r]

    def _predict(self, f: int, r: int) -> Any:
        """Predict a pair from fillers seen in r and roles seen with f, each seen with each.

        More roles leave fewer such fillers, so it tries each choice, and keeps the surest.
        """
        fillers = np.flatnonzero(self.rows[:, r] >= 0)
        roles = np.flatnonzero(self.rows[f] >= 0)
        is_peer = self.classes[fillers] == self.classes[f]
        if not is_peer.any():
            is_peer[:] = True
        seen = self.rows[np.ix_(fillers, roles)] >= 0
        rows = np.lexsort((-seen.sum(axis=1), ~is_peer))[:_NEIGHBOURS]
        columns = np.flatnonzero(seen[rows[0]])  # So the best peer always stays.
        if not len(columns):
            return self.table[self.rows[fillers[is_peer], r]].mean(axis=0)
        columns = columns[np.argsort(-seen[:, columns].sum(axis=0), kind="stable")[:_NEIGHBOURS]]
        leading_seen = np.cumprod(seen[np.ix_(rows, columns)], axis=1).sum(axis=1)
        guesses = []
        for count in np.unique(leading_seen[leading_seen > 0]):
            kept = rows[leading_seen >= count]
            guesses.append(self._guess(f, r, fillers[kept], is_peer[kept], roles[columns[:count]]))
        vector, _ = min(guesses, key=lambda vector_and_error: vector_and_error[1])
        return vector

    def _guess(self, f: int, r: int, fillers: Any, is_peer: Any, roles: Any) -> tuple[Any, float]:
        """Return a vector [d] and its expected squared error. Peers are fillers of f's class."""
        of_f = self.table[self.rows[f, roles]].astype(float)  # [roles, d]
        in_r = self.table[self.rows[fillers, r]].astype(float)  # [fillers, d]
        block = self.table[self.rows[np.ix_(fillers, roles)]].astype(float)  # [fillers, roles, d]
        mean = block[is_peer].mean(axis=0)
        peer_weights, residual, peer_error = _mixture(block[is_peer] - mean, of_f - mean, of_f.size)
        guess = peer_weights @ in_r[is_peer]
        classes = self.classes[fillers]
        for name in set(classes):
            for vectors in (block, in_r):
                vectors[classes == name] -= vectors[classes == name].mean(axis=0)
        freedom = (len(fillers) - len(set(classes))) * of_f.shape[1]
        role_weights, _, role_error = _mixture(block.swapaxes(0, 1), in_r, freedom)
        unexplained = role_error * freedom / np.square(in_r).sum() if in_r.any() else 1.0
        return guess + role_weights @ residual, peer_error * unexplained


def tables_by_kind(arrays: dict[str, Any], names: dict[str, Any]) -> dict[str, Any]:
    """Cut a stored table of pairs into one [pairs, d] for each kind of token."""
    ends = np.cumsum([len(pairs) for pairs in names["kinds"].values()])
    return dict(zip(names["kinds"], np.split(arrays["table"], ends[:-1]), strict=True))


@cache
def _completion(kind: str) -> Completion:
    """Return one kind of token's table of pairs, which also predicts the pairs that it lacks."""
    arrays, names = _stored()
    return Completion(names["kinds"][kind], tables_by_kind(arrays, names)[kind], class_of_word)


@cache
def _factor_rows() -> tuple[dict[str, int], dict[str, int], set[tuple[str, ...]]]:
    """Return each filler's row of F, each role's row of R, and the pairs that training showed."""
    _, names = _stored()
    filler_rows = {filler: row for row, filler in enumerate(names["fillers"])}
    role_rows = {role: row for row, role in enumerate(names["roles"])}
    # In a low-rank fit, rare fillers or roles share the row "". If there were none, it is unfitted.
    if all(filler in filler_rows for filler, _ in names["seen"]):
        filler_rows.pop("", None)
    if all(role in role_rows for _, role in names["seen"]):
        role_rows.pop("", None)
    return filler_rows, role_rows, set(map(tuple, names["seen"]))


def never_shown(pair: tuple[str, str], has_filler: bool, has_role: bool) -> str:
    """Name the word or the role that training lacks for a pair, or give "" if it has both."""
    filler, role = pair
    if not has_filler:
        return f"the word {filler!r}"
    return "" if has_role else f"the role {role!r}, which {filler!r} has here"


def role_in(kind: str, role: str) -> str:
    """Name a role's row of R for one kind of token."""
    return role if kind == WORD_END else f"{role} ({kind})"


@cache
def _vector(pair: tuple[str, str], kind: str) -> tuple[Any, str, bool]:
    """Return a pair's vector [d] or None, what training lacks for it, and whether it was seen."""
    arrays, _ = _stored()
    word, role_name = pair
    if "W" not in arrays:
        table = _completion(kind)
        lacking = never_shown(pair, word in table.fillers, role_name in table.roles)
        return (None, lacking, False) if lacking else (table.vector(*pair), "", table.has(*pair))
    filler_rows, role_rows, seen = _factor_rows()
    f = filler_rows.get(word, filler_rows.get(""))
    r = role_rows.get(role_in(kind, role_name), role_rows.get(""))
    if lacking := never_shown(pair, f is not None, r is not None):
        return None, lacking, False
    vector = arrays["W"] @ arrays["R"][r] @ arrays["F"][f]
    if "U" in arrays:  # Only a low-rank fit has this term.
        vector += arrays["g"][r] * arrays["U"][f]
    return vector, "", pair in seen


def _summed(words: list[str], roles: Sequence[Sequence[str]], kind: str, bias: Any) -> Any:
    """Add up a state [d]. `roles` has each held word's role, and then any summands of that."""
    state = bias.copy()
    for word, (whole_role, *summands) in zip(words, roles, strict=False):
        for pair in ((word, part) for part in summands or [whole_role]):
            vector, lacking, is_seen = _vector(pair, kind)
            if lacking:
                text = " ".join(words)
                raise ValueError(f"training never showed {lacking}, so {text!r} has no vector")
            if not is_seen:
                warning = f"training never showed the pair {pair}, so it is predicted"
                warnings.warn(warning, stacklevel=3)
            state += vector
    return state


def encode(inputs: _Inputs, features: Any = None, interpreter: Any = None) -> Any:
    """Give the encodings [inputs, d] of strings, or of lists of words."""
    arrays, _ = _stored()
    (bias,) = np.atleast_2d(arrays["b"])
    states = np.zeros((len(inputs), len(bias)))
    for row, words in enumerate(inputs):
        words = words.split() if isinstance(words, str) else list(words)
        states[row] = _summed(words, roles_of(words, features, interpreter), WORD_END, bias)
    return states


def print_encodings(encode: Callable[[list[str]], Any]) -> None:
    """Encode each argument, or else each line of standard input, and print a line per state."""
    for states in encode(sys.argv[1:] or [line for line in sys.stdin if line.strip()]):
        for vector in states.reshape(-1, states.shape[-1]):
            print(*(f"{number:.6g}" for number in vector))
        if states.ndim > 1:
            print()


BLANK = "_"


def _slot_in(parent: Node, blank: Node | int, spelled: str | None, shape: Shape) -> Spelled:
    """Write the parent's children as labels, classes or spelled words, with `blank` left out."""
    shown = shape.function_classes if spelled is None else [spelled]

    def part(child: Node | int) -> str | int:
        if isinstance(child, Node) and child.label in shape.phrases:
            return child.label
        at = child if isinstance(child, int) else child.start
        return at if shape.classes[at] in shown else shape.classes[at]

    return Spelled(tuple([BLANK if child == blank else part(child) for child in parent.children]))


def node_slot(spelled: str | None, shape: Shape, node: Node | None) -> Spelled | None:
    if node is None:
        return None
    return _slot_in(node.parent, node, spelled, shape) if node.parent else Spelled((BLANK,))


def neighbours(offset: int, shape: Shape) -> list[WordAt | None]:
    return [shape.word_at(position + offset) for position in range(shape.root.end)]


EDGES = ("first_word", "last_word", "word_before", "word_after")


def fact_about(fact: str, shape: Shape, node: Node | None) -> ShapeValue:
    """Return one fact about a constituent, such as its length or its first word."""
    if node is None:
        return None
    if fact in EDGES:
        edges = (node.start, node.end - 1, node.start - 1, node.end)
        return shape.word_at(edges[EDGES.index(fact)])
    if fact in ("position", "position_from_end"):
        return DistanceFrom(node.start - 1 if fact == "position" else node.end)
    if fact == "length":
        return node.end - node.start
    if fact == "index":
        return node.index
    if fact == "parent":
        return (node.parent.alias or node.parent.label) if node.parent else None
    return shape.word_at(shape.heads.get(fact, {}).get(node, -1))


def neighbour_classes(offset: int, shape: Shape) -> list[str | None]:
    padded = [None, *shape.classes, None]
    return padded[1 + offset : 1 + offset + shape.root.end]


require_lark()


FEATURES = {
    'slot(clause)': (node_slot, (None,), 'node', (('', 'clause'),)),
    'next_word': (neighbours, (1,), 'shape', ()),
    'clause.position': (fact_about, ('position',), 'node', (('', 'clause'),)),
    'clause.COUNT': (fact_about, ('COUNT',), 'node', (('', 'clause'),)),
    'clause.ROTATION': (fact_about, ('ROTATION',), 'node', (('', 'clause'),)),
    'clause.position_from_end': (fact_about, ('position_from_end',), 'node', (('', 'clause'),)),
    'class': (neighbour_classes, (0,), 'shape', ()),
}


OF_HOSTS = {
}


TASK_FEATURES = None
TASK_INTERPRETER = None


if __name__ == "__main__":
    print_encodings(encode)
