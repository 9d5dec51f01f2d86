"""The whole audit of one role scheme on one network's test inputs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..rules.verify import parsed_language
from ..support.arrays import Ints
from ..support.progress import Progress
from ..support.wording import counted
from ..tpr.approximation import Approximation
from ..tpr.approximator import Approximator
from ..tpr.schemes import RoleScheme
from .controls import CONTROL_TRIALS, measure, rivals
from .failures import by_swapped_word, rule_effects, shortest_failures, suspects
from .intervals import Score, score
from .results import Audit, TrialScores
from .scorer import Scorer
from .systematicity import systematicity
from .trials import Trials, TrialSuite
from .verdict import judge

_STRUCTURAL_EDITS = 1500


def audit_scheme(
    scheme: RoleScheme,
    approximator: Approximator,
    scorer: Scorer,
    *,
    random_rules: Callable[[int], RoleScheme],
    name: str,
    network: str | None,
    replay: Sequence[str],
    exhaustive: bool = False,
    progress: Progress,
) -> Audit:
    """Fit the scheme on the training split, then test it.

    `random_rules` makes the control of a given size, and `replay` starts a surgery command.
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
        control = random_rules(max(audit.rules or 0, audit.roles))  # A formula has more roles.
        others, audit.hand_made = rivals(own, control, approximator, scorer)
        results = _try_edits(audit, suite, own, others, progress)
        audit.failures = shortest_failures(results, replay)
        if exhaustive:
            progress.begin("Auditing: every single swap")
            audit.whole_language = _every_swap(suite, own, others)
        if audit.swaps and audit.substitution is not None:
            progress.begin("Auditing: where it fails")
            _break_down(audit, own, *results[0][1:])
            audit.by_rule = rule_effects(own, approximator, suite)
            audit.suspects = suspects(audit.by_rule, audit.swaps[0].score, audit.substitution.score)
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

    def run(kind: str, trials: Trials, into: list[TrialScores], swaps: int | None = None) -> None:
        figure, outputs = measure(kind, trials, own, others)
        results.append((kind, trials, outputs))
        if figure is not None:
            into.append(figure.model_copy(update={"swaps": swaps}))

    for count in suite.chain_lengths or [1]:
        run(counted(count, "swap"), suite.swaps(count), audit.swaps, count)
        progress.advance()
    for kind, changes in suite.editor.structural(_STRUCTURAL_EDITS).items():
        run(kind, suite.surgery(changes), audit.structural)
    audit.surgery = {str(figure.swaps): figure.score.value for figure in audit.swaps}
    audit.measure = audit.swaps[0].measure if audit.swaps else None
    return results


def _break_down(audit: Audit, own: Approximation, single: Trials, swapped: Ints) -> None:
    roles, classes = own.scheme.assign(single.targets), single.targets.column("class")
    audit.by_role = by_swapped_word(single, swapped, roles.roles, roles.codes)
    audit.by_class = by_swapped_word(single, swapped, classes.values, classes.codes)


def _with_other_encoding(suite: TrialSuite) -> Score | None:
    """How often the network's own output survives getting another input's encoding."""
    trials = suite.substitution.sample(CONTROL_TRIALS)
    if len(trials) < 2:
        return None
    order = np.random.default_rng(suite.seed).permutation(len(trials))
    donors = np.empty_like(order)
    donors[order] = np.roll(order, 1)
    outputs = trials.decode(trials.targets.encodings[donors])
    return score(outputs == suite.answer_key.own(trials.targets.inputs), trials.rows)


def _every_swap(
    suite: TrialSuite, own: Approximation, others: Mapping[str, Approximation]
) -> TrialScores | None:
    """Every single swap of the language where it is finite, and otherwise of the test inputs."""
    language = parsed_language(suite.answer_key.task)
    name = "every swap of the test inputs"
    if language is not None:
        parsed = language.with_encodings(suite.answer_key.network.encode(language.corpus))
        suite, name = (
            TrialSuite(parsed, suite.train, suite.answer_key, suite.seed),
            "every swap of the language",
        )
    return measure(name, suite.surgery(suite.editor.single_swaps(None)), own, others)[0]
