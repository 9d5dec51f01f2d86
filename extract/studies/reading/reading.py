"""How a recurrent network builds its encoding: the roles after each word, and when they change."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ...networks.loading import load_network
from ...networks.site import EACH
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
from ...support.threads import with_one_blas_thread
from ...tasks.registry import DEFAULT_TASK, is_named
from .midway import Midway, Trial, states_at
from .report import reading_files, reading_finding
from .results import Moment, Reading, Rebinding, WordByWord
from .running_fit import RunningFit
from .so_far import OPEN, Labelled, SoFar, accounts

FINAL = "final"  # The folder of the run that finds the final roles.
_FITTED_INPUTS, _SWAPS = 6000, 1500
_LEAST_TRIALS = 30  # For a claim about one kind of word.
_DELAYS = 2  # A word may be bound anew at the word that decides its role, or at the next.
_EXAMPLE_WORDS = 7


class _Quiet(Progress):
    """The final roles are only a step here, so their finding is not printed."""

    def __init__(self, shown: Progress) -> None:
        vars(self).update(begin=shown.begin, advance=shown.advance, count=shown.count)


@with_one_blas_thread
def follow_reading(
    settings: Settings, objects: dict[str, object], out: Path, overwrite: bool, progress: Progress
) -> WordByWord:
    from ...runs.launching import run_pipeline

    is_begun = (out / FINAL / MANIFEST).exists()
    OwnedFiles(out).require_ours("figures/steps.svg", RESULT_NAMES, is_begun=is_begun)
    grammar = settings.grammar or DEFAULT_TASK
    if reference := objects.get("network") or settings.network or (is_named(grammar) and grammar):
        load_network(reference, settings.device).require_reading_on()  # type: ignore[arg-type]
    with locked(out):
        options = {"overwrite": overwrite, "jobs": 1, "finding_only": True}
        job = run_pipeline(settings, objects, out / FINAL, progress=_Quiet(progress), **options)  # type: ignore[arg-type]
        fitted, data, network = job.records["fitted"], job.study.data, job.study.network
        if network is None:
            raise RoleRulesError("--at each needs a --network")
        network.limit_to(None)
        network.check_reading_on(data.splits.train.corpus)
        formula = fitted.rule_list(data.task).formula or Formula()
        progress.begin("Fitting the state after each word")
        so_far, known = SoFar(formula, data.splits.train), accounts(formula)
        read = so_far(data.splits.train.sample(_FITTED_INPUTS))
        moments = list(
            {
                each.words[: t + 1]: (each, t) for each in read for t in range(len(each.words))
            }.values()
        )
        states = states_at(network, moments)
        fits = {name: RunningFit(account, moments, states) for name, account in known.items()}
        progress.begin("Surgery in mid-sentence")
        validation, test = (
            Midway(data, split, network, so_far, _SWAPS)
            for split in (data.splits.validation, data.splits.test)
        )
        if not validation.trials or not test.trials:
            raise RoleRulesError("no swap of a word before the last changes the network's output")
        misses = (~validation.hits(validation.changes(fit)) for fit in fits.values())
        losses = [
            Loss(np.bincount(validation.inputs, m / len(m))[np.unique(validation.inputs)])
            for m in misses
        ]
        chosen = list(fits)[simplest_good(losses)]
        hits = {name: test.hits(test.changes(fit)) for name, fit in fits.items()}
        real = test.real_changes()
        ceiling = test.hits(real)
        example = _example(so_far(data.splits.validation.sample(_FITTED_INPUTS // 20)))
        reading = Reading(
            formula=formula.expression(),
            topics={entry.feature: entry.topic for entry in fitted.legend},
            account=chosen,
            about=known[chosen].about,
            surgery={name: _score(test, each) for name, each in hits.items()},
            ceiling=_score(test, ceiling),
            rebindings=list(_rebindings(test, formula, real, hits[chosen])),
            words=list(example.words),
            roles=[[TIMES.join(labels) for labels in step] for step in example.steps],
        )
        sites = list(_sites(test, ceiling, hits[chosen], chosen))
        result = WordByWord(network=network.name, at=EACH, reading=reading, sites=sites)
        result = result.model_copy(update={"finding": reading_finding(result)})
        OwnedFiles(out).replace({LAYERS: result.json_text(), **reading_files(result)}, overwrite)
    return WordByWord.read(out)


def _score(test: Midway, hits: Bools, among: Bools | list[int] | slice = slice(None)) -> Score:
    found = score(hits[among], test.inputs[among])
    assert found
    return found


def _decided(read: Labelled, t: int, i: int) -> list[int]:
    """The factors of word i that word t decides."""
    pairs = zip(read.steps[t - 1][i], read.steps[t][i], strict=True) if i < t else ()
    return [k for k, (old, new) in enumerate(pairs) if old == OPEN != new]


def _rebindings(test: Midway, formula: Formula, real: Floats, hits: Bools) -> Iterator[Rebinding]:
    """A swap's trials follow each other, so the true change from n words before is n rows up."""
    for delay in range(_DELAYS):
        old, events = test.hits(np.roll(real, delay + 1, axis=0)), defaultdict(list)
        is_calm = np.zeros(len(old), dtype=bool)
        for row, (_, i, (read, t), (edited, _)) in enumerate(test.trials):
            if t - delay > i and read.steps[t] == edited.steps[t]:  # The swap changes no role.
                is_calm[row] = read.steps[t][i] == read.steps[max(i, t - delay - _DELAYS)][i]
                for k in _decided(read, t - delay, i):
                    events[k, read.classes[t - delay], read.steps[t - delay][i][k]].append(row)
        for (k, _, label), rows in sorted(events.items()):
            if len(rows) >= _LEAST_TRIALS:
                moments = (test.trials[row].before for row in rows)
                yield Rebinding(
                    feature=formula.features[k],
                    label=label,
                    words=sorted({read.words[t - delay] for read, t in moments}),
                    delay=delay,
                    surgery=_score(test, hits, rows),
                    old=_score(test, old, rows),
                    old_elsewhere=score(old[is_calm], test.inputs[is_calm]),
                )


def _sites(test: Midway, ceiling: Bools, hits: Bools, formula: str) -> Iterator[Moment]:
    """A patch either gives the edited input's output or does not, so both scores are shares."""

    def class_of(trial: Trial) -> str:
        return trial.before[0].classes[trial.swapped]

    steps, classes = (
        np.array([trial.before[1] for trial in test.trials]),
        np.array([*map(class_of, test.trials)]),
    )
    for t in np.unique(steps):
        effect, recovered = (_score(test, each, steps == t) for each in (ceiling, hits))
        yield Moment(
            position=f"word {t + 1}",
            effects={
                c: float(ceiling[(steps == t) & (classes == c)].mean())
                for c in sorted(set(classes[steps == t]))
            },
            effect=effect.value,
            effect_low=effect.low,
            effect_high=effect.high,
            edits=effect.count,
            formula=formula,
            terms=[formula],
            recovered=recovered.value,
            low=recovered.low,
            high=recovered.high,
            test_edits=recovered.count,
        )


def _example(inputs: Sequence[Labelled]) -> Labelled:
    """One that is short enough to draw, and in which many labels are decided late."""

    def worth(read: Labelled) -> tuple[bool, int]:
        late = sum(len(_decided(read, t, i)) for t in range(len(read.words)) for i in range(t))
        return len(read.words) <= _EXAMPLE_WORDS, late

    return max(inputs, key=worth)
