"""Parsed inputs with a state for each word or token. Every state holds a copy of the words."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import pairwise

import numpy as np

from ..data.corpus import Assignment, Corpus, InputsLike, Words
from ..data.hosts import Layout, hosts_of
from ..support import limits
from ..support.arrays import Floats, Ints, spans
from ..support.errors import RoleRulesError
from ..tasks.grammars.shape import Shape, Value
from ..tasks.task import Task
from .catalogue import feature_named
from .hosts import host_value
from .parsed import Column, Parsed


class Hosted(Parsed):
    """Here a word is numbered once for each state that holds it, and `offsets` go by state.

    So whatever fits one state for each input fits these too. For each state, `input_of_state` has
    its input, `hosts` its word's place, and `kinds` its kind of token.
    """

    def __init__(self, corpus: Corpus, task: Task) -> None:
        assert task.hosting is not None
        self.hosting = hosting = task.hosting
        self.corpus, self.grammar, self.task = corpus, task.grammar, task
        self._plain = plain = Parsed(corpus, task)
        self.shapes, self.shape_of, self.lengths = plain.shapes, plain.shape_of, plain.lengths
        numbers: dict[Layout, int] = {}
        layouts = [numbers.setdefault(hosting.layout(w), len(numbers)) for w in corpus.inputs]
        listed = [host for layout in numbers for host in hosts_of(layout, hosting.in_tokens)]
        counts = np.array([layout.size for layout in numbers], dtype=np.int64)
        self.sizes: Ints = counts[layouts]
        slots = spans((np.cumsum(counts) - counts)[layouts], self.sizes)
        self.hosts: Ints = np.array([place for place, _ in listed], dtype=np.int64)[slots]
        self.kinds = Column.of([kind for _, kind in listed], slots)
        self.input_of_state = np.repeat(np.arange(len(corpus)), self.sizes)
        held = self.lengths[self.input_of_state]
        held = np.minimum(held, self.hosts + 1) if hosting.causal else held
        if held.sum() > limits.HOSTED_WORDS:
            raise RoleRulesError(
                f"the states of {corpus.source or 'the inputs'} hold {held.sum():,} words in all; "
                f"the limit is {limits.HOSTED_WORDS:,}. Use fewer or shorter inputs."
            )
        self.offsets = np.concatenate([[0], np.cumsum(held)])
        self._state_of = np.repeat(np.arange(len(held)), held)
        self._word_of = spans(plain.offsets[self.input_of_state], held)
        self._columns = {}

    @property
    def plain(self) -> Parsed:
        return self._plain

    @cached_property
    def input_of(self) -> Ints:
        return self.input_of_state[self._state_of]

    @cached_property
    def position_of(self) -> Ints:
        return self._plain.position_of[self._word_of]

    @cached_property
    def words(self) -> Column:
        return self._copied(self._plain.words)

    @property
    def user_columns(self) -> dict[str, Column]:
        return self._plain.user_columns

    def state_at(self, rows: Ints, positions: Ints) -> Ints:
        """The states at some inputs' words: of several tokens, the last."""
        keys = self.input_of_state * (limits.INPUT_WORDS + 2) + self.hosts
        return np.searchsorted(keys, rows * (limits.INPUT_WORDS + 2) + positions, "right") - 1

    def held_words(self) -> Sequence[Words]:
        held = zip(self.input_of_state.tolist(), np.diff(self.offsets).tolist(), strict=True)
        return [self.inputs[row][:count] for row, count in held]

    def host_places(self) -> list[int]:
        return [*np.where(self.hosts < self.lengths[self.input_of_state], self.hosts, -1).tolist()]

    def with_encodings(self, encodings: Floats) -> Parsed:
        return self.like(replace(self.corpus, encodings=encodings, sizes=self.sizes.tolist()))

    @property
    def last_states(self) -> Ints:
        return np.cumsum(self.sizes) - 1

    def by_input(self, values: Floats) -> Floats:
        return np.bincount(self.input_of_state, values, len(self)).astype(np.float64)

    @cached_property
    def spread(self) -> Floats:
        """Around the mean of each kind of token, since telling those apart explains nothing."""
        kinds = (self.kinds.codes == code for code in range(len(self.kinds.values)))
        means = np.stack([self.encodings[rows].mean(axis=0, dtype=np.float64) for rows in kinds])
        return self.distances(means.astype(np.float32)[self.kinds.codes])

    def by_shape(self, roles_of: Callable[[Shape], Sequence[str]]) -> Assignment:
        roles = self._plain.by_shape(roles_of)
        return Assignment(roles.roles, roles.codes[self._word_of], self.offsets)

    def looks_ahead(self, name: str) -> bool:
        return self.task.looks_ahead(name)

    def column(self, name: str) -> Column:
        if name not in self._columns:
            feature = feature_named(name)
            if feature.relate is None:
                self._columns[name] = self._copied(self._plain.column(name))
            else:
                self._columns[name] = self._related(
                    self._plain.column(feature.base), feature.relate
                )
        return self._columns[name]

    def _copied(self, column: Column) -> Column:
        return Column.of(column.values, column.codes[self._word_of])

    def _related(
        self, base: Column, relate: Callable[[Sequence[Value], int, int], Value]
    ) -> Column:
        starts, hosts = self._plain.offsets, self.hosts
        if relate is host_value:  # It gives what the loop below would, many times as fast.
            inside = (hosts >= 0) & (hosts < self.lengths[self.input_of_state])
            own = base.codes[starts[self.input_of_state] + hosts * inside].astype(np.int64)
            codes = np.where(inside, own, len(base.values))
            return Column.of([*base.values, None], codes[self._state_of])
        numbers: dict[Value, int] = {}

        @cache
        def related(own: tuple[int, ...], host: int, count: int) -> list[int]:
            values = [base.values[code] for code in own]
            found = (relate(values, word, host) for word in range(count))
            return [numbers.setdefault(value, len(numbers)) for value in found]

        codes = base.codes.tolist()
        rows = [tuple(codes[start:end]) for start, end in pairwise(starts.tolist())]
        states = zip(
            self.input_of_state, hosts.tolist(), np.diff(self.offsets).tolist(), strict=True
        )
        found = [code for row, host, count in states for code in related(rows[row], host, count)]
        return Column.of(list(numbers), np.array(found, dtype=np.int64))


def parse(task: Task, inputs: Corpus | InputsLike) -> Parsed:
    return (Hosted if task.hosting else Parsed)(Corpus.of(inputs), task)
