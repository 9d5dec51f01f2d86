"""The fillers of a low-rank fit: which words have one, and what their vectors may be."""

from __future__ import annotations  # The lowest SciPy has no generic sparse arrays.

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np
from scipy import sparse

from ...support.arrays import Floats, Ints
from ..features.parsed import Parsed

UNKNOWN = ""  # No word or role is empty. This one stands for all that have no vector of their own.
MAX_TABLE_WORDS = 256  # With more, most (filler, role) pairs are too rare for a vector each.


class Lexicon:
    """The `words` that have a filler, with UNKNOWN last, and their `uses` in training.

    With pretrained `vectors`, fillers are a linear map of them, so unseen words have one too.
    Otherwise each word seen more than once in training has a free vector, and the rest share one.
    """

    def __init__(self, train: Parsed, vectors: Mapping[str, Floats] | None) -> None:
        counted = zip(train.words.values, np.bincount(train.words.codes), strict=True)
        seen_twice = (str(word) for word, count in counted if count > 1)
        self.words = [*sorted(seen_twice if vectors is None else vectors), UNKNOWN]
        self._numbers = {word: number for number, word in enumerate(self.words)}
        self.uses = np.bincount(self.codes(train), minlength=len(self.words)).astype(np.float32)
        self.basis: Floats | None = None  # [words, size + 2]
        if vectors is not None:
            known = np.stack([vectors[word] for word in self.words[:-1]])
            scale = np.sqrt(self.uses[:-1] @ np.square(known).sum(axis=1) / self.uses.sum()) or 1.0
            self.basis = np.pad(known / scale, ((0, 1), (0, 2))).astype(np.float32)
            self.basis[:-1, -2] = 1  # A constant for the words that have a vector,
            self.basis[-1, -1] = 1  # and another for UNKNOWN.

    def codes(self, parsed: Parsed) -> Ints:
        """Return the number of each word's filler."""
        return rows_of(parsed.words.values, self._numbers)[parsed.words.codes]

    def design(self, counts: sparse.csr_array[np.float32]) -> Floats | sparse.csr_array[np.float32]:
        """Turn counts of the fillers [inputs, words] into a design whose weights are free."""
        return counts if self.basis is None else np.asarray(counts @ self.basis)

    def vectors_from(self, weights: Floats) -> Floats:
        """Turn the weights of a `design` into a vector for each filler [words, d]."""
        return weights if self.basis is None else self.basis @ weights

    def nearest_allowed(self, change: Floats) -> Floats:
        """Project a change of the fillers [words, size] onto what pretrained vectors allow."""
        if self.basis is None:
            return change
        return self.basis @ (self._projection @ change)

    @cached_property
    def _projection(self) -> Floats:
        """The matrix [size + 2, words] of a ridge regression on the basis, weighted by use."""
        assert self.basis is not None
        weighted = self.basis.T * self.uses
        return np.linalg.solve(weighted @ self.basis + np.eye(len(weighted), dtype="f"), weighted)


def rows_of(names: Iterable[object], numbers: Mapping[str, int]) -> Ints:
    """Look up the number of each name, or else that of UNKNOWN."""
    return np.array([numbers.get(str(name), numbers[UNKNOWN]) for name in names], dtype=np.int64)
