"""Parsed inputs with their states, and each feature as a column over the words that those hold."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from copy import copy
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
from .feature import Relation
from .table import TAG, USER_PREFIX, Column, WordTable, numbered

__all__ = ["TAG", "USER_PREFIX", "Column", "Parsed", "feature_names", "parse"]


class Parsed:
    """N inputs with M states. Each state holds a copy of its input's words, or of the first few.

    All the copies are numbered in order, and `offsets` [M + 1] has each state's first. `sizes` [N]
    counts each input's states. For each state, `input_of_state` has its input, `kinds` its kind of
    token, and `hosts` the place of its own word: -1 before the words, and their number after them.

    Without `hosting`, each input has one state, which has no word of its own and holds them all.
    """

    def __init__(self, table: WordTable, hosting: Hosting | None = None) -> None:
        self.table = table
        self.hosting = hosting
        self.corpus = table.corpus
        self.task = table.task
        self.grammar = table.grammar
        self.shapes = table.shapes
        self.shape_of = table.shape_of
        self.lengths = table.lengths
        by_layout = [[(-1, WORD_END)]]  # Each state's host and kind, for each layout of tokens.
        layout_of = np.zeros_like(self.lengths)
        if hosting:
            layouts, layout_of = numbered(map(hosting.layout, self.inputs))
            by_layout = [hosts_of(layout, hosting.in_tokens) for layout in layouts]
        counts = np.array([len(states) for states in by_layout], dtype=np.int64)
        self.sizes: Ints = counts[layout_of]
        states = list(chain.from_iterable(by_layout))
        rows = spans((np.cumsum(counts) - counts)[layout_of], self.sizes)
        self.hosts: Ints = np.array([host for host, _ in states], np.int64)[rows]
        self.kinds = Column.of([kind for _, kind in states], rows)
        self.input_of_state: Ints = np.repeat(np.arange(len(self)), self.sizes)
        held = self.lengths[self.input_of_state]
        is_causal = hosting and hosting.causal  # Then a state holds no word after its host.
        self._held_counts = np.minimum(held, self.hosts + 1) if is_causal else held
        self.offsets: Ints = np.concatenate([[0], np.cumsum(self._held_counts)])
        if hosting and self.word_count > limits.HOSTED_WORDS:
            raise RoleRulesError(
                f"the states of {self.corpus.source or 'the inputs'} hold {self.word_count:,} "
                f"words in all; the limit is {limits.HOSTED_WORDS:,}. Use fewer or shorter inputs."
            )
        # The table's row for each word that a state holds. With no hosting, that is every row.
        self._rows = (
            spans(table.offsets[self.input_of_state], self._held_counts) if hosting else slice(None)
        )
        self._columns: dict[str, Column] = {}

    def __len__(self) -> int:
        return len(self.corpus)

    @property
    def inputs(self) -> Sequence[Words]:
        return self.corpus.inputs

    @property
    def encodings(self) -> Floats:
        """The network's vector for each state [M, d]."""
        if self.corpus.encodings is None:
            raise RoleRulesError(
                "the encodings are needed for this. "
                "Name the network with --network FILE.py:FACTORY; "
                "a run never loads a user's code on its own."
            )
        return self.corpus.encodings

    @property
    def without_hosts(self) -> Parsed:
        """The same inputs with one state each, and so with each word once."""
        return Parsed(self.table) if self.hosting else self

    def like(self, corpus: Corpus) -> Parsed:
        """Parse other inputs under the same grammar and features."""
        return Parsed(WordTable(corpus, self.task), self.hosting)

    def with_encodings(self, encodings: Floats) -> Parsed:
        sizes = self.sizes.tolist() if self.hosting else self.corpus.sizes
        other = copy(self)  # It shares the features that have been computed.
        other.corpus = replace(self.corpus, encodings=encodings, sizes=sizes)
        vars(other).pop("spread", None)
        return other

    def take(self, inputs: Iterable[int]) -> Parsed:
        return self.like(self.corpus.take(inputs))

    def sample(self, count: int) -> Parsed:
        """Draw at most so many of the inputs, the same ones each time."""
        inputs = at_most(np.arange(len(self)), count, np.random.default_rng(0))
        return self if len(inputs) == len(self) else self.take(inputs)

    # The states.

    @property
    def last_states(self) -> Ints:
        """For each input, the number of its last state."""
        return np.cumsum(self.sizes) - 1

    def state_at(self, inputs: Ints, positions: Ints) -> Ints:
        """Find the state for each (input, position): the last whose host is not after it."""
        step = limits.INPUT_WORDS + 2  # More than the hosts' range, so keys sort by input first.
        keys = self.input_of_state * step + self.hosts
        return np.searchsorted(keys, inputs * step + positions, "right") - 1

    def word_at(self, inputs: Ints, positions: Ints) -> Ints:
        """Find the number of the word at each (input, position), in the state from `state_at`."""
        return self.offsets[self.state_at(inputs, positions)] + positions

    def held_words(self) -> Sequence[Words]:
        """List the words that each state holds."""
        held = zip(self.input_of_state.tolist(), self._held_counts.tolist(), strict=True)
        return [self.inputs[number][:count] for number, count in held]

    def host_places(self) -> list[int]:
        """List the place of each state's own word in its input, or -1 if it has none."""
        is_after = self.hosts >= self.lengths[self.input_of_state]
        return list(np.where(is_after, -1, self.hosts).tolist())

    def by_input(self, values: Floats) -> Floats:
        """Sum a number for each state [M] into one for each input [N]."""
        return np.bincount(self.input_of_state, values, len(self)).astype(np.float64)

    def distances(self, states: Floats) -> Floats:
        """Sum the squared distances of these states [M, d] from the real ones, by input [N]."""
        return self.by_input(np.square(self.encodings - states, dtype=np.float64).sum(axis=1))

    @cached_property
    def spread(self) -> Floats:
        """Each input's squared distance from the mean state [N], against which R² is measured.

        Each kind of token has its own mean, since telling those apart explains nothing.
        """
        errors = np.empty(len(self.hosts))
        for kind in range(len(self.kinds.values)):
            chosen = self.kinds.codes == kind
            gaps = self.encodings[chosen].astype(np.float64)
            gaps -= gaps.mean(axis=0)
            errors[chosen] = np.square(gaps, out=gaps).sum(axis=1)
        return self.by_input(errors)

    # The words that the states hold. Arrays and columns have an entry for each copy of a word.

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
        """Count the marked words, each once however many states hold it."""
        return len(np.unique(self.table.offsets[self.input_of[among]] + self.position_of[among]))

    def symbols(self, content_classes: Collection[str]) -> Column:
        """Return each word, or `<CLASS>` in its place if it is a content word."""
        return self._copied(self.table.symbols(content_classes))

    def patterns(self, content_classes: Collection[str]) -> list[Words]:
        """Return each input as ROLE's assigner sees it, with content words as their classes."""
        return [tuple(row) for row in self.as_roles(self.symbols(content_classes)).rows()]

    def by_shape(self, roles_of: Callable[[Shape], Sequence[str]]) -> Assignment:
        """Assign roles by a function that looks only at the parse."""
        return self.as_roles(self._copied(self.table.by_shape(roles_of)))

    def as_roles(self, column: Column) -> Assignment:
        """Give each word its value as a role, without any spaces."""
        labels = ["none" if v is None else "".join(str(v).split()) for v in column.values]
        merged = Column.of(labels, column.codes)
        names = tuple(map(str, merged.values))
        return Assignment(names, merged.codes.astype(np.int64), self.offsets)

    def bindings(self, roles: Assignment) -> list[list[Pair]]:
        """List each state's (word, role) pairs. A role that is a sum has one for each summand."""
        sums = dict(zip(roles.roles, roles.summands, strict=False))
        bindings = []
        for words, row in zip(self.held_words(), roles.rows(), strict=True):
            pairs = zip(words, row, strict=True)
            bindings.append([(w, part) for w, role in pairs for part in sums.get(role, [role])])
        return bindings

    # Their features.

    def looks_ahead(self, name: str) -> bool:
        """Whether a feature depends on a word that a state cannot have seen."""
        return bool(self.hosting) and self.task.looks_ahead(name)

    def varies(self, name: str) -> bool:
        """Whether a feature has several values."""
        feature = feature_named(name)
        return len(self.column(name).values) > 1 if feature.relate else self.table.varies(feature)

    def column(self, name: str) -> Column:
        """Return the named feature's value for each word that a state holds."""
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
        """Repeat a column of the table's words for each state that holds them."""
        return Column.of(column.values, column.codes[self._rows]) if self.hosting else column

    def _related(self, base: Column, relate: Relation) -> Column:
        """Apply `relate` to each held word and its state's host, given the values of `base`."""
        starts = self.table.offsets
        if relate is of_hosts.host_value:  # It gives what the loop below would, many times as fast.
            inside = (self.hosts >= 0) & (self.hosts < self.lengths[self.input_of_state])
            host_rows = starts[self.input_of_state] + np.where(inside, self.hosts, 0)
            codes = np.where(inside, base.codes[host_rows].astype(np.int64), len(base.values))
            return Column.of([*base.values, None], np.repeat(codes, self._held_counts))

        @cache
        def related(input_codes: tuple[int, ...], host: int, count: int) -> list[Value]:
            values = [base.values[code] for code in input_codes]
            return [relate(values, word, host) for word in range(count)]

        listed = base.codes.tolist()
        inputs = [tuple(listed[start:end]) for start, end in pairwise(starts.tolist())]
        of_states = (inputs[number] for number in self.input_of_state.tolist())
        by_state = map(related, of_states, self.hosts.tolist(), self._held_counts.tolist())
        return Column.of(*numbered(chain.from_iterable(by_state)))


def parse(task: Task, inputs: Corpus | InputsLike) -> Parsed:
    return Parsed(WordTable(Corpus.of(inputs), task), task.hosting)


def feature_names(
    parsed: Parsed, *, as_factors: bool = False, also: Collection[str] = ()
) -> list[str]:
    """Name the features worth trying on these inputs: those that vary and do not look ahead.

    Some are offered only as factors, unless `also` names them.
    """
    names = offered_by_families(parsed.table)
    if parsed.hosting:
        names += of_hosts.offered(parsed.grammar, [name for name in names if parsed.varies(name)])
    wanted = (n for n in names if as_factors or n in also or not feature_named(n).factor_only)
    return [name for name in wanted if parsed.varies(name) and not parsed.looks_ahead(name)]
