"""Fit a tensor product over a large vocabulary, by alternating least squares.

A word adds g[role] · U[word] + W (F[word] ⊗ role). The first term gives the bag of words its full
rank, and lets a role turn a word up or down. The second lets each role map a small filler vector in
its own way. Together they are W (f ⊗ r) with f = (U, F), r = (g, role), and a block of W fixed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...data.corpus import Assignment, Pair
from ...support.arrays import Floats, Ints, at_most
from ..features.parsed import Parsed
from .bag import BagOfWords, fit_weights, fit_word_vectors
from .bindings import AssignedStates
from .compact import CompactFactors
from .completion import never_shown
from .counts import pairs_of
from .lexicon import UNKNOWN, numbered
from .tokens import Tokens, summed

FILLER_SIZE = 24
MAX_ROLES = 64  # The rarer roles of a larger scheme share the last one.
_POOLED_SHARE = 0.05  # In a search, so many of the words may have those rarer roles.
_ROUNDS = 10
_WORTHWHILE = 0.02  # Another round follows one that removes this share of the validation error.
_MAX_INPUTS = 30_000  # For the roles' maps, whose design matrix is dense.


@dataclass(frozen=True, eq=False)
class LowRankFactors(CompactFactors):
    """R is the identity. The last filler and the last role stand for all that are not listed."""

    U: Floats
    g: Floats

    @property
    def pairs(self) -> Sequence[Pair]:
        return self.seen

    @property
    def arrays(self) -> dict[str, Floats]:
        return {**super().arrays, "U": self.U, "g": self.g}

    @property
    def parameters(self) -> int:
        return super().parameters - self.R.size  # R is not fitted.

    @cached_property
    def _seen(self) -> set[Pair]:
        return set(self.seen)

    def knows(self, pair: Pair) -> bool:
        return pair in self._seen

    def lacks(self, pair: Pair, kind: str) -> str:
        has = (pair[n] in self._numbers[n] or self._is_pooled[n] for n in (0, 1))
        return never_shown(pair, *has)

    @cached_property
    def _is_pooled(self) -> list[bool]:
        """Whether rare training words taught the last filler, and rare roles the last role."""
        return [any(pair[n] not in self._numbers[n] for pair in self.seen) for n in (0, 1)]

    def predict(self, parsed: Parsed, roles: Assignment) -> Floats:
        fillers = numbered(parsed.words.values, self._numbers[0])[parsed.words.codes]
        return self._sum(_tokens(fillers, roles, self._numbers[1])) + self.b

    def vectors(self, pairs: Sequence[Pair]) -> Floats:
        fillers, roles = (numbered([p[n] for p in pairs], self._numbers[n]) for n in (0, 1))
        return self._sum(Tokens(fillers, roles, np.arange(len(pairs) + 1)))

    def _sum(self, tokens: Tokens) -> Floats:
        shared = tokens.counts(self.g, len(self.U)) @ self.U
        return np.asarray(shared + tokens.mapped(self.F, np.ascontiguousarray(self.W.T)))


@dataclass(frozen=True)
class LowRankFitter:
    """The validation split chooses each penalty, and when to stop."""

    bag: BagOfWords  # Where U starts.
    rounds: int = _ROUNDS

    def fit(self, train: AssignedStates, validation: AssignedStates) -> LowRankFactors:
        lexicon, train_roles = self.bag.lexicon, train.assignment.bound[1]
        uses = np.bincount(train_roles.codes)
        commonest = np.argsort(-uses, kind="stable")[: min(np.count_nonzero(uses), MAX_ROLES - 1)]
        names = [*(train_roles.roles[code] for code in sorted(commonest)), UNKNOWN]
        numbers = {name: number for number, name in enumerate(names)}
        tokens = [
            _tokens(lexicon.codes(part.parsed), part.assignment, numbers)
            for part in (train, validation)
        ]
        targets = [train.states, validation.states]
        seen = pairs_of(train.parsed, train.assignment)[0]
        words, mapped = self.bag.vectors, [np.zeros(1, np.float32)] * 2
        fillers = maps = None
        best, least = None, np.inf
        for done in range(self.rounds):
            rest = [target - part for target, part in zip(targets, mapped, strict=True)]
            gains = fit_gains(tokens[0], words, lexicon.uses, len(names), rest[0])
            words, shared = fit_word_vectors(lexicon, tokens, gains, rest)
            rest = [target - part for target, part in zip(targets, shared, strict=True)]
            if fillers is None or maps is None:
                fillers = leading_fillers(words, lexicon.uses)
            else:
                fillers = fillers + self._step(tokens[0], fillers, maps, rest[0] - mapped[0])
            maps = _role_maps(tokens, fillers, len(names), rest)
            mapped = [part.mapped(fillers, maps) for part in tokens]
            bias = (rest[0] - mapped[0]).mean(axis=0)
            error = float(np.square(rest[1] - mapped[1] - bias).mean())
            if error < least:
                identity = np.eye(len(names), dtype=np.float32)
                best = LowRankFactors(
                    lexicon.words, names, seen, maps.T, fillers, identity, bias, words, gains
                )
            if done and error > (1 - _WORTHWHILE) * least:
                break
            least = min(least, error)
        assert best is not None
        return best

    def rough(self, train: Parsed, validation: Parsed) -> LowRankFitter:
        return LowRankFitter(BagOfWords(self.bag.lexicon, train, validation), rounds=1)

    def has_room(self, parsed: Parsed, roles: Assignment) -> bool:
        uses = np.sort(np.bincount(roles.bound[1].codes))[::-1]
        return bool(uses[MAX_ROLES - 1 :].sum() <= _POOLED_SHARE * uses.sum())

    def _step(self, tokens: Tokens, fillers: Floats, maps: Floats, residual: Floats) -> Floats:
        """A damped Newton step for each filler on its own, all scaled to the best length."""
        residual = residual - residual.mean(axis=0)
        slope = np.zeros_like(fillers)
        for role, words in enumerate(tokens.by_role(len(maps))):
            rows, numbers = np.unique(tokens.input_of[words], return_inverse=True)
            slope += summed(
                tokens.fillers[words], numbers, residual[rows] @ maps[role].T, len(slope)
            )
        by_role = maps @ maps.transpose(0, 2, 1)
        curvature = summed(tokens.fillers, tokens.roles, by_role.reshape(len(maps), -1), len(slope))
        size = fillers.shape[1]
        damping = np.trace(curvature.sum(axis=0).reshape(size, size)) / size / len(tokens.roles)
        if not damping:
            return np.zeros_like(fillers)
        curvature = curvature.reshape(-1, size, size) + damping * np.eye(size, dtype=np.float32)
        change = self.bag.lexicon.nearest_allowed(
            np.linalg.solve(curvature, slope[..., None])[..., 0]
        )
        effect = tokens.mapped(change, maps)
        effect -= effect.mean(axis=0)
        return change * (float(np.vdot(effect, residual)) / (float(np.vdot(effect, effect)) or 1))


def _tokens(fillers: Ints, roles: Assignment, numbers: dict[str, int]) -> Tokens:
    word_of, bound = roles.bound
    return Tokens(fillers[word_of], numbered(bound.roles, numbers)[bound.codes], bound.offsets)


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
    maps = fit_weights(designs, [target[some] for target, some in zip(targets, rows, strict=True)])
    return maps.reshape(roles, fillers.shape[1], -1)
