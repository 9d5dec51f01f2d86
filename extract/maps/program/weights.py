"""Fit the weights of some rules to what the model predicts, and to how a patch changes that."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ...support.arrays import Bools, Floats

_PENALTY = 0.01  # On each squared weight. It keeps a table's rare entries finite.
_MOST_STEPS = 100


class Feature(NamedTuple):
    """What a rule gives with a weight of 1, with the patches and without: [2, trials, answers].

    For a table it is [2, trials, keys], and the weights are [keys, answers].
    """

    values: Floats
    keys: Sequence[str] | None = None

    def scores(self, weights: Floats) -> Floats:
        return self.values * weights if self.keys is None else self.values @ weights

    def slope(self, errors: Floats) -> Floats:
        """Turn a loss's slope for the scores [2, trials, answers] into that for the weights."""
        if self.keys is None:
            return np.asarray(np.vdot(self.values, errors))
        return np.asarray(np.concatenate(self.values).T @ np.concatenate(errors))


class Objective:
    """The KL divergence of a program's prediction from the model's, taken in two ways.

    One is of the program's own scores. In the other, its change in scores is added to the logits
    `before` the patch. Only the trials that are `counted` [trials] enter.
    """

    def __init__(self, before: Floats, real: Floats, counted: Bools) -> None:
        self._before = before
        self._logs = log_softmax(real, axis=1)
        self._chances = np.exp(self._logs)
        self._weights = counted[:, None].astype(np.float32)

    def _predicted(self, scores: Floats) -> Floats:
        """[2, trials, answers]: both log-probabilities, from the scores with and without patch."""
        both = np.stack([scores[0], self._before + scores[0] - scores[1]])
        return np.asarray(log_softmax(both, axis=2))

    def loss(self, scores: Floats) -> float:
        return self._divergence(self._predicted(scores))

    def _divergence(self, predicted: Floats) -> float:
        return float((self._weights * self._chances * (self._logs - predicted)).sum())

    def errors(self, scores: Floats) -> tuple[Floats, Floats]:
        """Give the loss's slope and its curvature, for each of the two kinds of prediction."""
        chances = np.exp(self._predicted(scores))
        return self._slope(chances), self._weights * chances * (1 - chances)

    def _slope(self, chances: Floats) -> Floats:
        return self._weights * (chances - self._chances)

    def promise(self, feature: Feature, errors: tuple[Floats, Floats]) -> float:
        """Estimate what a further feature would gain, by one step of Newton's method."""
        slope, curvature = errors
        both = feature._replace(values=np.stack([feature.values[0], np.subtract(*feature.values)]))
        squared = both._replace(values=both.values**2)
        return float(np.sum(both.slope(slope) ** 2 / (squared.slope(curvature) + _PENALTY)) / 2)

    def fit(self, rules: Sequence[Feature]) -> tuple[list[Floats], Floats]:
        """Give each answer's constant and each rule's weights, and the scores."""
        features = [Feature(np.ones((2, len(self._before), 1), np.float32), [""]), *rules]
        answers = self._before.shape[1]
        shapes = [() if f.keys is None else (len(f.keys), answers) for f in features]
        ends = np.cumsum([int(np.prod(shape)) for shape in shapes])
        # Each weight is scaled by its curvature, or the rare ones would take many steps.
        even = np.full((2, *self._before.shape), 1 / answers, np.float32) * self._weights
        bends = [f._replace(values=f.values**2).slope(even).ravel() for f in features]
        scales = 1 / np.sqrt(np.concatenate(bends) + 1)

        def split(point: Floats) -> list[Floats]:
            flat = np.split((point * scales).astype(np.float32), ends[:-1])
            return [part.reshape(shape) for part, shape in zip(flat, shapes, strict=True)]

        def scores_at(point: Floats) -> Floats:
            each = zip(features, split(point), strict=True)
            return np.asarray(sum(feature.scores(weights) for feature, weights in each))

        def loss_and_slope(point: Floats) -> tuple[float, Floats]:
            predicted = self._predicted(scores_at(point))
            own, changed = self._slope(np.exp(predicted))
            errors = np.stack([own + changed, -changed])
            slope = np.concatenate([feature.slope(errors).ravel() for feature in features])
            weights = point * scales
            loss = self._divergence(predicted) + _PENALTY * float(weights @ weights) / 2
            return loss, (slope + _PENALTY * weights) * scales

        options = {"maxiter": _MOST_STEPS, "ftol": 1e-5}
        start = np.zeros(ends[-1])
        best = minimize(loss_and_slope, start, jac=True, method="L-BFGS-B", options=options).x  # type: ignore[call-overload]
        return split(best), scores_at(best)
