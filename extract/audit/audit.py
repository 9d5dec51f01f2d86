"""The whole audit of one role scheme on one network's test inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Ints
from ..progress import Progress
from ..rules.language import RuleList
from ..rules.verify import parsed_language
from ..study import Study
from ..tpr.fit import Approximation, r_squared
from ..tpr.schemes import RoleScheme
from ..wording import counted
from .bench import Bench, Trials
from .controls import CONTROL_TRIALS, measure, rivals
from .failures import by_swapped_word, rule_effects, shortest_failures, suspects
from .results import Audit, Figure
from .scores import Score, score
from .systematicity import systematicity
from .verdict import judge

_STRUCTURAL_EDITS = 1500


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
    test = study.splits.test
    own = study.fit(scheme)
    audit = Audit(
        scheme=name,
        network=study.network.name if study.network else None,
        rules=scheme.size(study.splits.train) if isinstance(scheme, RuleList) else None,
        roles=len({role for _, role in own.fit.pairs}),
        r2=r_squared(test.encodings, own.encode(test)),
        verdict="no causal claim",
        reasons=[],
    )
    if study.benches is not None:
        _intervene(audit, study, study.benches.test, own, replay, exhaustive, progress)
    audit.verdict, audit.reasons = judge(audit)
    return audit


def _intervene(
    audit: Audit,
    study: Study,
    bench: Bench,
    own: Approximation,
    replay: Sequence[str],
    exhaustive: bool,
    progress: Progress,
) -> None:
    progress.begin("Auditing: edits and controls", len(bench.chain_lengths) + 2)
    others, audit.hand_made = rivals(study, own, audit.rules or audit.roles)
    audit.substitution, _ = measure("substitution", bench.substitution, own, others)
    audit.with_other_encoding = _with_other_encoding(bench)
    progress.advance()
    results: list[tuple[str, Trials, Ints]] = []

    def run(kind: str, trials: Trials, into: list[Figure], swaps: int | None = None) -> None:
        figure, outputs = measure(kind, trials, own, others)
        results.append((kind, trials, outputs))
        if figure is not None:
            into.append(figure.model_copy(update={"swaps": swaps}))

    for count in bench.chain_lengths or [1]:
        run(counted(count, "swap"), bench.swaps(count), audit.swaps, count)
        progress.advance()
    for kind, changes in bench.editor.structural(_STRUCTURAL_EDITS).items():
        run(kind, bench.surgery(changes), audit.structural)
    audit.surgery = {str(figure.swaps): figure.score.value for figure in audit.swaps}
    audit.measure = audit.swaps[0].measure if audit.swaps else None
    audit.failures = shortest_failures(results, replay)
    if exhaustive:
        progress.begin("Auditing: every single swap")
        audit.whole_language = _every_swap(study, bench, own, others)
    if not audit.swaps or audit.substitution is None:
        return

    progress.begin("Auditing: where it fails")
    _, single, swapped = results[0]
    roles, classes = own.scheme.assign(single.targets), single.targets.column("class")
    audit.by_role = by_swapped_word(single, swapped, roles.roles, roles.codes)
    audit.by_class = by_swapped_word(single, swapped, classes.values, classes.codes)
    if isinstance(own.scheme, RuleList):
        audit.by_rule = rule_effects(study, bench, own.scheme, own)
        audit.suspects = suspects(audit.by_rule, audit.swaps[0].score, audit.substitution.score)
    progress.begin("Auditing: withheld pairs")
    audit.systematicity = systematicity(study, bench, own.scheme)


def _with_other_encoding(bench: Bench) -> Score | None:
    """How often the network's own output survives getting another input's encoding."""
    trials = bench.substitution.sample(CONTROL_TRIALS)
    if len(trials) < 2:
        return None
    order = np.random.default_rng(bench.seed).permutation(len(trials))
    donors = np.empty_like(order)
    donors[order] = np.roll(order, 1)
    outputs = trials.decode(trials.targets.encodings[donors])
    return score(outputs == bench.oracle.own(trials.targets.inputs), trials.rows)


def _every_swap(
    study: Study, bench: Bench, own: Approximation, others: Mapping[str, Approximation]
) -> Figure | None:
    """Every single swap of the language where it is finite, and otherwise of the test inputs."""
    language = parsed_language(study.task)
    name = "every swap of the test inputs"
    if language is not None:
        encodings = bench.oracle.network.encode(language.corpus)
        parsed = language.like(replace(language.corpus, encodings=encodings))
        bench, name = (
            Bench(parsed, bench.train, bench.oracle, bench.seed),
            "every swap of the language",
        )
    return measure(name, bench.surgery(bench.editor.single_swaps(None)), own, others)[0]
