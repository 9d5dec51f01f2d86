"""Fit compact factors W, F and R, so that a pair's vector is W (f ⊗ r).

The factors are fitted to the encodings. Truncating the full table instead fails, because most of
the table is pairs that never occur, and much of the rest cancels in any real input.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from scipy import linalg, optimize

from ...data.corpus import Assignment, Pair
from ...data.hosts import WORD_END
from ...stats.ridge import DIRECT_COLUMNS, Ridge
from ...support.arrays import Floats
from ..features.parsed import Parsed
from .bindings import AssignedStates, Bindings
from .counts import Counts, counts_by_kind
from .table import PairTable, PairVectors
from .unknown import never_shown, with_token_kind

_DECAY = 1e-5  # Per input, with the encodings scaled to unit variance.
_ITERATIONS = 80  # Of L-BFGS. More would fit closer, and slow every try of a size.
_MAX_FILLER_SIZE = 64
_AXES = 128  # To save time, F and R are fitted to only this many leading axes of wide states.
_BISECTED_NUMBERS = 80_000  # If the table of pairs has more numbers, bisection would take minutes.
_SEARCHED_PAIRS = 2000  # With more pairs, each fit is slow, so the largest size tried shrinks.
MAX_BOUND_SIZE = 1024  # The largest filler size × role size that is fitted.
MOST_TRIES = MAX_BOUND_SIZE.bit_length() + 1  # The most fits that the two bisections make in all.


def role_in(kind: str, role: str) -> str:
    """Name a role's row of R for one kind of token."""
    return role if kind == WORD_END else f"{role} ({kind})"


@dataclass(frozen=True, eq=False)
class CompactFactors:
    """`Bindings` as the factors of e = W Σ f ⊗ r + b. All `kinds` of token share W and F."""

    fillers: Sequence[str]
    roles: Sequence[str]  # Each kind of token has its own, named by `role_in`.
    seen: Sequence[Pair]  # The pairs that training showed.
    W: Floats  # [d, filler size, role size]
    F: Floats  # [fillers, filler size]
    R: Floats  # [roles, role size]
    b: Floats  # [d], or [kinds, d] if there are several.
    kinds: Sequence[str] = field(default=(WORD_END,), kw_only=True)

    @property
    def sizes(self) -> tuple[int, int]:
        return self.F.shape[1], self.R.shape[1]

    @property
    def arrays(self) -> dict[str, Floats]:
        """Every array of the equation, by its name there."""
        return {"W": self.W, "F": self.F, "R": self.R, "b": self.b}

    @property
    def has_word_term(self) -> bool:
        """Whether a word also adds g[role] · U[word]."""
        return "U" in self.arrays

    @property
    def parameters(self) -> int:
        return sum(array.size for array in self.arrays.values())

    @property
    def pairs(self) -> Sequence[Pair]:
        return [(filler, role) for filler in self.fillers for role in self.roles]

    @cached_property
    def _filler_rows(self) -> dict[str, int]:
        return {filler: row for row, filler in enumerate(self.fillers)}

    @cached_property
    def _role_rows(self) -> dict[str, int]:
        return {role: row for row, role in enumerate(self.roles)}

    @cached_property
    def _biases(self) -> dict[str, Floats]:
        return dict(zip(self.kinds, np.atleast_2d(self.b), strict=True))

    def biases(self, parsed: Parsed) -> Floats:
        by_kind = [self._biases.get(str(k), np.zeros(len(self.W))) for k in parsed.kinds.values]
        return np.array(by_kind, np.float32)[parsed.kinds.codes]

    def knows(self, pair: Pair) -> bool:
        filler, role = pair
        return filler in self._filler_rows and role in self._role_rows

    def lacks(self, pair: Pair, kind: str) -> str:
        if kind not in self.kinds:
            return with_token_kind(kind, None)
        filler, role = pair
        has_role = role_in(kind, role) in self._role_rows
        return with_token_kind(kind, never_shown(pair, filler in self._filler_rows, has_role))

    def vectors(self, pairs: Sequence[Pair]) -> Floats:
        fillers = self.F[[self._filler_rows[filler] for filler, _ in pairs]]
        roles = self.R[[self._role_rows[role] for _, role in pairs]]
        bound = fillers[:, :, None] * roles[:, None, :]
        return np.tensordot(bound, self.W, ((1, 2), (1, 2))).astype(np.float32)

    def predict(self, parsed: Parsed, roles: Assignment) -> Floats:
        states = np.zeros((len(roles), len(self.W)), np.float32)
        for kind, rows, pairs, counts in counts_by_kind(parsed, roles):
            if kind in self.kinds:
                named = [(filler, role_in(kind, role)) for filler, role in pairs]
                known = [pair for pair in named if self.knows(pair)]
                table = PairVectors(known, self.vectors(known), self._biases[kind])
                states[rows] = table.summed(named, counts)
        return states


class _Sums:
    """Centred XᵀY and XᵀX for one kind of token's counts X and states Y, divided by `total`."""

    def __init__(self, counts: Counts, states: Floats, total: int) -> None:
        self.ridge = Ridge(counts)
        self._total = total
        self.mean: Floats = states.mean(axis=0, dtype=np.float64)
        self.cross = self.ridge.cross(states) / total
        share = len(states) / total
        self.variance = share * states.var(axis=0).sum()
        self._gram = None
        means = self.ridge.means
        if len(means) <= DIRECT_COLUMNS:
            self._gram = (counts.T @ counts).toarray() / total - share * np.outer(means, means)

    def gram_times(self, matrix: Floats) -> Floats:
        """Multiply XᵀX by a matrix [pairs, k]."""
        if self._gram is not None:
            return np.asarray(self._gram @ matrix)
        return self.ridge.gram_times(matrix) / self._total


class Factoriser:
    """Fits compact factors of any size to the same states and roles, from sums that it keeps."""

    def __init__(self, train: AssignedStates) -> None:
        parts = list(counts_by_kind(train.parsed, train.assignment))
        self._sums: dict[str, _Sums] = {}
        self.pairs: list[Pair] = []
        for kind, rows, pairs, counts in parts:
            self._sums[kind] = _Sums(counts, train.states[rows], len(train.states))
            self.pairs += [(filler, role_in(kind, role)) for filler, role in pairs]
        self._seen = list(dict.fromkeys(pair for part in parts for pair in part.pairs))
        self._cuts = np.cumsum([len(part.pairs) for part in parts])[:-1]
        self.fillers = sorted({filler for filler, _ in self.pairs})
        self.roles = sorted({role for _, role in self.pairs}, key=lambda role: (len(role), role))
        self._filler_of = np.searchsorted(self.fillers, [filler for filler, _ in self.pairs])
        self._role_of = np.array([self.roles.index(role) for _, role in self.pairs])
        self._scale = float(np.sqrt(sum(sums.variance for sums in self._sums.values()))) or 1.0
        self._cross = np.concatenate([sums.cross for sums in self._sums.values()]) / self._scale

    @cached_property
    def _leading(self) -> Floats:
        """XᵀY [pairs, axes]. Of wide states it keeps the leading axes, enough to find F and R."""
        if self._cross.shape[1] <= 2 * _AXES:
            return self._cross
        if self._cross.shape[1] > max(len(self.pairs), DIRECT_COLUMNS):  # Then an SVD is quicker.
            left, lengths, _ = linalg.svd(self._cross, full_matrices=False)
            return np.asarray(left[:, :_AXES] * lengths[:_AXES])
        _, axes = linalg.eigh(self._cross.T @ self._cross)
        return np.asarray(self._cross @ axes[:, -_AXES:])

    def _by_kind(self, matrix: Floats) -> Iterator[tuple[_Sums, Floats]]:
        """Yield each kind's sums, with its rows of a matrix [pairs, k]."""
        return zip(self._sums.values(), np.split(matrix, self._cuts), strict=True)

    def _gram_times(self, matrix: Floats) -> Floats:
        return np.concatenate([sums.gram_times(rows) for sums, rows in self._by_kind(matrix)])

    def _solve(self, f: Floats, r: Floats, cross: Floats, decay: float) -> tuple[Floats, ...]:
        """Return each pair's f ⊗ r as [pairs, k], XᵀX times that, and the best weights [k, d]."""
        bound = (f[:, :, None] * r[:, None, :]).reshape(len(f), -1)
        moved = self._gram_times(bound)
        normal = bound.T @ moved + decay * np.eye(bound.shape[1])
        factor = linalg.cho_factor(normal, check_finite=False)
        return bound, moved, linalg.cho_solve(factor, bound.T @ cross, check_finite=False)

    def _error(self, f: Floats, r: Floats, decay: float) -> tuple[float, Floats, Floats]:
        """Return the error under the best W, and its gradients by each pair's `f` and `r`."""
        bound, moved, weights = self._solve(f, r, self._leading, decay)
        wanted = self._leading @ weights.T
        slope = 2 * (moved @ (weights @ weights.T) - wanted).reshape(*f.shape, -1)
        error = 1 - float(np.vdot(bound, wanted))
        return error, np.einsum("pij,pj->pi", slope, r), np.einsum("pij,pi->pj", slope, f)

    def _dual_error(self, f: Floats, r: Floats, decay: float) -> tuple[float, Floats, Floats]:
        """Return the same by the kernel trick, whose cost grows with the pairs, not with f ⊗ r."""
        of_fillers, of_roles = f @ f.T, r @ r.T
        kernel = of_fillers * of_roles
        factor = linalg.lu_factor(self._gram_times(kernel) + decay * np.eye(len(f)))
        dual = linalg.lu_solve(factor, self._leading, check_finite=False)
        slope = -2 * decay * (dual @ dual.T)
        error = 1 - float(np.vdot(kernel @ dual, self._leading))
        return error, (slope * of_roles) @ f, (slope * of_fillers) @ r

    def fit(self, filler_size: int, role_size: int, decay: float = _DECAY) -> CompactFactors:
        """Minimise squared error and weight decay. W is solved exactly at each step for F and R."""
        cut = len(self.fillers) * filler_size
        # Where each pair's f [pairs, filler size] and r [pairs, role size] lie in F and R, joined.
        at_f = self._filler_of[:, None] * filler_size + np.arange(filler_size)
        at_r = cut + self._role_of[:, None] * role_size + np.arange(role_size)
        places = np.hstack([at_f, at_r]).ravel()
        is_wide = 3 * filler_size * role_size > 2 * len(self.pairs)  # There the two cost alike.
        error_of = self._dual_error if is_wide else self._error

        def loss(flat: Floats) -> tuple[float, Floats]:
            error, *slopes = error_of(flat[at_f], flat[at_r], decay)
            gradient = np.bincount(places, np.hstack(slopes).ravel())
            return error + decay * float(flat @ flat), gradient + 2 * decay * flat

        start = np.random.default_rng(0).normal(0, 0.3, cut + len(self.roles) * role_size)
        result = optimize.minimize(
            loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS, "gtol": 1e-7}
        )
        F, R = result.x[:cut].reshape(-1, filler_size), result.x[cut:].reshape(-1, role_size)
        bound, _, weights = self._solve(result.x[at_f], result.x[at_r], self._cross, decay)
        weights = weights * self._scale
        W = weights.T.reshape(-1, filler_size, role_size)
        biases = [s.mean - s.ridge.means @ rows @ weights for s, rows in self._by_kind(bound)]
        b = np.array(biases) if len(biases) > 1 else biases[0]
        kinds = tuple(self._sums)
        return CompactFactors(self.fillers, self.roles, self._seen, W, F, R, b, kinds=kinds)

    @property
    def largest(self) -> tuple[int, int]:
        """The largest filler size and role size to try. They shrink if many pairs slow a fit."""
        bound_size = MAX_BOUND_SIZE * _SEARCHED_PAIRS // max(len(self.pairs), _SEARCHED_PAIRS)
        filler_size = min(len(self.fillers), _MAX_FILLER_SIZE)
        return filler_size, int(np.clip(bound_size // filler_size, 1, len(self.roles)))

    def bisected(self, keeps_fit: Callable[[Bindings], bool]) -> CompactFactors | None:
        """Bisect for the least role size that `keeps_fit` accepts, and then the filler size."""

        def smallest(limit: int, fit: Callable[[int], CompactFactors]) -> CompactFactors | None:
            fit = cache(fit)
            size = 1 + bisect_left(range(1, limit + 1), True, key=lambda n: keeps_fit(fit(n)))
            return fit(size) if size <= limit else None

        filler_limit, role_limit = self.largest
        wide = smallest(role_limit, lambda size: self.fit(filler_limit, size))
        if wide is None:
            return None
        _, role_size = wide.sizes
        return smallest(filler_limit - 1, lambda size: self.fit(size, role_size)) or wide


def smallest_factors(
    train: AssignedStates, table: PairTable, keeps_fit: Callable[[Bindings], bool]
) -> CompactFactors | PairTable:
    """Find the smallest factors that `keeps_fit` accepts. If none is smaller, the table stays."""
    factoriser = Factoriser(train)
    pairs = len(factoriser.pairs)
    is_slow = pairs > _SEARCHED_PAIRS or pairs * train.states.shape[1] > _BISECTED_NUMBERS
    if is_slow and not train.parsed.hosting:
        filler_size, role_limit = factoriser.largest
        role_sizes = sorted({min(size, role_limit) for size in (4, 8, 16)})
        fits = (factoriser.fit(filler_size, role_size) for role_size in role_sizes)
        factors = next(filter(keeps_fit, fits), None)
    else:
        factors = factoriser.bisected(keeps_fit)
    return factors if factors and factors.parameters < table.parameters else table
