"""How a recurrent network builds its encoding: the roles after each word, and when they change."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...networks.checked import CheckedNetwork
from ...networks.loading import load_network
from ...networks.site import EACH
from ...runs.features.dataset import Dataset
from ...runs.folder.manifest import MANIFEST
from ...runs.schemes.formula import Formula
from ...runs.schemes.labels import TIMES
from ...runs.settings import Settings
from ...stats.halving import Loss, simplest_good
from ...stats.intervals import Score, score
from ...storage.layers_file import LAYERS, RESULT_NAMES
from ...storage.locks import locked
from ...storage.ownership import OwnedFiles
from ...support.arrays import Bools, Floats
from ...support.errors import RoleRulesError
from ...support.progress import Progress
from ...support.threads import at_full_speed
from ...tasks.registry import DEFAULT_TASK, is_bundled
from .midway import Midway, states_at
from .report import reading_files, reading_finding
from .results import Reading, Rebinding, StateAfterWord, WordByWord
from .running_fit import RunningFit
from .so_far import OPEN, SoFar, StepLabels, accounts

FINAL = "final"  # The folder of the run that finds the final roles.
_FITTED_INPUTS = 6000  # More would fit rare roles better, and take longer.
_SWAPS = 1500  # For each split. More would narrow the intervals, and take longer.
_LEAST_TRIALS = 30  # For a claim about one kind of word.
_DELAYS = 2  # A word may be bound anew at the word that decides its role, or at the next.
_EXAMPLE_WORDS = 7  # A longer input makes too wide a picture.


class _NoFindings(Progress):
    """Forwards progress to `shown`, but hides the run's finding, which is only a step here."""

    def __init__(self, shown: Progress) -> None:
        vars(self).update(begin=shown.begin, advance=shown.advance, count=shown.count)


@at_full_speed
def follow_reading(
    settings: Settings, objects: dict[str, object], out: Path, overwrite: bool, progress: Progress
) -> WordByWord:
    """Find the final roles in a run, then explain the state after each word, and write it all."""
    from ...runs.launching import run_pipeline

    _refuse_early(settings, objects, out)
    with locked(out):
        options: dict[str, Any] = {"overwrite": overwrite, "jobs": 1, "finding_only": True}
        quiet = _NoFindings(progress)
        job = run_pipeline(settings, objects, out / FINAL, progress=quiet, **options)
        data = job.study.data
        network = job.study.network
        if network is None:
            raise RoleRulesError("--at each needs a --network")
        network.limit_to(None)
        network.check_reading_on(data.splits.train.corpus)
        fitted = job.records["fitted"]
        formula = fitted.rule_list(data.task).formula or Formula()
        topics = {entry.feature: entry.topic for entry in fitted.legend}
        result = _explain(network, data, formula, topics, progress)
        result = result.model_copy(update={"finding": reading_finding(result)})
        OwnedFiles(out).replace({LAYERS: result.json_text(), **reading_files(result)}, overwrite)
    return WordByWord.read(out)


def _refuse_early(settings: Settings, objects: dict[str, object], out: Path) -> None:
    """Refuse a folder with other results, or a network that cannot read on from a given state."""
    is_begun = (out / FINAL / MANIFEST).exists()
    OwnedFiles(out).require_ours("figures/steps.svg", RESULT_NAMES, is_begun=is_begun)
    grammar = settings.grammar or DEFAULT_TASK
    bundled = grammar if is_bundled(grammar) else None
    if reference := objects.get("network") or settings.network or bundled:
        load_network(reference, settings.device).require_reading_on()  # type: ignore[arg-type]


def _explain(
    network: CheckedNetwork,
    data: Dataset,
    formula: Formula,
    topics: dict[str, str],
    progress: Progress,
) -> WordByWord:
    """Fit each account of the roles in mid-sentence, choose one, and test it by surgery."""
    progress.begin("Fitting the state after each word")
    so_far = SoFar(formula, data.splits.train)
    fits = _fit_accounts(network, formula, so_far(data.splits.train.sample(_FITTED_INPUTS)))
    progress.begin("Surgery in mid-sentence")
    validation = Midway(data, data.splits.validation, network, so_far, _SWAPS)
    test = Midway(data, data.splits.test, network, so_far, _SWAPS)
    if not validation.trials or not test.trials:
        raise RoleRulesError("no swap of a word before the last changes the network's output")
    chosen = _choose_account(validation, fits)
    hits = {name: test.hits(test.changes(fit)) for name, fit in fits.items()}
    real = test.real_changes()
    ceiling = test.hits(real)
    example = max(so_far(data.splits.validation.sample(_FITTED_INPUTS // 20)), key=_example_rank)
    reading = Reading(
        formula=formula.expression(),
        topics=topics,
        account=chosen,
        about=accounts(formula)[chosen].about,
        surgery={name: _score(test, hits[name]) for name in hits},
        ceiling=_score(test, ceiling),
        rebindings=list(_rebindings(test, formula, real, hits[chosen])),
        words=list(example.words),
        roles=[[TIMES.join(labels) for labels in step] for step in example.steps],
    )
    sites = list(_sites(test, ceiling, hits[chosen], chosen))
    return WordByWord(network=network.name, at=EACH, reading=reading, sites=sites)


def _fit_accounts(
    network: CheckedNetwork, formula: Formula, inputs: Sequence[StepLabels]
) -> dict[str, RunningFit]:
    """Fit each account to the network's state after every distinct prefix of the inputs."""
    prefixes = {one.words[: t + 1]: (one, t) for one in inputs for t in range(len(one.words))}
    moments = list(prefixes.values())
    states = states_at(network, moments)
    return {name: RunningFit(a, moments, states) for name, a in accounts(formula).items()}


def _choose_account(validation: Midway, fits: dict[str, RunningFit]) -> str:
    """Name the simplest account whose swaps do not clearly fail more often than the best one's."""
    losses = []
    for fit in fits.values():
        misses = ~validation.hits(validation.changes(fit))
        by_input = np.bincount(validation.inputs, weights=misses / len(misses))
        losses.append(Loss(by_input[np.unique(validation.inputs)]))
    return list(fits)[simplest_good(losses)]


def _score(test: Midway, hits: Bools, among: Bools | list[int] | slice = slice(None)) -> Score:
    """Score `hits` [trials], or those `among` them, of which there must be some."""
    result = score(hits[among], test.inputs[among])
    assert result
    return result


def _newly_decided(labelled: StepLabels, t: int, i: int) -> list[int]:
    """List the factors of word i whose labels were open until word t was read."""
    pairs = zip(labelled.steps[t - 1][i], labelled.steps[t][i], strict=True) if i < t else ()
    return [factor for factor, (old, new) in enumerate(pairs) if old == OPEN and new != OPEN]


def _rebindings(test: Midway, formula: Formula, real: Floats, hits: Bools) -> Iterator[Rebinding]:
    """Test whether a word's old vectors stop working once a later word has decided its label.

    If the word is bound anew, a swap's change of state from before that later word should fail.
    `real` [trials, width] has the true changes of state. `hits` [trials] is the chosen account's.
    """
    for delay in range(_DELAYS):
        # A swap's trials follow each other, so the true change from n words before is n rows up.
        old_hits = test.hits(np.roll(real, delay + 1, axis=0))
        decisions = defaultdict(list)  # Rows, by the factor, the deciding word's class and label.
        kept_role = np.zeros(len(old_hits), dtype=bool)
        for row, trial in enumerate(test.trials):
            i = trial.swapped
            labelled, t = trial.before
            edited, _ = trial.after
            deciding = t - delay
            steps = labelled.steps
            if deciding > i and steps[t] == edited.steps[t]:  # The swap changes no role.
                kept_role[row] = steps[t][i] == steps[max(i, deciding - _DELAYS)][i]
                for factor in _newly_decided(labelled, deciding, i):
                    label = steps[deciding][i][factor]
                    decisions[factor, labelled.classes[deciding], label].append(row)
        for (factor, _, label), rows in sorted(decisions.items()):
            if len(rows) >= _LEAST_TRIALS:
                moments = (test.trials[row].before for row in rows)
                yield Rebinding(
                    feature=formula.features[factor],
                    label=label,
                    words=sorted({labelled.words[t - delay] for labelled, t in moments}),
                    delay=delay,
                    surgery=_score(test, hits, rows),
                    old=_score(test, old_hits, rows),
                    old_elsewhere=score(old_hits[kept_role], test.inputs[kept_role]),
                )


def _sites(test: Midway, ceiling: Bools, hits: Bools, account: str) -> Iterator[StateAfterWord]:
    """Score the true states' hits, `ceiling` [trials], and the account's, after each word."""
    swaps = [(*trial.before, trial.swapped) for trial in test.trials]
    steps = np.array([t for _, t, _ in swaps])
    classes = np.array([labelled.classes[swapped] for labelled, _, swapped in swaps])
    for t in np.unique(steps):
        here = steps == t
        effect = _score(test, ceiling, here)
        recovered = _score(test, hits, here)
        by_class = {c: ceiling[here & (classes == c)] for c in sorted(set(classes[here]))}
        yield StateAfterWord(
            position=f"word {t + 1}",
            effects={name: float(class_hits.mean()) for name, class_hits in by_class.items()},
            effect=effect.value,
            effect_low=effect.low,
            effect_high=effect.high,
            edits=effect.count,
            formula=account,
            terms=[account],
            recovered=recovered.value,
            low=recovered.low,
            high=recovered.high,
            test_edits=recovered.count,
        )


def _example_rank(labelled: StepLabels) -> tuple[bool, int]:
    """Rank an example by whether it is short, and then by how many labels are decided late."""
    length = len(labelled.words)
    late = sum(len(_newly_decided(labelled, t, i)) for t in range(length) for i in range(t))
    return length <= _EXAMPLE_WORDS, late
