"""The bag of words over a large vocabulary, from which the low-rank fit and ROLE start."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...stats.ridge import Ridge
from ...support.arrays import Bools, Floats
from ..features.parsed import Parsed
from .lexicon import Lexicon
from .tokens import Tokens

_PENALTIES = (1e4, 100.0, 10.0, 1.0, 0.1, 0.01)  # Falling, as a small one may be below rounding.


class BagOfWords:
    """`vectors` [fillers, d] is U for one role. `error` is its mean squared validation error."""

    def __init__(self, lexicon: Lexicon, train: Parsed, validation: Parsed) -> None:
        self.lexicon, self.train, self._validation = lexicon, train, validation
        tokens = [
            Tokens(lexicon.codes(part), np.zeros(part.word_count, np.int64), part.offsets)
            for part in (train, validation)
        ]
        targets = [train.encodings, validation.encodings]
        self.vectors, sums = fit_word_vectors(lexicon, tokens, np.ones(1), targets)
        rest = [target - part for target, part in zip(targets, sums, strict=True)]
        self.error = float(np.square(rest[1] - rest[0].mean(axis=0)).mean())

    def without(self, left_out: Bools) -> BagOfWords:
        """Fitted again, without some training inputs."""
        kept = self.train.take(np.flatnonzero(~left_out))
        return BagOfWords(self.lexicon, kept, self._validation)


def fit_word_vectors(
    lexicon: Lexicon, tokens: Sequence[Tokens], gains: Floats, targets: Sequence[Floats]
) -> tuple[Floats, list[Floats]]:
    """U, and what it adds to the training and the validation encodings."""
    counts = [part.counts(gains, len(lexicon.words)) for part in tokens]
    weights = fit_weights([*map(lexicon.design, counts)], targets)
    words = lexicon.spread(weights)
    return words, [np.asarray(part @ words) for part in counts]


def fit_weights(designs: Sequence[Any], targets: Sequence[Floats]) -> Floats:
    """Regression on the first of each, with the penalty that does best on the second."""
    ridge = Ridge(designs[0])
    penalty = ridge.best_penalty(targets[0], designs[1], targets[1], _PENALTIES)
    return ridge.solve(targets[0], penalty)[0]
