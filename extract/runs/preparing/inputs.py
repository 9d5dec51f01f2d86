"""From settings to a task and its three splits, before any network is loaded."""

from collections.abc import Mapping
from itertools import islice
from typing import Any, NamedTuple

from ...data.corpus import Corpus
from ...data.splits import LEAST_VALIDATION, SPLITS, Splits, complete_splits, shuffled_key
from ...networks.checked import CheckedNetwork
from ...networks.loading import kind_of
from ...support.errors import RoleRulesError, log
from ...support.wording import counted
from ...tasks.grammars.admission import admit, lowercased
from ...tasks.grammars.language import sample_language, whole_language
from ...tasks.registry import DEFAULT_TASK, NO_GRAMMAR, load_task
from ...tasks.task import Task
from ..settings import Settings
from .options import require_applicable
from .split_files import read_splits

_DRAWS = 50  # Drawn for each input that is wanted, since an interpreter may answer only a few.
_LONGEST_DRAWN = 40  # Words. Without a limit, a recursive grammar could go on for very long.


class Inputs(NamedTuple):
    """A task and its splits, with what there is to say about how they were read."""

    task: Task
    splits: Splits[Corpus]
    are_from_user: bool  # Otherwise the splits come from the task or its grammar.
    notes: list[str]
    skipped: list[str]  # The inputs that the grammar rejects.
    sources: list[str | None]  # The names of the files that were read.
    shared: int  # Test inputs that were left out, as training has them too.


def gather_inputs(settings: Settings, objects: Mapping[str, Any]) -> Inputs:
    """Load the task, and read or generate its splits. `objects` are settings given as objects."""
    given = {**dict(settings), **objects}
    require_applicable(settings)
    sources: list[str | None] = [settings.grammar, settings.word_vectors]
    corpora = read_splits(settings, objects, sources)
    is_text = (
        kind_of(settings.network).reads_text
        or settings.word_vectors is not None
        or any(corpus.word_features for corpus in corpora.values())
    )
    task = load_task(
        given["grammar"] or (NO_GRAMMAR if is_text and corpora else DEFAULT_TASK),
        hidden=settings.hidden,
        swappable=settings.swappable,
        interpreter=given["interpreter"],
        features=given["features"],
    )
    notes: list[str] = []
    skipped: list[str] = []
    for name, corpus in corpora.items():
        corpus = lowercased(corpus) if settings.lowercase else corpus
        rows, dropped = admit(corpus, task.grammar, skip=settings.skip_unparsed)
        corpora[name] = corpus.take(rows) if dropped else corpus
        skipped += dropped
    if corpora and settings.sample:
        raise RoleRulesError("--sample draws inputs from the grammar, so it takes no files of them")
    shared = 0
    if corpora:
        splits, notes = complete_splits(*map(corpora.get, SPLITS))
        if "test" in corpora and len(corpora) > 1:
            shared = len(corpora["test"]) - len(splits.test)
    elif settings.sample:
        splits, notes = complete_splits(_drawn(task, settings.sample), None, None)
    elif task.data is not None:
        splits = task.data()
    elif language := whole_language(task.grammar):
        splits, notes = complete_splits(
            Corpus(language, source="the grammar's language"), None, None
        )
    else:
        raise RoleRulesError(
            f"the grammar {task.name} has too many inputs to list. "
            "Give --train or --encodings, or draw some with --sample."
        )
    return Inputs(task, splits, bool(corpora), notes, skipped, sources, shared)


def without_long_inputs(
    splits: Splits[Corpus], network: CheckedNetwork
) -> tuple[Splits[Corpus], list[str]]:
    """Drop the inputs that the network would cut short, and return the rest with notes."""
    parts = []
    notes = []
    for name, corpus in splits.items():
        if rows := network.too_long(corpus):
            kept = corpus.take(sorted(set(range(len(corpus))) - set(rows)))
            if len(set(kept.inputs)) < (1 if name == "test" else LEAST_VALIDATION):
                raise RoleRulesError(
                    f"{corpus.where(rows[0])}: the input is longer than {network.name} reads, "
                    f"and too few {name} inputs are not"
                )
            notes.append(
                f"Left out: {counted(len(rows), name + ' input')} longer than the model reads, "
                f"the first at {corpus.where(rows[0])}."
            )
            corpus = kept
        parts.append(corpus)
    return Splits(*parts), notes


def _drawn(task: Task, count: int) -> Corpus:
    """Draw inputs from the grammar, with a fixed seed. Skip those an interpreter cannot answer."""
    drawn = whole_language(task.grammar, _DRAWS * count)
    if not drawn:
        draws = _DRAWS * count if task.interpreter else count
        drawn = sample_language(task.grammar, draws, max_words=_LONGEST_DRAWN, seed=0)
    # Splits are carved by `shuffled_key` too. The extra word makes this order independent of that.
    ordered = sorted(drawn, key=lambda words: shuffled_key((*words, "drawn")))
    answered = (w for w in ordered if task.interpreter is None or task.interpret(w) is not None)
    inputs = list(islice(answered, count))
    if len(inputs) < count:
        total = counted(len(inputs), "input")
        log.warning("--sample %d found only %s in the grammar", count, total)
    outputs = [task.interpret(words) or () for words in inputs] if task.interpreter else None
    return Corpus(inputs, outputs, source="a sample of the grammar").checked()
