"""Shares with their counts and 95% intervals."""

from __future__ import annotations

import math

import numpy as np
from pydantic import BaseModel

from ..support.arrays import Bools, Floats, Ints, joint_codes
from ..support.wording import percent

_RESAMPLES = 1000
_TAIL = 0.025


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
    """A figure with a 95% interval from resampling the inputs."""

    value: float
    low: float
    high: float


def ratio(parts: Floats | Ints, totals: Floats | Ints) -> Estimate:
    """The sum of one over the sum of the other. Both have a number for each input."""
    parts, totals, random = parts[totals != 0], totals[totals != 0], np.random.default_rng(0)
    if not len(totals):
        return Estimate(value=0, low=0, high=0)
    draws = (random.integers(len(totals), size=len(totals)) for _ in range(_RESAMPLES))
    low, high = np.quantile([parts[d].sum() / totals[d].sum() for d in draws], [_TAIL, 1 - _TAIL])
    return Estimate(value=parts.sum() / totals.sum(), low=low, high=high)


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
    return Score(value=value, count=len(hits), low=float(low), high=float(high), inputs=len(trials))


def two_standard_errors(share: float, inputs: int) -> float:
    return 2 * math.sqrt(share * (1 - share) / inputs)
