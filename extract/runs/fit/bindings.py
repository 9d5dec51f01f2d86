"""What every way of fitting has in common: an assignment and states go in, bindings come out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from ...data.corpus import Assignment, Pair
from ...support.arrays import Floats
from ..features.parsed import Parsed
from ..schemes.scheme import RoleScheme


class Bindings(Protocol):
    """A vector for each (filler, role) pair, and a bias: what a fit gives."""

    @property
    def pairs(self) -> Sequence[Pair]: ...

    @property
    def parameters(self) -> int: ...

    def biases(self, parsed: Parsed) -> Floats:
        """[states, d]: the states with no binding in them."""

    def knows(self, pair: Pair) -> bool:
        """Whether its vector was fitted. Others are predicted, unless the fit `lacks` something."""

    def lacks(self, pair: Pair, kind: str, /) -> str:
        """What training never showed in states of this kind, if that leaves the pair no vector."""

    def vectors(self, pairs: Sequence[Pair]) -> Floats: ...

    def predict(self, parsed: Parsed, roles: Assignment) -> Floats:
        """[states, d]. A binding with no vector is left out: `unknown_bindings` finds those."""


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
        """[states, d]"""
        return self.parsed.encodings


class Fitter(Protocol):
    def fit(self, train: AssignedStates, validation: AssignedStates) -> Bindings:
        """The vectors are fitted to `train`. `validation` may choose a size or a penalty."""

    def rough(self, train: Parsed, validation: Parsed) -> Fitter:
        """A quicker fitter for these inputs, which is good enough to compare schemes."""

    def has_room(self, parsed: Parsed, roles: Assignment) -> bool:
        """Whether these roles are few enough for a search to fit."""


def mean_squared_error(encodings: Floats, predicted: Floats) -> float:
    return float(np.mean(np.square(encodings - predicted, dtype=np.float64)))


def r_squared(parsed: Parsed, predicted: Floats) -> float:
    """The share of the states' variance that is explained, summed over all dimensions.

    It is NaN where they have none, as in a split of one input.
    """
    total = float(parsed.spread.sum())
    return 1 - float(parsed.distances(predicted).sum()) / total if total else math.nan
