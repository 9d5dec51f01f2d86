"""The best tensor-product encoder for fixed roles, which is a linear regression.

W (f ⊗ r) is one vector for each (filler, role) pair. With dimensions large enough those vectors
are free, so ridge least squares on the counts of the pairs finds them, with no seed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data.corpus import Assignment, Pair
from ..features.parsed import Parsed
from ..support import limits
from ..support.arrays import Floats
from ..support.errors import RoleRulesError
from .completion import Completion, never_shown
from .counts import Counts, count_matrix, pair_counts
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

    With `class_of`, a pair that training never showed is predicted from the others. Without, it
    adds nothing: that is for rough fits, and for the control that cannot generalise.
    """

    pairs: Sequence[Pair]
    table: Floats
    bias: Floats
    class_of: Callable[[str], str] | None = None

    @cached_property
    def row_of(self) -> dict[Pair, int]:
        return {pair: row for row, pair in enumerate(self.pairs)}

    @cached_property
    def _names(self) -> list[set[str]]:
        return [{pair[side] for pair in self.pairs} for side in (0, 1)]

    def knows(self, pair: Pair) -> bool:
        return pair in self.row_of

    def lacks(self, pair: Pair, kind: str = "") -> str:
        return never_shown(pair, pair[0] in self._names[0], pair[1] in self._names[1])

    def vectors(self, pairs: Sequence[Pair]) -> Floats:
        return self.table[[self.row_of[pair] for pair in pairs]]

    def predict(self, parsed: Parsed, roles: Assignment) -> Floats:
        return self.summed(*pair_counts(parsed, roles))

    def summed(self, pairs: Sequence[Pair], counts: Counts) -> Floats:
        """[states, d], from how often each state holds each of these pairs."""
        states: Floats = np.zeros((counts.shape[0], len(self.bias)), np.float32)
        rows = np.array([self.row_of.get(pair, -1) for pair in pairs], dtype=np.int64)
        if self.pairs:
            known = count_matrix(rows[counts.indices], counts.indptr, len(self.pairs))
            known.data = known.data.astype(np.float32)
            states = known @ self._single
        unseen = np.flatnonzero(rows < 0).tolist() if self.class_of else []
        if new := [number for number in unseen if not self.lacks(pairs[number])]:
            vectors = np.array([self._completion.vector(*pairs[number]) for number in new])
            states += counts[:, new] @ vectors
        states += self.bias.astype(np.float32)
        return states

    @cached_property
    def _single(self) -> Floats:
        return np.ascontiguousarray(self.table, dtype=np.float32)

    @cached_property
    def _completion(self) -> Completion:
        assert self.class_of is not None
        return Completion(self.pairs, self.table, self.class_of)


@dataclass(frozen=True)
class TableFitter:
    """One free vector for each pair. Without a `ridge`, the inputs choose one."""

    ridge: float | None = None
    predicts_unseen: bool = True

    def fit(self, train: AssignedStates, validation: AssignedStates) -> PairTable:
        pairs, counts = pair_counts(train.parsed, train.assignment)
        require_room(len(pairs), train.states.shape[1])
        moments = Moments(counts, train.states)
        table = moments.solve(self.ridge or best_ridge(counts, train.states))
        class_of = train.parsed.grammar.class_of if self.predicts_unseen else None
        return PairTable(pairs, table, moments.bias(table), class_of)
