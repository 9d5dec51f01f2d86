"""The best tensor-product encoder for fixed roles, which is a linear regression.

W (f ⊗ r) is one vector for each (filler, role) pair. With dimensions large enough those vectors
are free, so ridge least squares on the counts of the pairs finds them, with no seed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from .. import limits
from ..arrays import Bools, Floats, Ints
from ..corpus.corpus import Assignment
from ..errors import RoleRulesError
from ..syntax.parsed import Parsed
from .least_squares import Moments, best_ridge
from .schemes import RoleScheme

Pair = tuple[str, str]


class TooManyPairsError(RoleRulesError):
    pass


class Bindings(Protocol):
    """A vector for each (filler, role) pair, and a bias: what a fit gives."""

    @property
    def pairs(self) -> Sequence[Pair]: ...

    @property
    def bias(self) -> Floats: ...

    def knows(self, pair: Pair) -> bool: ...

    def vectors(self, pairs: Sequence[Pair]) -> Floats: ...

    def predict(self, parsed: Parsed, roles: Assignment) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Fit:
    """An encoding is `bias` [d] plus the rows of `table` [pairs, d] for the input's pairs.

    The table is silent on a pair that training never showed: such a word adds nothing.
    """

    pairs: Sequence[Pair]
    table: Floats
    bias: Floats

    @cached_property
    def row_of(self) -> dict[Pair, int]:
        return {pair: row for row, pair in enumerate(self.pairs)}

    def knows(self, pair: Pair) -> bool:
        return pair in self.row_of

    def vectors(self, pairs: Sequence[Pair]) -> Floats:
        return self.table[[self.row_of[pair] for pair in pairs]]

    def rows(self, parsed: Parsed, roles: Assignment) -> Ints:
        """Each word's row in the table, or -1."""
        pairs, numbers = pairs_of(parsed, roles)
        return np.array([self.row_of.get(pair, -1) for pair in pairs])[numbers]

    def predict(self, parsed: Parsed, roles: Assignment) -> Floats:
        counts = count_matrix(self.rows(parsed, roles), parsed.offsets, len(self.pairs))
        encodings: Floats = (counts @ self.table + self.bias).astype(np.float32)
        return encodings


def pairs_of(parsed: Parsed, roles: Assignment) -> tuple[list[Pair], Ints]:
    """The distinct (filler, role) pairs, and each word's place among them."""
    words = parsed.words
    keys = words.codes.astype(np.int64) * len(roles.roles) + roles.codes
    used, numbers = renumber(keys, len(words.values) * len(roles.roles))
    fillers, codes = np.divmod(used, len(roles.roles))
    places = zip(fillers.tolist(), codes.tolist(), strict=True)
    return [(str(words.values[f]), roles.roles[r]) for f, r in places], numbers


def renumber(keys: Ints, bound: int) -> tuple[Ints, Ints]:
    """Like `np.unique` with the inverse, but without sorting when keys are below a small bound."""
    if bound > 20 * len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.bincount(keys, minlength=bound) > 0
    return np.flatnonzero(present), (np.cumsum(present) - 1)[keys]


def count_matrix(columns: Ints, offsets: Ints, width: int) -> sparse.csr_array[np.float64]:
    """How often each input holds each column [inputs, width]. Column -1 is not counted."""
    return sparse.csr_array(
        ((columns >= 0).astype(np.float64), np.maximum(columns, 0), offsets),
        shape=(len(offsets) - 1, width),
    )


def fit_bindings(parsed: Parsed, roles: Assignment, encodings: Floats) -> Fit:
    pairs, numbers = pairs_of(parsed, roles)
    if len(pairs) * encodings.shape[1] > limits.TABLE_NUMBERS:
        raise TooManyPairsError(
            f"the roles make {len(pairs):,} (filler, role) pairs of width {encodings.shape[1]:,}; "
            f"the limit is {limits.TABLE_NUMBERS:,} numbers in all"
        )
    counts = count_matrix(numbers, parsed.offsets, len(pairs))
    moments = Moments(counts, encodings)
    table = moments.solve(best_ridge(counts, encodings))
    return Fit(pairs, table, moments.bias(table))


def mean_squared_error(encodings: Floats, predicted: Floats) -> float:
    return float(np.mean(np.square(encodings - predicted, dtype=np.float64)))


def r_squared(encodings: Floats, predicted: Floats) -> float:
    """The share of the encodings' variance that is explained, summed over all dimensions."""
    variance = float(encodings.var(axis=0, dtype=np.float64).mean())
    return 1 - mean_squared_error(encodings, predicted) / variance if variance else 0.0


@dataclass(frozen=True, eq=False)
class Approximation:
    """A role scheme with its fit: an encoder for any input."""

    scheme: RoleScheme
    fit: Bindings

    @classmethod
    def of(cls, scheme: RoleScheme, train: Parsed) -> Approximation:
        return cls(scheme, fit_bindings(train, scheme.assign(train), train.encodings))

    def encode(self, parsed: Parsed) -> Floats:
        return self.fit.predict(parsed, self.scheme.assign(parsed))

    def has_unseen(self, parsed: Parsed) -> Bools:
        """For each input, whether it holds a pair that training never showed."""
        pairs, numbers = pairs_of(parsed, self.scheme.assign(parsed))
        unseen = np.array([not self.fit.knows(pair) for pair in pairs])[numbers]
        return np.bincount(parsed.input_of[unseen], minlength=len(parsed)) > 0
