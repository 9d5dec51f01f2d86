"""How many trials each part of a run gets."""

from __future__ import annotations

import math
import sys
from typing import NamedTuple

from ...data.corpus import Corpus

CONTROL_TRIALS = 1000  # The hand-made control decodes a sample of up to so many, the ceiling all,
NULL_TRIALS = 500  # and the other controls, which should fail, up to so many.
DRAWS = 3  # Of withheld pairs.
ROLE_SIZES = (2, 4, 8, 16)  # A fit without those pairs tries these, and perhaps one more.
_WIDE = 200  # From this width, decoding is so slow that a run does less of it.


class Allowance(NamedTuple):
    """The defaults suit a small network. `planning.py` works out the numbers that fit a budget."""

    main: int = sys.maxsize  # For substitution, one swap, a typical chain and repeated words.
    minor: int = sys.maxsize  # For each other length of chain, and each structural edit.
    control_share: float = 1.0  # Of a kind's trials, for each control.
    per_slice: int = 200  # A rare kind of input gets further swaps, up to so many in all.
    withheld: int = 800  # For each draw of withheld pairs.
    compared: int = sys.maxsize  # Further schemes that each comparison decodes.
    validation: int = sys.maxsize  # Of each kind, for the choices below to draw from.
    rating: int = 3000  # Validation trials behind the search's full rating of a formula,
    search: int = sys.maxsize  # and behind all its ratings.
    entrants: int = 200  # Candidates that each race decodes. Each needs a fit at full width.
    tuning: int = 1500  # Validation trials of a kind, to choose the baseline and the equation.

    def controls(self, trials: int) -> int:
        return min(CONTROL_TRIALS, math.ceil(self.control_share * trials))


def is_wide(corpus: Corpus) -> bool:
    return corpus.encodings is not None and corpus.encodings.shape[1] >= _WIDE


def usual_allowance(train: Corpus) -> Allowance:
    fewer = Allowance(2000, 500, 0.2, validation=2000, rating=1500, entrants=16, tuning=600)
    return fewer if is_wide(train) else Allowance()
