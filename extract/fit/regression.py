"""A least-squares fit that can say exactly what more columns would add, without refitting."""

from __future__ import annotations

import numpy as np
from scipy import linalg, sparse

from ..support.arrays import Floats, Ints, renumber
from .least_squares import RIDGE, Moments


class Regression:
    """Fits targets [N, d] on counts [N, P]. An input weighs as its error to a power."""

    def __init__(
        self, counts: sparse.csr_array[np.float64], targets: Floats, emphasis: float
    ) -> None:
        self.counts = counts
        self.weights = np.ones(len(targets))
        plain = self._solve(targets)
        errors = np.square(plain).sum(axis=1)
        self.error = float(errors.sum())
        if emphasis and self.error:
            weights = (errors / errors.mean() + 0.01) ** emphasis
            self.weights = weights / weights.mean()
        self.residual = residual = self._solve(targets) if emphasis else plain
        self._weighted = residual * self.weights[:, None]
        # Each input's weighted residual, then its weight: what a screening sums over words.
        self.residual_sums = np.column_stack([self._weighted, self.weights]).astype(np.float32)
        self._chance = float((self._weighted * residual).sum()) / max(
            1, len(targets) - counts.shape[1]
        )

    def gain(self, inputs: Ints, fillers: Ints) -> float:
        """The fall in error if these words got a vector per filler, less what chance would give."""
        used, columns = renumber(fillers, int(fillers.max()) + 1)
        shape = (len(used), len(self.weights))
        plain = sparse.csr_array((np.ones(len(inputs)), (columns, inputs)), shape)
        weighted = sparse.csr_array(
            (plain.data * self.weights[plain.indices], plain.indices, plain.indptr), shape
        )
        totals = np.asarray(plain @ self.weights)
        shared = (weighted @ self.counts).toarray() - np.outer(totals, self._mean_counts)
        known = linalg.solve_triangular(self._lower, shared.T, lower=True, check_finite=False)
        novel = (
            (weighted @ plain.T).toarray() - np.outer(totals, totals / shape[1]) - known.T @ known
        )
        values, vectors = np.linalg.eigh(novel)
        real = values > 100 * RIDGE  # The other directions are ones that the fit already has.
        explained = np.square(vectors[:, real].T @ (plain @ self._weighted)).sum(axis=1)
        return float((explained / values[real] - self._chance).sum())

    def _solve(self, targets: Floats) -> Floats:
        moments = Moments(self.counts, targets, self.weights)
        self._lower, self._mean_counts = moments.cholesky(), moments.mean_counts
        table = linalg.cho_solve((self._lower, True), moments.cross, check_finite=False)
        residual: Floats = targets - self.counts @ table - moments.bias(table)
        return residual


def principal_components(encodings: Floats, count: int) -> Floats:
    """The encodings on their leading axes, which hold nearly all that a split can explain."""
    centred = encodings - encodings.mean(axis=0, dtype=np.float64)
    if len(centred) < centred.shape[1]:
        vectors, values, _ = np.linalg.svd(centred, full_matrices=False)
        leading: Floats = vectors[:, :count] * values[:count]
    else:
        leading = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -count:]
    return leading
