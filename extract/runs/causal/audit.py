"""The whole audit of one role scheme: fill the table of trials, and read every figure from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from pandas import DataFrame, concat

from ...stats.intervals import Score, score
from ...support.errors import RoleRulesError
from ...support.progress import Progress
from ...support.wording import counted
from ..fit.fit import Fit
from ..schemes.hand_made import BAG
from ..schemes.scheme import RoleScheme
from ..schemes.verify import parsed_language
from .controls import control_outputs, in_wrong_roles, random_rules
from .failures import add_failures, by_swapped_word, rule_effects, suspects
from .logits import logit_scores
from .results import (
    CONTROLS,
    HAND_MADE,
    RANDOM_RULES,
    TRUE_ENCODING,
    WRONG_ROLE,
    Audit,
    LeftOut,
    TrialScores,
    site_is_used,
)
from .slices import by_kind_of_input, further_swaps, weakest
from .study import Study
from .suite import TrialSuite
from .systematicity import systematicity
from .trials import NO_VECTOR, NOT_TRIED, Trials, matching
from .verdict import judge


def audit_scheme(
    study: Study,
    scheme: RoleScheme,
    *,
    name: str,
    replay: Sequence[str],
    exhaustive: bool = False,
    progress: Progress,
) -> Audit:
    """Fit the scheme on the training split, then test it. `replay` starts a surgery command."""
    splits, own = study.data.splits, study.approximator.fit(scheme)
    audit = Audit(
        scheme=name,
        network=study.network.name if study.network else None,
        rules=scheme.size(splits.train),
        roles=own.role_count,
        r2=own.r_squared(splits.test),
        verdict="no causal claim",
        reasons=[],
    )
    if suite := study.test_suite:
        if exhaustive and study.budget:
            raise RoleRulesError("every single swap is more than the run's budget of rows allows")
        baseline = study.approximator.baselines[study.baseline]
        audit.hand_made = f"{study.baseline} ({counted(baseline.role_count, 'role')})"
        # A formula has more roles than rules.
        random = study.approximator.fit(random_rules(study, max(audit.rules or 0, audit.roles)))
        wrong = in_wrong_roles(own, study.data.task.grammar, study.data.seed)
        rivals = {WRONG_ROLE: wrong, HAND_MADE: baseline, RANDOM_RULES: random}
        trier = _Trier(suite, own, {name: fit for name, fit in rivals.items() if fit})
        table = _try_edits(audit, trier, progress)
        add_failures(audit, suite, table, replay)
        if study.budget:
            audit.budget = study.budget
            audit.most_trials = suite.allowance.main, suite.allowance.minor
        if exhaustive:
            progress.begin("Auditing: every single swap")
            audit.whole_language = trier.figure(_every_swap(suite))
        if audit.swaps and audit.substitution is not None:
            progress.begin("Auditing: where it fails")
            _break_down(audit, study, trier, table)
            with study.comparing(own.key, (own.key, 1)):
                audit.by_rule = rule_effects(study, own, replay)
            audit.suspects = suspects(audit.by_rule, audit.swaps[0].score, audit.substitution.score)
            progress.begin("Auditing: withheld pairs")
            audit.systematicity = systematicity(study, scheme)
    audit.verdict, main, further = judge(audit)
    audit.reasons, audit.main_reasons = [*main, *further], len(main)
    return audit


class _Trier:
    """Tries each kind with its controls, and keeps their tables. `rivals` are encoders too."""

    def __init__(self, suite: TrialSuite, own: Fit, rivals: Mapping[str, Fit]) -> None:
        self.suite, self.own, self.rivals = suite, own, rivals
        self.tables: list[DataFrame] = []
        self._training = set(suite.train.inputs)

    def figure(self, trials: Trials, swaps: int | None = None) -> TrialScores | None:
        """There is none if no edit changes the output."""
        if not trials.counts.any():
            return None
        table, network = trials.table(self.own), trials.answer_key.network
        few = trials.counted.sample(self.suite.allowance.controls(len(trials)))
        for name, (numbers, outputs) in control_outputs(few, self.own, self.rivals).items():
            column = np.full(len(trials), NOT_TRIED)
            column[np.searchsorted(trials.numbers, numbers)] = outputs
            table[name] = column
        table[TRUE_ENCODING] = table["ceiling"]
        self.tables.append(table)
        counting = table[table["counts"]]
        headline, agreement = matching(counting), matching(counting, goal="unpatched")
        assert headline is not None and agreement is not None
        controls = {name: matching(counting, name) for name in CONTROLS if name in counting}
        is_new = np.array([words not in self._training for words in counting["edited"]])
        return TrialScores(
            name=trials.kind,
            swaps=swaps,
            measure="accuracy" if trials.by_correctness else "agreement",
            score=headline,
            accuracy=matching(counting, goal="correct"),
            agreement=agreement,
            unchanged=matching(table[~table["counts"]]),
            outside_training=matching(counting[is_new]),
            controls={name: found for name, found in controls.items() if found is not None},
            unpatched=matching(counting, "unpatched") if network.resumes else None,
            logits=logit_scores(few, self.own) if network.has_logits else None,
            unknown=int((counting["output"] == NO_VECTOR).sum()),
        )


def _try_edits(audit: Audit, trier: _Trier, progress: Progress) -> DataFrame:
    """Fill in the figure of each kind, and return the table of them all."""
    suite = trier.suite
    progress.begin("Auditing: edits and controls", len(suite.edits) + 1)
    audit.substitution = trier.figure(suite.substitution)
    audit.with_other_encoding = _with_other_encoding(suite)
    for figures, kinds in (
        (audit.swaps, [(suite.swap_edits(count), count) for count in suite.chain_lengths]),
        (audit.repeats, [(edits, None) for edits in suite.repeat_edits]),
        (audit.structural, [(edits, None) for edits in suite.structural_edits]),
    ):
        for edits, swaps in kinds:
            progress.advance()
            figures.extend(filter(None, [trier.figure(suite.allowed(edits), swaps)]))
    audit.left_out = [
        LeftOut(name=kind, no_answer=edits.no_answer, other_tokens=edits.other_tokens)
        for kind, edits in suite.edits.items()
        if edits.no_answer or edits.other_tokens
    ]
    if audit.swaps and (unpatched := audit.swaps[0].unpatched) and unpatched.value:
        audit.site_is_used = site_is_used(
            audit.swaps[0].controls[TRUE_ENCODING].value, unpatched.value
        )
    audit.surgery = {str(figure.swaps): figure.score.value for figure in audit.swaps}
    audit.measure = audit.swaps[0].measure if audit.swaps else None
    audit.typical_length = suite.typical_length
    return concat(trier.tables, ignore_index=True)


def _break_down(audit: Audit, study: Study, trier: _Trier, table: DataFrame) -> None:
    suite, own, single = trier.suite, trier.own, trier.suite.swaps(1)
    if len(swaps := table[table["kind"] == single.kind]):
        roles, classes = own.scheme.assign(single.edited), single.edited.column("class")
        audit.by_role = by_swapped_word(swaps, single, roles.roles, roles.codes)
        audit.by_class = by_swapped_word(swaps, single, classes.values, classes.codes)
    audit.evidence = study.weigh(own.scheme, "test", steers=True)
    bag = study.approximator.baselines[BAG]
    shares = {name: trials.share(bag) for name, trials in suite.headline.items()}
    audit.bag_of_words = {name: share for name, share in shares.items() if share is not None}
    further = [t.table(own).assign(drawn_for=name) for name, t in further_swaps(suite).items()]
    audit.by_input = by_kind_of_input(suite, concat([table, *further], ignore_index=True))
    audit.weakest_slice = weakest(audit.by_input)


def _with_other_encoding(suite: TrialSuite) -> Score | None:
    """How often the network's own output survives getting another input's states."""
    trials, hosting = suite.substitution, suite.answer_key.task.hosting
    trials = trials.sample(suite.allowance.controls(len(trials)))
    alike: dict[object, list[int]] = {}
    for trial in np.random.default_rng(suite.seed).permutation(len(trials)).tolist():
        alike.setdefault(hosting and hosting.layout(trials.edited.inputs[trial]), []).append(trial)
    pairs = [
        (some[n], some[n - 1]) for some in alike.values() for n in range(len(some)) if some[1:]
    ]
    if not pairs:
        return None
    takers, donors = np.array(sorted(pairs)).T
    states = trials.edited.encodings[trials.edited.corpus.state_rows(donors)]
    trials = trials.take(takers)
    return score(trials.decode(states) == trials.unpatched, trials.inputs)


def _every_swap(suite: TrialSuite) -> Trials:
    """Every single swap of the language where it is finite, and otherwise of the test inputs."""
    name = "every swap of the test inputs"
    if (language := parsed_language(suite.answer_key.task)) is not None:
        states = suite.answer_key.network.encode(language.corpus)
        suite, name = suite.like(language.with_encodings(states)), "every swap of the language"
    return suite.trials(suite.sorted_out(name, suite.editor.single_swaps(None)))
