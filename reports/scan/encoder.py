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
    return formula_roles(x)


FACTORS = [('slot(clause)',
  {'_': 'alone',
   '_ and clause': 'first',
   'clause after _': 'first',
   '_ after clause': 'second',
   'clause and _': 'second'},
  ()),
 ('clause.ROTATION', {}, ())]
TERMS = ((0, 1),)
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


_word_at = cache(WordAt)  # Looking one up is quicker than making one.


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

    @cached_property
    def nodes(self) -> list[Node]:
        """The highest first, then from left to right."""
        return list(self.root.walk())

    @cached_property
    def labelled(self) -> dict[str, list[Node]]:
        """The nodes by label, in that order."""
        labelled: dict[str, list[Node]] = {}
        for node in self.nodes:
            labelled.setdefault(node.label, []).append(node)
        return labelled

    @cached_property
    def parents(self) -> list[Node]:
        """The node directly above each word."""
        above = {c: node for node in self.nodes for c in node.children if isinstance(c, int)}
        return [above[position] for position in range(self.root.end)]

    @cached_property
    def heads(self) -> dict[str, dict[Node, int]]:
        """By class, the position of each node's word of it: the highest, then the leftmost."""
        heads: dict[str, dict[Node, int]] = {name: {} for name in self.classes}
        for node in self.nodes:
            for word in node.children:
                if isinstance(word, int):
                    known, above = heads[self.classes[word]], node
                    while above not in known:
                        known[above], above = word, above.parent or above
        return heads

    def word_at(self, position: int) -> WordAt | None:
        return _word_at(position) if 0 <= position < self.root.end else None

    def scope(self, steps: Steps) -> list[Node | None]:
        """The constituent that the steps lead to, from each word.

        A step leads to the nearest such ancestor, or sibling of the origin or of an ancestor.
        """
        found: list[Node | None] = [None if steps else self.root] * self.root.end
        for side, label in steps[:1]:
            for start, end, node in self._reaches(side, label):
                found[start:end] = [node] * (end - start)
        for side, label in steps[1:]:
            leads = {node: node and self._step(node, side, label) for node in set(found)}
            found = [leads[node] for node in found]
        return found

    def _step(self, origin: Node, side: str, label: str) -> Node | None:
        if not side:
            return next((n for n in origin.lineage() if n.label == label and n is not origin), None)
        reaches = reversed(list(self._reaches(side, label)))
        return next((n for a, b, n in reaches if a <= origin.start and origin.end <= b), None)

    def _reaches(self, side: str, label: str) -> Iterator[tuple[int, int, Node]]:
        """Runs of words from which a step reaches a node. A later run has a nearer node."""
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


def class_of_word(word: str) -> str:
    names = _parser().matches(word)
    return CLASSES.get(names) or "_".join(names)


def plain_values(values: Iterable[Any]) -> list[Value]:
    """A user's values as whole numbers, text or None. Exported programs carry a copy."""

    def plain(value: Any) -> Value:
        if type(value).__name__ == "bool":  # NumPy's too.
            return "yes" if value else "no"
        return int(value) if isinstance(value, Integral) else str(value)

    return [v if v is None or type(v) in (int, str) else plain(v) for v in values]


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


def settled(value: ShapeValue, words: Sequence[str], at: int) -> Value:
    """The value for the word at the position `at` of an input."""
    if isinstance(value, Spelled):
        return " ".join(part if isinstance(part, str) else words[part] for part in value.parts)
    if isinstance(value, WordAt):
        return words[value.position]
    if isinstance(value, CountOf):
        return sum(words[position] == value.word for position in value.positions)
    return abs(at - value.position) if isinstance(value, DistanceFrom) else value


def columns_of(words: list[str], features: Any, interpreter: Any) -> dict[str, list[Value]]:
    terminals = tuple(map(_parser().matches, words))
    if terminals not in _SHAPES:
        classes = [*map(class_of_word, words)]
        _SHAPES[terminals] = Shape(_parser().parse(words)[0], classes, PHRASES, FUNCTION_CLASSES)
    shape, columns = _SHAPES[terminals], {}
    read: dict[str, list[Any]] = {"shape": [], "words": [words]}
    if STAND_INS is not None:
        read["output"] = [_traced(words, shape.classes, interpreter or TASK_INTERPRETER)]
    for name, (compute, arguments, reads, steps) in FEATURES.items():
        if reads == "node":
            values = [compute(*arguments, shape, node) for node in shape.scope(steps)]
        else:
            values = compute(*arguments, shape, *read[reads])
        columns[name] = [settled(value, words, at) for at, value in enumerate(values)]
    if USER_FEATURES:
        features = features or TASK_FEATURES
        if features is None:
            raise ValueError(f"the rules use {USER_FEATURES}: pass the function as `features`")
        given = features(words)
        for name in USER_FEATURES:  # A role scheme gives its one list with no name.
            columns[name] = plain_values(given[name[1:]] if hasattr(given, "keys") else given)
    return columns


def held_roles(columns: dict[str, list[Value]], length: int, host: int) -> list[list[str]]:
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
    """The role of each word of one input. The others are a user's functions, if rules need them."""
    words = words.split() if isinstance(words, str) else list(words)
    return [parts[0] for parts in roles_of(words, features, interpreter)]


def _check(words: list[str], pair: tuple[str, str], lacking: str, is_seen: bool) -> None:
    if lacking:
        raise ValueError(f"training never showed {lacking}, so {' '.join(words)!r} has no vector")
    if not is_seen:
        warnings.warn(f"training never showed the pair {pair}, so it is predicted", stacklevel=3)


@cache
def _stored() -> tuple[dict[str, Any], dict[str, Any]]:
    arrays = load_file(Path(__file__).with_suffix(".safetensors"))
    return arrays, json.loads(arrays["names"].tobytes())


@cache
def _weights() -> tuple[dict[str, Any], dict[str, int], dict[str, int], set[tuple[str, ...]]]:
    arrays, names = _stored()
    numbers = [{name: n for n, name in enumerate(names[k])} for k in ("fillers", "roles")]
    for side, known in enumerate(numbers):
        # A low-rank fit has U and g, and under "" what training's rare fillers or roles share.
        if all(pair[side] in known for pair in names["seen"]):
            known.pop("", None)
    return arrays, numbers[0], numbers[1], set(map(tuple, names["seen"]))


def never_shown(pair: tuple[str, ...], has_filler: bool, has_role: bool) -> str:
    """What training lacks for this pair to have a vector, if anything."""
    if not has_filler:
        return f"the word {pair[0]!r}"
    return "" if has_role else f"the role {pair[1]!r}, which {pair[0]!r} has here"


def encode(
    inputs: Sequence[str | Sequence[str]], features: Any = None, interpreter: Any = None
) -> Any:
    """The encodings [inputs, d] of strings, or of lists of words."""
    arrays, fillers, roles, seen = _weights()
    W, F, R, b = (arrays[key] for key in "WFRb")
    bound = np.zeros((len(inputs), F.shape[1], R.shape[1]))
    shared = np.zeros((len(inputs), len(b)))
    for row, words in enumerate(inputs):
        words = words.split() if isinstance(words, str) else list(words)
        found = zip(words, roles_of(words, features, interpreter), strict=True)
        for pair in ((word, part) for word, parts in found for part in parts[1:] or parts):
            f, r = fillers.get(pair[0], fillers.get("")), roles.get(pair[1], roles.get(""))
            _check(words, pair, never_shown(pair, f is not None, r is not None), pair in seen)
            bound[row] += np.outer(F[f], R[r])
            shared[row] += arrays["g"][r] * arrays["U"][f] if "U" in arrays else 0
    return bound.reshape(len(inputs), -1) @ W.reshape(len(W), -1).T + shared + b


def print_encodings(encode: Callable[[list[str]], Any]) -> None:
    """A line for each state. Where an input has several, a blank line follows them."""
    for states in encode(sys.argv[1:] or [line for line in sys.stdin if line.strip()]):
        for vector in states.reshape(-1, states.shape[-1]):
            print(*(f"{number:.6g}" for number in vector))
        print(end="\n" * (states.ndim > 1))


BLANK = "_"


def _slot_in(parent: Node, own: Node | int, spelled: str | None, shape: Shape) -> Spelled:
    shown = shape.function_classes if spelled is None else [spelled]

    def part(child: Node | int) -> str | int:
        if isinstance(child, Node) and child.label in shape.phrases:
            return child.label
        at = child if isinstance(child, int) else child.start
        return at if shape.classes[at] in shown else shape.classes[at]

    return Spelled(tuple([BLANK if child == own else part(child) for child in parent.children]))


def node_slot(spelled: str | None, shape: Shape, node: Node | None) -> Spelled | None:
    if node is None:
        return None
    return _slot_in(node.parent, node, spelled, shape) if node.parent else Spelled((BLANK,))


EDGES = ("first_word", "last_word", "word_before", "word_after")


def fact_about(fact: str, shape: Shape, node: Node | None) -> ShapeValue:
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


require_lark()


FEATURES = {
    'slot(clause)': (node_slot, (None,), 'node', (('', 'clause'),)),
    'clause.ROTATION': (fact_about, ('ROTATION',), 'node', (('', 'clause'),)),
}


OF_HOSTS = {
}


TASK_FEATURES = None
TASK_INTERPRETER = None


if __name__ == "__main__":
    print_encodings(encode)
