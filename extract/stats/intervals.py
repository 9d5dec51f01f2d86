"""Shares with their counts and 95% intervals."""

from __future__ import annotations

import math
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, BaseModel
from scipy.special import betaincinv, stdtrit

from ..support.arrays import Bools, Floats, Ints, joint_codes
from ..support.wording import percent

_RESAMPLES = 1000
_TAIL = 0.025

# A figure that may not exist, such as the R² of one input. NaN becomes None.
Figure = Annotated[
    float | None, AfterValidator(lambda x: None if x is None or math.isnan(x) else x)
]


class Score(BaseModel):
    value: float
    count: int
    low: float
    high: float
    inputs: int | None = None  # The trials are on so many different ones.

    def __str__(self) -> str:
        return (
            f"{percent(self.value)} [{percent(self.low)}, {percent(self.high)}] of {self.count:,}"
        )


class Estimate(BaseModel):
    """A figure with a 95% interval, in which each input counts as one draw."""

    value: float
    low: float
    high: float


def ratio(parts: Floats | Ints, totals: Floats | Ints, least: float = -math.inf) -> Estimate | None:
    """The sum of one over the sum of the other. Both have a number for each input.

    The interval is Student's, which holds for a few inputs too. Under two give none, and no figure.
    """
    counts = (parts != 0) | (totals != 0)
    parts, totals = parts[counts], totals[counts]
    if len(totals) < 2 or not totals.sum():
        return None
    value = parts.sum() / totals.sum()
    error = np.std(parts - value * totals, ddof=1) / math.sqrt(len(totals)) / abs(totals.mean())
    reach = stdtrit(len(totals) - 1, 1 - _TAIL) * error
    return Estimate(value=value, low=max(least, value - reach), high=value + reach)


def error_removed(error: Floats, rival: Floats) -> Estimate | None:
    """The share of the rival's error, which is at most all of it."""
    found = ratio(rival - error, rival)
    return found and found.model_copy(update={"high": min(1.0, found.high)})


def score(hits: Bools, inputs: Ints) -> Score | None:
    """The share of hits, or None if there are no trials. `inputs` says whose trial each is.

    Trials on one input succeed and fail together, so the bootstrap resamples whole inputs.
    """
    if not len(hits):
        return None
    trials = np.bincount(inputs)
    right = np.bincount(inputs[hits], minlength=len(trials))[trials > 0]
    trials = trials[trials > 0]
    value = float(hits.mean())
    # Inputs with the same tally are alike, so one multinomial draw is one resample.
    _, first, sizes = np.unique(joint_codes(trials, right), return_index=True, return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(trials), sizes / len(trials), _RESAMPLES)
    low, high = np.quantile((draws @ right[first]) / (draws @ trials[first]), [_TAIL, 1 - _TAIL])
    if low == high:
        # Resampling shows no spread when all inputs agree. Allow for as many of another kind as
        # could have been missed, by the exact binomial bound.
        missed = 1 - _TAIL ** (1 / len(trials))
        low, high = value * (1 - missed), value + (1 - value) * missed
    else:  # A few inputs resample too narrowly, and never say more than independent trials would.
        won, lost = int(hits.sum()), int((~hits).sum())
        low = min(low, betaincinv(won, lost + 1, _TAIL))
        high = max(high, betaincinv(won + 1, lost, 1 - _TAIL))
    return Score(value=value, count=len(hits), low=float(low), high=float(high), inputs=len(trials))


def two_standard_errors(share: float, inputs: int) -> float:
    return 2 * math.sqrt(share * (1 - share) / inputs)
