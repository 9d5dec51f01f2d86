"""Parse in one pass those inputs that never leave a choice, some twenty times as fast as Earley.

This is SLR(1), with states made on demand. lark's LALR would need the whole grammar to be free of
choices, and each word to be one terminal. An input that is parsed here has no other parse.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from lark.grammar import NonTerminal, Rule, Terminal
from lark.parsers.grammar_analysis import calculate_sets

from ...data.trees import Node
from .parser import Production, RejectedError, WordParser, as_root

Item = tuple[int, int]  # A production's number, and how many of its symbols have been read.
_ROOT, _END = "$root", "$end"


class DeadEndError(RejectedError):
    """The input has no parse. It takes Earley's parser to say what was expected."""


class _State:
    """A state is a set of LR items, grouped by the next symbol. Its transitions are cached."""

    def __init__(self) -> None:
        self.ahead: dict[str, list[Item]] = {}  # The items that reading each symbol leads to.
        self.finished: list[Production] = []  # Those whose symbols have all been read.
        self.after: dict[str, _State] = {}  # The state that reading each symbol leads to.
        self.actions: dict[tuple[str, ...], list[_State | Production]] = {}  # By terminals.


class DeterministicParser:
    """This shift-reduce parser gives up wherever it would have to choose."""

    def __init__(self, parser: WordParser) -> None:
        self._parser = parser
        self._productions = [*parser.productions, Production(_ROOT, (parser.start, _END))]
        self._by_rule: dict[str, list[int]] = defaultdict(list)
        for number, production in enumerate(self._productions):
            self._by_rule[production.name].append(number)
        symbol = cache(lambda s: NonTerminal(s) if s in self._by_rule else Terminal(s))
        rules = [Rule(NonTerminal(p.name), list(map(symbol, p.symbols))) for p in self._productions]
        _, following, _ = calculate_sets(rules)
        self._follows = {name: {s.name for s in following[symbol(name)]} for name in self._by_rule}
        self._states: dict[frozenset[Item], _State] = {}
        self._first = self._state([(len(parser.productions), 0)])

    def parse(self, words: Sequence[str]) -> Node | None:
        """Return the input's only parse, or None if some step has a choice. Raise at a dead end."""
        # For each symbol read: the state after it, its first word, and the children that it gives.
        stack: list[tuple[_State, int, list[Node | int]]] = [(self._first, 0, [])]
        state = self._first
        # Bound the reductions before each word, since a rule that derives itself would never stop.
        reductions = range(2 * len(words) + 4 * len(self._productions))
        for at, terminals in enumerate([*map(self._parser.matches, words), (_END,)]):
            for _ in reductions:
                if terminals not in state.actions:
                    state.actions[terminals] = self._actions(state, terminals)
                if not (options := state.actions[terminals]):
                    raise DeadEndError(at, [])
                action = options[0] if len(options) == 1 else None
                if not isinstance(action, Production):
                    break
                name, symbols, alias, inline_single, _ = action
                start = at
                parts: list[Node | int] = []
                if symbols:
                    (_, start, parts), *others = stack[-len(symbols) :]
                    del stack[-len(symbols) :]
                    for _, _, more_parts in others:
                        parts += more_parts
                if parts and name[0] != "_" and (alias or len(parts) > 1 or not inline_single):
                    parts = [Node(name, parts, start, at, alias)]
                below, _, _ = stack[-1]
                state = below.after.get(name) or self._after(below, name)
                stack.append((state, start, parts))
            if not isinstance(action, _State):
                return None
            state = action
            stack.append((state, at, [at]))
        _, _, top_parts = stack[1]  # The start symbol, between the first state and the end mark.
        return as_root(top_parts, self._parser.start, len(words))

    def _actions(self, state: _State, terminals: tuple[str, ...]) -> list[_State | Production]:
        """List the states to shift to, and the productions to reduce by."""
        return [
            *(self._after(state, name) for name in terminals if name in state.ahead),
            *(p for p in state.finished if not self._follows[p.name].isdisjoint(terminals)),
        ]

    def _after(self, state: _State, symbol: str) -> _State:
        return state.after.setdefault(symbol, self._state(state.ahead[symbol]))

    def _state(self, kernel: Sequence[Item]) -> _State:
        """Return the state of these items and of all that they predict. Each is made once."""
        key = frozenset(kernel)
        if key not in self._states:
            state = _State()
            items = list(kernel)
            for number, read in items:  # The list grows as rules are predicted.
                production = self._productions[number]
                if read == len(production.symbols):
                    state.finished.append(production)
                    continue
                symbol = production.symbols[read]
                if symbol not in state.ahead:
                    items += [(other, 0) for other in self._by_rule.get(symbol, ())]
                state.ahead.setdefault(symbol, []).append((number, read + 1))
            self._states[key] = state
        return self._states[key]
