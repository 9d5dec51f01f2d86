"""Score one kind of trial, with every control beside it."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import groupby

import numpy as np

from ..arrays import Ints
from ..corpus.corpus import Assignment
from ..rules.growth import rules_of
from ..study import Study
from ..syntax.grammar import Grammar
from ..syntax.parsed import Column, Parsed
from ..tpr.fit import Approximation, pairs_of
from ..tpr.schemes import Scheme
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
    if (wrong := in_wrong_roles(own, study.task.grammar, study.seed)) is not None:
        found[WRONG_ROLE] = wrong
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
    found[RANDOM_RULES] = study.fit(rules_of(list(study.grower.at_random(size)), study.task))
    return found, best


def in_wrong_roles(own: Approximation, grammar: Grammar, seed: int) -> Approximation | None:
    """The same fit, with each role replaced by another that the word's class takes.

    The words of a class move together, so a swap is still a clean swap, but in the wrong place.
    """
    random = np.random.default_rng(seed)
    places = sorted({(grammar.class_of(filler), role) for filler, role in own.fit.pairs})
    wrong = {}
    for name, group in groupby(places, key=lambda place: place[0]):
        roles = [role for _, role in group]
        ring = [roles[index] for index in random.permutation(len(roles))]
        wrong.update({(name, role): ring[index - 1] for index, role in enumerate(ring)})
    if all(role == other for (_, role), other in wrong.items()):
        return None

    def assign(parsed: Parsed) -> Assignment:
        pairs, numbers = pairs_of(parsed, own.scheme.assign(parsed))
        moved = [wrong.get((grammar.class_of(filler), role), role) for filler, role in pairs]
        return parsed.as_roles(Column.of(moved, numbers))

    return Approximation(Scheme(assign), own.fit)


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
    is_new = np.array([w not in trials.bench.training_inputs for w in trials.targets.inputs])
    figure = Figure(
        name=name,
        measure="accuracy" if trials.by_correctness else "agreement",
        score=headline,
        accuracy=score((outputs == correct)[known], trials.rows[known]),
        agreement=agreement,
        unchanged=trials.score_of(outputs, trials.unchanged),
        outside_training=trials.score_of(outputs, counted & is_new),
        controls={name: found for name, found in controls.items() if found is not None},
    )
    return figure, outputs


def _controls(
    trials: Trials, own: Approximation, others: Mapping[str, Approximation]
) -> dict[str, Score | None]:
    start, built = trials.start(own), trials.build(own)
    sizes = np.linalg.norm(built - start, axis=1)
    noise = np.random.default_rng(trials.bench.seed).normal(size=start.shape).astype(np.float32)
    noise *= (sizes / np.linalg.norm(noise, axis=1))[:, None]
    scores = {
        NO_EDIT: trials.score_of(trials.decode(start)),
        RANDOM_VECTOR: trials.score_of(trials.decode(start + noise)),
        **{name: trials.score(other) for name, other in others.items()},
    }
    if wrong := others.get(WRONG_ROLE):
        # A class with one role has no wrong one, and there the control would be the edit itself.
        moved = np.linalg.norm(trials.build(wrong) - built, axis=1) > 1e-3 * sizes
        scores[WRONG_ROLE] = trials.score_of(trials.outputs(wrong), moved)
    return scores
