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

_PENALTIES = (1e4, 100.0, 10.0, 1.0, 0.1, 0.01)  # Largest first, since a small one may fail.


class BagOfWords:
    """A fit with no roles: `vectors` [fillers, d], and their mean squared validation `error`."""

    def __init__(self, lexicon: Lexicon, train: Parsed, validation: Parsed) -> None:
        self.lexicon = lexicon
        self.train = train
        self._validation = validation
        tokens = [
            Tokens(lexicon.codes(split), np.zeros(split.word_count, np.int64), split.offsets)
            for split in (train, validation)
        ]
        targets = [train.encodings, validation.encodings]
        self.vectors, sums = fit_word_vectors(lexicon, tokens, np.ones(1), targets)
        bias = (train.encodings - sums[0]).mean(axis=0)
        self.error = float(np.square(validation.encodings - sums[1] - bias).mean())

    def without(self, left_out: Bools) -> BagOfWords:
        """Fit again, without the training inputs that `left_out` marks."""
        kept = self.train.take(np.flatnonzero(~left_out))
        return BagOfWords(self.lexicon, kept, self._validation)


def fit_word_vectors(
    lexicon: Lexicon, tokens: Sequence[Tokens], gains: Floats, targets: Sequence[Floats]
) -> tuple[Floats, list[Floats]]:
    """Fit the word vectors U [fillers, d], where each word counts by its role's gain [roles].

    Also return their sums [inputs, d]. Like `tokens` and `targets`, those are (train, validation).
    """
    counts = [split.counts(gains, len(lexicon.words)) for split in tokens]
    weights = fit_weights([lexicon.design(split) for split in counts], targets)
    word_vectors = lexicon.vectors_from(weights)
    return word_vectors, [np.asarray(split @ word_vectors) for split in counts]


def fit_weights(designs: Sequence[Any], targets: Sequence[Floats]) -> Floats:
    """Fit ridge weights [columns, d] to the first split, with the best penalty for the second."""
    ridge = Ridge(designs[0])
    penalty = ridge.best_penalty(targets[0], designs[1], targets[1], _PENALTIES)
    weights, _ = ridge.solve(targets[0], penalty)
    return weights
