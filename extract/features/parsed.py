"""Many parsed inputs, with each feature as one column over all their words."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from itertools import chain
from types import ModuleType
from typing import Any, cast

import numpy as np

from ..data.corpus import Assignment, Corpus, Pair, Words
from ..data.hosts import WORD_END
from ..support.arrays import Bools, Floats, Ints, at_most, spans
from ..support.errors import RoleRulesError
from ..tasks.grammars.shape import Shape, ShapeValue, Value, settled
from ..tasks.task import FeatureFunction, Task
from ..tasks.tracing import Trace
from .catalogue import feature_named
from .forest import Forest

USER_PREFIX = "@"
TAG = "@tag"


@dataclass(frozen=True)
class Column:
    """Word i has the value `values[codes[i]]`. Every value occurs."""

    values: tuple[Value, ...]
    codes: Ints

    @classmethod
    def of(cls, values: Sequence[Value], codes: Ints) -> Column:
        """Drop unused values and sort the rest, so that no result depends on the inputs' order."""
        codes = codes.astype(np.intp, copy=False)
        used = np.flatnonzero(np.bincount(codes, minlength=len(values))).tolist()
        kept = sorted({values[code] for code in used}, key=lambda v: (str(type(v)), v))
        numbers = {value: code for code, value in enumerate(kept)}
        kind: Any = np.int16 if len(kept) < 2**15 else np.int32
        return cls(tuple(kept), np.array([numbers.get(v, 0) for v in values], kind).take(codes))


class Parsed:
    """A corpus under a grammar. The words of all inputs are numbered in one run.

    Each input has one state, and `offsets` says which words it holds. `Hosted` gives it several.
    """

    def __init__(self, corpus: Corpus, task: Task) -> None:
        self.corpus, self.task = corpus, task
        self.grammar = grammar = task.grammar
        numbers: dict[Shape, int] = {}
        rows = []
        for row, words in enumerate(corpus.inputs):
            try:
                rows.append(numbers.setdefault(grammar.shape(words), len(numbers)))
            except RoleRulesError:
                grammar.shape(words, corpus.where(row))
                raise
        self.shapes = list(numbers)
        self.shape_of: Ints = np.array(rows, dtype=np.int64)
        sizes = np.array([shape.root.end for shape in self.shapes], dtype=np.int64)
        self.lengths: Ints = sizes[self.shape_of]
        self.offsets: Ints = np.concatenate([[0], np.cumsum(self.lengths)])
        # A feature is worked out once per word of each shape; this spreads it over the inputs.
        self.slot_of = spans((np.cumsum(sizes) - sizes)[self.shape_of], self.lengths)
        self._columns: dict[str, Column] = {}

    def __len__(self) -> int:
        return len(self.corpus)

    @property
    def inputs(self) -> Sequence[Words]:
        return self.corpus.inputs

    @property
    def encodings(self) -> Floats:
        if self.corpus.encodings is None:
            raise RoleRulesError(
                "the encodings are needed for this. "
                "Name the network with --network FILE.py:FACTORY; "
                "a run never loads a user's code on its own."
            )
        return self.corpus.encodings

    @property
    def word_count(self) -> int:
        return int(self.offsets[-1])

    @cached_property
    def input_of(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def input_of_state(self) -> Ints:
        return np.arange(len(self))

    @cached_property
    def kinds(self) -> Column:
        """Each state's kind of token."""
        return Column((WORD_END,), np.zeros(len(self), np.int64))

    @property
    def plain(self) -> Parsed:
        """The same inputs, with each word once."""
        return self

    @cached_property
    def start_of(self) -> Ints:
        """For each word, the number of its input's first."""
        return self.offsets[self.input_of]

    @cached_property
    def position_of(self) -> Ints:
        """Each word's place in its input, from 0."""
        return np.arange(self.word_count) - self.start_of

    @cached_property
    def forest(self) -> Forest:
        return Forest(self.shapes)

    def state_at(self, rows: Ints, positions: Ints) -> Ints:
        """The states that hold some inputs' words as their own."""
        return rows

    def word_at(self, rows: Ints, positions: Ints) -> Ints:
        """The numbers of those words, in those states."""
        return self.offsets[self.state_at(rows, positions)] + positions

    @property
    def last_states(self) -> Ints:
        """For each input, the number of its last state."""
        return np.arange(len(self))

    def by_input(self, values: Floats) -> Floats:
        """Sum a number for each state into one for each input."""
        return values

    def distances(self, states: Floats) -> Floats:
        """For each input, the squared distance of these states from its real ones."""
        return self.by_input(np.square(self.encodings - states, dtype=np.float64).sum(axis=1))

    @cached_property
    def spread(self) -> Floats:
        """The same for the mean state. It is the error against which R² is measured."""
        return self.distances(self.encodings.mean(axis=0, dtype=np.float64))

    def looks_ahead(self, name: str) -> bool:
        """Whether a feature depends on a word that a state cannot have seen."""
        return False

    @cached_property
    def words(self) -> Column:
        return _column_of(list(chain.from_iterable(self.inputs)))

    def like(self, corpus: Corpus) -> Parsed:
        """Other inputs, under the same grammar and features."""
        return type(self)(corpus, self.task)

    def with_encodings(self, encodings: Floats) -> Parsed:
        return self.like(replace(self.corpus, encodings=encodings))

    def take(self, rows: Iterable[int]) -> Parsed:
        return self.like(self.corpus.take(rows))

    def sample(self, count: int) -> Parsed:
        rows = at_most(np.arange(len(self)), count, np.random.default_rng(0))
        return self if len(rows) == len(self) else self.take(rows)

    def by_shape(self, roles_of: Callable[[Shape], Sequence[str]]) -> Assignment:
        """The assignment of a role scheme that looks only at the parse."""
        return self.as_roles(self._spread([r for shape in self.shapes for r in roles_of(shape)]))

    def as_roles(self, column: Column) -> Assignment:
        labels = [
            "none" if value is None else "".join(str(value).split()) for value in column.values
        ]
        merged = Column.of(labels, column.codes)
        return Assignment(
            tuple(map(str, merged.values)), merged.codes.astype(np.int64), self.offsets
        )

    def distinct_words(self, among: Bools) -> int:
        """How many of the inputs' words these are, though several states may hold each."""
        return len(np.unique(self.plain.offsets[self.input_of[among]] + self.position_of[among]))

    def held_words(self) -> Sequence[Words]:
        """The words that each state holds."""
        return self.inputs

    def host_places(self) -> list[int]:
        """For each state, the place of its own word among those. -1 if it has none."""
        return [-1] * len(self)

    def bindings(self, roles: Assignment) -> list[list[Pair]]:
        """Each state's words, with their roles. Where a role is a sum, once for each summand."""
        sums = dict(zip(roles.roles, roles.summands, strict=False))
        return [
            [
                (w, part)
                for w, role in zip(words, row, strict=True)
                for part in sums.get(role, [role])
            ]
            for words, row in zip(self.held_words(), roles.rows(), strict=True)
        ]

    def column(self, name: str) -> Column:
        feature = feature_named(name)
        if name in self._columns:
            return self._columns[name]
        if feature.relate is not None:
            raise RoleRulesError(
                f"the feature {name} needs a state for each word. A run has those with --at all, "
                "and a rules file says so with the line 'hosts all' or 'hosts causal'."
            )
        if (compute := feature.compute) is None:
            column = self._given(name)
        elif (found := _bulk().column(compute, self)) is not None:
            column = found
        elif feature.reads_output:
            traced = zip(self.shape_of.tolist(), self._traces(name), strict=True)
            column = _column_of([v for s, trace in traced for v in compute(self.shapes[s], trace)])
        elif feature.reads_words:
            rows = zip(self.shape_of.tolist(), self.inputs, strict=True)
            column = _column_of(
                [settled(v, w) for s, w in rows for v in compute(self.shapes[s], w)]
            )
        else:
            column = self._spread([value for shape in self.shapes for value in compute(shape)])
        return self._columns.setdefault(name, column)

    def varies(self, name: str) -> bool:
        """Whether a feature has several values. It keeps no column: there may be thousands."""
        plain, feature = self.plain, feature_named(name)
        if feature.compute is None or feature.relate is not None or name in self._columns:
            return len(self.column(name).values) > 1
        if (known := _bulk().varies(feature.compute, plain)) is not None:
            return bool(known)
        return len((_bulk().column(feature.compute, plain) or plain.column(name)).values) > 1

    def _given(self, name: str) -> Column:
        if name in self.user_columns:
            return self.user_columns[name]
        if (scheme := self.task.schemes.get(name.removeprefix(USER_PREFIX))) is None:
            raise RoleRulesError(
                f"the feature {name} is not the grammar's. Give the inputs as a treebank that "
                "has it, or name the function that gives it with --features FILE.py:FUNCTION."
            )
        return _column_of(self._computed(lambda words: {"roles": scheme(words)})["roles"])

    def _traces(self, name: str) -> list[Trace]:
        if self.task.tracer is None:
            raise RoleRulesError(
                f"the feature {name} needs each input's output. Name what gives it, with "
                "--interpreter FILE.py:NAME or --network FILE.py:FACTORY."
            )
        classes = [self.shapes[shape].classes for shape in self.shape_of.tolist()]
        return self.task.tracer.traces(self.inputs, classes)

    def symbols(self, hidden: Collection[str]) -> Column:
        """Each word, or `<CLASS>` in its place if its class is hidden.

        A treebank's tag stands in for the class.
        """
        classes = [self.grammar.class_of(str(word)) for word in self.words.values]
        shown = [
            f"<{c}>" if c in hidden else w for w, c in zip(self.words.values, classes, strict=True)
        ]
        codes = self.words.codes.astype(np.int64)
        if self.corpus.word_features and (tags := self.user_columns.get(TAG)):
            is_hidden = np.array([name in hidden for name in classes])[codes]
            codes = np.where(is_hidden, len(shown) + tags.codes.astype(np.int64), codes)
            shown += [f"<{tag}>" for tag in tags.values]
        return Column.of(shown, codes)

    def patterns(self, hidden: Collection[str]) -> list[Words]:
        """Each input as ROLE's assigner sees it."""
        return [tuple(row) for row in self.as_roles(self.symbols(hidden)).rows()]

    def _spread(self, values: Sequence[ShapeValue]) -> Column:
        numbers = {value: code for code, value in enumerate(dict.fromkeys(values))}
        codes = np.fromiter(map(numbers.__getitem__, values), np.int64, len(values))[self.slot_of]
        if not any(isinstance(value, tuple) for value in numbers):
            return Column.of(cast(list[Value], list(numbers)), codes)
        listed, rows = list(numbers), self.input_of.tolist()
        found = zip(codes.tolist(), rows, strict=True)
        return _column_of([settled(listed[code], self.inputs[row]) for code, row in found])

    @cached_property
    def user_columns(self) -> dict[str, Column]:
        """Those that came with the inputs, and those of the features function."""
        stored = self.corpus.word_features or [{}]
        lists = {n: _plain_values([v for row in stored for v in row[n]]) for n in stored[0]}
        lists.update(self.computed_features)
        return {USER_PREFIX + name: _column_of(values) for name, values in lists.items()}

    @cached_property
    def computed_features(self) -> dict[str, list[Value]]:
        """What the features function gives, for all the words in one list."""
        return self._computed(self.task.features) if self.task.features else {}

    def _computed(self, function: FeatureFunction) -> dict[str, list[Value]]:
        gathered: dict[str, list[Any]] = {}

        def where(row: int) -> str:
            return f"{self.corpus.where(row)}: the features function"

        for row, words in enumerate(self.inputs):
            try:
                found = {n: list(values) for n, values in function(list(words)).items()}
            except Exception as error:
                raise RoleRulesError(
                    f"{where(row)} must return a dict of lists, but there was a "
                    f"{type(error).__name__}: {error}"
                ) from error
            if row and found.keys() != gathered.keys():
                raise RoleRulesError(
                    f"{where(row)} gave {list(found)}, but before {list(gathered)}"
                )
            for name, values in found.items():
                if len(values) != len(words) or not str(name).isidentifier():
                    raise RoleRulesError(
                        f"{where(row)} must give one value per word under a plain name, but gave "
                        f"{len(values)} for {len(words)} words under {name!r}"
                    )
                gathered.setdefault(name, []).extend(values)
        return {name: _plain_values(values) for name, values in gathered.items()}


def _bulk() -> ModuleType:
    return import_module(".bulk", __package__)  # It needs this module's classes.


def plain_value(value: object) -> Value:
    """A user's feature value as a whole number, text or None."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return int(value)
    return None if value is None else str(value)


def _plain_values(values: list[Any]) -> list[Value]:
    is_plain = set(map(type, values)) <= {int, str, type(None)}
    return values if is_plain else [*map(plain_value, values)]


def _column_of(values: Sequence[Value]) -> Column:
    numbers = {value: code for code, value in enumerate(dict.fromkeys(values))}
    return Column.of(list(numbers), np.fromiter(map(numbers.get, values), np.int64, len(values)))
