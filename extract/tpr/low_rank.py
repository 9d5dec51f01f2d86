"""Fit a tensor product over a large vocabulary, by alternating least squares.

A word adds g[role] · U[word] + W (F[word] ⊗ role). The first term gives the bag of words its full
rank, and lets a role turn a word up or down. The second lets each role map a small filler vector in
its own way. Together they are W (f ⊗ r) with f = (U, F), r = (g, role), and a block of W fixed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Bools, Floats, Ints, at_most
from ..corpus.corpus import Assignment
from ..syntax.parsed import Parsed
from .factors import Factors
from .fit import Pair, pairs_of
from .least_squares import Moments
from .lexicon import UNKNOWN, Lexicon, numbered

FILLER_SIZE = 24
MAX_ROLES = 64  # The rarer roles of a larger scheme share the last one.
_ROUNDS = 10
_WORTHWHILE = 0.02  # Another round follows one that removes this share of the validation error.
_PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0, 1e4)
_PROBED = 12
_MAX_INPUTS = 30_000  # For the roles' maps, whose design matrix is dense.


@dataclass(frozen=True)
class Tokens:
    """Some inputs' words, as numbers of fillers and of roles."""

    fillers: Ints
    roles: Ints
    offsets: Ints

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def input_of(self) -> Ints:
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def counts(self, gains: Floats, fillers: int) -> sparse.csr_array[np.float32]:
        """How much of each filler each input holds [inputs, fillers]."""
        data = gains[self.roles].astype(np.float32)
        return sparse.csr_array((data, self.fillers, self.offsets), (len(self), fillers))

    def bound(self, vectors: Floats, roles: int, rows: Ints | slice = slice(None)) -> Floats:
        """Σ f ⊗ r for one-hot roles: [inputs, roles, size]."""
        places = (self.input_of * roles + self.roles, self.fillers)
        ones = np.ones(len(self.fillers), np.float32)
        counts = sparse.csr_array((ones, places), (len(self) * roles, len(vectors)))
        chosen = (np.arange(len(self))[rows, None] * roles + np.arange(roles)).ravel()
        return np.asarray(counts[chosen] @ vectors).reshape(-1, roles, vectors.shape[1])

    def mapped(self, vectors: Floats, maps: Floats) -> Floats:
        """Each input's sum of its fillers, each through its role's map [roles, size, d]."""
        total = np.zeros((len(self), maps.shape[2]), np.float32)
        for role, words in enumerate(self.by_role(len(maps))):
            rows, numbers = np.unique(self.input_of[words], return_inverse=True)
            total[rows] += summed(numbers, self.fillers[words], vectors, len(rows)) @ maps[role]
        return total

    def by_role(self, roles: int) -> list[Ints]:
        sizes = np.bincount(self.roles, minlength=roles)
        return np.split(np.argsort(self.roles, kind="stable"), np.cumsum(sizes)[:-1])


def summed(targets: Ints, sources: Ints, vectors: Floats, size: int) -> Floats:
    """Row t is the sum of `vectors[sources[i]]` over the i with `targets[i]` = t."""
    ones = np.ones(len(targets), np.float32)
    return np.asarray(sparse.csr_array((ones, (targets, sources)), (size, len(vectors))) @ vectors)


@dataclass(frozen=True, eq=False)
class LowRankFit(Factors):
    """R is the identity. The last filler and the last role stand for all that are not listed."""

    U: Floats
    g: Floats

    @property
    def pairs(self) -> Sequence[Pair]:
        return self.seen

    @property
    def bias(self) -> Floats:
        return self.b

    @property
    def parameters(self) -> int:
        return self.W.size + self.F.size + self.U.size + self.g.size + self.b.size

    @cached_property
    def _numbers(self) -> list[dict[str, int]]:
        return [{name: n for n, name in enumerate(names)} for names in (self.fillers, self.roles)]

    @cached_property
    def _seen(self) -> set[Pair]:
        return set(self.seen)

    def as_fit(self) -> LowRankFit:
        return self

    def knows(self, pair: Pair) -> bool:
        return pair in self._seen

    def predict(self, parsed: Parsed, roles: Assignment) -> Floats:
        fillers = numbered(parsed.words.values, self._numbers[0])[parsed.words.codes]
        codes = numbered(roles.roles, self._numbers[1])[roles.codes]
        return self._sum(Tokens(fillers, codes, parsed.offsets)) + self.b

    def vectors(self, pairs: Sequence[Pair]) -> Floats:
        fillers, roles = (numbered([p[n] for p in pairs], self._numbers[n]) for n in (0, 1))
        return self._sum(Tokens(fillers, roles, np.arange(len(pairs) + 1)))

    def _sum(self, tokens: Tokens) -> Floats:
        shared = tokens.counts(self.g, len(self.U)) @ self.U
        return np.asarray(shared + tokens.mapped(self.F, np.ascontiguousarray(self.W.T)))


class LowRankFitter:
    """The validation split chooses each penalty, and when to stop."""

    def __init__(self, lexicon: Lexicon, train: Parsed, validation: Parsed) -> None:
        self.lexicon, self.parts = lexicon, (train, validation)
        self._fillers = [lexicon.codes(part) for part in self.parts]
        self._targets = [part.encodings for part in self.parts]
        tokens = self._tokens([np.zeros_like(fillers) for fillers in self._fillers])
        # U for one role: each filler's vector in a bag of words.
        self.bag, parts, self.bag_penalty = self._words(tokens, np.ones(1), self._targets)
        rest = [target - part for target, part in zip(self._targets, parts, strict=True)]
        self.bag_error = float(np.square(rest[1] - rest[0].mean(axis=0)).mean())

    def bag_without(self, left_out: Bools) -> Floats:
        """The bag of words, fitted without some training inputs."""
        kept = self.parts[0].take(np.flatnonzero(~left_out))
        return LowRankFitter(self.lexicon, kept, self.parts[1]).bag

    def fit(self, train_roles: Assignment, validation_roles: Assignment) -> LowRankFit:
        uses = np.bincount(train_roles.codes)
        commonest = np.argsort(-uses, kind="stable")[: min(np.count_nonzero(uses), MAX_ROLES - 1)]
        names = [*(train_roles.roles[code] for code in sorted(commonest)), UNKNOWN]
        numbers = {name: number for number, name in enumerate(names)}
        tokens = self._tokens(
            [
                numbered(roles.roles, numbers)[roles.codes]
                for roles in (train_roles, validation_roles)
            ]
        )
        seen = pairs_of(self.parts[0], train_roles)[0]
        words, mapped = self.bag, [np.zeros(1, np.float32)] * 2
        fillers = maps = None
        best, least = None, np.inf
        for done in range(_ROUNDS):
            rest = [target - part for target, part in zip(self._targets, mapped, strict=True)]
            gains = fit_gains(tokens[0], words, self.lexicon.uses, len(names), rest[0])
            words, shared, _ = self._words(tokens, gains, rest)
            rest = [target - part for target, part in zip(self._targets, shared, strict=True)]
            if fillers is None or maps is None:
                fillers = leading_fillers(words, self.lexicon.uses)
            else:
                fillers = fillers + self._step(tokens[0], fillers, maps, rest[0] - mapped[0])
            maps = _role_maps(tokens, fillers, len(names), rest)
            mapped = [part.mapped(fillers, maps) for part in tokens]
            bias = (rest[0] - mapped[0]).mean(axis=0)
            error = float(np.square(rest[1] - mapped[1] - bias).mean())
            if error < least:
                identity = np.eye(len(names), dtype=np.float32)
                best = LowRankFit(
                    self.lexicon.words, names, seen, maps.T, fillers, identity, bias, words, gains
                )
            if done and error > (1 - _WORTHWHILE) * least:
                break
            least = min(least, error)
        assert best is not None
        return best

    def _tokens(self, roles: Sequence[Ints]) -> list[Tokens]:
        parts = zip(self._fillers, roles, self.parts, strict=True)
        return [Tokens(fillers, codes, part.offsets) for fillers, codes, part in parts]

    def _words(
        self, tokens: Sequence[Tokens], gains: Floats, targets: Sequence[Floats]
    ) -> tuple[Floats, list[Floats], float]:
        """U, what it adds to each part's encodings, and its penalty."""
        counts = [part.counts(gains, len(self.lexicon.words)) for part in tokens]
        weights, penalty = _ridge([*map(self.lexicon.design, counts)], targets)
        words = self.lexicon.spread(weights)
        return words, [np.asarray(part @ words) for part in counts], penalty

    def _step(self, tokens: Tokens, fillers: Floats, maps: Floats, residual: Floats) -> Floats:
        """A damped Newton step for each filler on its own, all scaled to the best length."""
        residual = residual - residual.mean(axis=0)
        pull = np.zeros_like(fillers)
        for role, words in enumerate(tokens.by_role(len(maps))):
            rows, numbers = np.unique(tokens.input_of[words], return_inverse=True)
            pull += summed(tokens.fillers[words], numbers, residual[rows] @ maps[role].T, len(pull))
        by_role = maps @ maps.transpose(0, 2, 1)
        curvature = summed(tokens.fillers, tokens.roles, by_role.reshape(len(maps), -1), len(pull))
        size = fillers.shape[1]
        damping = np.trace(curvature.sum(axis=0).reshape(size, size)) / size / len(tokens.roles)
        if not damping:
            return np.zeros_like(fillers)
        curvature = curvature.reshape(-1, size, size) + damping * np.eye(size, dtype=np.float32)
        change = self.lexicon.nearest_allowed(np.linalg.solve(curvature, pull[..., None])[..., 0])
        effect = tokens.mapped(change, maps)
        effect -= effect.mean(axis=0)
        return change * (float(np.vdot(effect, residual)) / (float(np.vdot(effect, effect)) or 1))


def _axes(words: Floats, uses: Floats, count: int) -> Floats:
    """The leading axes [d, count] of the fillers' vectors. A common word counts for more."""
    from sklearn.utils.extmath import randomized_svd

    weighted = words * np.sqrt(uses)[:, None]
    axes: Floats = randomized_svd(weighted, min(count, *words.shape), random_state=0)[2].T
    return axes


def leading_fillers(words: Floats, uses: Floats) -> Floats:
    """A first F: a constant, and the leading components of U at a mean length of 1."""
    leading = words @ _axes(words, uses, FILLER_SIZE - 1)
    scale = np.sqrt(uses @ np.square(leading).sum(axis=1) / uses.sum()) or 1.0
    return np.column_stack([np.ones(len(words)), leading / scale]).astype(np.float32)


def fit_gains(tokens: Tokens, words: Floats, uses: Floats, roles: int, targets: Floats) -> Floats:
    """g, fitted along the leading axes of U, drawn slightly towards 1, at a mean square of 1."""
    axes = _axes(words, uses, FILLER_SIZE)
    rows = at_most(np.arange(len(tokens)), _MAX_INPUTS, np.random.default_rng(0))
    bound = tokens.bound(words @ axes, roles, rows)
    design = (bound - bound.mean(axis=0)).transpose(0, 2, 1).reshape(-1, roles)
    gram = (design.T @ design).astype(np.float64)
    prior = 3 * np.trace(gram) / len(tokens.roles) or 1.0  # As much as three words.
    cross = design.T @ (targets[rows] @ axes).ravel()
    gains = np.linalg.solve(gram + prior * np.eye(roles), cross + prior)
    return (gains / (np.sqrt(np.square(gains[tokens.roles]).mean()) or 1)).astype(np.float32)


def _role_maps(
    tokens: Sequence[Tokens], fillers: Floats, roles: int, targets: Sequence[Floats]
) -> Floats:
    rows = [at_most(np.arange(len(part)), _MAX_INPUTS, np.random.default_rng(0)) for part in tokens]
    designs = [
        part.bound(fillers, roles, some).reshape(len(some), -1)
        for part, some in zip(tokens, rows, strict=True)
    ]
    maps, _ = _ridge(designs, [target[some] for target, some in zip(targets, rows, strict=True)])
    return maps.reshape(roles, fillers.shape[1], -1)


def _ridge(designs: Sequence[Any], targets: Sequence[Floats]) -> tuple[Floats, float]:
    """Regression on the first of each, with the penalty that does best on the second."""
    moments = Moments(designs[0], targets[0])
    probe = np.random.default_rng(0).normal(size=(targets[0].shape[1], _PROBED)).astype("f")
    cross, wanted = moments.cross @ probe, (targets[1] - moments.mean_encoding) @ probe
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
