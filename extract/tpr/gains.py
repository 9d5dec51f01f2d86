"""For a search over a large vocabulary: what a role of their own would add to some words' gain."""

from __future__ import annotations

import numpy as np

from ..arrays import Floats, Ints
from ..syntax.parsed import Parsed
from .least_squares import Moments
from .low_rank import LowRankFitter, Tokens, fit_gains, summed


class Gains:
    """The term g[role] · U[word] of the low-rank fit, on targets [N, k] of few dimensions."""

    def __init__(self, fitter: LowRankFitter, parsed: Parsed, targets: Floats) -> None:
        self.lexicon, self.penalty, self.parsed = fitter.lexicon, fitter.bag_penalty, parsed
        self.fillers, self.targets = self.lexicon.codes(parsed), targets.astype(np.float32)
        self._fit_words(Tokens(self.fillers, np.zeros_like(self.fillers), parsed.offsets), [1.0])

    def residual(self, role_of: Ints) -> Floats:
        """Refit for these roles, and return what is left of the targets."""
        tokens = Tokens(self.fillers, role_of, self.parsed.offsets)
        roles = int(role_of.max()) + 1
        return self._fit_words(
            tokens, fit_gains(tokens, self.words, self.lexicon.uses, roles, self.targets)
        )

    def pulls(self, residual: Floats) -> Floats:
        """For each word, its vector's product with its input's residual, and with itself."""
        vectors = self.words[self.fillers]
        along = np.einsum("wk,wk->w", vectors, residual.astype(np.float32)[self.parsed.input_of])
        return np.column_stack([along, np.square(vectors).sum(axis=1)])

    def gain(self, moved: Ints, role: Ints, residual: Floats) -> float:
        """The fall in error if these words of a role got another gain than the rest."""
        part, whole = (
            summed(self.parsed.input_of[words], self.fillers[words], self.words, len(residual))
            for words in (moved, role)
        )
        part, whole = part - part.mean(axis=0), whole - whole.mean(axis=0)
        part -= whole * (np.vdot(part, whole) / (np.vdot(whole, whole) or 1))
        return float(np.vdot(part, residual)) ** 2 / (float(np.vdot(part, part)) + 1e-9)

    def _fit_words(self, tokens: Tokens, gains: Floats | list[float]) -> Floats:
        counts = tokens.counts(np.asarray(gains), len(self.lexicon.words))
        weights = Moments(self.lexicon.design(counts), self.targets).solve(self.penalty)
        self.words = self.lexicon.spread(weights.astype(np.float32))
        left: Floats = self.targets - counts @ self.words
        return left.astype(np.float64)
