"""Ridge regression: the one solver behind every fit."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from ..support.arrays import Floats, Ints

LEAST_PENALTY = 1e-3
DIRECT_COLUMNS = 3000  # A larger block would take long to factorise, and is solved by iteration.
_TOGETHER = 128  # Small blocks are solved in groups of about so many columns, to save calls.
_CHUNK = 1024  # Of the targets' columns at a time, so that memory does not grow with their width.
_SKETCH = 16


def sketched(states: Floats, width: int) -> Floats:
    """Random projections, the same on every call. They keep squared errors in proportion."""
    if states.shape[1] <= width:
        return states
    axes = np.random.default_rng(0).normal(size=(states.shape[1], width))
    return np.asarray(states @ axes.astype(np.float32))


def blocks_of(design: Any) -> Ints:
    """For each column of a sparse design, a number shared with all that some row links it to."""
    starts = design.indptr[:-1].clip(max=design.nnz - 1)
    firsts = np.repeat(design.indices[starts], np.diff(design.indptr))
    links = sparse.coo_array(
        (np.ones(design.nnz), (firsts, design.indices)), (design.shape[1],) * 2
    )
    return connected_components(links, directed=False)[1]


class Ridge:
    """Regression on a sparse or dense design X [N, P], with a bias that is not penalised.

    Columns that share no row make independent blocks, as where a role names a feature of the host.
    If no block has over `direct` columns, the solution is exact. Otherwise it takes up to `steps`
    of conjugate gradients.
    """

    def __init__(self, design: Any, direct: int = DIRECT_COLUMNS, steps: int = 60) -> None:
        self.means: Floats = np.asarray(design.sum(axis=0)) / design.shape[0]
        self._design, self._direct, self._steps = design, direct, steps
        self._is_sparse = isinstance(design, sparse.csr_array)
        self._factors: dict[float, list[Any]] = {}

    def solve(self, targets: Floats, penalty: float = LEAST_PENALTY) -> tuple[Floats, Floats]:
        """The weights [P, d] and the bias [d], for targets [N, d]."""
        weights = np.empty((len(self.means), targets.shape[1]), np.float32)
        bias = targets.mean(axis=0, dtype=np.float64)
        for start in range(0, targets.shape[1], _CHUNK):
            some = slice(start, start + _CHUNK)
            cross = self.cross(targets[:, some])
            found = self._solved(cross, penalty)
            weights[:, some] = found
            bias[some] -= self.means @ found
        return weights, bias.astype(np.float32)

    def influence(self, rows: Floats, penalty: float) -> Floats:
        """[N, k]: each target's weight in the predictions for rows [k, P], less the bias."""
        solved = self._solved(rows.T, penalty)
        return np.asarray(self._design @ solved - self.means @ solved)

    def best_penalty(
        self, targets: Floats, held: Any, wanted: Floats, penalties: Sequence[float]
    ) -> float:
        """The penalty under which the design `held` best predicts `wanted`.

        They are tried in order, until one gains under a thousandth.
        """
        targets, wanted = sketched(targets, _SKETCH), sketched(wanted, _SKETCH)
        best, least = penalties[0], np.inf
        for penalty in penalties:
            try:
                weights, bias = self.solve(targets, penalty)
            except np.linalg.LinAlgError:
                break  # The penalty is below the rounding error.
            error = np.square(held @ weights + bias - wanted, dtype=np.float64).sum()
            if error >= 0.999 * least:
                break
            best, least = penalty, error
        self._factors = {p: factors for p, factors in self._factors.items() if p == best}
        return best

    def cross(self, targets: Floats) -> Floats:
        """XᵀY [P, d], with both centred."""
        centred = targets.astype(self._design.dtype)
        centred -= centred.mean(axis=0, dtype=np.float64)
        return np.asarray(self._design.T @ centred)

    def gram_times(self, matrix: Floats) -> Floats:
        """XᵀX times a matrix [P, k], with X centred."""
        return np.asarray(self._design.T @ (self._design @ matrix - self.means @ matrix))

    @cached_property
    def _blocks(self) -> list[tuple[Ints, Floats]] | None:
        """Each block's columns and its part of XᵀX, or None if one is too large."""
        design, order = self._design, np.arange(len(self.means))
        if not self._is_sparse:
            # In single precision, centring afterwards would lose more than a small penalty adds.
            centred = design - self.means
            return [(order, (centred.T @ centred).astype(np.float64))]
        cuts = []
        if len(order) > 4 * _TOGETHER:
            blocks = blocks_of(design)
            if (sizes := np.bincount(blocks)).max() > self._direct:
                return None
            order, ends = np.argsort(blocks, kind="stable"), np.cumsum(sizes)
            cuts = ends[:-1][(np.diff(ends // _TOGETHER, prepend=0) > 0)[:-1]].tolist()
        ordered = (design[:, order] if cuts else design).astype(np.float64)
        gram = sparse.csr_array(ordered.T @ ordered)
        order = order if cuts else np.arange(len(order))
        return [(order[a:b], gram[a:b, a:b].toarray()) for a, b in pairwise([0, *cuts, len(order)])]

    @cached_property
    def _uncentred(self) -> Floats:
        """The columns' sums, as far as the blocks still hold them."""
        if not self._is_sparse:
            return np.zeros(len(self.means))
        return np.asarray(self._design.astype(np.float64).sum(axis=0))

    def _solved(self, cross: Floats, penalty: float) -> Floats:
        if self._blocks is None:
            return self._iterate(cross, penalty)
        return self._exact(cross, penalty)

    def _exact(self, cross: Floats, penalty: float) -> Floats:
        """Centring would join the blocks, so it is done afterwards, by Sherman and Morrison."""
        blocks = self._blocks or []
        if penalty not in self._factors:
            self._factors[penalty] = [
                linalg.cho_factor(gram + penalty * np.eye(len(gram)), True, True, False)
                for _, gram in blocks
            ]
        count, totals = self._design.shape[0], self._uncentred
        solved = np.column_stack([cross, totals])
        for (columns, _), factor in zip(blocks, self._factors[penalty], strict=True):
            solved[columns] = linalg.cho_solve(factor, solved[columns], check_finite=False)
        weights, constant = solved[:, :-1], solved[:, -1]
        return np.asarray(
            weights + np.outer(constant, totals @ weights / (count - totals @ constant))
        )

    def _iterate(self, cross: Floats, penalty: float) -> Floats:
        """scipy's conjugate gradients take one right-hand side at a time. This takes all d."""
        design = self._design
        squares = np.bincount(design.indices, design.data**2, minlength=len(cross))
        scale = (1 / (squares[:, None] + penalty)).astype(cross.dtype)
        solution, residual = np.zeros_like(cross), cross.copy()
        tolerance = 1e-4 if cross.dtype == np.float32 else 1e-7
        direction = scale * residual
        size = start = float(np.vdot(residual, direction))
        for _ in range(self._steps):
            if size <= tolerance * start:
                break
            moved = self.gram_times(direction) + penalty * direction
            step = size / float(np.vdot(direction, moved))
            solution += step * direction
            residual -= step * moved
            scaled = scale * residual
            size, before = float(np.vdot(residual, scaled)), size
            direction = scaled + size / before * direction
        return solution
