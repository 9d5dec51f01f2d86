"""The closed form e(S) = W sum(f (x) r) + b: `encode(inputs)` gives the encodings.

It needs numpy, lark, safetensors, and the weights file of the same name.

Written by rolerules.
"""


from __future__ import annotations
import re
from collections.abc import Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple
from lark.common import LexerConf, ParserConf
from lark.exceptions import UnexpectedEOF, UnexpectedToken
from lark.grammar import NonTerminal, Terminal
from lark.grammar import Rule as LarkRule
from lark.parsers.earley import Parser as EarleyParser
from lark.parsers.earley_forest import TokenNode
import json
from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple
import sys
import warnings
from pathlib import Path
import numpy as np
from safetensors.numpy import load_file


def role(x):
    """The role of a word whose features are `x`. The first match wins."""
    if x['position'] == 1:
        return '2'
    if x['@relation'] == 'nsubj':
        return '3'
    return '1'


FEATURES = ['position']
USER_FEATURES = ['@relation']
START = 'start'
PRODUCTIONS = [('start', ('__start_plus_0',), None, False, 0),
 ('__start_plus_0', ('WORD',), None, False, 0),
 ('__start_plus_0', ('__start_plus_0', 'WORD'), None, False, 0)]
TERMINALS = {'WORD': '\\S+'}
CLASSES = {('WORD',): 'WORD'}


# How inputs are parsed, and what each feature means.


class Production(NamedTuple):
    """One alternative of a grammar rule. A name that starts with `_` makes no node."""

    name: str
    symbols: tuple[str, ...]
    alias: str | None = None
    inline_single: bool = False
    priority: int = 0


class Node:
    """A constituent that covers words[start:end]. An integer child is a word's index."""

    # No dataclass: one cannot be defined in an exported copy that is loaded by its path.
    def __init__(
        self, label: str, children: list[Node | int], start: int, end: int, alias: str | None = None
    ) -> None:
        self.label, self.alias, self.children = label, alias, children
        self.start, self.end = start, end
        self.parent: Node | None = None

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


class RejectedError(ValueError):
    """The word at `index`, or the end of the input, is not one of the `expected` terminals."""

    def __init__(self, index: int, expected: Sequence[str]) -> None:
        super().__init__(f"the grammar rejects the input at word {index + 1}")
        self.index = index
        self.expected = sorted(set(expected))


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
        rules = [
            LarkRule(
                NonTerminal(production.name),
                [Terminal(s) if s in terminals else NonTerminal(s) for s in production.symbols],
                order=order,
            )
            for order, production in enumerate(productions)
        ]
        self._earley = EarleyParser(
            LexerConf([], re),
            ParserConf(rules, {}, [start]),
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

    def parse(self, words: Sequence[str], *, rival: bool = False) -> tuple[Node, bool]:
        """Return the parse, and whether the input has another. `rival` asks for that other.

        Of several parses, the one with the higher priority wins, then the earlier alternative,
        then the longer first part, which makes operators associate to the left.
        """
        tokens = [(index, self.matches(word)) for index, word in enumerate(words)]
        try:
            forest = self._earley.parse(SimpleNamespace(lex=lambda _: tokens), self.start)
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
        root = parts[0] if len(parts) == 1 else None
        if not isinstance(root, Node):
            root = Node(self.start, parts, 0, len(words))
        for node in root.walk():
            for child in node.children:
                if isinstance(child, Node):
                    child.parent = node
        return root, reader.ambiguous


class _CycleError(Exception):
    """The preferred derivation goes round in a circle, as rules that can be empty allow."""


def _symbols_below(packed: Any) -> list[Any]:
    return [part for part in packed.children if not isinstance(part, TokenNode)]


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


NEIGHBOURS = {"": 0, "previous_": -1, "next_": 1}
OF_WORD = ("word", "class", "previous_word", "previous_class", "next_word", "next_class", "parent")
NUMBERS = ("position", "position_from_end", "length", "index")
EDGES = ("first_word", "last_word", "word_before", "word_after")

_STEP = re.compile(r"(left|right)\((\w+)\)|(\w+)")
_DEPTH = re.compile(r'depth\((\w+)(?:,(?:(\d+|".*")|(\w+)))?\)')


class Feature(NamedTuple):
    """`steps` holds (side, label) pairs, where the side is "left", "right" or "" for upwards."""

    steps: tuple[tuple[str, str], ...]
    attribute: str
    label: str | None = None  # These three belong to `depth(label,slot)` and `depth(label,CLASS)`.
    slot: int | str | None = None
    holding: str | None = None


class WordAt(NamedTuple):
    """The value is whichever word stands at this position."""

    position: int


class CountOf(NamedTuple):
    """The value is how many of these positions hold the word."""

    word: str
    positions: tuple[int, ...]


@cache
def feature_named(name: str) -> Feature:
    if depth := _DEPTH.fullmatch(name):
        return Feature((), "depth", depth[1], json.loads(depth[2]) if depth[2] else None, depth[3])
    *path, attribute = name.split(".")
    steps = []
    for part in path:
        step = _STEP.fullmatch(part)
        if step is None:
            raise ValueError(f"{part!r} is not a step to a constituent")
        steps.append((step[1] or "", step[2] or step[3]))
    return Feature(tuple(steps), attribute)


class Shape:
    """A parse and its words' classes: all that inputs with the same structure have in common."""

    def __init__(self, root: Node, classes: Sequence[str]) -> None:
        self.root = root
        self.classes = classes
        self._scopes: dict[tuple[tuple[str, str], ...], list[Node | None]] = {}
        self._heads: dict[Node, dict[str, int]] = {}

    @cached_property
    def nodes(self) -> list[Node]:
        return list(self.root.walk())

    @cached_property
    def parents(self) -> list[Node]:
        """The node directly above each word."""
        above = {c: node for node in self.nodes for c in node.children if isinstance(c, int)}
        return [above[position] for position in range(self.root.end)]

    def values(self, feature: Feature) -> list[int | str | WordAt | CountOf | None]:
        """The feature's value for each word. None means that there is no such thing."""
        if feature.attribute == "depth":
            return [self._depth(feature, parent) for parent in self.parents]
        if feature.attribute in OF_WORD and not feature.steps:
            return [self._of_word(feature.attribute, i) for i in range(self.root.end)]
        if feature.attribute == "index" and not feature.steps:
            return [parent.children.index(i) + 1 for i, parent in enumerate(self.parents)]
        scope = self._scope(feature.steps)
        if feature.attribute == "position":
            return [i - node.start + 1 if node else None for i, node in enumerate(scope)]
        if feature.attribute == "position_from_end":
            return [node.end - i if node else None for i, node in enumerate(scope)]
        found = {
            node: self._of_node(feature.attribute, node) if node else None for node in set(scope)
        }
        return [found[node] for node in scope]

    def evaluate(self, name: str, words: Sequence[str]) -> list[int | str | None]:
        """The values of a feature for one input with this shape."""
        return [
            words[value.position]
            if isinstance(value, WordAt)
            else sum(words[position] == value.word for position in value.positions)
            if isinstance(value, CountOf)
            else value
            for value in self.values(feature_named(name))
        ]

    def _word_at(self, position: int) -> WordAt | None:
        return WordAt(position) if 0 <= position < self.root.end else None

    def _of_word(self, attribute: str, position: int) -> str | WordAt | None:
        if attribute == "parent":
            return self.parents[position].alias or self.parents[position].label
        found = self._word_at(position + NEIGHBOURS[attribute[: attribute.rfind("_") + 1]])
        return self.classes[found.position] if found and attribute.endswith("class") else found

    def _of_node(self, attribute: str, node: Node) -> int | str | WordAt | None:
        if attribute == "length":
            return node.end - node.start
        if attribute == "index":
            return _index(node)
        if attribute == "parent":
            return (node.parent.alias or node.parent.label) if node.parent else None
        if attribute in EDGES:
            edges = (node.start, node.end - 1, node.start - 1, node.end)
            return self._word_at(edges[EDGES.index(attribute)])
        if node not in self._heads:
            leaves = [c for below in node.walk() for c in below.children if isinstance(c, int)]
            self._heads[node] = {self.classes[leaf]: leaf for leaf in reversed(leaves)}
        return self._word_at(self._heads[node].get(attribute, -1))

    def _depth(self, feature: Feature, parent: Node) -> int | CountOf:
        around = [node for node in parent.lineage() if node.label == feature.label]
        if feature.holding is not None:
            return sum(
                any(
                    isinstance(c, int) and self.classes[c] == feature.holding for c in node.children
                )
                for node in around
            )
        if isinstance(feature.slot, str):
            return CountOf(feature.slot, tuple({node.start - 1 for node in around if node.start}))
        return sum(feature.slot is None or _index(node) == feature.slot for node in around)

    def _scope(self, steps: tuple[tuple[str, str], ...]) -> list[Node | None]:
        """The constituent that the steps lead to, from each word."""
        if not steps:
            return [self.root] * self.root.end
        if steps not in self._scopes:
            origins: Sequence[Node | int | None] = (
                self._scope(steps[:-1]) if steps[:-1] else range(self.root.end)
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
                for other in reversed(before) if side == "left" else after:
                    if isinstance(other, Node) and other.label == label:
                        return other
            origin, above = above, above.parent
        return None


def _index(node: Node) -> int:
    """Which of its parent's children this is, counted from 1."""
    return node.parent.children.index(node) + 1 if node.parent else 1


_PARSER = WordParser([Production(*fields) for fields in PRODUCTIONS], TERMINALS, START)
_SHAPES: dict = {}


def _plain(value):
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if value is None or isinstance(value, int) else str(value)


def assign(words, features=None):
    """The role of each word of one input. `features` is the user's function, if rules use one."""
    words = words.split() if isinstance(words, str) else list(words)
    terminals = tuple(map(_PARSER.matches, words))
    if terminals not in _SHAPES:
        classes = [CLASSES.get(names) or "_".join(names) for names in terminals]
        _SHAPES[terminals] = Shape(_PARSER.parse(words)[0], classes)
    columns = {name: _SHAPES[terminals].evaluate(name, words) for name in FEATURES}
    if USER_FEATURES:
        features = features or globals().get("task_features")
        if features is None:
            raise ValueError(f"the rules use {USER_FEATURES}: pass the function as `features`")
        given = features(words)
        columns.update({name: list(map(_plain, given[name[1:]])) for name in USER_FEATURES})
    return [role({name: column[i] for name, column in columns.items()}) for i in range(len(words))]


def encode(inputs, features=None):
    """The encodings [inputs, d] of strings, or of lists of words."""
    arrays, fillers, roles, seen = _weights()
    W, F, R, b = (arrays[key] for key in "WFRb")
    bound = np.zeros((len(inputs), F.shape[1], R.shape[1]))
    shared = np.zeros((len(inputs), len(b)))
    for row, words in enumerate(inputs):
        words = words.split() if isinstance(words, str) else list(words)
        for pair in zip(words, assign(words, features), strict=True):
            if pair not in seen:
                warnings.warn(f"training never showed the (filler, role) pair {pair}", stacklevel=2)
            # A low-rank fit has U and g, and under "" a filler and a role for all that it lacks.
            f, r = fillers.get(pair[0], fillers.get("")), roles.get(pair[1], roles.get(""))
            if f is not None and r is not None:
                bound[row] += np.outer(F[f], R[r])
                shared[row] += arrays["g"][r] * arrays["U"][f] if "U" in arrays else 0
    return bound.reshape(len(inputs), -1) @ W.reshape(len(W), -1).T + shared + b


@cache
def _weights():
    arrays = load_file(Path(__file__).with_suffix(".safetensors"))
    names = json.loads(arrays["names"].tobytes())
    fillers, roles = ({name: n for n, name in enumerate(names[k])} for k in ("fillers", "roles"))
    return arrays, fillers, roles, set(map(tuple, names["seen"]))


if __name__ == "__main__":
    for vector in encode(sys.argv[1:] or [line for line in sys.stdin if line.strip()]):
        print(*(f"{number:.6g}" for number in vector))
