"""What one factor adds to a role scheme on the test inputs, beside a random factor."""

from __future__ import annotations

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
    """Gains are by figure: "r2", and with a decoder, "substitution" and "surgery".

    The random factor has as many values. It is left out if it makes too many pairs to fit.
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
    """`after` has the factor. `joined` gives the roles with any other column in its place."""
    approximator = study.approximator
    old, new = approximator.fit(before), approximator.fit(after)
    found = Addition(
        factor=name,
        values=values,
        before=study.scores(old),
        after=study.scores(new),
        gains=gains(study, old, new),
    )
    seed = approximator.data.seed
    with suppress(TooManyPairsError):
        control = FunctionScheme(lambda parsed: joined(parsed, random_factor(parsed, values, seed)))
        fitted = approximator.fit(control)
        found.random, found.random_gains = study.scores(fitted), gains(study, old, fitted)
    return found


def times(scheme: RoleScheme, parsed: Parsed, column: Column) -> Assignment:
    """Any scheme's roles, divided by a column. In a sum, each summand is."""
    roles = scheme.assign(parsed)
    size = len(column.values)
    used, codes = renumber(roles.codes * size + column.codes, len(roles.roles) * size)
    cells = [(key // size, f"{TIMES}{column.values[key % size]}") for key in used.tolist()]
    summands = (tuple(part + label for part in roles.summands[role]) for role, label in cells)
    labels = tuple(roles.roles[role] + label for role, label in cells)
    return Assignment(labels, codes, parsed.offsets, tuple(summands) if roles.summands else ())


def gains(study: Study, old: Fit, new: Fit) -> dict[str, Estimate]:
    """On the test inputs, as far as they can be measured."""
    test, suite = study.data.splits.test, study.test_suite
    before, after = (test.distances(fit.encode(test)) for fit in (old, new))
    found = {"r2": ratio(before - after, test.spread)}
    if suite and study.may_decode(old.key) and study.may_decode(new.key):
        for name, trials in suite.headline.items():
            if trials.counts.any():
                change = (trials.fails(old).astype(float) - trials.fails(new)) * trials.counts
                parts, totals = (np.bincount(trials.inputs, x) for x in (change, trials.counts))
                found[name] = ratio(parts, totals)
    return {name: gain for name, gain in found.items() if gain is not None}
