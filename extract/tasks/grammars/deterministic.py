"""Parse in one pass those inputs that never leave a choice, some twenty times as fast as Earley.

This is SLR(1), with states made on demand. lark's LALR would need the whole grammar to be free of
choices, and each word to be one terminal. An input that is parsed here has no other parse.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from lark.grammar import NonTerminal, Rule, Terminal
from lark.parsers.grammar_analysis import calculate_sets

from ...data.trees import Node
from .parser import Production, WordParser, as_root

Item = tuple[int, int]  # A production's number, and how many of its symbols have been read.
_ROOT, _END = "$root", "$end"


class _State:
    """`ahead` has the items that each symbol leads to, and `finished` whole productions."""

    def __init__(self, ahead: dict[str, list[Item]], finished: list[Production]) -> None:
        self.ahead, self.finished = ahead, finished
        self.after: dict[str, _State] = {}
        self.actions: dict[tuple[str, ...], _State | Production | None] = {}


class DeterministicParser:
    def __init__(self, parser: WordParser) -> None:
        self._parser = parser
        self._productions = [*parser.productions, Production(_ROOT, (parser.start, _END))]
        self._numbers: dict[str, list[int]] = defaultdict(list)
        for number, production in enumerate(self._productions):
            self._numbers[production.name].append(number)
        symbol = cache(lambda s: NonTerminal(s) if s in self._numbers else Terminal(s))
        rules = [Rule(NonTerminal(p.name), [*map(symbol, p.symbols)]) for p in self._productions]
        following = calculate_sets(rules)[1]
        self._follows = {name: {s.name for s in following[symbol(name)]} for name in self._numbers}
        self._states: dict[frozenset[Item], _State] = {}
        self._first = self._state([(len(parser.productions), 0)])

    def parse(self, words: Sequence[str]) -> Node | None:
        """None if the input is rejected, or if some step has a choice."""
        stack: list[tuple[_State, int, list[Node | int]]] = [(self._first, 0, [])]
        state = self._first
        steps = range(2 * len(words) + 4 * len(self._productions))  # Rules may derive themselves.
        for at, terminals in enumerate([*map(self._parser.matches, words), (_END,)]):
            for _ in steps:
                if terminals not in state.actions:
                    state.actions[terminals] = self._action(state, terminals)
                if not isinstance(action := state.actions[terminals], Production):
                    break
                name, symbols, alias, inline_single, _ = action
                start = at
                parts: list[Node | int] = []
                if symbols:
                    (_, start, parts), *others = stack[-len(symbols) :]
                    del stack[-len(symbols) :]
                    for other in others:
                        parts += other[2]
                if parts and name[0] != "_" and (alias or len(parts) > 1 or not inline_single):
                    parts = [Node(name, parts, start, at, alias)]
                below = stack[-1][0]
                state = below.after.get(name) or self._after(below, name)
                stack.append((state, start, parts))
            if not isinstance(action, _State):
                return None
            stack.append((state := action, at, [at]))
        return as_root(stack[1][2], self._parser.start, len(words))

    def _action(self, state: _State, terminals: tuple[str, ...]) -> _State | Production | None:
        """The state to shift to, or the production to reduce by, if there is only one."""
        options: list[_State | Production] = [
            *(self._after(state, name) for name in terminals if name in state.ahead),
            *(p for p in state.finished if not self._follows[p.name].isdisjoint(terminals)),
        ]
        return options[0] if len(options) == 1 else None

    def _after(self, state: _State, symbol: str) -> _State:
        return state.after.setdefault(symbol, self._state(state.ahead[symbol]))

    def _state(self, kernel: Sequence[Item]) -> _State:
        if (key := frozenset(kernel)) not in self._states:
            items, state = list(kernel), _State({}, [])
            for number, read in items:
                production = self._productions[number]
                if read == len(production.symbols):
                    state.finished.append(production)
                    continue
                if (symbol := production.symbols[read]) not in state.ahead:
                    items += [(other, 0) for other in self._numbers.get(symbol, ())]
                state.ahead.setdefault(symbol, []).append((number, read + 1))
            self._states[key] = state
        return self._states[key]
