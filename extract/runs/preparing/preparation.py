"""From settings to a study: read the files, load the network, split, parse and encode."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...data.corpus import Corpus
from ...data.hosts import Hosting, TokenCounts
from ...data.inputs import format_inputs
from ...data.splits import Splits
from ...data.states import looks_causal
from ...networks.checked import CheckedNetwork
from ...networks.loading import kind_of, load_network, require_device, require_valid_setup
from ...storage.digests import digest, file_digest
from ...support import limits
from ...support.errors import RoleRulesError, log
from ...support.progress import Progress
from ...support.usercode import load_function, source_file, split_references
from ...support.wording import counted
from ...tasks.task import Task
from ..causal.study import Study
from ..features.dataset import Dataset
from ..features.lookahead import with_hosting
from ..features.parsed import TAG, parse
from ..fit.lexicon import MAX_TABLE_WORDS
from ..fit.visibility import classes_to_hide
from ..schemes.scheme import scheme_of
from ..settings import FROM_PYTHON, Settings
from .inputs import gather_inputs, without_long_inputs
from .magnitudes import require_usable_magnitudes
from .options import require_applicable_to
from .stored_states import encoded, states_key, with_stored_states
from .tracing import with_tracing
from .word_vectors import vector_bytes, with_word_vectors


@dataclass
class Preparation:
    """A study, with the notes and facts about its inputs that the run's folder records."""

    study: Study
    network: str | None  # How the network is named on the command line.
    encodings_given: bool
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    input_sha256: dict[str, str] = field(default_factory=dict)
    states_key: str | None = None
    shared: int = 0  # Test inputs that were left out, as training has them too.

    @cached_property
    def digest(self) -> str:
        """A digest of the data. Files and code count by what they give, and not by their names."""
        study = self.study
        task = study.data.task
        splits = [parsed for _, parsed in study.data.splits.items()]
        outputs = study.fingerprint()
        parts: list[object] = [format_inputs(parsed.corpus) for parsed in splits]
        parts += [np.ascontiguousarray(parsed.encodings).data for parsed in splits]
        for name, column in study.data.splits.train.user_columns.items():
            parts.append(digest(name, column.values, column.codes.tobytes()))
        parts.append(vector_bytes(study.word_vectors) if study.word_vectors else None)
        hidden = study.data.content_classes
        parts.append([task.name, task.grammar.text, hidden, task.swappable, outputs, self.skipped])
        if study.budget:
            parts.append(study.budget)
        return digest(*parts)

    def user_roles(self) -> str:
        """Return a digest of the roles that the user's schemes give the training inputs."""
        train = self.study.data.splits.train
        schemes = self.study.data.task.schemes
        return digest({name: scheme_of(f).assign(train).rows() for name, f in schemes.items()})


def prepare(
    settings: Settings,
    objects: Mapping[str, Any],
    progress: Progress | None = None,
    stored: Iterable[Path] = (),
) -> Preparation:
    """Read, check, encode and parse all that a run works on.

    `objects` holds the settings that were given as Python objects, not as names. `stored` names
    files that may hold this run's states already.
    """
    given = {**dict(settings), **objects}
    require_device(settings.device)
    require_valid_setup(settings.network, settings.setup)
    task, splits, are_from_user, notes, skipped, sources, shared = gather_inputs(settings, objects)
    schemes = objects.get("schemes") or {
        name.rpartition(":")[2]: load_function(name) for name in settings.schemes
    }
    _require_alike_encodings(splits)
    encodings_given = splits.train.encodings is not None

    reference = given["network"]
    if reference is None and not encodings_given:
        if not kind_of(task.name).is_bundled:
            raise RoleRulesError("give a network with --network FILE.py:FACTORY, or --encodings")
        reference = task.name
    if are_from_user and isinstance(reference, str) and kind_of(reference).is_bundled:
        notes.append(
            "The bundled network was trained on its own split, which may hold these test inputs."
        )
    network = None
    if reference is not None:
        network = load_network(reference, settings.device, settings.setup)
        splits, remarks = without_long_inputs(splits, network)
        notes += network.notes(splits) + remarks
        network.check(splits.train)
    is_hosted = splits.train.sizes is not None or bool(network and network.hosting)
    require_applicable_to(
        settings, network, has_interpreter=task.interpreter is not None, is_hosted=is_hosted
    )
    task, remarks = checked_interpreter(task, splits, is_named=given["interpreter"] is not None)
    notes += remarks

    key = None
    if network is not None:
        network.limit_to(settings.budget or network.default_budget, progress)
        if encodings_given:
            notes += _compare_encodings(network, splits.test)
        else:
            key = states_key(splits, reference, settings.setup)
            reused = with_stored_states(splits, network, key, stored)
            splits = reused or encoded(splits, network, progress)
    _require_alike_encodings(splits)  # Again, since the network may just have made them.
    require_usable_magnitudes(splits)
    _require_vocabulary_fits(splits.train)
    if skipped:
        rejected = counted(len(skipped), "input")
        notes.append(f"Skipped {rejected} that the grammar rejects; skipped.txt lists them.")

    task = with_tracing(replace(task, schemes=dict(schemes)), splits.train, network)
    task = with_hosting(task, _hosting(task, splits, network), splits.train)
    data, remarks = _dataset(task, splits, settings.seed)
    notes += remarks
    study, remarks = with_word_vectors(Study(data, network), given["word_vectors"])
    notes += remarks
    for note in notes:
        log.warning("%s", note)
    return Preparation(
        study,
        network=reference if reference is None or isinstance(reference, str) else FROM_PYTHON,
        encodings_given=encodings_given,
        notes=notes,
        skipped=skipped,
        input_sha256=_input_digests(settings, sources),
        states_key=key,
        shared=shared,
    )


def _dataset(task: Task, splits: Splits[Corpus], seed: int) -> tuple[Dataset, list[str]]:
    """Parse the splits and settle which classes are hidden. Return the dataset, with notes."""
    parsed = splits.map(lambda corpus: parse(task, corpus))
    notes = []
    ambiguous = 0
    for _, part in parsed.items():
        ambiguous += sum(1 for n in part.shape_of if part.shapes[n] in task.grammar.ambiguous)
    if ambiguous:
        hint = "`rolerules check-grammar` shows which parse is used"
        notes.append(f"The grammar is ambiguous on {counted(ambiguous, 'input')}; {hint}.")
    hidden = task.content_classes or ()
    vocabulary = parsed.train.words.values
    has_tags = bool(splits.train.word_features) and TAG in parsed.train.user_columns
    # ROLE sees only the class of a hidden word. In free text, that would tell it nothing.
    is_free_text = task.grammar.is_flat and not has_tags and len(vocabulary) > MAX_TABLE_WORDS
    if task.hosting:
        hidden = tuple(task.content_among(map(str, vocabulary)))
    elif task.content_classes is None and not is_free_text:
        hidden = classes_to_hide(task, parsed.train, parsed.validation)
        chosen = ", ".join(hidden) or "none"
        notes.append(f"The hidden classes were chosen from the encodings: {chosen}.")
    return Dataset(task, parsed, hidden, seed), notes


def _hosting(task: Task, splits: Splits[Corpus], network: CheckedNetwork | None) -> Hosting | None:
    """Work out which words each state holds. Return None if an input has only one state."""
    if splits.train.sizes is None:
        return None
    hosting = network.hosting if network and network.hosting else Hosting()
    is_half = bool(network and network.is_half)
    causal = hosting.causal or looks_causal(splits.train, hosting, is_half=is_half)
    counts = None
    if hosting.measure is not None:
        inputs = [words for _, corpus in splits.items() for words in corpus.inputs]
        vocabulary = {*task.grammar.vocabulary, *(word for words in inputs for word in words)}
        counts = TokenCounts.of(hosting.measure, inputs, vocabulary)
    return replace(hosting, causal=causal, counts=counts)


def checked_interpreter(
    task: Task, splits: Splits[Corpus], *, is_named: bool
) -> tuple[Task, list[str]]:
    """Check the interpreter against the files' outputs, and return the task with any note.

    An interpreter that contradicts the files would mark right answers wrong. It is refused if the
    user named it, and dropped if it came with the grammar.
    """
    if task.interpreter is None:
        return task, []
    for _, corpus in splits.items():
        for row, output in enumerate(corpus.outputs or ()):
            answer = task.interpret(corpus.inputs[row])
            if answer is not None and answer != output:
                fault = (
                    f"gives {' '.join(answer)[:60]!r} "
                    f"where {corpus.where(row)} has {' '.join(output)[:60]!r}"
                )
                if is_named:
                    raise RoleRulesError(f"the interpreter {fault}. Mend one, or leave it out.")
                note = f"The interpreter is not used, because it {fault}."
                return replace(task, interpreter=None), [note]
    return task, []


def _input_digests(settings: Settings, sources: list[str | None]) -> dict[str, str]:
    """Digest every file that the settings name, so that a sweep can tell if a run is current."""
    code = (settings.interpreter, *split_references(settings.features or ""), *settings.schemes)
    paths = [Path(name) for name in sources if name]
    paths += kind_of(settings.network).files(settings.network) if settings.network else []
    paths += [source_file(reference) for reference in code if reference]
    return {str(path): file_digest(path) for path in paths if path.is_file()}


def _require_alike_encodings(splits: Splits[Corpus]) -> None:
    """Stop unless all splits have encodings of one width and kind, or none has any."""
    widths = {
        f"{name} ({corpus.source})": None if corpus.encodings is None else corpus.encodings.shape[1]
        for name, corpus in splits.items()
    }
    if len(set(widths.values())) > 1:
        listed = ", ".join(f"{name} has {width or 'none'}" for name, width in widths.items())
        raise RoleRulesError(f"every split needs encodings of one width, but {listed}")
    if len({corpus.sizes is None for _, corpus in splits.items()}) > 1:
        raise RoleRulesError("either every split has a state for each word, or none has")


def _require_vocabulary_fits(train: Corpus) -> None:
    words = len({word for row in train.inputs for word in row})
    width = np.asarray(train.encodings).shape[1]
    if words * width > limits.TABLE_NUMBERS:
        raise RoleRulesError(
            f"{train.source or 'the training split'} holds {words:,} distinct words, of width "
            f"{width:,}; the limit is {limits.TABLE_NUMBERS:,} numbers in all"
        )


def _compare_encodings(network: CheckedNetwork, corpus: Corpus) -> list[str]:
    """Compare given encodings with the network's. Stop if shapes differ; warn if values do."""
    sample = corpus.take(range(min(64, len(corpus))))
    computed = network.encode(sample)
    stored = np.asarray(sample.encodings)
    if len(computed) != len(stored):
        raise RoleRulesError(
            f"{network.name} gives {counted(len(computed), 'state')} for the first "
            f"{counted(len(sample), 'input')} of {corpus.source}, which has {len(stored):,}"
        )
    if computed.shape != stored.shape:
        raise RoleRulesError(
            f"{network.name} gives encodings of width {computed.shape[1]}, but those of "
            f"{corpus.source} have {stored.shape[1]}"
        )
    if np.linalg.norm(computed - stored) <= 0.05 * np.linalg.norm(computed):
        return []
    return [f"The given encodings differ from those of {network.name}. The given ones are used."]
