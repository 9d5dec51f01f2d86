"""The best tensor-product encoder for fixed roles, which is a linear regression.

W (f ⊗ r) is one vector for each (filler, role) pair. With dimensions large enough those vectors
are free, so ridge least squares on the counts of the pairs finds them, with no seed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..corpus.corpus import Assignment, Pair
from ..support import limits
from ..support.arrays import Floats, Ints
from ..support.errors import RoleRulesError
from ..syntax.parsed import Parsed
from .counts import count_matrix, pair_counts, pairs_of
from .fit import AssignedStates
from .least_squares import Moments, best_ridge


class TooManyPairsError(RoleRulesError):
    pass


def require_room(pairs: int, width: int) -> None:
    if pairs * width > limits.TABLE_NUMBERS:
        raise TooManyPairsError(
            f"the roles make {pairs:,} (filler, role) pairs of width {width:,}; "
            f"the limit is {limits.TABLE_NUMBERS:,} numbers in all"
        )


@dataclass(frozen=True, eq=False)
class PairTable:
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
        """Each binding's row in the table, or -1."""
        pairs, numbers = pairs_of(parsed, roles)
        return np.array([self.row_of.get(pair, -1) for pair in pairs])[numbers]

    def predict(self, parsed: Parsed, roles: Assignment) -> Floats:
        counts = count_matrix(self.rows(parsed, roles), roles.bound[1].offsets, len(self.pairs))
        counts.data = counts.data.astype(np.float32)
        encodings: Floats = counts @ self._single
        encodings += self.bias.astype(np.float32)
        return encodings

    @cached_property
    def _single(self) -> Floats:
        return np.ascontiguousarray(self.table, dtype=np.float32)


@dataclass(frozen=True)
class TableFitter:
    """One free vector for each pair. Without a `ridge`, the inputs choose one."""

    ridge: float | None = None

    def fit(self, train: AssignedStates, validation: AssignedStates) -> PairTable:
        pairs, counts = pair_counts(train.parsed, train.assignment)
        require_room(len(pairs), train.states.shape[1])
        moments = Moments(counts, train.states)
        table = moments.solve(self.ridge or best_ridge(counts, train.states))
        return PairTable(pairs, table, moments.bias(table))
