"""Fit compact factors W, F and R, so that a pair's vector is W (f ⊗ r).

The factors are fitted to the encodings. Truncating the full table instead fails, because most of
the table is pairs that never occur, and much of the rest cancels in any real input.
"""

from __future__ import annotations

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
from .completion import never_shown, role_in
from .counts import Counts
from .table import PairTable, PairVectors, by_kind, lacking_in

_DECAY = 1e-5  # Per input, with the encodings scaled to unit variance.
_ITERATIONS = 80
_WIDEST = 64
_AXES = 128
_BISECTED_NUMBERS = 80_000  # In the table of pairs. With more, bisection would take minutes.
_SEARCHED_PAIRS = 2000  # With more, even a few tries would, so the largest size shrinks.
MAX_BOUND_SIZE = 1024  # The largest filler size × role size that is fitted.
MOST_TRIES = MAX_BOUND_SIZE.bit_length() + 1  # Of both bisections together.


@dataclass(frozen=True, eq=False)
class CompactFactors:
    """e = W Σ f ⊗ r + b, with W [d, filler size, role size], F [fillers, ·] and R [roles, ·].

    Several `kinds` of token share W and F. Each has its own rows of R, and its row of b [kinds, d].
    """

    fillers: Sequence[str]
    roles: Sequence[str]
    seen: Sequence[Pair]
    W: Floats
    F: Floats
    R: Floats
    b: Floats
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
    def _numbers(self) -> list[dict[str, int]]:
        return [{name: n for n, name in enumerate(names)} for names in (self.fillers, self.roles)]

    @cached_property
    def _biases(self) -> dict[str, Floats]:
        return dict(zip(self.kinds, np.atleast_2d(self.b), strict=True))

    def biases(self, parsed: Parsed) -> Floats:
        own = [self._biases.get(str(k), np.zeros(len(self.W))) for k in parsed.kinds.values]
        return np.array(own, np.float32)[parsed.kinds.codes]

    def knows(self, pair: Pair) -> bool:
        return pair[0] in self._numbers[0] and pair[1] in self._numbers[1]

    def lacks(self, pair: Pair, kind: str) -> str:
        has = pair[0] in self._numbers[0], role_in(kind, pair[1]) in self._numbers[1]
        return lacking_in(kind, never_shown(pair, *has) if kind in self.kinds else None)

    def vectors(self, pairs: Sequence[Pair]) -> Floats:
        fillers, roles = ([self._numbers[n][pair[n]] for pair in pairs] for n in (0, 1))
        bound = self.F[fillers][:, :, None] * self.R[roles][:, None, :]
        return np.tensordot(bound, self.W, ((1, 2), (1, 2))).astype(np.float32)

    def predict(self, parsed: Parsed, roles: Assignment) -> Floats:
        states = np.zeros((len(roles), len(self.W)), np.float32)
        for kind, among, pairs, counts in by_kind(parsed, roles):
            if kind in self.kinds:
                named = [(filler, role_in(kind, role)) for filler, role in pairs]
                known = [*filter(self.knows, named)]
                table = PairVectors(known, self.vectors(known), self._biases[kind])
                states[among] = table.summed(named, counts)
        return states


class _Sums:
    """Over the states of one kind of token, centred, and divided by the `total` of all kinds."""

    def __init__(self, counts: Counts, states: Floats, total: int) -> None:
        self.ridge, self._total, self._gram = Ridge(counts), total, None
        self.mean: Floats = states.mean(axis=0, dtype=np.float64)
        self.cross = self.ridge.cross(states) / total
        share, means = len(states) / total, self.ridge.means
        self.variance = share * states.var(axis=0).sum()
        if len(means) <= DIRECT_COLUMNS:
            self._gram = (counts.T @ counts).toarray() / total - share * np.outer(means, means)

    def gram_times(self, matrix: Floats) -> Floats:
        if self._gram is not None:
            return np.asarray(self._gram @ matrix)
        return self.ridge.gram_times(matrix) / self._total


class Factoriser:
    """Holds the sums that every fit to the same inputs and roles needs."""

    def __init__(self, train: AssignedStates) -> None:
        parts = list(by_kind(train.parsed, train.assignment))
        self._sums = {
            kind: _Sums(counts, train.states[among], len(train.states))
            for kind, among, _, counts in parts
        }
        self.pairs = [(f, role_in(kind, r)) for kind, _, pairs, _ in parts for f, r in pairs]
        self._seen = [*dict.fromkeys(pair for _, _, pairs, _ in parts for pair in pairs)]
        self._cuts = np.cumsum([len(pairs) for _, _, pairs, _ in parts])[:-1]
        self.fillers = sorted({filler for filler, _ in self.pairs})
        self.roles = sorted({role for _, role in self.pairs}, key=lambda role: (len(role), role))
        self._filler_of = np.searchsorted(self.fillers, [filler for filler, _ in self.pairs])
        self._role_of = np.array([self.roles.index(role) for _, role in self.pairs])
        self._scale = float(np.sqrt(sum(own.variance for own in self._sums.values()))) or 1.0
        self._cross = np.concatenate([own.cross for own in self._sums.values()]) / self._scale

    @cached_property
    def _leading(self) -> Floats:
        """Of wide encodings, the leading axes are enough to find F and R."""
        if self._cross.shape[1] <= 2 * _AXES:
            return self._cross
        if self._cross.shape[1] > max(len(self.pairs), DIRECT_COLUMNS):  # The same, but sooner.
            left, lengths, _ = linalg.svd(self._cross, full_matrices=False)
            return np.asarray(left[:, :_AXES] * lengths[:_AXES])
        axes = linalg.eigh(self._cross.T @ self._cross)[1][:, -_AXES:]
        return np.asarray(self._cross @ axes)

    def _by_kind(self, matrix: Floats) -> Iterator[tuple[_Sums, Floats]]:
        """Each kind's sums, with its rows of a matrix [pairs, ·]."""
        return zip(self._sums.values(), np.split(matrix, self._cuts), strict=True)

    def _gram_times(self, matrix: Floats) -> Floats:
        return np.concatenate([own.gram_times(rows) for own, rows in self._by_kind(matrix)])

    def fit(self, filler_size: int, role_size: int, decay: float = _DECAY) -> CompactFactors:
        """Minimise squared error and weight decay. W is solved exactly at each step for F and R."""
        cut = len(self.fillers) * filler_size

        def solve(flat: Floats, cross: Floats) -> tuple[Floats, Floats, Floats, Floats]:
            fillers = flat[:cut].reshape(-1, filler_size)[self._filler_of]
            roles = flat[cut:].reshape(-1, role_size)[self._role_of]
            bound = (fillers[:, :, None] * roles[:, None, :]).reshape(len(self.pairs), -1)
            normal = bound.T @ self._gram_times(bound) + decay * np.eye(bound.shape[1])
            factor = linalg.cho_factor(normal, check_finite=False)
            return (
                fillers,
                roles,
                bound,
                linalg.cho_solve(factor, bound.T @ cross, check_finite=False),
            )

        def loss(flat: Floats) -> tuple[float, Floats]:
            fillers, roles, bound, weights = solve(flat, self._leading)
            table = bound @ weights
            slope = 2 * (self._gram_times(table) - self._leading) @ weights.T
            slope = slope.reshape(len(self.pairs), filler_size, role_size)
            by_filler = np.zeros((len(self.fillers), filler_size))
            by_role = np.zeros((len(self.roles), role_size))
            np.add.at(by_filler, self._filler_of, np.einsum("pij,pj->pi", slope, roles))
            np.add.at(by_role, self._role_of, np.einsum("pij,pi->pj", slope, fillers))
            gradient = np.concatenate([by_filler.ravel(), by_role.ravel()]) + 2 * decay * flat
            return 1 - float((table * self._leading).sum()) + decay * float(flat @ flat), gradient

        start = np.random.default_rng(0).normal(0, 0.3, cut + len(self.roles) * role_size)
        flat = optimize.minimize(
            loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS, "gtol": 1e-7}
        ).x
        _, _, bound, weights = solve(flat, self._cross)
        weights = weights * self._scale
        biases = [own.mean - own.ridge.means @ rows @ weights for own, rows in self._by_kind(bound)]
        return CompactFactors(
            self.fillers,
            self.roles,
            self._seen,
            weights.T.reshape(-1, filler_size, role_size),
            flat[:cut].reshape(-1, filler_size),
            flat[cut:].reshape(-1, role_size),
            np.array(biases) if biases[1:] else biases[0],
            kinds=tuple(self._sums),
        )

    @property
    def largest(self) -> tuple[int, int]:
        """The sizes at which bisection starts. With more pairs, a fit of one size takes longer."""
        bound = MAX_BOUND_SIZE * _SEARCHED_PAIRS // max(len(self.pairs), _SEARCHED_PAIRS)
        widest = min(len(self.fillers), _WIDEST)
        return widest, int(np.clip(bound // widest, 1, len(self.roles)))

    def bisected(self, keeps_fit: Callable[[Bindings], bool]) -> CompactFactors | None:
        """The smallest factors that `keeps_fit` accepts, if any: first the role size."""

        def least(top: int, fit: Callable[[int], CompactFactors]) -> CompactFactors | None:
            fit = cache(fit)
            size = 1 + bisect_left(range(1, top + 1), True, key=lambda size: keeps_fit(fit(size)))
            return fit(size) if size <= top else None

        widest, top = self.largest
        wide = least(top, lambda n: self.fit(widest, n))
        return wide and (least(widest - 1, lambda n: self.fit(n, wide.sizes[1])) or wide)


def smallest_factors(
    train: AssignedStates, table: PairTable, keeps_fit: Callable[[Bindings], bool]
) -> CompactFactors | PairTable:
    """Find the smallest factors that `keeps_fit` accepts. If none is smaller, the table stays."""
    factoriser = Factoriser(train)
    pairs = len(factoriser.pairs)
    is_slow = pairs > _SEARCHED_PAIRS or pairs * train.states.shape[1] > _BISECTED_NUMBERS
    if is_slow and not train.parsed.hosting:
        widest, top = factoriser.largest
        sizes = sorted({min(size, top) for size in (4, 8, 16)})
        fits = (factoriser.fit(widest, size) for size in sizes)
        factors = next(filter(keeps_fit, fits), None)
    else:
        factors = factoriser.bisected(keeps_fit)
    return factors if factors and factors.parameters < table.parameters else table
