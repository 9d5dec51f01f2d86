"""Scores on a model's logits, at the first token in which the two expected outputs differ."""

from __future__ import annotations

from itertools import repeat

import numpy as np

from ...stats.intervals import Estimate, ratio
from ...support.arrays import Floats
from ..fit.fit import Fit
from .results import LogitScores
from .trials import Trials


def logit_scores(trials: Trials, own: Fit) -> LogitScores:
    """Substitution has one expected output, so it is scored at the first token, by KL alone."""
    key, intervention = trials.answer_key, trials.intervention
    originals, edited = intervention.originals, trials.edited.inputs
    after = [*map(key.output, trials.expected)]
    before = map(key.output, trials.expected_before) if intervention.is_surgery else repeat(())
    rivals = list(zip(before, after, strict=False))
    true_states, asked = key.true_states(edited), list(zip(originals, edited, strict=True))
    wanted, new_lead = key.network.logits(true_states, edited, rivals, asked)
    inputs = np.bincount(trials.inputs)

    def patched(states: Floats) -> tuple[Estimate | None, Floats]:
        found, lead = key.network.logits(states, originals, rivals, asked)
        divergence = (np.exp(wanted) * np.nan_to_num(wanted - found)).sum(axis=1).clip(0)
        return ratio(np.bincount(trials.inputs, divergence), inputs, least=0), lead

    start, built = intervention.start(own), intervention.states(own)
    is_lacking = np.isin(trials.edited.input_of_state, list(intervention.unknown(own)))
    built[is_lacking] = start[is_lacking]  # Such a trial fails: it recovers nothing.
    (divergence, lead), (unedited, old_lead) = map(patched, (built, start))
    scores = LogitScores(count=len(trials), divergence=divergence, divergence_unedited=unedited)
    if intervention.is_surgery:
        scores.divergence_ceiling, true_lead = patched(true_states)
        whole = np.bincount(trials.inputs, new_lead - old_lead)
        if whole.sum() > 0:  # Otherwise the edits do not move the model towards their outputs.
            scores.recovered, scores.recovered_ceiling = (
                ratio(np.bincount(trials.inputs, each - old_lead), whole)
                for each in (lead, true_lead)
            )
    return scores
