"""The whole audit of one role scheme: fill the table of trials, and read every figure from it."""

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
from .suite import Edits, TrialSuite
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
    """Fit the scheme on the training split, then test it.

    `replay` is the start of the `surgery` command line that is printed with each failure.
    """
    fit = study.scheme_fitter.fit(scheme)
    audit = Audit(
        scheme=name,
        network=study.network.name if study.network else None,
        rules=scheme.size(study.data.splits.train),
        roles=fit.role_count,
        r2=fit.r_squared(study.data.splits.test),
        verdict="no causal claim",
        reasons=[],
    )
    if suite := study.test_suite:
        if exhaustive and study.budget:
            raise RoleRulesError("every single swap is more than the run's budget of rows allows")
        # The random control gets a rule for each of the scheme's rules or roles, whichever is more.
        rivals = _rival_fits(study, fit, size=max(audit.rules or 0, audit.roles))
        audit.hand_made = f"{study.baseline} ({counted(rivals[HAND_MADE].role_count, 'role')})"
        scorer = _Scorer(suite, fit, rivals)
        table = _add_scores(audit, scorer, progress)
        add_failures(audit, suite, table, replay)
        if study.budget:
            audit.budget = study.budget
            audit.most_trials = suite.allowance.main, suite.allowance.minor
        if exhaustive:
            progress.begin("Auditing: every single swap")
            audit.whole_language = scorer.scores(_every_swap(suite))
        if audit.swaps and audit.substitution is not None:
            progress.begin("Auditing: where it fails")
            _add_breakdowns(audit, study, scorer, table)
            with study.comparing(fit.key, (fit.key, 1)):
                audit.by_rule = rule_effects(study, fit, scheme.parts(), replay)
            audit.suspects = suspects(audit.by_rule, audit.swaps[0].score, audit.substitution.score)
            progress.begin("Auditing: withheld pairs")
            audit.systematicity = systematicity(study, scheme)
    audit.verdict, main, further = judge(audit)
    audit.reasons = [*main, *further]
    audit.main_reasons = len(main)
    return audit


def _rival_fits(study: Study, fit: Fit, size: int) -> dict[str, Fit]:
    """Return the fits that serve as controls, by name. There are `size` random rules."""
    baseline = study.scheme_fitter.baselines[study.baseline]
    random = study.scheme_fitter.fit(random_rules(study, size))
    wrong = in_wrong_roles(fit, study.data.task.grammar, study.data.seed)
    rivals = {WRONG_ROLE: wrong, HAND_MADE: baseline, RANDOM_RULES: random}
    return {name: rival for name, rival in rivals.items() if rival is not None}


class _Scorer:
    """Scores one fit and its controls, and collects a table for each kind of trial in `tables`."""

    def __init__(self, suite: TrialSuite, fit: Fit, rivals: Mapping[str, Fit]) -> None:
        self.suite = suite
        self.fit = fit
        self.rivals = rivals
        self.tables: list[DataFrame] = []
        self._training = set(suite.train.inputs)

    def scores(self, trials: Trials, swaps: int | None = None) -> TrialScores | None:
        """Decode and score one kind of trial. Return None if no edit should change the output."""
        if not trials.is_scored.any():
            return None
        table = trials.table(self.fit)
        sample = trials.counted.sample(self.suite.allowance.controls(len(trials)))
        for name, (numbers, outputs) in control_outputs(sample, self.fit, self.rivals).items():
            column = np.full(len(trials), NOT_TRIED)
            column[np.searchsorted(trials.numbers, numbers)] = outputs
            table[name] = column
        table[TRUE_ENCODING] = table["ceiling"]
        self.tables.append(table)
        counting = table[table["counts"]]
        headline = matching(counting)
        agreement = matching(counting, goal="unpatched")
        assert headline is not None and agreement is not None
        controls = {name: matching(counting, name) for name in CONTROLS if name in counting}
        is_new = np.array([words not in self._training for words in counting["edited"]])
        network = trials.answer_key.network
        return TrialScores(
            name=trials.kind,
            swaps=swaps,
            measure="accuracy" if trials.by_correctness else "agreement",
            score=headline,
            accuracy=matching(counting, goal="correct"),
            agreement=agreement,
            unchanged=matching(table[~table["counts"]]),
            outside_training=matching(counting[is_new]),
            controls={name: share for name, share in controls.items() if share is not None},
            unpatched=matching(counting, "unpatched") if network.resumes else None,
            logits=logit_scores(sample, self.fit) if network.has_logits else None,
            unknown=int((counting["output"] == NO_VECTOR).sum()),
        )


def _add_scores(audit: Audit, scorer: _Scorer, progress: Progress) -> DataFrame:
    """Fill in the audit's scores for each kind of trial, and return the table of all trials."""
    suite = scorer.suite
    progress.begin("Auditing: edits and controls", len(suite.edits) + 1)
    audit.substitution = scorer.scores(suite.substitution)
    audit.with_other_encoding = _with_other_encoding(suite)

    def add(figures: list[TrialScores], edits: Edits, swaps: int | None = None) -> None:
        progress.advance()
        if scores := scorer.scores(suite.allowed(edits), swaps):
            figures.append(scores)

    for length in suite.chain_lengths:
        add(audit.swaps, suite.swap_edits(length), length)
    for edits in suite.repeat_edits:
        add(audit.repeats, edits)
    for edits in suite.structural_edits:
        add(audit.structural, edits)
    audit.left_out = [
        LeftOut(name=kind, no_answer=edits.no_answer, other_tokens=edits.other_tokens)
        for kind, edits in suite.edits.items()
        if edits.no_answer or edits.other_tokens
    ]
    if audit.swaps:
        single = audit.swaps[0]
        audit.measure = single.measure
        if single.unpatched and single.unpatched.value:
            audit.site_is_used = site_is_used(single.ceiling, single.unpatched.value)
    audit.surgery = {str(figure.swaps): figure.score.value for figure in audit.swaps}
    audit.typical_length = suite.typical_length
    return concat(scorer.tables, ignore_index=True)


def _add_breakdowns(audit: Audit, study: Study, scorer: _Scorer, table: DataFrame) -> None:
    """Fill in the scores by role, class and kind of input, and the comparisons with a bag."""
    suite = scorer.suite
    fit = scorer.fit
    single = suite.swaps(1)
    swaps = table[table["kind"] == single.kind]
    if len(swaps):
        roles = fit.scheme.assign(single.edited)
        classes = single.edited.column("class")
        audit.by_role = by_swapped_word(swaps, single, roles.roles, roles.codes)
        audit.by_class = by_swapped_word(swaps, single, classes.values, classes.codes)
    audit.evidence = study.weigh(fit.scheme, "test", helps_decoder=True)
    bag = study.scheme_fitter.baselines[BAG]
    shares = {name: trials.share(bag) for name, trials in suite.headline.items()}
    audit.bag_of_words = {name: share for name, share in shares.items() if share is not None}
    further = [t.table(fit).assign(drawn_for=name) for name, t in further_swaps(suite).items()]
    audit.by_input = by_kind_of_input(suite, concat([table, *further], ignore_index=True))
    audit.weakest_slice = weakest(audit.by_input)


def _with_other_encoding(suite: TrialSuite) -> Score | None:
    """Score how often the network's own output survives getting another input's states."""
    trials = suite.substitution.sample(suite.allowance.controls(len(suite.substitution)))
    hosting = suite.answer_key.task.hosting
    by_layout: dict[object, list[int]] = {}  # Inputs swap states only if their tokens line up.
    for trial in np.random.default_rng(suite.seed).permutation(len(trials)).tolist():
        layout = hosting.layout(trials.edited.inputs[trial]) if hosting else None
        by_layout.setdefault(layout, []).append(trial)
    pairs = []
    for group in by_layout.values():
        if len(group) > 1:
            pairs += [(taker, group[index - 1]) for index, taker in enumerate(group)]
    if not pairs:
        return None
    takers, donors = np.array(sorted(pairs)).T
    states = trials.edited.encodings[trials.edited.corpus.state_rows(donors)]
    trials = trials.take(takers)
    return score(trials.decode(states) == trials.unpatched, trials.inputs)


def _every_swap(suite: TrialSuite) -> Trials:
    """Return every single swap of the language if it is finite, or else of the test inputs."""
    name = "every swap of the test inputs"
    language = parsed_language(suite.answer_key.task)
    if language is not None:
        name = "every swap of the language"
        states = suite.answer_key.network.encode(language.corpus)
        suite = suite.like(language.with_encodings(states))
    return suite.trials(suite.scorable(name, suite.editor.single_swaps(None)))
