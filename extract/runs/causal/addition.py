"""What one factor adds to a role scheme on the test inputs, beside a random factor."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from pydantic import Field

from ...data.corpus import Assignment
from ...stats.intervals import Estimate, ratio
from ...support.arrays import renumber
from ...support.records import Record
from ..features.parsed import Column, Parsed
from ..fit.fit import Fit
from ..fit.table import TooManyPairsError
from ..schemes.labels import TIMES
from ..schemes.scheme import FunctionScheme, RoleScheme
from .controls import random_factor
from .study import FitScores, Study


class Addition(Record):
    """A scheme's scores before and after a factor is added, and with a random factor instead.

    The keys of the gains are "r2", and with a decoder, "substitution" and "surgery". The random
    factor has as many values as the real one. It is left out if it makes too many pairs to fit.
    """

    factor: str
    values: int
    before: FitScores
    after: FitScores
    gains: dict[str, Estimate]
    random: FitScores | None = None
    random_gains: dict[str, Estimate] = Field(default_factory=dict)


def addition(
    study: Study,
    before: RoleScheme,
    joined: Callable[[Parsed, Column], Assignment],
    after: RoleScheme,
    *,
    name: str,
    values: int,
) -> Addition:
    """Score `after`, which has the factor, against `before`, and do the same for a random factor.

    `joined(parsed, column)` returns the roles that `before` gives with `column` as the factor.
    """
    old, new = study.scheme_fitter.fit(before), study.scheme_fitter.fit(after)
    result = Addition(
        factor=name,
        values=values,
        before=study.scores(old),
        after=study.scores(new),
        gains=gains(study, old, new),
    )
    seed = study.data.seed
    with suppress(TooManyPairsError):
        control = FunctionScheme(lambda parsed: joined(parsed, random_factor(parsed, values, seed)))
        fitted = study.scheme_fitter.fit(control)
        result.random = study.scores(fitted)
        result.random_gains = gains(study, old, fitted)
    return result


def times(scheme: RoleScheme, parsed: Parsed, column: Column) -> Assignment:
    """Split each of a scheme's roles, and each summand of a role, by the value of a column."""
    roles = scheme.assign(parsed)
    size = len(column.values)
    used, codes = renumber(roles.codes * size + column.codes, len(roles.roles) * size)
    cells = [(key // size, f"{TIMES}{column.values[key % size]}") for key in used.tolist()]
    summands = (tuple(part + label for part in roles.summands[role]) for role, label in cells)
    labels = tuple(roles.roles[role] + label for role, label in cells)
    return Assignment(labels, codes, parsed.offsets, tuple(summands) if roles.summands else ())


def gains(study: Study, old: Fit, new: Fit) -> dict[str, Estimate]:
    """Estimate how far `new` beats `old` on the test inputs, in each figure that is measurable."""
    test = study.data.splits.test
    old_error, new_error = (test.distances(fit.encode(test)) for fit in (old, new))
    by_figure = {"r2": ratio(old_error - new_error, test.spread)}
    if study.test_suite and study.may_decode(old.key) and study.may_decode(new.key):
        for name, trials in study.test_suite.headline.items():
            if trials.is_scored.any():
                mended = trials.fails(old).astype(float) - trials.fails(new)
                by_input = np.bincount(trials.inputs, np.where(trials.is_scored, mended, 0))
                by_figure[name] = ratio(by_input, np.bincount(trials.inputs, trials.is_scored))
    return {name: gain for name, gain in by_figure.items() if gain is not None}
