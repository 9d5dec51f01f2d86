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
from .counts import pairs_of
from .lexicon import UNKNOWN, rows_of
from .tokens import Tokens, summed
from .unknown import never_shown

FILLER_SIZE = 24  # Larger fillers fit closer, but widen the dense design of the roles' maps.
MAX_ROLES = 64  # The rarer roles of a larger scheme share the last one.
_POOLED_SHARE = 0.05  # In a search, at most this share of the words may have those rarer roles.
_ROUNDS = 10
_WORTHWHILE = 0.02  # Another round follows one that removes this share of the validation error.
_MAX_INPUTS = 30_000  # For the roles' maps, whose design matrix is dense.


@dataclass(frozen=True, eq=False)
class LowRankFactors(CompactFactors):
    """Factors where R is the identity, and the last filler and role stand for all unlisted ones."""

    U: Floats  # [fillers, d]: each word's vector in the bag of words.
    g: Floats  # [roles]: the gain by which each role scales that.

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
        filler, role = pair
        has_filler = filler in self._filler_rows or self._pools_fillers
        return never_shown(pair, has_filler, role in self._role_rows or self._pools_roles)

    @cached_property
    def _pools_fillers(self) -> bool:
        """Whether training had rare words, so that the last filler was fitted."""
        return any(filler not in self._filler_rows for filler, _ in self.seen)

    @cached_property
    def _pools_roles(self) -> bool:
        return any(role not in self._role_rows for _, role in self.seen)

    def predict(self, parsed: Parsed, roles: Assignment) -> Floats:
        fillers = rows_of(parsed.words.values, self._filler_rows)[parsed.words.codes]
        return self._sum(_tokens(fillers, roles, self._role_rows)) + self.b

    def vectors(self, pairs: Sequence[Pair]) -> Floats:
        fillers = rows_of((filler for filler, _ in pairs), self._filler_rows)
        roles = rows_of((role for _, role in pairs), self._role_rows)
        return self._sum(Tokens(fillers, roles, np.arange(len(pairs) + 1)))

    def _sum(self, tokens: Tokens) -> Floats:
        """Add up both terms over each input's words, without the bias: [inputs, d]."""
        shared = tokens.counts(self.g, len(self.U)) @ self.U
        return np.asarray(shared + tokens.mapped(self.F, np.ascontiguousarray(self.W.T)))


@dataclass(frozen=True)
class LowRankFitter:
    """The `Fitter` for a large vocabulary. Validation chooses each penalty, and when to stop."""

    bag: BagOfWords  # Where U starts.
    rounds: int = _ROUNDS

    def fit(self, train: AssignedStates, validation: AssignedStates) -> LowRankFactors:
        """Fit g, U, F and W in turn, round after round, and return the best round's factors."""
        lexicon = self.bag.lexicon
        roles = _commonest_roles(train.assignment)
        role_rows = {role: row for row, role in enumerate(roles)}
        identity = np.eye(len(roles), dtype=np.float32)
        seen, _ = pairs_of(train.parsed, train.assignment)
        # Each of the lists has an item for training, and then one for validation.
        splits = [train, validation]
        tokens = [_tokens(lexicon.codes(s.parsed), s.assignment, role_rows) for s in splits]
        role_terms = [np.zeros(1, np.float32)] * 2
        U = self.bag.vectors
        F = maps = best = None
        least_error = np.inf
        for done in range(self.rounds):
            targets = [s.states - term for s, term in zip(splits, role_terms, strict=True)]
            g = _fit_gains(tokens[0], U, lexicon.uses, len(roles), targets[0])
            U, word_terms = fit_word_vectors(lexicon, tokens, g, targets)
            targets = [s.states - term for s, term in zip(splits, word_terms, strict=True)]
            if F is None or maps is None:
                F = _first_fillers(U, lexicon.uses)
            else:
                F = F + self._filler_step(tokens[0], F, maps, targets[0] - role_terms[0])
            maps = _fit_role_maps(tokens, F, len(roles), targets)
            role_terms = [split.mapped(F, maps) for split in tokens]
            b = (targets[0] - role_terms[0]).mean(axis=0)
            error = float(np.square(targets[1] - role_terms[1] - b).mean())
            if error < least_error:
                best = LowRankFactors(lexicon.words, roles, seen, maps.T, F, identity, b, U, g)
            if done > 0 and error > (1 - _WORTHWHILE) * least_error:
                break
            least_error = min(least_error, error)
        assert best is not None
        return best

    def rough(self, train: Parsed, validation: Parsed) -> LowRankFitter:
        return LowRankFitter(BagOfWords(self.bag.lexicon, train, validation), rounds=1)

    def has_room(self, parsed: Parsed, roles: Assignment) -> bool:
        _, bound = roles.by_summand
        uses = np.sort(np.bincount(bound.codes))[::-1]
        return bool(uses[MAX_ROLES - 1 :].sum() <= _POOLED_SHARE * uses.sum())

    def _filler_step(self, tokens: Tokens, F: Floats, maps: Floats, residual: Floats) -> Floats:
        """Return a change of F: a damped Newton step for each filler, scaled to the best length."""
        residual = residual - residual.mean(axis=0)
        slope = np.zeros_like(F)
        for role, words in enumerate(tokens.by_role(len(maps))):
            rows, row_of = np.unique(tokens.input_of[words], return_inverse=True)
            slope += summed(tokens.fillers[words], row_of, residual[rows] @ maps[role].T, len(F))
        by_role = maps @ maps.transpose(0, 2, 1)
        curvature = summed(tokens.fillers, tokens.roles, by_role.reshape(len(maps), -1), len(F))
        size = F.shape[1]
        damping = np.trace(curvature.sum(axis=0).reshape(size, size)) / size / len(tokens.roles)
        if not damping:
            return np.zeros_like(F)
        curvature = curvature.reshape(-1, size, size) + damping * np.eye(size, dtype=np.float32)
        newton_step = np.linalg.solve(curvature, slope[..., None])[..., 0]
        change = self.bag.lexicon.nearest_allowed(newton_step)
        effect = tokens.mapped(change, maps)
        effect -= effect.mean(axis=0)
        return change * (float(np.vdot(effect, residual)) / (float(np.vdot(effect, effect)) or 1))


def _commonest_roles(roles: Assignment) -> list[str]:
    """Name the roles that get a map of their own, and then UNKNOWN for all the others."""
    _, bound = roles.by_summand
    uses = np.bincount(bound.codes)
    commonest = np.argsort(-uses, kind="stable")[: min(np.count_nonzero(uses), MAX_ROLES - 1)]
    return [*(bound.roles[code] for code in sorted(commonest)), UNKNOWN]


def _tokens(fillers: Ints, roles: Assignment, role_rows: dict[str, int]) -> Tokens:
    """Give each binding its word's number in `fillers` [words], and its role's in `role_rows`."""
    word_of, bound = roles.by_summand
    return Tokens(fillers[word_of], rows_of(bound.roles, role_rows)[bound.codes], bound.offsets)


def _leading_axes(U: Floats, uses: Floats, count: int) -> Floats:
    """Find the leading axes [d, count] of the word vectors. A common word counts for more."""
    from sklearn.utils.extmath import randomized_svd

    _, _, axes = randomized_svd(U * np.sqrt(uses)[:, None], min(count, *U.shape), random_state=0)
    return np.asarray(axes.T)


def _first_fillers(U: Floats, uses: Floats) -> Floats:
    """Make a first F: a constant, and the leading components of U at a mean length of 1."""
    leading = U @ _leading_axes(U, uses, FILLER_SIZE - 1)
    scale = np.sqrt(uses @ np.square(leading).sum(axis=1) / uses.sum()) or 1.0
    return np.column_stack([np.ones(len(U)), leading / scale]).astype(np.float32)


def _fit_gains(tokens: Tokens, U: Floats, uses: Floats, roles: int, targets: Floats) -> Floats:
    """Fit g [roles] along the leading axes of U, drawn slightly towards 1, at mean square 1."""
    axes = _leading_axes(U, uses, FILLER_SIZE)
    rows = at_most(np.arange(len(tokens)), _MAX_INPUTS, np.random.default_rng(0))
    bound = tokens.bound(U @ axes, roles, rows)
    design = (bound - bound.mean(axis=0)).transpose(0, 2, 1).reshape(-1, roles)
    gram = (design.T @ design).astype(np.float64)
    prior = 3 * np.trace(gram) / len(tokens.roles) or 1.0  # The pull to 1 weighs as three words.
    cross = design.T @ (targets[rows] @ axes).ravel()
    gains = np.linalg.solve(gram + prior * np.eye(roles), cross + prior)
    return (gains / (np.sqrt(np.square(gains[tokens.roles]).mean()) or 1)).astype(np.float32)


def _fit_role_maps(tokens: list[Tokens], F: Floats, roles: int, targets: list[Floats]) -> Floats:
    """Fit W as a linear map of the fillers for each role: [roles, filler size, d]."""
    designs = []
    sampled_targets = []
    for split, target in zip(tokens, targets, strict=True):
        rows = at_most(np.arange(len(split)), _MAX_INPUTS, np.random.default_rng(0))
        designs.append(split.bound(F, roles, rows).reshape(len(rows), -1))
        sampled_targets.append(target[rows])
    return fit_weights(designs, sampled_targets).reshape(roles, F.shape[1], -1)
