"""How many trials each part of a run gets."""

import math
import sys
from typing import NamedTuple

from ...data.corpus import Corpus

CONTROL_TRIALS = 1000  # The most trials of a kind for the hand-made control and the logits.
NULL_TRIALS = 500  # The most for a control that should fail, which needs a less exact score.
DRAWS = 3  # How many times some (filler, role) pairs are drawn and withheld from the fit.
ROLE_SIZES = (2, 4, 8, 16)  # The sizes of role vector that a fit without those pairs tries.
_WIDE = 200  # From this width, decoding is so slow that a run does less of it.


class Allowance(NamedTuple):
    """The most trials for each purpose. The defaults suit a small network with no budget."""

    main: int = sys.maxsize  # For substitution, one swap, a typical chain and repeated words.
    minor: int = sys.maxsize  # For each other length of chain, and each structural edit.
    control_share: float = 1.0  # Of a kind's trials, for each control.
    per_slice: int = 200  # A rare kind of input gets further swaps, up to so many in all.
    withheld: int = 800  # For each draw of withheld pairs.
    compared: int = sys.maxsize  # Further schemes that each comparison decodes.
    validation: int = sys.maxsize  # Validation trials of each kind. The limits below draw on them.
    rating: int = 3000  # Validation trials behind the search's full rating of a formula.
    search: int = sys.maxsize  # Validation trials behind all the search's ratings together.
    entrants: int = 200  # Candidates that each race decodes. Each needs a fit at full width.
    tuning: int = 1500  # Validation trials of a kind, to choose the baseline and the equation.

    def controls(self, trials: int) -> int:
        """Return how many of a kind's `trials` each control is tried on."""
        return min(CONTROL_TRIALS, math.ceil(self.control_share * trials))


def is_wide(corpus: Corpus) -> bool:
    return corpus.encodings is not None and corpus.encodings.shape[1] >= _WIDE


def usual_allowance(train: Corpus) -> Allowance:
    """Return the allowance of a run with no budget, which is smaller where encodings are wide."""
    if is_wide(train):
        return Allowance(2000, 500, 0.2, validation=2000, rating=1500, entrants=16, tuning=600)
    return Allowance()
