"""Where surgery fails: by rule, role and word class, and in the shortest cases."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ..networks.budget import BudgetSpentError
from ..rules.formulas.search import MAX_FACTORS
from ..support.arrays import Bools, Ints
from ..support.wording import counted
from ..tpr.approximation import Approximation
from ..tpr.approximator import Approximator
from .intervals import Score
from .results import Failure, RuleEffect, Slice
from .suite import TrialSuite
from .trials import Trials

ABLATION_TRIALS = 1200  # Of each kind, for each part that is left out.
_FEW_PARTS = 12  # More share as many trials in all as these would have,
_LEAST_TRIALS = 300  # down to so many each.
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
    own: Approximation, approximator: Approximator, suite: TrialSuite, replay: Sequence[str]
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
    count = int(np.clip(ABLATION_TRIALS * _FEW_PARTS // len(parts), _LEAST_TRIALS, ABLATION_TRIALS))
    samples = [trials.sample(count) for trials in (suite.substitution, suite.typical_chain)]

    def figures(approximation: Approximation) -> list[float | None]:
        fit = approximation.r_squared(suite.parsed)
        return [fit, *(trials.share(approximation) for trials in samples)]

    whole = figures(own)
    effects = []
    fits = approximator.fit_each(part.without for part in parts if part.without is not None)
    for index, part in enumerate(parts):
        less = None if part.without is None else next(fits)
        rest = figures(less) if less else [None] * 3
        losses = [
            None if a is None or b is None else a - b for a, b in zip(whole, rest, strict=True)
        ]
        fires_in: Bools = (
            np.bincount(suite.parsed.input_of[fired == part.rule], minlength=len(suite.parsed)) > 0
        )
        touched = ((before == part.rule) | (after == part.rule)) & ~swaps.unchanged
        failing, needed = _failures("1 swap", swaps, swapped, replay, touched), []
        if less and losses[2] is not None:
            chains, kind = samples[1], counted(suite.typical_length, "swap")
            with suppress(BudgetSpentError):
                succeeded = chains.outputs(own) == chains.expected
                needed = _failures(kind, chains, chains.outputs(less), (), succeeded)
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
                failure=failing[0] if failing else None,
                failure_without=needed[0] if needed else None,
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
    """`replay` is the command's first words, up to the input."""
    found = [
        f
        for kind, trials, outputs in results
        if len(trials) and not trials.unchanged.all()  # No rows were spent on such a ceiling.
        for f in _failures(kind, trials, outputs, replay)
    ]
    return sorted(found, key=lambda f: len(f"{f.input} {f.edited}".split()))[:_SHOWN_FAILURES]


def _failures(
    kind: str, trials: Trials, outputs: Ints, replay: Sequence[str], among: Bools | bool = True
) -> list[Failure]:
    """The shortest edits that fail though the true states of the edited input succeed."""
    is_fair = (trials.ceiling == trials.expected) & ~trials.unchanged
    failed = np.flatnonzero((outputs != trials.expected) & is_fair & among)
    sizes = trials.targets.lengths[failed] + trials.suite.parsed.lengths[trials.rows[failed]]
    failures = []
    for index in failed[np.argsort(sizes, kind="stable")[:_SHOWN_FAILURES]].tolist():
        before = " ".join(trials.suite.parsed.inputs[trials.rows[index]])
        after = " ".join(trials.targets.inputs[index])
        tail = [before, "--to", after]
        if "-" in (before[0], after[0]):  # It would be read as an option.
            tail = [f"--to={after}", "--", before]
        failures.append(
            Failure(
                kind=kind,
                input=before,
                edited=after,
                expected=" ".join(trials.suite.answer_key.output(trials.expected[index])),
                got=" ".join(trials.suite.answer_key.output(outputs[index])),
                command=shlex.join([*replay, *tail]) if replay else "",
            )
        )
    return failures
