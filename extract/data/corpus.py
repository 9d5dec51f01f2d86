"""Inputs with what is known about them, and roles stored for their words."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..support import limits
from ..support.arrays import Bools, Floats, Ints, spans
from ..support.errors import RoleRulesError, place

Words = tuple[str, ...]
Pair = tuple[str, str]  # A filler and its role.
WordFeatures = Mapping[str, Sequence[int | str | None]]  # One value for each word.
InputsLike = Iterable[str | Sequence[str]]


def as_words(text: str | Sequence[str]) -> Words:
    return tuple(text.split()) if isinstance(text, str) else tuple(text)


def _is_word(word: object) -> bool:
    """Tell whether this is text with no spaces and no lone surrogates, which UTF-8 cannot hold."""
    if not isinstance(word, str) or word.split() != [word]:
        return False
    return word.encode(errors="replace").decode() == word


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """A corpus is a list of inputs, with their correct outputs and encodings [N, d] if known.

    `word_features` holds what the file said of each input's words, as a treebank does.
    Where an input has several states, `sizes` says how many, and `encodings` has a row for each.
    """

    inputs: Sequence[Words]
    outputs: Sequence[Words] | None = None
    encodings: Floats | None = None
    source: str | None = None
    lines: Sequence[int] | None = None
    word_features: Sequence[WordFeatures] | None = None
    sizes: Sequence[int] | None = None

    @classmethod
    def of(cls, inputs: Corpus | InputsLike) -> Corpus:
        """Accept a corpus, or inputs given as strings or as lists of words."""
        if isinstance(inputs, Corpus):
            return inputs
        if isinstance(inputs, str):
            raise RoleRulesError(f"expected a list of inputs, but got the one string {inputs!r}")
        return cls([as_words(text) for text in inputs]).checked()

    def __len__(self) -> int:
        return len(self.inputs)

    def __repr__(self) -> str:
        return f"Corpus({len(self):,} inputs, source={self.source!r})"

    def where(self, row: int) -> str:
        """Say where an input came from, for a message."""
        if self.source is None:
            return f"input {row + 1}" if len(self) > 1 else "the input"
        if self.lines is None:
            return f"{self.source}, input {row + 1}"
        return place(self.source, self.lines[row])

    def take(self, rows: Iterable[int]) -> Corpus:
        """Return the inputs at these rows as a corpus, with all that is known about them."""
        rows = [int(row) for row in rows]
        return replace(
            self,
            inputs=[self.inputs[row] for row in rows],
            outputs=None if self.outputs is None else [self.outputs[row] for row in rows],
            encodings=None if self.encodings is None else self.encodings[self.state_rows(rows)],
            sizes=None if self.sizes is None else [self.sizes[row] for row in rows],
            lines=None if self.lines is None else [self.lines[row] for row in rows],
            word_features=self._features_of(rows),
        )

    def state_rows(self, rows: Sequence[int] | Ints) -> Ints:
        """Return the rows of `encodings` that belong to these inputs."""
        chosen = np.asarray(rows, dtype=np.int64)
        if self.sizes is None:
            return chosen
        sizes = np.asarray(self.sizes, dtype=np.int64)
        return spans((np.cumsum(sizes) - sizes)[chosen], sizes[chosen])

    def edited(self, rows: Sequence[int], inputs: Sequence[Words]) -> Corpus:
        """Make a corpus of edits of these rows. A swapped word keeps the old one's features."""
        if self.word_features is not None and any(
            len(words) != len(self.inputs[row]) for row, words in zip(rows, inputs, strict=True)
        ):
            raise RoleRulesError("an input with a stored parse can only have its words swapped")
        return Corpus(inputs, source="the edited inputs", word_features=self._features_of(rows))

    def joined(self, *others: Corpus) -> Corpus:
        """Join the inputs and word features of several corpora. All else is dropped."""
        parts = (self, *others)
        inputs = [words for part in parts for words in part.inputs]
        features = [of_input for part in parts for of_input in part.word_features or ()]
        return Corpus(inputs, word_features=features or None)

    def _features_of(self, rows: Sequence[int]) -> list[WordFeatures] | None:
        return None if self.word_features is None else [self.word_features[row] for row in rows]

    def checked(self) -> Corpus:
        """Return the corpus, or refuse it if it is empty or past a limit."""
        name = self.source or "the list of inputs"
        if not self.inputs:
            raise RoleRulesError(f"{name} holds no inputs")
        if len(self) > limits.ROWS:
            raise RoleRulesError(f"{name} holds {len(self):,} inputs; the limit is {limits.ROWS:,}")
        for row, words in enumerate(self.inputs):
            if not words:
                raise RoleRulesError(f"{self.where(row)}: the input is empty")
            if len(words) > limits.INPUT_WORDS:
                raise RoleRulesError(
                    f"{self.where(row)}: the input has {len(words):,} words; "
                    f"the limit is {limits.INPUT_WORDS}"
                )
        vocabulary = {word for words in self.inputs for word in words}
        if len(vocabulary) > limits.VOCABULARY:
            raise RoleRulesError(
                f"{name} holds {len(vocabulary):,} distinct words; "
                f"the limit is {limits.VOCABULARY:,}"
            )
        if invalid := {word for word in vocabulary if not _is_word(word)}:
            row = next(row for row, words in enumerate(self.inputs) if invalid.intersection(words))
            word = next(word for word in self.inputs[row] if word in invalid)
            raise RoleRulesError(
                f"{self.where(row)}: a word must be text without spaces, but one is {word!r}"
            )
        return self


@dataclass(frozen=True, eq=False, repr=False)
class Assignment:
    """An assignment gives word j of input i the role `roles[codes[offsets[i] + j]]`.

    If an input has several states, i numbers the states instead, and j the words in that state.
    If each role's vector is a sum of other roles' vectors, `summands[k]` names those of `roles[k]`.
    """

    roles: tuple[str, ...]
    codes: Ints
    offsets: Ints
    summands: tuple[tuple[str, ...], ...] = ()

    @classmethod
    def of(cls, rows: Assignment | Iterable[Sequence[object]]) -> Assignment:
        """Accept an assignment, or one list of role labels per input."""
        if isinstance(rows, Assignment):
            return rows
        numbers: dict[str, int] = {}
        codes: list[int] = []
        offsets = [0]
        for row in rows:
            labels = row.split() if isinstance(row, str) else row
            codes.extend(numbers.setdefault(str(label), len(numbers)) for label in labels)
            offsets.append(len(codes))
        return cls(tuple(numbers), np.array(codes, dtype=np.int64), np.array(offsets))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> list[str]:
        row = range(len(self))[row]  # As in a list, -1 is the last, and too far is an IndexError.
        return [self.roles[code] for code in self.codes[self.offsets[row] : self.offsets[row + 1]]]

    def __repr__(self) -> str:
        return f"Assignment({len(self):,} inputs, {self.roles_used} roles)"

    def rows(self) -> list[list[str]]:
        """Return the role labels of each input's words."""
        labels = [self.roles[code] for code in self.codes.tolist()]
        return [labels[start:end] for start, end in pairwise(self.offsets.tolist())]

    @property
    def roles_used(self) -> int:
        return int(np.count_nonzero(np.bincount(self.codes)))

    @cached_property
    def input_of(self) -> Ints:
        """[words]: the number of the input that each word belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    @cached_property
    def by_summand(self) -> tuple[Ints | slice, Assignment]:
        """Expand roles into summands. Return each summand's word index, and their assignment."""
        if not self.summands:
            return slice(None), self
        parts = Assignment.of(self.summands)
        sizes = np.diff(parts.offsets)[self.codes]
        codes = parts.codes[spans(parts.offsets[self.codes], sizes)]
        offsets = np.concatenate([[0], np.cumsum(sizes)])[self.offsets]
        return np.repeat(np.arange(len(sizes)), sizes), Assignment(parts.roles, codes, offsets)

    def agrees_with(self, other: Assignment) -> Bools:
        """[words]: whether both assignments give the word the same label."""
        numbers = {role: code for code, role in enumerate(other.roles)}
        renamed = np.array([numbers.get(role, -1) for role in self.roles])
        same: Bools = renamed[self.codes] == other.codes
        return same

    def sharing(self) -> float:
        """Return the share of inputs in which two words have the same role."""
        input_role_pairs = np.unique(self.input_of * len(self.roles) + self.codes)
        roles_per_input = np.bincount(input_role_pairs // len(self.roles), minlength=len(self))
        return float(np.mean(roles_per_input < np.diff(self.offsets)))
