"""Fit the states that a recurrent network has after each word, as sums over the words read."""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy import sparse

from ...stats.ridge import Ridge
from ...support.arrays import Floats
from .so_far import Account, StepLabels

Moment = tuple[StepLabels, int]  # An input, and the index of the word just read.
_PENALTY = 0.1  # The ridge penalty. It pulls rare (word, role) pairs towards the word's own vector.


class RunningFit:
    """A ridge fit of states [moments, d], with a vector for each word and each word in a role."""

    def __init__(self, account: Account, moments: Sequence[Moment], states: Floats) -> None:
        self._account = account
        self._column_of: dict[Hashable, int] = {}
        self._weights, _ = Ridge(self._design(moments, add_columns=True)).solve(states, _PENALTY)

    def _design(self, moments: Sequence[Moment], *, add_columns: bool = False) -> sparse.csr_array:
        """[moments, columns]: how often each moment holds each word, and each word in a role."""
        rows, columns = [], []
        for row, (labelled, t) in enumerate(moments):
            for i, word in enumerate(labelled.words[: t + 1]):
                pairs = [(word, role) for role in self._account.roles(labelled, t, i)]
                for key in (word, *pairs):
                    if add_columns or key in self._column_of:
                        rows.append(row)
                        columns.append(self._column_of.setdefault(key, len(self._column_of)))
        shape = len(moments), len(self._column_of)
        return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)

    def change(self, before: Sequence[Moment], after: Sequence[Moment]) -> Floats:
        """[moments, d]: the fitted state at each moment `after`, less that at the one `before`."""
        return np.asarray((self._design(after) - self._design(before)) @ self._weights, np.float32)
