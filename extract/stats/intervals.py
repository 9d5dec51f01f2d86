"""Shares with their counts and 95% intervals."""

import math
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, BaseModel
from scipy.special import betaincinv, stdtrit

from ..support.arrays import Bools, Floats, Ints, joint_codes
from ..support.wording import percent

_RESAMPLES = 1000  # More would steady the ends of a bootstrap interval, and take longer.
_TAIL = 0.025  # The probability beyond each end of an interval.

# A figure that may not exist, such as the R² of one input. NaN becomes None.
Figure = Annotated[
    float | None, AfterValidator(lambda x: None if x is None or math.isnan(x) else x)
]


class Score(BaseModel):
    """The share of `count` trials that succeeded, with its 95% interval."""

    value: float
    count: int
    low: float
    high: float
    inputs: int | None = None  # How many different inputs the trials are on.

    def __str__(self) -> str:
        interval = f"[{percent(self.low)}, {percent(self.high)}]"
        return f"{percent(self.value)} {interval} of {self.count:,}"


class Estimate(BaseModel):
    """A figure with a 95% interval, in which each input counts as one draw."""

    value: float
    low: float
    high: float


def ratio(parts: Floats | Ints, totals: Floats | Ints, least: float = -math.inf) -> Estimate | None:
    """Estimate sum(parts) / sum(totals), both [inputs]. The interval goes no lower than `least`.

    It is Student's, with the jackknife's error. Where a few inputs make most of the total, it has
    only as many degrees of freedom as those are worth. Fewer than two with a total give None.
    """
    nonzero = (parts != 0) | (totals != 0)
    parts = parts[nonzero].astype(float)
    totals = totals[nonzero].astype(float)
    other_totals = totals.sum() - totals
    if not totals.sum() or not other_totals.all():
        return None
    value = parts.sum() / totals.sum()
    error = np.std((parts.sum() - parts) / other_totals) * math.sqrt(len(totals) - 1)
    worth = np.abs(totals).sum() ** 2 / np.square(totals).sum()  # Kish's effective sample size.
    half_width = stdtrit(max(1, worth - 1), 1 - _TAIL) * error
    return Estimate(value=value, low=max(least, value - half_width), high=value + half_width)


def error_removed(error: Floats, rival: Floats) -> Estimate | None:
    """Estimate the share of the rival's error [inputs] that is gone in `error` [inputs]."""
    share = ratio(rival - error, rival)
    return None if share is None else share.model_copy(update={"high": min(1.0, share.high)})


def score(hits: Bools, inputs: Ints) -> Score | None:
    """Score `hits` [trials], or return None if empty. `inputs` [trials] has each trial's input.

    Trials on one input succeed and fail together, so the bootstrap resamples whole inputs.
    """
    if not len(hits):
        return None
    trials = np.bincount(inputs)
    successes = np.bincount(inputs[hits], minlength=len(trials))[trials > 0]
    trials = trials[trials > 0]
    value = float(hits.mean())
    # Inputs with the same tally are alike, so one multinomial draw is one resample.
    tallies = joint_codes(trials, successes)
    _, first, sizes = np.unique(tallies, return_index=True, return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(trials), sizes / len(trials), _RESAMPLES)
    shares = (draws @ successes[first]) / (draws @ trials[first])
    low, high = np.quantile(shares, [_TAIL, 1 - _TAIL])
    if low == high:
        # Resampling shows no spread when all inputs agree. Use the exact binomial bound on the
        # share of inputs that could behave otherwise and yet all be missing from the sample.
        missed = 1 - _TAIL ** (1 / len(trials))
        low = value * (1 - missed)
        high = value + (1 - value) * missed
    else:  # With few inputs a bootstrap is too narrow, so widen it to at least Clopper–Pearson's.
        won = int(hits.sum())
        lost = int((~hits).sum())
        low = min(low, betaincinv(won, lost + 1, _TAIL))
        high = max(high, betaincinv(won + 1, lost, 1 - _TAIL))
    return Score(value=value, count=len(hits), low=float(low), high=float(high), inputs=len(trials))
