"""The fillers of a low-rank fit: which words have one, and what their vectors may be."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from scipy import sparse

from ...support.arrays import Floats, Ints
from ..features.parsed import Parsed

UNKNOWN = ""  # No word or role is empty. This one stands for all that have no vector of their own.
MAX_TABLE_WORDS = 256  # With more, most (filler, role) pairs are too rare for a vector each.


class Lexicon:
    """With pretrained `vectors`, fillers are a linear map of them, so unseen words have one too.

    Without, each word that training shows twice is free, and the others share one filler. The
    words seen once teach that filler what a rare word does.
    """

    def __init__(self, train: Parsed, vectors: Mapping[str, Floats] | None) -> None:
        uses = np.bincount(train.words.codes)
        seen_twice = (
            str(w) for w, count in zip(train.words.values, uses, strict=True) if count > 1
        )
        self.words = [*sorted(seen_twice if vectors is None else vectors), UNKNOWN]
        self._numbers = {word: number for number, word in enumerate(self.words)}
        self.uses = np.bincount(self.codes(train), minlength=len(self.words)).astype(np.float32)
        self.basis: Floats | None = None  # [words, size + 2]
        if vectors is not None:
            known = np.stack([vectors[word] for word in self.words[:-1]])
            scale = np.sqrt(self.uses[:-1] @ np.square(known).sum(axis=1) / self.uses.sum()) or 1.0
            self.basis = np.pad(known / scale, ((0, 1), (0, 2))).astype(np.float32)
            self.basis[:-1, -2] = self.basis[-1, -1] = 1

    def codes(self, parsed: Parsed) -> Ints:
        """Each word's filler."""
        return numbered(parsed.words.values, self._numbers)[parsed.words.codes]

    def design(self, counts: sparse.csr_array[np.float32]) -> Floats | sparse.csr_array[np.float32]:
        """From weighted counts of the fillers, the columns whose weights are free."""
        return counts if self.basis is None else np.asarray(counts @ self.basis)

    def spread(self, weights: Floats) -> Floats:
        """From the weights of those columns, a vector for each filler."""
        return weights if self.basis is None else self.basis @ weights

    def nearest_allowed(self, change: Floats) -> Floats:
        """The allowed change to the fillers [words, size] that is most like this one."""
        if self.basis is None:
            return change
        return self.basis @ (self._projection @ change)

    @cached_property
    def _projection(self) -> Floats:
        assert self.basis is not None
        weighted = self.basis.T * self.uses
        return np.linalg.solve(weighted @ self.basis + np.eye(len(weighted), dtype="f"), weighted)


def numbered(names: tuple[object, ...] | list[str], numbers: Mapping[str, int]) -> Ints:
    """The number of each name, or else that of UNKNOWN."""
    return np.array([numbers.get(str(name), numbers[UNKNOWN]) for name in names], dtype=np.int64)
