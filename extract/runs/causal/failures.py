"""Where surgery fails: by rule, role and word class, and in the shortest cases."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...stats.intervals import Score
from ...support.arrays import Ints
from ..fit.fit import Fit
from .answer_key import NO_ANSWER
from .results import Audit, Failure, RuleEffect, Slice
from .study import Study
from .suite import SUBSTITUTION, TrialSuite
from .trials import NO_VECTOR, Trials, matching

if TYPE_CHECKING:
    from pandas import DataFrame

ABLATION_TRIALS = 1200  # Of each kind, for each part that is left out.
_FEW_PARTS = 12  # More share as many trials in all as these would have.
_SHOWN_FAILURES = 10
_SUSPECT_FAILURES = 0.05  # A suspect fails at least this often, and more often than the average.


def by_swapped_word(
    table: DataFrame, swaps: Trials, names: Sequence[object], codes: Ints
) -> list[Slice]:
    """Single swaps by a property of the new word. `codes` has it for each edited input's words."""
    groups = table.assign(code=codes[_swapped_words(swaps)])[table["counts"]].groupby("code")
    scores = ((names[group["code"].iloc[0]], matching(group)) for _, group in groups)
    slices = [Slice(name=str(name), score=found) for name, found in scores if found]
    return sorted(slices, key=lambda part: part.score.value)


def _swapped_words(swaps: Trials) -> Ints:
    return swaps.edited.word_at(np.arange(len(swaps)), swaps.positions)


def rule_effects(study: Study, own: Fit, replay: Sequence[str]) -> list[RuleEffect]:
    """For each part of the scheme: how its words fare, and what is lost without it."""
    parts, suite = own.scheme.parts(), study.test_suite
    if suite is None or not parts or not len(single := suite.swaps(1)):
        return []
    if not (study.may_decode(own.key) and study.may_decode((own.key, 1))):
        return []
    test, swaps, substituted = suite.parsed, single.table(own), suite.substitution.table(own)
    fired = own.scheme.fired(test)
    before = fired[test.word_at(single.inputs, single.positions)]
    after = own.scheme.fired(single.edited)[_swapped_words(single)]
    failed = _failed(suite, swaps)[0]
    count = ABLATION_TRIALS * _FEW_PARTS // int(np.clip(len(parts), _FEW_PARTS, 4 * _FEW_PARTS))
    substitution, chains = (trials.sample(count) for trials in suite.headline.values())

    def figures(fit: Fit) -> list[float | None]:
        shares = (
            t.share(fit) if study.may_decode(fit.key) else None for t in (substitution, chains)
        )
        return [fit.r_squared(test), *shares]

    whole, effects = figures(own), []
    fits = study.approximator.fit_each(part.without for part in parts if part.without is not None)
    for number, part in enumerate(parts, start=1):
        less = None if part.without is None else next(fits)
        pairs = zip(whole, figures(less) if less else [None] * 3, strict=True)
        losses = [None if a is None or b is None else a - b for a, b in pairs]
        touched = (before == part.rule) | (after == part.rule)
        failing, needed = _shortest(suite, failed[touched[failed.index]], replay, 1), []
        if less and losses[2] is not None:
            broken = _failed(suite, chains.table(less)[~chains.fails(own)])[0]
            needed = _shortest(suite, broken, (), 1)
        fires_in = np.unique(test.input_of[fired == part.rule])
        effects.append(
            RuleEffect(
                number=number,
                rule=part.text,
                support=test.distinct_words(fired == part.rule),
                swaps=matching(swaps[touched & single.counts]),
                substitution=matching(substituted[substituted["input"].isin(fires_in)]),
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


def add_failures(audit: Audit, suite: TrialSuite, table: DataFrame, replay: Sequence[str]) -> None:
    """`replay` is the command's first words, up to the input."""
    failed, already = _failed(suite, table[table["kind"] != SUBSTITUTION])
    audit.failed, audit.failed_already_wrong = len(failed), len(already)
    audit.failures, audit.already_wrong = (_shortest(suite, t, replay) for t in (failed, already))
    key = suite.answer_key
    for case in audit.already_wrong:
        case.unedited = key.text(key.own([tuple(case.input.split())])[0])


def _failed(suite: TrialSuite, table: DataFrame) -> tuple[DataFrame, DataFrame]:
    """The edits that fail though the true states of the edited input succeed.

    First those of inputs that the network gets right, then those that it gets wrong unedited.
    """
    output, expected, key = table["output"], table["expected"], suite.answer_key
    is_fair = (table["ceiling"] == expected) & table["counts"] & (output != NO_VECTOR)
    failed = table[is_fair & (output != expected)]
    known = failed["by_correctness"].to_numpy()
    inputs = [suite.parsed.inputs[number] for number in failed["input"][known]]
    already, correct = np.zeros(len(failed), dtype=bool), key.correct(inputs)
    already[known] = (key.own(inputs) != correct) & (correct != NO_ANSWER)
    return failed[~already], failed[already]


def _shortest(
    suite: TrialSuite, table: DataFrame, replay: Sequence[str], count: int = _SHOWN_FAILURES
) -> list[Failure]:
    sizes = suite.parsed.lengths[table["input"]] + [*map(len, table["edited"])]
    failures = []
    for trial in table.iloc[np.argsort(sizes, kind="stable")[:count]].to_dict("records"):
        before, after = " ".join(suite.parsed.inputs[trial["input"]]), " ".join(trial["edited"])
        tail = [before, "--to", after]
        if "-" in (before[0], after[0]):  # It would be read as an option.
            tail = [f"--to={after}", "--", before]
        failures.append(
            Failure(
                kind=trial["kind"],
                input=before,
                edited=after,
                expected=suite.answer_key.text(trial["expected"]),
                got=suite.answer_key.text(trial["output"]),
                command=shlex.join([*replay, *tail]) if replay else "",
            )
        )
    return failures
