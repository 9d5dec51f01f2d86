"""Build a study again from a run's folder. No code runs unless the caller names it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ...data.corpus import Corpus
from ...data.hosts import Hosting
from ...data.inputs import read_stored
from ...data.splits import SPLITS, Splits, overlap, unseen_test
from ...data.text import read_text
from ...networks.checked import Network
from ...networks.loading import kind_of, load_network
from ...support.errors import RoleRulesError, log
from ...support.wording import counted
from ...tasks.registry import is_named, load_task, task_of_text
from ...tasks.task import FeatureFunction, Interpreter, Task
from ..causal.study import Study
from ..features.dataset import Dataset
from ..features.lookahead import with_hosting
from ..features.parsed import parse
from ..preparing.preparation import checked_interpreter
from ..preparing.stored_states import ENCODINGS, encoded, read_states
from ..preparing.tracing import with_tracing
from ..preparing.word_vectors import stored_vectors
from ..settings import Settings
from ..stages.data import GRAMMAR, DataRecord


def stored_task(
    path: Path,
    data: DataRecord,
    interpreter: Interpreter | str | None,
    features: FeatureFunction | str | None,
) -> Task:
    if is_named(data.task):
        task = load_task(data.task)
    else:
        task = replace(task_of_text(read_text(path / GRAMMAR), str(path / GRAMMAR)), name=data.task)
    if not data.used_interpreter:
        task = replace(task, interpreter=None)
    if data.hosts is not None:
        task = replace(task, hosting=Hosting(data.hosts.causal, counts=data.hosts.tokens))
    return load_task(
        task,
        hidden=data.hidden,
        swappable=data.swappable,
        interpreter=interpreter,
        features=features,
    )


def stored_splits(path: Path) -> Splits[Corpus]:
    return Splits(*(read_stored(path / f"{name}.txt") for name in SPLITS))


def reopen(
    path: Path,
    data: DataRecord,
    task: Task,
    settings: Settings,
    network: Network | str | None,
    device: str,
    *,
    is_interpreter_named: bool,
) -> Study:
    """With another network than the run's, such as a checkpoint, inputs are encoded anew."""
    if network is None and kind_of(data.network).is_bundled:
        network = data.network
    loaded = None
    if network is not None:
        loaded = load_network(network, device, settings.setup)
    splits = stored_splits(path)
    stored, hosting = read_states(path / ENCODINGS), task.hosting
    if loaded is not None:
        loaded.check(splits.train)
        loaded.limit_to(data.budget)
        if (loaded.hosting is None) != (hosting is None):
            has = "one state for each input" if hosting is None else "a state for each word"
            raise RoleRulesError(f"the run has {has}, but {loaded.name} does not")
        hosting = hosting and loaded.hosting and replace(hosting, measure=loaded.hosting.measure)
    if loaded is not None and not (stored and stored.are_from(loaded, splits.test)):
        if stored:
            log.warning("This is not the network of the run, so the inputs are encoded anew.")
        splits = encoded(splits, loaded)
    elif stored:
        splits = stored.put_into(splits, hosting, path / ENCODINGS)
    if shared := overlap(splits.train, splits.test):  # Folders up to version 0.2 have such inputs.
        splits = replace(splits, test=unseen_test(splits.train, splits.test))
        log.warning("Left out: %s that training has too.", counted(shared, "test input"))
    task, remarks = checked_interpreter(task, splits, is_named=is_interpreter_named)
    if data.used_interpreter and task.interpreter is None and not remarks and loaded is not None:
        remarks = ["The run had an interpreter. Name it with --interpreter to score edits by it."]
    for remark in remarks:
        log.warning("%s", remark)
    task = with_tracing(task, splits.train, None if data.used_interpreter else loaded)
    task = with_hosting(task, hosting, splits.train)
    vectors = stored_vectors(path) if data.used_word_vectors else None
    return Study(
        Dataset(
            task, splits.map(lambda corpus: parse(task, corpus)), tuple(data.hidden), settings.seed
        ),
        loaded,
        vectors,
    )
