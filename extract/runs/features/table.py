"""Parsed inputs as a table, with a row for each word and a column for each feature."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, count, zip_longest
from numbers import Integral
from typing import Any, TypeVar, cast

import numpy as np

from ...data.corpus import Corpus
from ...support.arrays import Ints, joint_codes, spans
from ...support.errors import RoleRulesError
from ...tasks.grammars.shape import DistanceFrom, Shape, ShapeValue, Value, WordAt, filled_in
from ...tasks.task import FeatureFunction, Task
from ...tasks.tracing import Trace
from .constituents import Constituents
from .feature import Feature

USER_PREFIX = "@"
TAG = "@tag"
_FEW = 50  # How many inputs a feature is first tried on, to see whether it varies.
_T = TypeVar("_T")


@dataclass(frozen=True)
class Column:
    """A feature's values: word i has `values[codes[i]]`. Every value occurs."""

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


class WordTable:
    """Computes and caches features for a corpus, whose words are numbered from first to last.

    Input i begins at the word `offsets[i]`, and has the parse `shapes[shape_of[i]]`. Inputs of one
    structure share a shape, so most features are computed once per shape and then copied.
    """

    def __init__(self, corpus: Corpus, task: Task) -> None:
        self.corpus = corpus
        self.task = task
        self.grammar = task.grammar
        try:
            self.shapes, self.shape_of = numbered(map(task.grammar.shape, corpus.inputs))
        except RoleRulesError:  # Parse again one by one, so that the error names the input.
            for number, words in enumerate(corpus.inputs):
                task.grammar.shape(words, corpus.where(number))
            raise
        sizes = np.array([shape.root.end for shape in self.shapes], dtype=np.int64)
        self.lengths: Ints = sizes[self.shape_of]
        self.offsets: Ints = np.concatenate([[0], np.cumsum(self.lengths)])
        # For each word of the corpus, its index among the words of all the shapes, end to end.
        self._in_shapes = spans((np.cumsum(sizes) - sizes)[self.shape_of], self.lengths)
        self._columns: dict[str, Column] = {}

    @cached_property
    def input_of(self) -> Ints:
        return np.repeat(np.arange(len(self.corpus)), self.lengths)

    @cached_property
    def position_of(self) -> Ints:
        """Each word's place in its input, from 0."""
        return np.arange(self.offsets[-1]) - self._start_of

    @cached_property
    def _start_of(self) -> Ints:
        return self.offsets[self.input_of]

    @cached_property
    def words(self) -> Column:
        return Column.of(*numbered(chain.from_iterable(self.corpus.inputs)))

    @cached_property
    def _constituents(self) -> Constituents:
        return Constituents(self.shapes)

    @cached_property
    def _first_few(self) -> WordTable:
        """A table of the first few inputs, on which most features that vary do so already."""
        return WordTable(Corpus(self.corpus.inputs[:_FEW]), self.task)

    def column(self, feature: Feature) -> Column:
        if feature.name not in self._columns:
            self._columns[feature.name] = self._compute(feature)
        return self._columns[feature.name]

    def varies(self, feature: Feature) -> bool:
        """Whether a feature has several values."""
        of_shapes = feature.compute is not None and feature.reads in ("shape", "node")
        if of_shapes and len(self.corpus) > _FEW and self._first_few.varies(feature):
            return True
        if feature.reads != "node":
            return len(self.column(feature).values) > 1
        # Node features may number thousands, so avoid making their columns, and never cache them.
        values, _ = self._constituents.values(feature)
        if None in values or not _depend_on_words(values):  # No placeholder is filled in as None.
            return len(values) > 1
        return len(self._compute(feature).values) > 1

    def has_more_values(self, feature: Feature, most: int) -> bool:
        """Whether a feature that reads only the parse has over `most` values. It stops early."""
        assert feature.compute is not None
        compute = partial(feature.compute, *feature.arguments)
        values: set[ShapeValue] = set()
        for number in self._constituents.with_scope(feature.steps):
            shape = self.shapes[number]
            if feature.reads == "node":
                values.update(compute(shape, node) for node in set(shape.scope(feature.steps)))
            else:
                values.update(compute(shape))
            if len(values) > most:
                return True
        return False

    def _compute(self, feature: Feature) -> Column:
        if feature.compute is None:
            return self._given(feature.name)
        compute = partial(feature.compute, *feature.arguments)
        if feature.reads == "shape":
            return self.by_shape(compute)
        if feature.reads == "node":
            values, codes = self._constituents.values(feature)
            _, node_of = self._constituents.scope(feature.steps)
            return self._spread_to_corpus(values, codes[node_of])
        per_input = self._traces(feature.name) if feature.reads_output else self.corpus.inputs
        shapes = (self.shapes[number] for number in self.shape_of.tolist())
        return Column.of(*numbered(chain.from_iterable(map(compute, shapes, per_input))))

    def by_shape(self, values_of: Callable[[Shape], Sequence[ShapeValue]]) -> Column:
        """Make a column from a function that gives a value to each word of a parse."""
        return self._spread_to_corpus(*numbered(chain.from_iterable(map(values_of, self.shapes))))

    def _spread_to_corpus(self, values: list[ShapeValue], codes: Ints) -> Column:
        """Copy `values[codes]` from the shapes' words to the corpus's, filling in placeholders."""
        if not _depend_on_words(values):
            column = Column.of(cast(list[Value], values), codes)
            return Column(column.values, column.codes[self._in_shapes])
        codes = codes[self._in_shapes]
        if all(value is None or isinstance(value, WordAt) for value in values):
            places = [-1 if value is None else cast(WordAt, value).position for value in values]
            return Column.of([None, *self.words.values], self._words_at(places, codes))
        return self._filled_in(values, codes)

    def _filled_in(self, values: list[ShapeValue], codes: Ints) -> Column:
        """Evaluate `values[codes]` [words], once for each group of words that must agree."""
        # A group shares a placeholder and all that it reads: the word's position, or other words.
        groups = codes
        if any(isinstance(value, DistanceFrom) for value in values):
            groups = joint_codes(groups, self.position_of)
        for places in zip_longest(*(getattr(v, "positions", ()) for v in values), fillvalue=-1):
            groups = joint_codes(groups, self._words_at(places, codes))
        member = np.empty(groups.max() + 1, np.int64)  # One word of each group.
        member[groups] = np.arange(len(groups))
        rows = np.column_stack([codes[member], self.input_of[member], self.position_of[member]])
        inputs = self.corpus.inputs
        answers = [
            filled_in(values[code], inputs[number], at) for code, number, at in rows.tolist()
        ]
        return Column.of(answers, groups)

    def _words_at(self, places: Sequence[int], codes: Ints) -> Ints:
        """For each word, look up its input's word at `places[code]`: its code + 1, or 0 for -1."""
        at = np.array(places)[codes]
        return np.where(at < 0, 0, self.words.codes[self._start_of + at].astype(np.int64) + 1)

    def symbols(self, content_classes: Collection[str]) -> Column:
        """Return the words, with each content word masked as its treebank `<TAG>` or `<CLASS>`."""
        classes = [self.grammar.class_of(str(word)) for word in self.words.values]
        shown = [
            f"<{c}>" if c in content_classes else w
            for w, c in zip(self.words.values, classes, strict=True)
        ]
        codes = self.words.codes.astype(np.int64)
        if self.corpus.word_features and TAG in self.user_columns:
            tags = self.user_columns[TAG]
            is_content = np.array([name in content_classes for name in classes])[codes]
            codes = np.where(is_content, len(shown) + tags.codes.astype(np.int64), codes)
            shown += [f"<{tag}>" for tag in tags.values]
        return Column.of(shown, codes)

    def _traces(self, name: str) -> list[Trace]:
        """Find where each input's words show up in its output. `name` is for the error message."""
        if self.task.tracer is None:
            raise RoleRulesError(
                f"the feature {name} needs each input's output. Name what gives it, with "
                "--interpreter FILE.py:NAME or --network FILE.py:FACTORY."
            )
        classes = [self.shapes[shape].classes for shape in self.shape_of.tolist()]
        return self.task.tracer.traces(self.corpus.inputs, classes)

    def _given(self, name: str) -> Column:
        """Return the column of an `@` feature: one of `user_columns`, or a task's role scheme."""
        if name in self.user_columns:
            return self.user_columns[name]
        scheme = self.task.schemes.get(name.removeprefix(USER_PREFIX))
        if scheme is None:
            raise RoleRulesError(
                f"the feature {name} is not the grammar's. Give the inputs as a treebank that "
                "has it, or name the function that gives it with --features FILE.py:FUNCTION."
            )
        return Column.of(*numbered(self._computed(lambda words: {"roles": scheme(words)})["roles"]))

    @cached_property
    def user_columns(self) -> dict[str, Column]:
        """The `@` features: those that came with the inputs, and those of the features function."""
        stored = self.corpus.word_features or [{}]
        lists = {n: plain_values(chain.from_iterable(row[n] for row in stored)) for n in stored[0]}
        lists.update(self.computed_features)
        return {USER_PREFIX + name: Column.of(*numbered(values)) for name, values in lists.items()}

    @cached_property
    def computed_features(self) -> dict[str, list[Value]]:
        """What the features function gives, for all the words in one list."""
        return self._computed(self.task.features) if self.task.features else {}

    def _computed(self, function: FeatureFunction) -> dict[str, list[Value]]:
        """Call a features function on each input, check its answers, and join them by name."""
        gathered: dict[str, list[Any]] = {}

        def fault(number: int, cause: str) -> RoleRulesError:
            return RoleRulesError(f"{self.corpus.where(number)}: the features function {cause}")

        for number, words in enumerate(self.corpus.inputs):
            try:
                answer = {n: list(values) for n, values in function(list(words)).items()}
            except Exception as error:
                cause = f"must return a dict of lists, but there was a {type(error).__name__}"
                raise fault(number, f"{cause}: {error}") from error
            if number > 0 and answer.keys() != gathered.keys():
                raise fault(number, f"gave {list(answer)}, but before {list(gathered)}")
            for name, values in answer.items():
                if len(values) != len(words) or not str(name).isidentifier():
                    raise fault(
                        number,
                        "must give one value per word under a plain name, but gave "
                        f"{len(values)} for {len(words)} words under {name!r}",
                    )
                gathered.setdefault(name, []).extend(values)
        return {name: plain_values(values) for name, values in gathered.items()}


def numbered(items: Iterable[_T]) -> tuple[list[_T], Ints]:
    """Return the distinct items in order, and for each item, which of those it is."""
    numbers: dict[_T, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(numbers.__getitem__, items), np.int64)
    return list(numbers), codes


def plain_values(values: Iterable[Any]) -> list[Value]:
    """Turn a user's values into whole numbers, text or None. Exported programs carry a copy."""

    def plain(value: Any) -> Value:
        if type(value).__name__ == "bool":  # NumPy's too.
            return "yes" if value else "no"
        return int(value) if isinstance(value, Integral) else str(value)

    return [v if v is None or type(v) in (int, str) else plain(v) for v in values]


def _depend_on_words(values: list[ShapeValue]) -> bool:
    """Whether some value is a placeholder, such as `WordAt`, for an input's words to fill in."""
    return any(isinstance(value, tuple) for value in values)
