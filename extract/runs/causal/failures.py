"""Where surgery fails: by rule, role and word class, and in the shortest cases."""

from __future__ import annotations

import shlex
import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...stats.intervals import Score, score
from ...support.arrays import Ints
from ..features.parsed import Parsed
from ..fit.fit import Fit
from ..schemes.scheme import SchemePart
from .answer_key import NO_ANSWER
from .results import Audit, Failure, RuleEffect, Slice
from .slices import further_swaps
from .study import Study
from .suite import SUBSTITUTION, TrialSuite
from .trials import NO_VECTOR, Trials, matching

if TYPE_CHECKING:
    from pandas import DataFrame

ABLATION_TRIALS = 1200  # Trials of each kind, for each part of a scheme that is left out.
_FEW_PARTS = 12  # With more parts, each gets fewer trials, down to a quarter, to bound the time.
_SHOWN_FAILURES = 10
_SUSPECT_FAILURES = 0.05  # A suspect rule fails more often than this, and than the average.


def by_swapped_word(
    table: DataFrame, swaps: Trials, names: Sequence[object], codes: Ints
) -> list[Slice]:
    """Score single swaps by a property of the new word, such as its role, the lowest first.

    `codes` has the property of every word of the edited inputs, as an index into `names`.
    """
    counting = table.assign(code=codes[_swapped_words(swaps)])[table["counts"]]
    slices = []
    for _, group in counting.groupby("code"):
        if share := matching(group):
            slices.append(Slice(name=str(names[group["code"].iloc[0]]), score=share))
    return sorted(slices, key=lambda part: part.score.value)


def _swapped_words(swaps: Trials) -> Ints:
    """Return the number of each trial's new word among all the words of the edited inputs."""
    return swaps.edited.word_at(np.arange(len(swaps)), swaps.positions)


def _aimed_scores(study: Study, suite: TrialSuite, fit: Fit, lines: int) -> list[Score | None]:
    """For each line of a scheme, score the edits that take out or put in a word that it labels."""

    def sums(parsed: Parsed) -> Ints:
        """[inputs, lines]: a checksum of the words that each line labels."""
        weights = np.array([zlib.crc32(str(word).encode()) + 1 for word in parsed.words.values])
        cells = parsed.input_of * lines + fit.scheme.fired(parsed)
        totals = np.bincount(cells, weights[parsed.words.codes], len(parsed) * lines)
        return totals.reshape(-1, lines)

    pools = [suite.swaps(1)]
    if not study.budget:  # These reach rare inputs, and words that no swap changes.
        pools += [*further_swaps(suite).values(), *map(suite.allowed, suite.structural_edits)]
    pools = [trials for trials in pools if len(trials)]
    before = sums(suite.parsed)
    moved = [(before[t.inputs] != sums(t.edited)) & t.is_scored[:, None] for t in pools]
    hits = np.concatenate([~trials.fails(fit) for trials in pools])
    inputs = np.concatenate([trials.inputs for trials in pools])
    return [score(hits[aimed], inputs[aimed]) for aimed in np.concatenate(moved).T]


def rule_effects(
    study: Study, fit: Fit, parts: Sequence[SchemePart], replay: Sequence[str]
) -> list[RuleEffect]:
    """Measure, for each rule or factor, how its words fare and what is lost without it."""
    suite = study.test_suite
    if suite is None or not parts or not len(suite.swaps(1)):
        return []
    if not (study.may_decode(fit.key) and study.may_decode((fit.key, 1))):
        return []
    test = suite.parsed
    single = suite.swaps(1)
    swaps = single.table(fit)
    substituted = suite.substitution.table(fit)
    rule_of_word = fit.scheme.fired(test)
    rule_before = rule_of_word[test.word_at(single.inputs, single.positions)]
    rule_after = fit.scheme.fired(single.edited)[_swapped_words(single)]
    failed, _ = _failed(suite, swaps)
    count = ABLATION_TRIALS * _FEW_PARTS // int(np.clip(len(parts), _FEW_PARTS, 4 * _FEW_PARTS))
    substitution, chains = (trials.sample(count) for trials in suite.headline.values())

    def figures(tested: Fit) -> tuple[float | None, float | None, float | None]:
        """Return R², and the shares for substitution and surgery if the allowance pays for them."""
        if not study.may_decode(tested.key):
            return tested.r_squared(test), None, None
        return tested.r_squared(test), substitution.share(tested), chains.share(tested)

    aimed = _aimed_scores(study, suite, fit, parts[-1].rule + 1)
    with_all_parts = figures(fit)
    ablated = (part.without for part in parts if part.without is not None)
    refits = study.scheme_fitter.fit_each(ablated)
    effects = []
    for number, part in enumerate(parts, start=1):
        r2_loss = substitution_loss = surgery_loss = failure_without = None
        if part.without is not None:
            refit = next(refits)
            r2_loss, substitution_loss, surgery_loss = (
                None if before is None or after is None else before - after
                for before, after in zip(with_all_parts, figures(refit), strict=True)
            )
            if surgery_loss is not None:
                broken, _ = _failed(suite, chains.table(refit)[~chains.fails(fit)])
                command = [*replay, "--without", str(number)]
                failure_without = next(iter(_shortest_failures(suite, broken, command, 1)), None)
        touched = (rule_before == part.rule) | (rule_after == part.rule)
        failures = _shortest_failures(suite, failed[touched[failed.index]], replay, 1)
        fires_in = np.unique(test.input_of[rule_of_word == part.rule])
        effects.append(
            RuleEffect(
                number=number,
                rule=part.text,
                support=test.distinct_words(rule_of_word == part.rule),
                swaps=matching(swaps[touched & single.is_scored]),
                substitution=matching(substituted[substituted["input"].isin(fires_in)]),
                aimed=aimed[part.rule],
                r2_loss=r2_loss,
                substitution_loss=substitution_loss,
                surgery_loss=surgery_loss,
                failure=failures[0] if failures else None,
                failure_without=failure_without,
            )
        )
    return effects


def suspects(effects: Sequence[RuleEffect], swaps: Score, substitution: Score) -> list[int]:
    """List up to five rules whose swaps clearly fail more than most, or else whose inputs do."""
    for overall, scores in (
        (swaps, {effect.number: effect.swaps for effect in effects}),
        (substitution, {effect.number: effect.substitution for effect in effects}),
    ):
        limit = min(overall.value, 1 - _SUSPECT_FAILURES)
        worse = {rule: share.high for rule, share in scores.items() if share and share.high < limit}
        if worse:
            return sorted(worse, key=lambda rule: worse[rule])[:5]
    return []


def add_failures(audit: Audit, suite: TrialSuite, table: DataFrame, replay: Sequence[str]) -> None:
    """Fill in the audit's failing edits. `replay` starts the command that repeats one."""
    failed, already_wrong = _failed(suite, table[table["kind"] != SUBSTITUTION])
    audit.failed = len(failed)
    audit.failed_already_wrong = len(already_wrong)
    audit.failures = _shortest_failures(suite, failed, replay)
    audit.already_wrong = _shortest_failures(suite, already_wrong, replay)
    key = suite.answer_key
    for case in audit.already_wrong:
        case.unedited = key.text(key.own([tuple(case.input.split())])[0])


def _failed(suite: TrialSuite, table: DataFrame) -> tuple[DataFrame, DataFrame]:
    """Return the edits that fail though the true states of the edited input succeed.

    They come as two tables. The second has those whose unedited input the network gets wrong.
    """
    output, expected = table["output"], table["expected"]
    is_fair = (table["ceiling"] == expected) & table["counts"] & (output != NO_VECTOR)
    failed = table[is_fair & (output != expected)]
    has_answer = failed["by_correctness"].to_numpy()
    inputs = [suite.parsed.inputs[number] for number in failed["input"][has_answer]]
    correct = suite.answer_key.correct(inputs)
    was_wrong = np.zeros(len(failed), dtype=bool)
    was_wrong[has_answer] = (suite.answer_key.own(inputs) != correct) & (correct != NO_ANSWER)
    return failed[~was_wrong], failed[was_wrong]


def _shortest_failures(
    suite: TrialSuite, table: DataFrame, replay: Sequence[str], count: int = _SHOWN_FAILURES
) -> list[Failure]:
    """Describe the `count` shortest of a table's trials, each with the command that replays it."""
    sizes = suite.parsed.lengths[table["input"]] + [len(words) for words in table["edited"]]
    failures = []
    for trial in table.iloc[np.argsort(sizes, kind="stable")[:count]].to_dict("records"):
        before = " ".join(suite.parsed.inputs[trial["input"]])
        after = " ".join(trial["edited"])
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
                command=shlex.join([*replay, *tail]),
            )
        )
    return failures
