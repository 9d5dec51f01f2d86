"""What one factor adds to a role scheme on the test inputs, beside a random factor."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from pydantic import BaseModel, Field

from ..corpus.corpus import Assignment
from ..rules.formulas.labels import TIMES
from ..support.arrays import Floats, Ints
from ..support.records import Record
from ..syntax.parsed import Column, Parsed
from ..syntax.shape import Shape
from ..tpr.approximation import Approximation
from ..tpr.approximator import Approximator
from ..tpr.counts import renumber
from ..tpr.schemes import FunctionScheme, RoleScheme
from ..tpr.table import TooManyPairsError
from .scorer import FitScores, Scorer

_RESAMPLES = 1000


class Gain(BaseModel):
    """The change in a figure, with a 95% interval from resampling the test inputs."""

    value: float
    low: float
    high: float


class Addition(Record):
    """Gains are by figure: "r2", and with a decoder, "substitution" and "surgery".

    The random factor has as many values. It is left out if it makes too many pairs to fit.
    """

    factor: str
    values: int
    before: FitScores
    after: FitScores
    gains: dict[str, Gain]
    random: FitScores | None = None
    random_gains: dict[str, Gain] = Field(default_factory=dict)


def addition(
    approximator: Approximator,
    scorer: Scorer,
    before: RoleScheme,
    joined: Callable[[Parsed, Column], Assignment],
    after: RoleScheme,
    *,
    name: str,
    values: int,
) -> Addition:
    """`after` has the factor. `joined` gives the roles with any other column in its place."""
    old, new = approximator.fit(before), approximator.fit(after)
    found = Addition(
        factor=name,
        values=values,
        before=scorer.scores(old, "test"),
        after=scorer.scores(new, "test"),
        gains=_gains(scorer, old, new),
    )
    seed = approximator.data.seed
    with suppress(TooManyPairsError):
        control = FunctionScheme(lambda parsed: joined(parsed, _random(parsed, values, seed)))
        fitted = approximator.fit(control)
        found.random, found.random_gains = (
            scorer.scores(fitted, "test"),
            _gains(scorer, old, fitted),
        )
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


def _random(parsed: Parsed, values: int, seed: int) -> Column:
    """A value drawn for each place in each sequence of word classes, so that swaps keep it."""

    def drawn(shape: Shape) -> list[str]:
        key = zlib.crc32(" ".join(shape.classes).encode())
        return list(
            map(str, np.random.default_rng([seed, key]).integers(values, size=shape.root.end))
        )

    roles = parsed.by_shape(drawn)
    return Column(roles.roles, roles.codes)


def _gains(scorer: Scorer, old: Approximation, new: Approximation) -> dict[str, Gain]:
    test, suite = scorer.data.splits.test, scorer.test_suite
    errors = [
        np.square(test.encodings - fit.encode(test), dtype=float).sum(1) for fit in (old, new)
    ]
    spread = np.square(test.encodings - test.encodings.mean(axis=0), dtype=float).sum(axis=1)
    gains = {"r2": _ratio(errors[0] - errors[1], spread)}
    kinds = {"substitution": suite.substitution, "surgery": suite.typical_chain} if suite else {}
    for name, trials in kinds.items():
        if len(trials) and (counted := ~trials.unchanged).any():
            was, now = (trials.outputs(fit) == trials.expected for fit in (old, new))
            change = (now.astype(float) - was) * counted
            gains[name] = _ratio(
                np.bincount(trials.rows, change), np.bincount(trials.rows, counted)
            )
    return gains


def _ratio(changes: Floats | Ints, totals: Floats | Ints) -> Gain:
    """Both have a number for each input."""
    if not totals.any():
        return Gain(value=0, low=0, high=0)
    changes, totals, random = changes[totals > 0], totals[totals > 0], np.random.default_rng(0)
    draws = (random.integers(len(totals), size=len(totals)) for _ in range(_RESAMPLES))
    low, high = np.quantile([changes[d].sum() / totals[d].sum() for d in draws], [0.025, 0.975])
    return Gain(value=changes.sum() / totals.sum(), low=low, high=high)
