"""What every way of fitting has in common: an assignment and states go in, bindings come out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from ...data.corpus import Assignment, Pair
from ...stats.ridge import sketched
from ...support.arrays import Floats
from ..features.parsed import Parsed
from ..schemes.scheme import RoleScheme

SKETCH_WIDTH = 32  # A narrower sketch is quicker to fit, but its errors are noisier.


class Bindings(Protocol):
    """A vector for each (filler, role) pair, and a bias: what a fit gives."""

    @property
    def pairs(self) -> Sequence[Pair]: ...

    @property
    def parameters(self) -> int: ...

    def biases(self, parsed: Parsed) -> Floats:
        """Return the states [states, d] as they would be with no binding in them."""

    def knows(self, pair: Pair) -> bool:
        """Tell whether a pair's vector was fitted. If not, it is predicted or there is none."""

    def lacks(self, pair: Pair, kind: str, /) -> str:
        """Name the word, role or kind of token that training never showed, or else give ""."""

    def vectors(self, pairs: Sequence[Pair]) -> Floats:
        """Return the vectors [pairs, d] of pairs that the fit knows."""

    def predict(self, parsed: Parsed, roles: Assignment) -> Floats:
        """Predict the states [states, d], leaving out any binding that has no vector."""


@dataclass(frozen=True, eq=False)
class AssignedStates:
    """Some inputs' states, with the roles that a scheme gives their words."""

    parsed: Parsed
    scheme: RoleScheme

    @cached_property
    def assignment(self) -> Assignment:
        return self.scheme.assign(self.parsed)

    @property
    def states(self) -> Floats:
        """The network's real states [states, d]."""
        return self.parsed.encodings


class Fitter(Protocol):
    """A way to fit bindings to states, once the roles are given."""

    def fit(self, train: AssignedStates, validation: AssignedStates) -> Bindings:
        """Fit the vectors to `train`. `validation` may choose a size or a penalty."""

    def rough(self, train: Parsed, validation: Parsed) -> Fitter:
        """Return a quicker fitter for these inputs, which is good enough to compare schemes."""

    def has_room(self, parsed: Parsed, roles: Assignment) -> bool:
        """Tell whether these roles are few enough for a search to fit."""


def sketch_of(parsed: Parsed) -> Parsed:
    """Project the states onto a few random axes, which keeps squared errors in proportion."""
    return parsed.with_encodings(sketched(parsed.encodings, SKETCH_WIDTH))


def mean_squared_error(encodings: Floats, predicted: Floats) -> float:
    return float(np.mean(np.square(encodings - predicted, dtype=np.float64)))


def r_squared(parsed: Parsed, predicted: Floats) -> float:
    """Return the share of the states' variance that is explained, or NaN if they have none."""
    total = float(parsed.spread.sum())
    return 1 - float(parsed.distances(predicted).sum()) / total if total else math.nan


def unexplained_shares(parsed: Parsed, predicted: Floats) -> Floats:
    """Return each input's part [inputs] of 1 − R². With no variance, give the plain errors."""
    return parsed.distances(predicted) / (parsed.spread.sum() or 1)
