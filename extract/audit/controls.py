"""Score one kind of trial, with every control beside it."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import groupby

import numpy as np

from ..arrays import Ints
from ..rules.growth import Grower, rules_of
from ..study import Study
from ..syntax.grammar import Grammar
from ..tpr.fit import Approximation, Fit
from .bench import UNKNOWN, Trials
from .results import (
    HAND_MADE,
    NO_EDIT,
    RANDOM_RULES,
    RANDOM_VECTOR,
    TRUE_ENCODING,
    WRONG_ROLE,
    Figure,
)
from .scores import Score, score

CONTROL_TRIALS = 1500  # Each control decodes a sample of so many. The ceiling uses them all.


def rivals(
    study: Study, own: Approximation, size: int
) -> tuple[dict[str, Approximation], str | None]:
    """The controls that are themselves encoders, and which hand-made scheme is among them."""
    found = {}
    if (wrong := in_wrong_roles(own.fit, study.task.grammar, study.seed)) is not None:
        found[WRONG_ROLE] = Approximation(own.scheme, wrong)
    on_validation = {
        name: study.figures(baseline, "validation", surgery=False)
        for name, baseline in study.baselines.items()
    }
    best = max(
        on_validation,
        key=lambda n: (on_validation[n].substitution, on_validation[n].r2),
        default=None,
    )
    if best is not None:
        found[HAND_MADE] = study.baselines[best]
        best = f"{best} ({on_validation[best].roles} roles)"
    grower = Grower(study.splits.train, study.task, study.hidden, content=False, seed=study.seed)
    found[RANDOM_RULES] = study.fit(rules_of(list(grower.at_random(size)), study.task))
    return found, best


def in_wrong_roles(fit: Fit, grammar: Grammar, seed: int) -> Fit | None:
    """A table in which each role's vectors are those of another role that its words can take.

    The words of a class move together, so a swap is still a clean swap, but in the wrong place.
    """
    random = np.random.default_rng(seed)
    places = sorted({(grammar.class_of(filler), role) for filler, role in fit.pairs})
    wrong = {}
    for name, group in groupby(places, key=lambda place: place[0]):
        roles = [role for _, role in group]
        ring = [roles[index] for index in random.permutation(len(roles))]
        wrong.update({(name, role): ring[index - 1] for index, role in enumerate(ring)})
    if all(role == other for (_, role), other in wrong.items()):
        return None
    rows = np.array([fit.row_of.get((f, wrong[grammar.class_of(f), r]), -1) for f, r in fit.pairs])
    return Fit(fit.pairs, fit.table[rows] * (rows >= 0)[:, None], fit.bias)


def measure(
    name: str, trials: Trials, own: Approximation, others: Mapping[str, Approximation]
) -> tuple[Figure | None, Ints]:
    """The figure, and each trial's output. There is no figure if no edit changes the output."""
    if not len(trials):
        return None, trials.rows
    outputs = trials.outputs(own)
    oracle, counted = trials.bench.oracle, ~trials.unchanged
    correct, network = oracle.correct(trials.targets.inputs), oracle.own(trials.targets.inputs)
    known = counted & (correct != UNKNOWN)
    headline, agreement = (
        trials.score_of(outputs),
        score((outputs == network)[counted], trials.rows[counted]),
    )
    if headline is None or agreement is None:
        return None, outputs
    controls = {
        **_controls(trials.changing.sample(CONTROL_TRIALS), own, others),
        TRUE_ENCODING: trials.score_of(network),
    }
    figure = Figure(
        name=name,
        measure="accuracy" if trials.by_correctness else "agreement",
        score=headline,
        accuracy=score((outputs == correct)[known], trials.rows[known]),
        agreement=agreement,
        unchanged=trials.score_of(outputs, trials.unchanged),
        controls={name: found for name, found in controls.items() if found is not None},
    )
    return figure, outputs


def _controls(
    trials: Trials, own: Approximation, others: Mapping[str, Approximation]
) -> dict[str, Score | None]:
    start = trials.start(own)
    noise = np.random.default_rng(trials.bench.seed).normal(size=start.shape).astype(np.float32)
    noise *= (np.linalg.norm(trials.build(own) - start, axis=1) / np.linalg.norm(noise, axis=1))[
        :, None
    ]
    return {
        NO_EDIT: trials.score_of(trials.decode(start)),
        RANDOM_VECTOR: trials.score_of(trials.decode(start + noise)),
        **{name: trials.score(other) for name, other in others.items()},
    }
