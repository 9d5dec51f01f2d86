"""Scores on a model's logits, at the first token in which the two expected outputs differ."""

from functools import partial

import numpy as np

from ...data.corpus import Words
from ...stats.intervals import Estimate, ratio
from ...support.arrays import Floats
from ..fit.fit import Fit
from .results import LogitScores
from .trials import Trials


def logit_scores(trials: Trials, fit: Fit) -> LogitScores:
    """Score the fit's patches by KL divergence, and surgery also by the logit difference."""
    key = trials.answer_key
    intervention = trials.intervention
    originals = intervention.originals
    edited = trials.edited.inputs
    # Substitution has no old output to differ from, so it is scored at the first token.
    rivals: list[tuple[Words, Words]] = [((), key.output(new)) for new in trials.expected]
    if intervention.is_surgery:
        expected = zip(trials.expected_before, trials.expected, strict=True)
        rivals = [(key.output(old), key.output(new)) for old, new in expected]
    asked = list(zip(originals, edited, strict=True))
    true_states = key.true_states(edited)
    target, target_lead = key.network.logits(true_states, edited, rivals, asked)
    by_input = partial(np.bincount, trials.inputs)

    def patched(states: Floats) -> tuple[Estimate | None, Floats]:
        """Return the mean KL from the target, and the new output's lead over the old [trials]."""
        log_probabilities, lead = key.network.logits(states, originals, rivals, asked)
        kl = (np.exp(target) * np.nan_to_num(target - log_probabilities)).sum(axis=1).clip(0)
        return ratio(by_input(kl), np.bincount(trials.inputs), least=0), lead

    start, built = intervention.start(fit), intervention.states(fit)
    is_lacking = np.isin(trials.edited.input_of_state, list(intervention.unknown(fit)))
    built[is_lacking] = start[is_lacking]  # Such a trial fails: it recovers nothing.
    divergence, lead = patched(built)
    unedited, old_lead = patched(start)
    scores = LogitScores(count=len(trials), divergence=divergence, divergence_unedited=unedited)
    if intervention.is_surgery:
        scores.divergence_ceiling, ceiling_lead = patched(true_states)
        whole = by_input(target_lead - old_lead)
        if whole.sum() > 0:  # Otherwise the edits do not move the model towards their outputs.
            scores.recovered = ratio(by_input(lead - old_lead), whole)
            scores.recovered_ceiling = ratio(by_input(ceiling_lead - old_lead), whole)
    return scores
