"""Fit the states that a recurrent network has after each word, as sums over the words read."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np
from scipy import sparse

from ...stats.ridge import Ridge
from ...support.arrays import Floats
from .so_far import Account, Labelled

Moment = tuple[Labelled, int]  # An input, and the number of the word just read.
_PENALTY = 0.1  # It only matters for the rarest pairs, which then lean on their word's vector.


class RunningFit:
    def __init__(self, account: Account, moments: Sequence[Moment], states: Floats) -> None:
        self._account, self._columns = account, dict[Hashable, int]()
        self._weights, _ = Ridge(self._design(moments, is_new=True)).solve(states, _PENALTY)

    def _design(self, moments: Sequence[Moment], *, is_new: bool = False) -> sparse.csr_array:
        rows, columns, numbers = [], [], self._columns
        for row, (read, t) in enumerate(moments):
            for i, word in enumerate(read.words[: t + 1]):
                for key in (word, *((word, role) for role in self._account.roles(read, t, i))):
                    if is_new or key in numbers:
                        rows.append(row)
                        columns.append(numbers.setdefault(key, len(numbers)))
        return sparse.csr_array((np.ones(len(rows)), (rows, columns)), (len(moments), len(numbers)))

    def change(self, before: Sequence[Moment], after: Sequence[Moment]) -> Floats:
        return np.asarray((self._design(after) - self._design(before)) @ self._weights, np.float32)
