"""For a search that treats rare words as one filler: what each word adds by itself."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from ..features.parsed import Parsed
from ..support.arrays import Floats, Ints
from .bag import BagOfWords
from .counts import count_matrix
from .least_squares import Moments
from .low_rank import fit_gains
from .tokens import Tokens, summed

POOLED_FROM = 48  # A search gives so many of the commonest words a filler of their own.


class WordTerm(Protocol):
    """`targets` [N, k] are the encodings that the search works on, in few dimensions."""

    targets: Floats

    def residual(self, role_of: Ints, /) -> Floats:
        """Refit for these roles, and return what is left of the targets."""

    def gain_sums(self, residual: Floats, /) -> Floats:
        """[words, 2]: each word's vector times its input's residual, and times itself."""

    def gain(self, moved: Ints, role: Ints, residual: Floats, /) -> float:
        """The fall in error if these words of a role got another gain than the rest."""


class FixedWords:
    """No role scales a word, so the term is taken out once."""

    def __init__(self, parsed: Parsed, targets: Floats) -> None:
        self.targets, self._word_count = targets, parsed.word_count
        if (size := len(parsed.words.values)) > POOLED_FROM:
            # What the pooled words add by themselves would otherwise pass for noise.
            bag = count_matrix(parsed.words.codes, parsed.offsets, size)
            self.targets = targets - bag @ Moments(bag, targets).solve()

    def residual(self, role_of: Ints) -> Floats:
        return self.targets

    def gain_sums(self, residual: Floats) -> Floats:
        return np.zeros((self._word_count, 2))

    def gain(self, moved: Ints, role: Ints, residual: Floats) -> float:
        return 0.0


class ScaledWords:
    """The term g[role] · U[word] of the low-rank fit."""

    def __init__(self, bag: BagOfWords, parsed: Parsed, targets: Floats) -> None:
        self.lexicon, self.penalty, self.parsed = bag.lexicon, bag.penalty, parsed
        self.fillers, self.targets = self.lexicon.codes(parsed), targets
        self._single = targets.astype(np.float32)
        self._fit_words(Tokens(self.fillers, np.zeros_like(self.fillers), parsed.offsets), [1.0])

    def residual(self, role_of: Ints) -> Floats:
        tokens = Tokens(self.fillers, role_of, self.parsed.offsets)
        roles = int(role_of.max()) + 1
        return self._fit_words(
            tokens, fit_gains(tokens, self.words, self.lexicon.uses, roles, self._single)
        )

    def gain_sums(self, residual: Floats) -> Floats:
        vectors = self.words[self.fillers]
        along = np.einsum("wk,wk->w", vectors, residual.astype(np.float32)[self.parsed.input_of])
        return np.column_stack([along, np.square(vectors).sum(axis=1)])

    def gain(self, moved: Ints, role: Ints, residual: Floats) -> float:
        part, whole = (
            summed(self.parsed.input_of[words], self.fillers[words], self.words, len(residual))
            for words in (moved, role)
        )
        part, whole = part - part.mean(axis=0), whole - whole.mean(axis=0)
        part -= whole * (np.vdot(part, whole) / (np.vdot(whole, whole) or 1))
        return float(np.vdot(part, residual)) ** 2 / (float(np.vdot(part, part)) + 1e-9)

    def _fit_words(self, tokens: Tokens, gains: Floats | list[float]) -> Floats:
        counts = tokens.counts(np.asarray(gains), len(self.lexicon.words))
        weights = Moments(self.lexicon.design(counts), self._single).solve(self.penalty)
        self.words = self.lexicon.spread(weights.astype(np.float32))
        left: Floats = self._single - counts @ self.words
        return left.astype(np.float64)
