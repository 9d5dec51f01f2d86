"""Where surgery fails: by rule, role and word class, and in the shortest cases."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

import numpy as np

from ..networks.budget import BudgetSpentError
from ..rules.formulas.search import MAX_FACTORS
from ..support.arrays import Bools, Ints
from ..tpr.approximation import Approximation
from ..tpr.approximator import Approximator
from .intervals import Score
from .results import Failure, RuleEffect, Slice
from .suite import TrialSuite
from .trials import Trials

ABLATION_TRIALS = 1200
_SHOWN_FAILURES = 10
_SUSPECT_FAILURES = 0.05  # A suspect fails at least this often, and more often than the average.


def by_swapped_word(
    trials: Trials, outputs: Ints, names: Sequence[object], codes: Ints
) -> list[Slice]:
    """Single swaps by a property of the new word. `codes` has it for each word of the targets."""
    of_swap = codes[_swapped_words(trials)]
    slices = [
        Slice(name=str(name), score=found)
        for code, name in enumerate(names)
        if (found := trials.score_of(outputs, (of_swap == code) & ~trials.unchanged))
    ]
    return sorted(slices, key=lambda part: part.score.value)


def _swapped_words(trials: Trials) -> Ints:
    return trials.targets.word_at(np.arange(len(trials)), trials.positions)


def rule_effects(
    own: Approximation, approximator: Approximator, suite: TrialSuite
) -> list[RuleEffect]:
    """For each part of the scheme: how its words fare, and what is lost without it."""
    parts, swaps = own.scheme.parts(), suite.swaps(1)
    if not parts or not len(swaps) or (suite.is_budgeted and len(parts) > MAX_FACTORS):
        return []
    fired = own.scheme.fired(suite.parsed)
    try:
        substituted, swapped = suite.substitution.outputs(own), swaps.outputs(own)
    except BudgetSpentError:
        return []
    before = fired[suite.parsed.word_at(swaps.rows, swaps.positions)]
    after = own.scheme.fired(swaps.targets)[_swapped_words(swaps)]
    samples = [
        trials.sample(ABLATION_TRIALS) for trials in (suite.substitution, suite.typical_chain)
    ]

    def figures(approximation: Approximation) -> list[float | None]:
        fit = approximation.r_squared(suite.parsed)
        return [fit, *(trials.share(approximation) for trials in samples)]

    whole = figures(own)
    effects = []
    for index, part in enumerate(parts):
        rest = [None] * 3 if part.without is None else figures(approximator.fit(part.without))
        losses = [
            None if a is None or b is None else a - b for a, b in zip(whole, rest, strict=True)
        ]
        fires_in: Bools = (
            np.bincount(suite.parsed.input_of[fired == part.rule], minlength=len(suite.parsed)) > 0
        )
        touched = ((before == part.rule) | (after == part.rule)) & ~swaps.unchanged
        effects.append(
            RuleEffect(
                number=index + 1,
                rule=part.text,
                support=int((fired == part.rule).sum()),
                swaps=swaps.score_of(swapped, touched),
                substitution=suite.substitution.score_of(
                    substituted, fires_in[suite.substitution.rows]
                ),
                r2_loss=losses[0],
                substitution_loss=losses[1],
                surgery_loss=losses[2],
            )
        )
    return effects


def suspects(effects: Sequence[RuleEffect], swaps: Score, substitution: Score) -> list[int]:
    """Rules whose own swaps clearly fail more than others do; failing that, whose inputs do."""
    for overall, scores in (
        (swaps, {effect.number: effect.swaps for effect in effects}),
        (substitution, {effect.number: effect.substitution for effect in effects}),
    ):
        limit = min(overall.value, 1 - _SUSPECT_FAILURES)
        worse = {n: found.high for n, found in scores.items() if found and found.high < limit}
        if worse:
            return sorted(worse, key=worse.__getitem__)[:5]
    return []


def shortest_failures(
    results: Sequence[tuple[str, Trials, Ints]], replay: Sequence[str]
) -> list[Failure]:
    """Edits that fail though the true states of the edited input succeed.

    `replay` is the command's first words, up to the input.
    """
    cases = []
    for order, (_, trials, outputs) in enumerate(results):
        if not len(trials):
            continue
        fair = trials.ceiling == trials.expected
        failed = np.flatnonzero((outputs != trials.expected) & fair & ~trials.unchanged)
        sizes = trials.targets.lengths[failed] + trials.suite.parsed.lengths[trials.rows[failed]]
        for rank in np.argsort(sizes, kind="stable")[:_SHOWN_FAILURES].tolist():
            cases.append((int(sizes[rank]), order, int(failed[rank])))
    failures = []
    for _, order, index in sorted(cases)[:_SHOWN_FAILURES]:
        kind, trials, outputs = results[order]
        before = " ".join(trials.suite.parsed.inputs[trials.rows[index]])
        after = " ".join(trials.targets.inputs[index])
        # An input that starts with a dash would be read as an option.
        tail = (
            [f"--to={after}", "--", before]
            if "-" in (before[0], after[0])
            else [before, "--to", after]
        )
        failures.append(
            Failure(
                kind=kind,
                input=before,
                edited=after,
                expected=" ".join(trials.suite.answer_key.output(trials.expected[index])),
                got=" ".join(trials.suite.answer_key.output(outputs[index])),
                command=shlex.join([*replay, *tail]),
            )
        )
    return failures
