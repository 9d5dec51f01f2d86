"""Rate formulas without running the model.

A formula is fitted to the states alone. Its loss on a validation edit is its error along that
edit's gradient.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...stats.halving import Loss
from ...stats.ridge import LEAST_PENALTY
from ...support.arrays import Floats
from ..patching.patches import Slopes
from ..prompts.prompt import Pair
from ..roles.terms import Sum
from ..settings import MapSettings
from .fit import CACHED_TERMS, Fitter, SiteFit

_CACHED_BYTES = 2**28  # For the solved regressions, which all layers of a position share.


class Target(NamedTuple):
    """What a formula must explain at one site."""

    states: Floats  # [prompts, width]
    slopes: Slopes
    along: Floats  # [prompts, gradients]: each centred state along each gradient.

    def loss(self, changes: Floats) -> Loss:
        """Rate the changes that a formula makes along the gradients [edits, gradients].

        One direction samples an edit's error poorly. So the loss averages the squared error along
        the edit's own gradient with that along all gradients, each as a share of the whole.
        """
        _, wanted, weights = self.slopes
        errors = np.square(changes - wanted)
        whole = weights @ np.square(wanted).sum(axis=1)
        return Loss((errors.diagonal() + weights * errors.sum(axis=1) / whole) / 2)

    @property
    def nothing(self) -> Loss:
        """The loss of no formula."""
        return self.loss(np.zeros_like(self.slopes.wanted))


class Rating(NamedTuple):
    """A formula's loss, under the ridge penalty that suits it best."""

    loss: Loss
    penalty: float


class Rater:
    """Rates and fits formulas at one position, for any layer. `pairs` are the validation edits."""

    def __init__(self, fitter: Fitter, pairs: Sequence[Pair], settings: MapSettings) -> None:
        self.fitter = fitter
        self.pairs = pairs
        self._penalties = (LEAST_PENALTY, settings.noisy_penalty)
        bytes_per_sum = 4 * len(self._penalties) * len(fitter.prompts) * max(1, len(pairs))
        self._influences = lru_cache(_CACHED_BYTES // bytes_per_sum)(self._solve_influences)
        self.edits = lru_cache(CACHED_TERMS)(lambda term: fitter.design(term)[0].of_edits(pairs))

    def target(self, states: Floats, slopes: Slopes) -> Target:
        # Remove what differs between families, but keep the overall mean for the fit's bias.
        states = self.fitter.centred(states) + states.mean(axis=0)
        along = (states - states.mean(axis=0)) @ slopes.gradients.T
        return Target(states, slopes, along.astype(np.float32))

    def _solve_influences(self, terms: Sum) -> list[Floats]:
        """For each penalty, weigh each state in each edit's fitted change: [prompts, edits].

        Ridge regression is linear in the states, so these weights serve every layer.
        """
        edits = np.hstack([self.edits(term) for term in terms])
        ridge = self.fitter.ridge(terms)
        return [ridge.influence(edits, penalty).astype(np.float32) for penalty in self._penalties]

    def rated(self, terms: Sum, target: Target) -> Rating:
        ratings = (
            Rating(target.loss(influence.T @ target.along), penalty)
            for influence, penalty in zip(self._influences(terms), self._penalties, strict=True)
        )
        return min(ratings, key=lambda rating: rating.loss.value)

    def fitted(self, terms: Sum, target: Target) -> SiteFit:
        return self.fitter.fit(terms, target.states, self.rated(terms, target).penalty)

    def projected(self, terms: Sum, target: Target) -> SiteFit:
        """Fit a formula to the states along the gradients."""
        return self.fitter.fit(terms, target.along, self.rated(terms, target).penalty)
