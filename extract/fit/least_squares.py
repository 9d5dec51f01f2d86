"""Ridge regression of encodings on sparse counts."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from ..support.arrays import Floats

RIDGE = 1e-3
DENSE_COLUMNS = 2000  # With more, the normal equations are solved iteratively.
_LARGER_RIDGES = (0.1, 1.0, 10.0)
_INPUTS_PER_COLUMN = 5
_ITERATIONS = 60
_PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0, 1e4)
# A penalty is chosen on so many random projections of the encodings, which is much faster.
_PROJECTIONS = 16
_SKETCH_SIZE = 12


class Moments:
    """All that least squares needs of counts X [N, P] and encodings E [N, d], both centred.

    X may be sparse or dense, and its precision is kept. `weights` [N] are for a sparse X, and
    must have the mean 1. With `steps`, it is solved roughly, in so many iterations.
    """

    def __init__(
        self, counts: Any, encodings: Floats, weights: Floats | None = None, *, steps: int = 0
    ) -> None:
        self.inputs, self._steps = len(encodings), steps or _ITERATIONS
        self._counts, self._weighted = counts, counts.T
        if weights is None:
            weights = np.ones(self.inputs, counts.dtype)
        else:
            data = counts.data * np.repeat(weights, np.diff(counts.indptr))
            self._weighted = sparse.csr_array((data, counts.indices, counts.indptr), counts.shape).T
        self._totals = np.asarray(counts.T @ weights)
        self.mean_counts = self._totals / self.inputs
        self.mean_encoding = weights @ encodings / self.inputs
        self.cross: Floats = self._weighted @ encodings - np.outer(self._totals, self.mean_encoding)
        is_small = counts.shape[1] <= DENSE_COLUMNS and not steps
        self._is_direct = is_small or not sparse.issparse(counts)

    @cached_property
    def _gram(self) -> Floats:
        if self._counts.dtype == np.float32:
            # In single precision, centring afterwards would lose more than a small penalty adds.
            if isinstance(self._counts, sparse.csr_array):
                return Moments(self._counts.astype(np.float64), np.zeros((self.inputs, 1)))._gram
            centred: Floats = self._counts - self.mean_counts
            return (centred.T @ centred).astype(np.float64)
        gram: Floats = (self._weighted @ self._counts).toarray()
        gram = np.asfortranarray(gram)  # As LAPACK wants it, or each use would copy it.
        return linalg.blas.dger(-1, self._totals, self.mean_counts, a=gram, overwrite_a=True)

    def gram_times(self, matrix: Floats) -> Floats:
        """XᵀX times a matrix [P, k]."""
        if self._is_direct:
            return self._gram @ matrix
        product: Floats = self._weighted @ (self._counts @ matrix - self.mean_counts @ matrix)
        return product

    def cholesky(self, ridge: float = RIDGE) -> Floats:
        """The lower triangle L with L Lᵀ = XᵀX + ridge."""
        ridged = self._gram.copy(order="F")
        ridged[np.diag_indices_from(ridged)] += ridge
        return linalg.cholesky(ridged, lower=True, overwrite_a=True, check_finite=False)

    def solve(self, ridge: float = RIDGE, cross: Floats | None = None) -> Floats:
        """`cross` replaces XᵀE, to solve for other targets."""
        cross = self.cross if cross is None else cross
        if self._is_direct:
            return linalg.cho_solve((self.cholesky(ridge), True), cross, check_finite=False)
        # Conjugate gradients. scipy's takes one right-hand side at a time; this takes all d.
        squares = np.bincount(self._counts.indices, self._counts.data**2, minlength=len(cross))
        scale = (1 / (squares[:, None] + ridge)).astype(cross.dtype)
        solution, residual = np.zeros_like(cross), cross.copy()
        tolerance = 1e-4 if cross.dtype == np.float32 else 1e-7
        direction = scale * residual
        size = start = float(np.vdot(residual, direction))
        for _ in range(self._steps):
            if size <= tolerance * start:
                break
            moved = self.gram_times(direction) + ridge * direction
            step = size / float(np.vdot(direction, moved))
            solution += step * direction
            residual -= step * moved
            scaled = scale * residual
            size, before = float(np.vdot(residual, scaled)), size
            direction = scaled + size / before * direction
        return solution

    def bias(self, table: Floats) -> Floats:
        bias: Floats = self.mean_encoding - self.mean_counts @ table
        return bias


def best_ridge(counts: sparse.csr_array[np.float64], encodings: Floats) -> float:
    """With few inputs per column a fit would memorise, so a fifth of them choose the penalty."""
    inputs, columns = counts.shape
    if inputs >= _INPUTS_PER_COLUMN * columns or inputs < 10:
        return RIDGE
    held = np.arange(inputs) % 5 == 0
    random = np.random.default_rng(0)
    targets = encodings @ random.normal(size=(encodings.shape[1], _PROJECTIONS))
    moments = Moments(counts[np.flatnonzero(~held)], targets[~held])

    def error(ridge: float) -> float:
        table = moments.solve(ridge)
        predicted = counts[np.flatnonzero(held)] @ table + moments.bias(table)
        return float(np.square(targets[held] - predicted).sum())

    return min((RIDGE, *_LARGER_RIDGES), key=error)


def validated_ridge(designs: Sequence[Any], targets: Sequence[Floats]) -> tuple[Floats, float]:
    """Regression on the first of each, with the penalty that does best on the second."""
    moments = Moments(designs[0], targets[0])
    sketch = np.random.default_rng(0).normal(size=(targets[0].shape[1], _SKETCH_SIZE)).astype("f")
    cross, wanted = moments.cross @ sketch, (targets[1] - moments.mean_encoding) @ sketch
    best, least = _PENALTIES[-1], np.inf
    for penalty in reversed(_PENALTIES):
        try:
            weights = moments.solve(penalty, cross).astype(np.float32)
        except np.linalg.LinAlgError:
            break  # The penalty is below the rounding error.
        error = np.square(designs[1] @ weights - moments.mean_counts @ weights - wanted).sum()
        if error > least:
            break
        best, least = penalty, error
    return moments.solve(best).astype(np.float32), best
