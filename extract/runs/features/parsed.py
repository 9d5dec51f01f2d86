"""Parsed inputs with their states, and each feature as a column over the words that those hold."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain, pairwise

import numpy as np

from ...data.corpus import Assignment, Corpus, InputsLike, Pair, Words
from ...data.hosts import WORD_END, Hosting, hosts_of
from ...support import limits
from ...support.arrays import Bools, Floats, Ints, at_most, spans
from ...support.errors import RoleRulesError
from ...tasks.grammars.shape import Shape, Value
from ...tasks.task import Task
from . import hosts as of_hosts
from .catalogue import feature_named, offered_by_families
from .table import TAG, USER_PREFIX, Column, WordTable, numbered

__all__ = ["TAG", "USER_PREFIX", "Column", "Parsed", "feature_names", "parse"]


class Parsed:
    """N inputs with M states. Each state holds a copy of its input's words, or of the first few.

    The copies are numbered in one run, and `offsets` [M + 1] has each state's first. `sizes` [N]
    counts each input's states. For each state, `input_of_state` has its input, `kinds` its kind of
    token, and `hosts` the place of its own word: -1 before the words, and their number after them.

    Without `hosting`, each input has one state, which has no word of its own and holds them all.
    """

    def __init__(self, table: WordTable, hosting: Hosting | None = None) -> None:
        self.table, self.hosting = table, hosting
        self.corpus, self.task, self.grammar = table.corpus, table.task, table.grammar
        self.shapes, self.shape_of, self.lengths = table.shapes, table.shape_of, table.lengths
        states, layout_of = [[(-1, WORD_END)]], np.zeros_like(self.lengths)
        if hosting:
            layouts, layout_of = numbered(map(hosting.layout, self.inputs))
            states = [hosts_of(layout, hosting.in_tokens) for layout in layouts]
        counts = np.array([*map(len, states)], dtype=np.int64)
        self.sizes: Ints = counts[layout_of]
        listed = spans((np.cumsum(counts) - counts)[layout_of], self.sizes)
        self.hosts: Ints = np.array([at for each in states for at, _ in each], np.int64)[listed]
        self.kinds = Column.of([kind for each in states for _, kind in each], listed)
        self.input_of_state: Ints = np.repeat(np.arange(len(self)), self.sizes)
        held = self.lengths[self.input_of_state]
        self._held = np.minimum(held, self.hosts + 1) if hosting and hosting.causal else held
        self.offsets: Ints = np.concatenate([[0], np.cumsum(self._held)])
        if hosting and self.word_count > limits.HOSTED_WORDS:
            raise RoleRulesError(
                f"the states of {self.corpus.source or 'the inputs'} hold {self.word_count:,} "
                f"words in all; the limit is {limits.HOSTED_WORDS:,}. Use fewer or shorter inputs."
            )
        # The table's row for each word that a state holds. A slice copies nothing.
        self._rows = (
            spans(table.offsets[self.input_of_state], self._held) if hosting else slice(None)
        )
        self._columns: dict[str, Column] = {}

    def __len__(self) -> int:
        return len(self.corpus)

    @property
    def inputs(self) -> Sequence[Words]:
        return self.corpus.inputs

    @property
    def encodings(self) -> Floats:
        """[M, d]"""
        if self.corpus.encodings is None:
            raise RoleRulesError(
                "the encodings are needed for this. "
                "Name the network with --network FILE.py:FACTORY; "
                "a run never loads a user's code on its own."
            )
        return self.corpus.encodings

    @property
    def plain(self) -> Parsed:
        """The same inputs with one state each, and so with each word once."""
        return self._plain if self.hosting else self

    @cached_property
    def _plain(self) -> Parsed:
        return Parsed(self.table)

    def like(self, corpus: Corpus) -> Parsed:
        """Other inputs, under the same grammar and features."""
        return Parsed(WordTable(corpus, self.task), self.hosting)

    def with_encodings(self, encodings: Floats) -> Parsed:
        sizes = self.sizes.tolist() if self.hosting else self.corpus.sizes
        return self.like(replace(self.corpus, encodings=encodings, sizes=sizes))

    def take(self, inputs: Iterable[int]) -> Parsed:
        return self.like(self.corpus.take(inputs))

    def sample(self, count: int) -> Parsed:
        inputs = at_most(np.arange(len(self)), count, np.random.default_rng(0))
        return self if len(inputs) == len(self) else self.take(inputs)

    # The states.

    @property
    def last_states(self) -> Ints:
        """For each input, the number of its last state."""
        return np.cumsum(self.sizes) - 1

    def state_at(self, inputs: Ints, positions: Ints) -> Ints:
        """The states that stand for some inputs' words: of those up to each word, the last."""
        step = limits.INPUT_WORDS + 2
        keys = self.input_of_state * step + self.hosts
        return np.searchsorted(keys, inputs * step + positions, "right") - 1

    def word_at(self, inputs: Ints, positions: Ints) -> Ints:
        """The numbers of those words, in those states."""
        return self.offsets[self.state_at(inputs, positions)] + positions

    def held_words(self) -> Sequence[Words]:
        """The words that each state holds."""
        held = zip(self.input_of_state.tolist(), self._held.tolist(), strict=True)
        return [self.inputs[number][:count] for number, count in held]

    def host_places(self) -> list[int]:
        """For each state, the place of its own word among those. -1 if it has none."""
        return [*np.where(self.hosts < self.lengths[self.input_of_state], self.hosts, -1).tolist()]

    def by_input(self, values: Floats) -> Floats:
        """Sum a number for each state [M] into one for each input [N]."""
        return np.bincount(self.input_of_state, values, len(self)).astype(np.float64)

    def distances(self, states: Floats) -> Floats:
        """For each input, the squared distance of these states [M, d] from its real ones."""
        return self.by_input(np.square(self.encodings - states, dtype=np.float64).sum(axis=1))

    @cached_property
    def spread(self) -> Floats:
        """The same for the mean state. It is the error against which R² is measured.

        Each kind of token has its own mean, since telling those apart explains nothing.
        """
        errors = np.empty(len(self.hosts))
        for kind in range(len(self.kinds.values)):
            gaps = self.encodings[chosen := self.kinds.codes == kind].astype(np.float64)
            gaps -= gaps.mean(axis=0)
            errors[chosen] = np.square(gaps, out=gaps).sum(axis=1)
        return self.by_input(errors)

    # The words that they hold.

    @property
    def word_count(self) -> int:
        return int(self.offsets[-1])

    @cached_property
    def input_of(self) -> Ints:
        return self.table.input_of[self._rows]

    @cached_property
    def position_of(self) -> Ints:
        """Each word's place in its input, from 0."""
        return self.table.position_of[self._rows]

    @cached_property
    def words(self) -> Column:
        return self._copied(self.table.words)

    @property
    def user_columns(self) -> dict[str, Column]:
        """The `@` features, with each word once."""
        return self.table.user_columns

    def distinct_words(self, among: Bools) -> int:
        """How many of the inputs' words these are, though several states may hold each."""
        return len(np.unique(self.table.offsets[self.input_of[among]] + self.position_of[among]))

    def symbols(self, content_classes: Collection[str]) -> Column:
        """Each word, or `<CLASS>` in its place if it is a content word."""
        return self._copied(self.table.symbols(content_classes))

    def patterns(self, content_classes: Collection[str]) -> list[Words]:
        """Each input as ROLE's assigner sees it."""
        return [*map(tuple, self.as_roles(self.symbols(content_classes)).rows())]

    def by_shape(self, roles_of: Callable[[Shape], Sequence[str]]) -> Assignment:
        """The assignment of a role scheme that looks only at the parse."""
        return self.as_roles(self._copied(self.table.by_shape(roles_of)))

    def as_roles(self, column: Column) -> Assignment:
        labels = ["none" if v is None else "".join(str(v).split()) for v in column.values]
        merged = Column.of(labels, column.codes)
        return Assignment((*map(str, merged.values),), merged.codes.astype(np.int64), self.offsets)

    def bindings(self, roles: Assignment) -> list[list[Pair]]:
        """Each state's words, with their roles. Where a role is a sum, once for each summand."""
        sums = dict(zip(roles.roles, roles.summands, strict=False))
        held = (
            zip(*each, strict=True) for each in zip(self.held_words(), roles.rows(), strict=True)
        )
        return [
            [(w, part) for w, role in pairs for part in sums.get(role, [role])] for pairs in held
        ]

    # Their features.

    def looks_ahead(self, name: str) -> bool:
        """Whether a feature depends on a word that a state cannot have seen."""
        return bool(self.hosting) and self.task.looks_ahead(name)

    def varies(self, name: str) -> bool:
        """Whether a feature has several values."""
        feature = feature_named(name)
        return len(self.column(name).values) > 1 if feature.relate else self.table.varies(feature)

    def column(self, name: str) -> Column:
        if name not in self._columns:
            feature = feature_named(name)
            if feature.relate and not self.hosting:
                raise RoleRulesError(
                    f"the feature {name} needs a state for each word. A run has those with --at "
                    "all, and a rules file says so with the line 'hosts all' or 'hosts causal'."
                )
            base = self.table.column(feature_named(feature.base or name))
            relate = feature.relate
            self._columns[name] = self._related(base, relate) if relate else self._copied(base)
        return self._columns[name]

    def _copied(self, column: Column) -> Column:
        return Column.of(column.values, column.codes[self._rows]) if self.hosting else column

    def _related(
        self, base: Column, relate: Callable[[Sequence[Value], int, int], Value]
    ) -> Column:
        starts = self.table.offsets
        if relate is of_hosts.host_value:  # It gives what the loop below would, many times as fast.
            inside = (self.hosts >= 0) & (self.hosts < self.lengths[self.input_of_state])
            own = base.codes[starts[self.input_of_state] + self.hosts * inside].astype(np.int64)
            codes = np.where(inside, own, len(base.values))
            return Column.of([*base.values, None], np.repeat(codes, self._held))

        @cache
        def related(own: tuple[int, ...], host: int, count: int) -> list[Value]:
            values = [base.values[code] for code in own]
            return [relate(values, word, host) for word in range(count)]

        listed = base.codes.tolist()
        inputs = [tuple(listed[start:end]) for start, end in pairwise(starts.tolist())]
        of_states = map(inputs.__getitem__, self.input_of_state.tolist())
        found = map(related, of_states, self.hosts.tolist(), self._held.tolist())
        return Column.of(*numbered(chain.from_iterable(found)))


def parse(task: Task, inputs: Corpus | InputsLike) -> Parsed:
    return Parsed(WordTable(Corpus.of(inputs), task), task.hosting)


def feature_names(
    parsed: Parsed, *, as_factors: bool = False, also: Collection[str] = ()
) -> list[str]:
    """The features worth trying on these inputs: those with more than one value.

    Some are offered only as factors, unless `also` names them.
    """
    names = offered_by_families(parsed.table)
    if parsed.hosting:
        names += of_hosts.offered(parsed.grammar, [*filter(parsed.varies, names)])
    wanted = (n for n in names if as_factors or n in also or not feature_named(n).factor_only)
    return [name for name in wanted if parsed.varies(name) and not parsed.looks_ahead(name)]
