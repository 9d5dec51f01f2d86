"""Inputs as numbers of fillers and roles, with the sums over them that low-rank fits need."""

from __future__ import annotations  # The lowest SciPy has no generic sparse arrays.

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ...support.arrays import Floats, Ints


@dataclass(frozen=True)
class Tokens:
    """Each word's filler and role, as numbers. `offsets` [inputs + 1] has each input's start."""

    fillers: Ints
    roles: Ints
    offsets: Ints

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def input_of(self) -> Ints:
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def counts(self, gains: Floats, fillers: int) -> sparse.csr_array[np.float32]:
        """Count each input's fillers [inputs, fillers], with a word weighted by its role's gain."""
        data = gains[self.roles].astype(np.float32)
        return sparse.csr_array((data, self.fillers, self.offsets), (len(self), fillers))

    def bound(self, vectors: Floats, roles: int, rows: Ints) -> Floats:
        """Sum the fillers' `vectors` in each role, for the inputs `rows`: [rows, roles, size]."""
        places = (self.input_of * roles + self.roles, self.fillers)
        ones = np.ones(len(self.fillers), np.float32)
        counts = sparse.csr_array((ones, places), (len(self) * roles, len(vectors)))
        chosen = (np.arange(len(self))[rows, None] * roles + np.arange(roles)).ravel()
        return np.asarray(counts[chosen] @ vectors).reshape(-1, roles, vectors.shape[1])

    def mapped(self, vectors: Floats, maps: Floats) -> Floats:
        """Sum each input's filler `vectors` through their roles' `maps` [roles, size, d]."""
        total = np.zeros((len(self), maps.shape[2]), np.float32)
        for role, words in enumerate(self.by_role(len(maps))):
            rows, row_of = np.unique(self.input_of[words], return_inverse=True)
            total[rows] += summed(row_of, self.fillers[words], vectors, len(rows)) @ maps[role]
        return total

    def by_role(self, roles: int) -> list[Ints]:
        """List the numbers of the words in each role."""
        sizes = np.bincount(self.roles, minlength=roles)
        return np.split(np.argsort(self.roles, kind="stable"), np.cumsum(sizes)[:-1])


def summed(targets: Ints, sources: Ints, vectors: Floats, size: int) -> Floats:
    """Make `size` rows, where row t sums `vectors[sources[i]]` over the i with `targets[i]` = t."""
    ones = np.ones(len(targets), np.float32)
    return np.asarray(sparse.csr_array((ones, (targets, sources)), (size, len(vectors))) @ vectors)
