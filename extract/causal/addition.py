"""What one factor adds to a role scheme on the test inputs, beside a random factor."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from pydantic import Field

from ..data.corpus import Assignment
from ..features.parsed import Column, Parsed
from ..fit.approximation import Approximation
from ..fit.approximator import Approximator
from ..fit.table import TooManyPairsError
from ..networks.budget import BudgetSpentError
from ..schemes.formulas.labels import TIMES
from ..schemes.scheme import FunctionScheme, RoleScheme
from ..support.arrays import renumber
from ..support.records import Record
from ..tasks.grammars.shape import Shape
from .intervals import Estimate, ratio
from .scorer import FitScores, Scorer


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
        gains=gains(scorer, old, new),
    )
    seed = approximator.data.seed
    with suppress(TooManyPairsError):
        control = FunctionScheme(lambda parsed: joined(parsed, _random(parsed, values, seed)))
        fitted = approximator.fit(control)
        found.random, found.random_gains = (
            scorer.scores(fitted, "test"),
            gains(scorer, old, fitted),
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


def gains(scorer: Scorer, old: Approximation, new: Approximation) -> dict[str, Estimate]:
    """On the test inputs, as far as they can be measured."""
    test, suite = scorer.data.splits.test, scorer.test_suite
    before, after = (test.distances(fit.encode(test)) for fit in (old, new))
    found = {"r2": ratio(before - after, test.spread)}
    kinds = {"substitution": suite.substitution, "surgery": suite.typical_chain} if suite else {}
    for name, trials in kinds.items():
        with suppress(BudgetSpentError):
            if len(trials) and (counted := ~trials.unchanged).any():
                was, now = (trials.outputs(fit) == trials.expected for fit in (old, new))
                change = np.bincount(trials.rows, (now.astype(float) - was) * counted)
                found[name] = ratio(change, np.bincount(trials.rows, counted))
    return {name: gain for name, gain in found.items() if gain is not None}
