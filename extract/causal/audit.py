"""The whole audit of one role scheme on one network's test inputs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..fit.approximation import Approximation
from ..fit.approximator import Approximator
from ..networks.budget import COMPARISON
from ..schemes.hand_made import BAG
from ..schemes.scheme import RoleScheme
from ..schemes.verify import parsed_language
from ..support.arrays import Ints
from ..support.errors import RoleRulesError
from ..support.progress import Progress
from ..support.wording import counted
from .controls import measure, rivals
from .evidence import weigh
from .failures import add_failures, by_swapped_word, rule_effects, suspects
from .intervals import Score, score
from .results import TRUE_ENCODING, Audit, LeftOut, TrialScores, site_is_used
from .scorer import Scorer
from .slices import by_kind_of_input
from .suite import Edits, TrialSuite
from .systematicity import systematicity
from .trials import Trials
from .verdict import judge


def audit_scheme(
    scheme: RoleScheme,
    approximator: Approximator,
    scorer: Scorer,
    *,
    baseline: str,
    random_rules: Callable[[int], RoleScheme],
    name: str,
    network: str | None,
    replay: Sequence[str],
    exhaustive: bool = False,
    progress: Progress,
) -> Audit:
    """Fit the scheme on the training split, then test it.

    `baseline` names the best hand-made scheme. `random_rules` makes the control of a given size,
    and `replay` starts a surgery command.
    """
    splits, own = approximator.data.splits, approximator.fit(scheme)
    audit = Audit(
        scheme=name,
        network=network,
        rules=scheme.size(splits.train),
        roles=own.role_count,
        r2=own.r_squared(splits.test),
        verdict="no causal claim",
        reasons=[],
    )
    if (suite := scorer.test_suite) and (tuner := scorer.validation_suite):
        progress.begin("Auditing: edits and controls", len(suite.chain_lengths) + 2)
        budget, is_hosted = suite.answer_key.network.budget, bool(approximator.data.task.hosting)
        # A formula has more roles than rules. Random rules know nothing of hosts.
        control = None if is_hosted else random_rules(max(audit.rules or 0, audit.roles))
        best = approximator.baselines[baseline]
        others = rivals(own, best, control, approximator)
        audit.hand_made = f"{baseline} ({counted(best.role_count, 'role')})"
        with scorer.auditing():
            results = _try_edits(audit, suite, own, others, progress)
            add_failures(audit, results, replay)
        audit.typical_length = suite.typical_length
        if suite.is_budgeted:
            audit.budget = budget.limit
            audit.most_trials = suite.allowance.main or 0, suite.allowance.minor or 0
        if exhaustive:
            progress.begin("Auditing: every single swap")
            audit.whole_language = _every_swap(suite, own, others)
        if audit.swaps and audit.substitution is not None:
            progress.begin("Auditing: where it fails")
            _break_down(audit, own, *results[0][1:])
            decoder = suite.answer_key.network
            audit.evidence = weigh(scheme, splits.test, approximator, decoder, steers=True)
            with scorer.auditing():
                audit.bag_of_words = suite.shares(approximator.baselines[BAG])
                audit.by_input, audit.weakest_slice = by_kind_of_input(suite, own)
            with budget.using(COMPARISON):
                audit.by_rule = rule_effects(own, approximator, suite, replay)
            audit.suspects = suspects(audit.by_rule, audit.swaps[0].score, audit.substitution.score)
            if not suite.is_budgeted:
                progress.begin("Auditing: withheld pairs")
                audit.systematicity = systematicity(scheme, approximator.data, suite, tuner)
    audit.verdict, audit.reasons = judge(audit)
    return audit


def _try_edits(
    audit: Audit,
    suite: TrialSuite,
    own: Approximation,
    others: Mapping[str, Approximation],
    progress: Progress,
) -> list[tuple[str, Trials, Ints]]:
    """Fill in the scores. Returns each kind of edit with its trials and outputs, one swap first."""
    audit.substitution, _ = measure("substitution", suite.substitution, own, others)
    audit.with_other_encoding = _with_other_encoding(suite)
    progress.advance()
    results: list[tuple[str, Trials, Ints]] = []

    def run(
        kind: str, edits: Edits, trials: Trials, into: list[TrialScores], swaps: int | None = None
    ) -> None:
        figure, outputs = measure(kind, trials, own, others)
        results.append((kind, trials, outputs))
        if figure is not None:
            into.append(figure.model_copy(update={"swaps": swaps}))
        if edits.no_answer or edits.other_tokens:
            audit.left_out.append(
                LeftOut(name=kind, no_answer=edits.no_answer, other_tokens=edits.other_tokens)
            )

    for count in suite.chain_lengths or [1]:
        run(counted(count, "swap"), suite.swap_edits(count), suite.swaps(count), audit.swaps, count)
        progress.advance()
    for kind, edits in suite.repeat_edits.items():
        run(kind, edits, suite.trials(edits, suite.allowance.main), audit.repeats)
    for kind, edits in suite.structural_edits.items():
        run(kind, edits, suite.trials(edits, suite.allowance.minor), audit.structural)
    if audit.swaps and (unpatched := audit.swaps[0].unpatched) and unpatched.value:
        audit.site_is_used = site_is_used(audit.swaps[0].controls[TRUE_ENCODING], unpatched)
    audit.surgery = {str(figure.swaps): figure.score.value for figure in audit.swaps}
    audit.measure = audit.swaps[0].measure if audit.swaps else None
    return results


def _break_down(audit: Audit, own: Approximation, single: Trials, swapped: Ints) -> None:
    roles, classes = own.scheme.assign(single.targets), single.targets.column("class")
    audit.by_role = by_swapped_word(single, swapped, roles.roles, roles.codes)
    audit.by_class = by_swapped_word(single, swapped, classes.values, classes.codes)


def _with_other_encoding(suite: TrialSuite) -> Score | None:
    """How often the network's own output survives getting another input's states."""
    trials, hosting = suite.substitution, suite.answer_key.task.hosting
    trials = trials.sample(suite.allowance.controls(len(trials)))
    alike: dict[object, list[int]] = {}
    for row in np.random.default_rng(suite.seed).permutation(len(trials)).tolist():
        alike.setdefault(hosting and hosting.layout(trials.targets.inputs[row]), []).append(row)
    pairs = [
        (rows[n], rows[n - 1]) for rows in alike.values() for n in range(len(rows)) if rows[1:]
    ]
    if not pairs:
        return None
    takers, donors = np.array(sorted(pairs)).T
    states = trials.targets.encodings[trials.targets.corpus.state_rows(donors)]
    trials = trials.take(takers)
    return score(trials.decode(states) == trials.unpatched, trials.rows)


def _every_swap(
    suite: TrialSuite, own: Approximation, others: Mapping[str, Approximation]
) -> TrialScores | None:
    """Every single swap of the language where it is finite, and otherwise of the test inputs."""
    if suite.is_budgeted:
        raise RoleRulesError("every single swap is more than the run's budget of rows allows")
    language = parsed_language(suite.answer_key.task)
    name = "every swap of the test inputs"
    if language is not None:
        parsed = language.with_encodings(suite.answer_key.network.encode(language.corpus))
        suite, name = (
            TrialSuite(parsed, suite.train, suite.answer_key, suite.seed),
            "every swap of the language",
        )
    edits = suite.sorted_out(suite.editor.single_swaps(None))
    return measure(name, suite.trials(edits), own, others)[0]
