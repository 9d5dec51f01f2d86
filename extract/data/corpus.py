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


def _is_whole(word: str) -> bool:
    return word.encode(errors="replace").decode() == word


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Inputs, with their correct outputs and their encodings [N, d] where those are known.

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
        """Where an input came from, for a message."""
        if self.source is None:
            return f"input {row + 1}" if len(self) > 1 else "the input"
        if self.lines is None:
            return f"{self.source}, input {row + 1}"
        return place(self.source, self.lines[row])

    def take(self, rows: Iterable[int]) -> Corpus:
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
        """The rows of `encodings` that belong to these inputs."""
        chosen = np.asarray(rows, dtype=np.int64)
        if self.sizes is None:
            return chosen
        sizes = np.asarray(self.sizes, dtype=np.int64)
        return spans((np.cumsum(sizes) - sizes)[chosen], sizes[chosen])

    def edited(self, rows: Sequence[int], inputs: Sequence[Words]) -> Corpus:
        """New inputs made from these rows. Swapped words keep the features of the old ones."""
        if self.word_features is not None and any(
            len(words) != len(self.inputs[row]) for row, words in zip(rows, inputs, strict=True)
        ):
            raise RoleRulesError("an input with a stored parse can only have its words swapped")
        return Corpus(inputs, source="the edited inputs", word_features=self._features_of(rows))

    def joined(self, *others: Corpus) -> Corpus:
        """The inputs of several corpora, in one."""
        parts = (self, *others)
        return Corpus(
            [words for part in parts for words in part.inputs],
            word_features=[found for part in parts for found in part.word_features or ()] or None,
        )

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
        if odd := {
            w for w in vocabulary if not isinstance(w, str) or w.split() != [w] or not _is_whole(w)
        }:
            row, word = next((r, w) for r, ws in enumerate(self.inputs) for w in ws if w in odd)
            raise RoleRulesError(
                f"{self.where(row)}: a word must be text without spaces, but one is {word!r}"
            )
        return self


@dataclass(frozen=True, eq=False, repr=False)
class Assignment:
    """A role for every word: word j of input i has role `roles[codes[offsets[i] + j]]`.

    Where an input has several states, i counts the states, and j the words that one holds.

    Where a role's vector is a sum of others, `summands` names them, for each of `roles`.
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
        row = range(len(self))[row]
        return [self.roles[code] for code in self.codes[self.offsets[row] : self.offsets[row + 1]]]

    def __repr__(self) -> str:
        return f"Assignment({len(self):,} inputs, {self.roles_used} roles)"

    def rows(self) -> list[list[str]]:
        labels = [self.roles[code] for code in self.codes.tolist()]
        return [labels[start:end] for start, end in pairwise(self.offsets.tolist())]

    def as_read(self) -> Assignment:
        """With the roles numbered in the order of their first use, as a file of them would give."""
        used, firsts, codes = np.unique(self.codes, return_index=True, return_inverse=True)
        order = np.argsort(firsts)
        roles = tuple(self.roles[code] for code in used[order].tolist())
        return Assignment(roles, np.argsort(order)[codes], self.offsets)

    @property
    def roles_used(self) -> int:
        return int(np.count_nonzero(np.bincount(self.codes)))

    @cached_property
    def input_of(self) -> Ints:
        """The input that each word belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    @cached_property
    def bound(self) -> tuple[Ints | slice, Assignment]:
        """Each binding's word, and its role: a word has one binding for each summand."""
        if not self.summands:
            return slice(None), self
        parts = Assignment.of(self.summands)
        sizes = np.diff(parts.offsets)[self.codes]
        codes = parts.codes[spans(parts.offsets[self.codes], sizes)]
        offsets = np.concatenate([[0], np.cumsum(sizes)])[self.offsets]
        return np.repeat(np.arange(len(sizes)), sizes), Assignment(parts.roles, codes, offsets)

    def agrees_with(self, other: Assignment) -> Bools:
        """For each word, whether both give it the same label."""
        numbers = {role: code for code, role in enumerate(other.roles)}
        renamed = np.array([numbers.get(role, -1) for role in self.roles])
        same: Bools = renamed[self.codes] == other.codes
        return same

    def sharing(self) -> float:
        """The share of inputs in which two words have the same role."""
        distinct = np.unique(self.input_of * len(self.roles) + self.codes) // len(self.roles)
        return float(np.mean(np.bincount(distinct, minlength=len(self)) < np.diff(self.offsets)))
