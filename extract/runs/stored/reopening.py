"""Build a study again from a run's folder. No code runs unless the caller names it."""

from dataclasses import replace
from pathlib import Path

from ...data.corpus import Corpus
from ...data.hosts import Hosting
from ...data.inputs import read_stored
from ...data.splits import SPLITS, Splits, overlap, unseen_test
from ...data.text import read_text
from ...networks.checked import CheckedNetwork, Network
from ...networks.loading import kind_of, load_network
from ...support.errors import RoleRulesError, log
from ...support.wording import counted
from ...tasks.registry import is_bundled, load_task, task_of_text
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
    """Rebuild the run's task from its folder, with the code that the caller names."""
    if is_bundled(data.task):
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


def _encoded_splits(
    path: Path, budget: int | None, network: CheckedNetwork | None, hosting: Hosting | None
) -> tuple[Splits[Corpus], Hosting | None]:
    """Read the splits with their states. Return the hosting too, with the network's tokenizer."""
    splits = Splits(*(read_stored(path / f"{name}.txt") for name in SPLITS))
    stored = read_states(path / ENCODINGS)
    if network is not None:
        network.check(splits.train)
        network.limit_to(budget)
        if (network.hosting is None) != (hosting is None):
            has = "one state for each input" if hosting is None else "a state for each word"
            raise RoleRulesError(f"the run has {has}, but {network.name} does not")
        if hosting and network.hosting:
            hosting = replace(hosting, measure=network.hosting.measure)
        if stored and not stored.are_from(network, splits.test):
            log.warning("This is not the network of the run, so the inputs are encoded anew.")
            stored = None
    if stored:
        splits = stored.put_into(splits, hosting, path / ENCODINGS)
    elif network is not None:
        splits = encoded(splits, network)
    return splits, hosting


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
    """Rebuild the run's study. Another network, such as a checkpoint, encodes the inputs anew."""
    if network is None and kind_of(data.network).is_bundled:
        network = data.network
    loaded = None if network is None else load_network(network, device, settings.setup)
    splits, hosting = _encoded_splits(path, data.budget, loaded, task.hosting)
    if shared := overlap(splits.train, splits.test):  # Up to version 0.2, the two could overlap.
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
    parsed = splits.map(lambda corpus: parse(task, corpus))
    return Study(Dataset(task, parsed, tuple(data.hidden), settings.seed), loaded, vectors)
