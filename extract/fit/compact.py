"""Fit compact factors W, F and R, so that a pair's vector is W (f ⊗ r).

The factors are fitted to the encodings. Truncating the full table instead fails, because most of
the table is pairs that never occur, and much of the rest cancels in any real input.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import linalg, optimize

from ..data.corpus import Assignment, Pair
from ..features.parsed import Parsed
from ..support.arrays import Floats
from .bindings import AssignedStates, Bindings
from .completion import Completion
from .counts import pair_counts
from .least_squares import DIRECT_COLUMNS, Ridge
from .table import PairTable

_DECAY = 1e-5  # Per input, with the encodings scaled to unit variance.
_ITERATIONS = 80
_WIDEST = 64
_AXES = 128
_BISECTED_NUMBERS = 80_000  # In the table of pairs. With more, bisection would take minutes.
_SEARCHED_PAIRS = 2000  # With more, even a few tries would, so one size is fitted.
MAX_BOUND_SIZE = 1024  # The largest filler size × role size that is fitted.


@dataclass(frozen=True, eq=False)
class CompactFactors:
    """e = W Σ f ⊗ r + b, with W [d, filler size, role size], F [fillers, ·] and R [roles, ·]."""

    fillers: Sequence[str]
    roles: Sequence[str]
    seen: Sequence[Pair]
    W: Floats
    F: Floats
    R: Floats
    b: Floats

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
        return self._table.pairs

    def biases(self, parsed: Parsed) -> Floats:
        return np.tile(self.b.astype(np.float32), (len(parsed), 1))

    def knows(self, pair: Pair) -> bool:
        return self._table.knows(pair)

    def lacks(self, pair: Pair, kind: str) -> str:
        return self._table.lacks(pair, kind)

    def vectors(self, pairs: Sequence[Pair]) -> Floats:
        return self._table.vectors(pairs)

    def predict(self, parsed: Parsed, roles: Assignment) -> Floats:
        return self._table.predict(parsed, roles)

    @cached_property
    def _table(self) -> PairTable:
        """The table over every filler and role, also the pairs that training never showed."""
        table = np.einsum("dij,fi,rj->frd", self.W, self.F, self.R, optimize=True)
        pairs = [(filler, role) for filler in self.fillers for role in self.roles]
        return PairTable.of(pairs, table.reshape(len(pairs), -1), self.b)


class Factoriser:
    """Holds the sums that every fit to the same inputs and roles needs."""

    def __init__(self, train: AssignedStates) -> None:
        parsed, encodings = train.parsed, train.states
        self.pairs, counts = pair_counts(parsed, train.assignment)
        self._ridge, self._class_of = Ridge(counts), parsed.grammar.class_of
        self._encodings, self._gram = encodings, None
        if len(self.pairs) <= DIRECT_COLUMNS:
            means = self._ridge.means
            self._gram = (counts.T @ counts).toarray() / len(parsed) - np.outer(means, means)
        self.fillers = sorted({filler for filler, _ in self.pairs})
        self.roles = sorted({role for _, role in self.pairs}, key=lambda role: (len(role), role))
        self._filler_of = np.searchsorted(self.fillers, [filler for filler, _ in self.pairs])
        self._role_of = np.array([self.roles.index(role) for _, role in self.pairs])
        self._scale = float(np.sqrt(encodings.var(axis=0).sum())) or 1.0
        self._cross = self._ridge.cross(encodings) / len(parsed) / self._scale

    @cached_property
    def _leading(self) -> Floats:
        """Of wide encodings, the leading axes are enough to find F and R."""
        if self._cross.shape[1] <= 2 * _AXES:
            return self._cross
        axes = linalg.eigh(self._cross.T @ self._cross)[1][:, -_AXES:]
        return np.asarray(self._cross @ axes)

    def _gram_times(self, matrix: Floats) -> Floats:
        if self._gram is not None:
            return np.asarray(self._gram @ matrix)
        return self._ridge.gram_times(matrix) / len(self._encodings)

    def full(self) -> CompactFactors:
        """One-hot fillers and roles: W is the table itself, with its unseen pairs predicted."""
        table, bias = self._ridge.solve(self._encodings)
        vector = Completion(self.pairs, table, self._class_of).vector
        weights = np.array([[vector(f, r) for f in self.fillers] for r in self.roles]).T
        fillers, roles = np.eye(len(self.fillers)), np.eye(len(self.roles))
        return CompactFactors(self.fillers, self.roles, self.pairs, weights, fillers, roles, bias)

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
        return CompactFactors(
            self.fillers,
            self.roles,
            self.pairs,
            weights.T.reshape(-1, filler_size, role_size),
            flat[:cut].reshape(-1, filler_size),
            flat[cut:].reshape(-1, role_size),
            self._encodings.mean(axis=0, dtype=np.float64) - self._ridge.means @ bound @ weights,
        )


def smallest_factors(
    train: AssignedStates, keeps_fit: Callable[[Bindings], bool]
) -> CompactFactors:
    """The smallest factors that `keeps_fit` accepts, by bisection: first the role size."""
    factoriser = Factoriser(train)
    widest, roles = min(len(factoriser.fillers), _WIDEST), len(factoriser.roles)
    if len(factoriser.pairs) > _SEARCHED_PAIRS:
        return factoriser.fit(widest, min(roles, 8))
    if len(factoriser.pairs) * train.states.shape[1] > _BISECTED_NUMBERS:
        sizes = (size for size in (4, 8, 16) if size < roles and size * widest <= MAX_BOUND_SIZE)
        fits = (factoriser.fit(widest, size) for size in sizes)
        return next(filter(keeps_fit, fits), None) or factoriser.full()

    def least(top: int, fit: Callable[[int], CompactFactors]) -> CompactFactors | None:
        fit = cache(fit)
        size = 1 + bisect_left(range(1, top + 1), True, key=lambda size: keeps_fit(fit(size)))
        return fit(size) if size <= top else None

    wide = least(min(roles, MAX_BOUND_SIZE // widest), lambda n: factoriser.fit(widest, n))
    if wide is None:
        return factoriser.full()
    return least(widest - 1, lambda n: factoriser.fit(n, wide.sizes[1])) or wide
