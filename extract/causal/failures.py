"""Where surgery fails: by rule, role and word class, and in the shortest cases."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ..data.corpus import as_words
from ..fit.approximation import Approximation
from ..fit.approximator import Approximator
from ..networks.budget import BudgetSpentError
from ..search.search import MAX_FACTORS
from ..support.arrays import Bools, Ints
from ..support.wording import counted
from .answer_key import NO_ANSWER
from .intervals import Score
from .results import Audit, Failure, RuleEffect, Slice
from .suite import TrialSuite
from .trials import NO_VECTOR, Trials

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

    whole, failed_swaps = figures(own), _failed(swaps, swapped)[0]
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
        failing, needed = _shortest("1 swap", swaps, swapped, failed_swaps & touched, replay), []
        if less and losses[2] is not None:
            chains, kind = samples[1], counted(suite.typical_length, "swap")
            with suppress(BudgetSpentError):
                succeeded = chains.outputs(own) == chains.expected
                outputs = chains.outputs(less)
                failed = _failed(chains, outputs)[0] & succeeded
                needed = _shortest(kind, chains, outputs, failed, ())
        effects.append(
            RuleEffect(
                number=index + 1,
                rule=part.text,
                support=suite.parsed.distinct_words(fired == part.rule),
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


def add_failures(
    audit: Audit, results: Sequence[tuple[str, Trials, Ints]], replay: Sequence[str]
) -> None:
    """`replay` is the command's first words, up to the input."""
    for kind, trials, outputs in results:
        if len(trials) and not trials.unchanged.all():  # No rows were spent on such a ceiling.
            failed, already = _failed(trials, outputs)
            audit.failed += int(failed.sum())
            audit.failed_already_wrong += int(already.sum())
            audit.failures += _shortest(kind, trials, outputs, failed, replay)
            audit.already_wrong += _shortest(kind, trials, outputs, already, replay)
    key = results[0][1].suite.answer_key
    for found in (audit.failures, audit.already_wrong):
        found.sort(key=lambda case: len(f"{case.input} {case.edited}".split()))
        del found[_SHOWN_FAILURES:]
    for case in audit.already_wrong:
        case.unedited = " ".join(key.output(key.own([as_words(case.input)])[0]))


def _failed(trials: Trials, outputs: Ints) -> tuple[Bools, Bools]:
    """The edits that fail though the true states of the edited input succeed.

    First those of inputs that the network gets right, then those that it gets wrong unedited.
    """
    is_fair = (trials.ceiling == trials.expected) & ~trials.unchanged & (outputs != NO_VECTOR)
    failed, already = (outputs != trials.expected) & is_fair, np.zeros(len(trials), dtype=bool)
    if trials.by_correctness:
        inputs = [trials.suite.parsed.inputs[row] for row in trials.rows[failed]]
        correct = trials.expected_before[failed]
        already[failed] = (trials.suite.answer_key.own(inputs) != correct) & (correct != NO_ANSWER)
    return failed & ~already, already


def _shortest(
    kind: str, trials: Trials, outputs: Ints, among: Bools, replay: Sequence[str]
) -> list[Failure]:
    failed = np.flatnonzero(among)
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
