"""Ridge regression: the one solver behind every fit."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from ..support.arrays import Floats, Ints

LEAST_PENALTY = 1e-3
DIRECT_COLUMNS = 3000  # A larger block would take long to factorise, and is solved by iteration.
_GROUP_COLUMNS = 128  # Small blocks are solved in groups of about so many columns, to save calls.
_CHUNK = 1024  # Target columns solved at a time, so that memory does not grow with their number.
_SKETCH = 16  # Targets are projected to this width to choose a penalty. Wider is surer but slower.


def sketched(states: Floats, width: int) -> Floats:
    """Project [N, d] on at most `width` fixed random axes, keeping squared errors in proportion."""
    if states.shape[1] <= width:
        return states
    axes = np.random.default_rng(0).normal(size=(states.shape[1], width))
    return np.asarray(states @ axes.astype(np.float32))


def blocks_of(design: Any) -> Ints:
    """Number the blocks of a sparse design's columns [P]. Columns used in one row are linked."""
    rows, columns = design.shape
    # In this graph each row is a node too, which comes after the columns and links to its own.
    starts = np.concatenate([np.zeros(columns, design.indptr.dtype), design.indptr])
    links = sparse.csr_array((np.ones(design.nnz), design.indices, starts), (columns + rows,) * 2)
    _, labels = connected_components(links, directed=False)
    return labels[:columns]


class Ridge:
    """Regression on a sparse or dense design X [N, P], with a bias that is not penalised.

    Columns that share no row make independent blocks, as where a role names a feature of the host.
    If no block has over `direct` columns, the solution is exact. Otherwise it takes up to `steps`
    of conjugate gradients.
    """

    def __init__(self, design: Any, direct: int = DIRECT_COLUMNS, steps: int = 60) -> None:
        self.means: Floats = np.asarray(design.sum(axis=0)) / design.shape[0]
        self._design = design
        self._direct = direct
        self._steps = steps
        self._is_sparse = isinstance(design, sparse.csr_array)
        self._factors: dict[float, list[Any]] = {}  # Each block's Cholesky factor, by penalty.

    def solve(self, targets: Floats, penalty: float = LEAST_PENALTY) -> tuple[Floats, Floats]:
        """Return the weights [P, d] and the bias [d], for targets [N, d]."""
        weights = np.empty((len(self.means), targets.shape[1]), np.float32)
        bias = targets.mean(axis=0, dtype=np.float64)
        for start in range(0, targets.shape[1], _CHUNK):
            chunk = slice(start, start + _CHUNK)
            cross = self.cross(targets[:, chunk])
            solved = self._solve_normal(cross, penalty)
            weights[:, chunk] = solved
            bias[chunk] -= self.means @ solved
        return weights, bias.astype(np.float32)

    def influence(self, rows: Floats, penalty: float) -> Floats:
        """Return [N, k]: each target's weight in the predictions for rows [k, P], less the bias."""
        solved = self._solve_normal(rows.T, penalty)
        return np.asarray(self._design @ solved - self.means @ solved)

    def best_penalty(
        self, targets: Floats, held_out: Any, wanted: Floats, penalties: Sequence[float]
    ) -> float:
        """Choose the penalty whose fit to `targets` best predicts `wanted` from `held_out`."""
        targets, wanted = sketched(targets, _SKETCH), sketched(wanted, _SKETCH)
        best = penalties[0]
        least = np.inf
        for penalty in penalties:
            try:
                weights, bias = self.solve(targets, penalty)
            except np.linalg.LinAlgError:
                break  # The penalty is below the rounding error.
            error = np.square(held_out @ weights + bias - wanted, dtype=np.float64).sum()
            if error >= 0.999 * least:
                break  # So small a gain is not worth trying the later penalties.
            best = penalty
            least = error
        self._factors = {p: factors for p, factors in self._factors.items() if p == best}
        return best

    def cross(self, targets: Floats) -> Floats:
        """Return XᵀY [P, d], with both centred."""
        centred = targets.astype(self._design.dtype)
        centred -= centred.mean(axis=0, dtype=np.float64)
        return np.asarray(self._design.T @ centred)

    def gram_times(self, matrix: Floats) -> Floats:
        """Multiply XᵀX by a matrix [P, k], with X centred."""
        return np.asarray(self._design.T @ (self._design @ matrix - self.means @ matrix))

    @cached_property
    def _blocks(self) -> list[tuple[Ints, Floats]] | None:
        """Each block's columns and its part of XᵀX, or None if one is too large."""
        design = self._design
        order = np.arange(len(self.means))
        if not self._is_sparse:
            # In single precision, centring afterwards would lose more than a small penalty adds.
            centred = design - self.means
            return [(order, (centred.T @ centred).astype(np.float64))]
        cuts = []
        if not self._direct:
            return None
        if len(order) > 4 * _GROUP_COLUMNS:
            blocks = blocks_of(design)
            sizes = np.bincount(blocks)
            if sizes.max() > self._direct:
                return None
            # A group of blocks is cut off wherever their ends pass a multiple of the group's size.
            ends = np.cumsum(sizes)
            ends_group = np.diff(ends // _GROUP_COLUMNS, prepend=0) > 0
            cuts = ends[:-1][ends_group[:-1]].tolist()
            if cuts:
                order = np.argsort(blocks, kind="stable")
                design = design[:, order]
        design = design.astype(np.float64)
        gram = design.T.tocsr() @ design
        return [(order[a:b], gram[a:b, a:b].toarray()) for a, b in pairwise([0, *cuts, len(order)])]

    @cached_property
    def _column_sums(self) -> Floats:
        """The sum of each column [P], or zeros for a dense design, whose block is centred."""
        if not self._is_sparse:
            return np.zeros(len(self.means))
        return np.asarray(self._design.astype(np.float64).sum(axis=0))

    def _solve_normal(self, cross: Floats, penalty: float) -> Floats:
        """Solve (XᵀX + penalty I) W = `cross` [P, d] for W, with X centred."""
        if (blocks := self._blocks) is None:
            return self._solve_iteratively(cross, penalty)
        # Solve the uncentred blocks, then centre by Sherman–Morrison, which keeps them apart.
        if penalty not in self._factors:
            factorise = partial(linalg.cho_factor, lower=True, overwrite_a=True, check_finite=False)
            self._factors[penalty] = [factorise(g + penalty * np.eye(len(g))) for _, g in blocks]
        totals = self._column_sums
        solved = np.column_stack([cross, totals])
        for (columns, _), factor in zip(blocks, self._factors[penalty], strict=True):
            solved[columns] = linalg.cho_solve(factor, solved[columns], check_finite=False)
        weights = solved[:, :-1]
        constant = solved[:, -1]
        correction = totals @ weights / (self._design.shape[0] - totals @ constant)
        return np.asarray(weights + np.outer(constant, correction))

    def _solve_iteratively(self, cross: Floats, penalty: float) -> Floats:
        """Run preconditioned conjugate gradients on all d columns at once, which scipy cannot."""
        design = self._design
        squares = np.bincount(design.indices, design.data**2, minlength=len(cross))
        scale = (1 / (squares[:, None] + penalty)).astype(cross.dtype)
        solution = np.zeros_like(cross)
        residual = cross.copy()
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
            previous_size = size
            size = float(np.vdot(residual, scaled))
            direction = scaled + size / previous_size * direction
        return solution
