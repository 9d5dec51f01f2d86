"""Score one kind of trial, with every control beside it."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import groupby

import numpy as np

from ..data.corpus import Assignment
from ..features.parsed import Parsed
from ..fit.approximation import Approximation
from ..fit.approximator import Approximator
from ..schemes.scheme import FunctionScheme, RoleScheme
from ..support.arrays import Ints, renumber
from ..tasks.grammars.grammar import Grammar
from .answer_key import NO_ANSWER
from .intervals import Score, score
from .logits import logit_scores
from .results import (
    HAND_MADE,
    NO_EDIT,
    RANDOM_RULES,
    RANDOM_VECTOR,
    TRUE_ENCODING,
    WRONG_ROLE,
    TrialScores,
)
from .suite import NULL_TRIALS
from .trials import Trials


def rivals(
    own: Approximation,
    baseline: Approximation,
    random_rules: RoleScheme | None,
    approximator: Approximator,
) -> dict[str, Approximation]:
    """The controls that are themselves encoders."""
    data = approximator.data
    found = {
        WRONG_ROLE: in_wrong_roles(own, data.task.grammar, data.seed),
        HAND_MADE: baseline,
        RANDOM_RULES: None if random_rules is None else approximator.fit(random_rules),
    }
    return {name: fit for name, fit in found.items() if fit is not None}


def in_wrong_roles(own: Approximation, grammar: Grammar, seed: int) -> Approximation | None:
    """The same fit, with each role replaced by another that the word's class takes.

    The words of a class move together, so a swap is still a clean swap, but in the wrong place.
    """
    random = np.random.default_rng(seed)
    places = sorted({(grammar.class_of(filler), role) for filler, role in own.bindings.pairs})
    wrong: dict[tuple[str, str], str] = {}
    for name, group in groupby(places, key=lambda place: place[0]):
        roles = [role for _, role in group]
        ring = [roles[index] for index in random.permutation(len(roles))]
        wrong.update({(name, role): ring[index - 1] for index, role in enumerate(ring)})
    if all(role == other for (_, role), other in wrong.items()):
        return None

    def assign(parsed: Parsed) -> Assignment:
        roles, classes = own.scheme.assign(parsed), parsed.column("class")
        sums = roles.summands or tuple((role,) for role in roles.roles)
        keys = classes.codes.astype(np.int64) * len(sums) + roles.codes
        used, codes = renumber(keys, len(classes.values) * len(sums))
        moved = tuple(
            tuple(wrong.get((str(classes.values[kind]), role), role) for role in sums[code])
            for kind, code in (divmod(int(key), len(sums)) for key in used)
        )
        return Assignment(tuple(map("+".join, moved)), codes, parsed.offsets, moved)

    return Approximation(FunctionScheme(assign), own.bindings)


def measure(
    name: str, trials: Trials, own: Approximation, others: Mapping[str, Approximation]
) -> tuple[TrialScores | None, Ints]:
    """The figure, and each trial's output. There is no figure if no edit changes the output."""
    if not len(trials):
        return None, trials.rows
    outputs = trials.outputs(own)
    answer_key, counted = trials.suite.answer_key, ~trials.unchanged
    correct, network = answer_key.correct(trials.targets.inputs), trials.unpatched
    known = counted & (correct != NO_ANSWER)
    headline, agreement = (
        trials.score_of(outputs),
        score((outputs == network)[counted], trials.rows[counted]),
    )
    if headline is None or agreement is None:
        return None, outputs
    few = trials.changing.sample(trials.suite.allowance.controls(len(trials)))
    controls = {**_controls(few, own, others), TRUE_ENCODING: trials.score_of(trials.ceiling)}
    is_new = np.array([w not in trials.suite.training_inputs for w in trials.targets.inputs])
    figure = TrialScores(
        name=name,
        measure="accuracy" if trials.by_correctness else "agreement",
        score=headline,
        accuracy=score((outputs == correct)[known], trials.rows[known]),
        agreement=agreement,
        unchanged=trials.score_of(outputs, trials.unchanged),
        outside_training=trials.score_of(outputs, counted & is_new),
        controls={name: found for name, found in controls.items() if found is not None},
        unpatched=trials.score_of(network) if answer_key.network.resumes else None,
        logits=logit_scores(few, own) if answer_key.network.has_logits else None,
        unknown=trials.unknown(own),
    )
    return figure, outputs


def _controls(
    trials: Trials, own: Approximation, others: Mapping[str, Approximation]
) -> dict[str, Score | None]:
    rival = {name: trials.score(other) for name, other in others.items() if name == HAND_MADE}
    trials = trials.sample(NULL_TRIALS)
    start, built = trials.intervention.start(own), trials.intervention.states(own)
    sizes = np.linalg.norm(built - start, axis=1)
    noise = np.random.default_rng(trials.suite.seed).normal(size=start.shape).astype(np.float32)
    noise *= (sizes / np.linalg.norm(noise, axis=1))[:, None]
    scores = {
        NO_EDIT: trials.score_of(trials.decode(start)),
        RANDOM_VECTOR: trials.score_of(trials.decode(start + noise)),
        **{name: rival.get(name) or trials.score(other) for name, other in others.items()},
    }
    if wrong := others.get(WRONG_ROLE):
        # A class with one role has no wrong one, and there the control would be the edit itself.
        gaps = np.linalg.norm(trials.intervention.states(wrong) - built, axis=1)
        moved = trials.targets.by_input(gaps) > 1e-3 * trials.targets.by_input(sizes)
        scores[WRONG_ROLE] = trials.score_of(trials.outputs(wrong), moved)
    return scores
