"""From settings to a study: read the files, load the network, split, parse and encode."""

from __future__ import annotations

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
from ...networks.loading import kind_of, load_network, require_device, require_site
from ...storage.digests import digest, file_digest
from ...support import limits
from ...support.errors import RoleRulesError, log
from ...support.progress import Progress
from ...support.usercode import file_of, load_function
from ...support.wording import counted
from ...tasks.task import Task
from ..causal.study import Study
from ..features.dataset import Dataset
from ..features.lookahead import with_hosting
from ..features.parsed import TAG, parse
from ..fit.lexicon import MAX_TABLE_WORDS
from ..fit.visibility import choose_content
from ..schemes.scheme import scheme_of
from ..settings import FROM_PYTHON, Settings
from .inputs import gather_inputs, readable
from .magnitudes import require_usable
from .options import require_applicable_to
from .stored_states import encoded, recalled, states_key
from .tracing import with_tracing
from .word_vectors import vector_bytes, with_word_vectors


@dataclass
class Preparation:
    """A study, with what was found out on the way to it."""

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
        """Files and a user's code count by what they give, so renaming one changes nothing."""
        study, data = self.study, self.study.data
        task, parts = data.task, [parsed for _, parsed in data.splits.items()]
        outputs = study.fingerprint()
        return digest(
            *(format_inputs(parsed.corpus) for parsed in parts),
            *(np.ascontiguousarray(parsed.encodings).data for parsed in parts),
            *(digest(n, c.values, c.codes.tobytes()) for n, c in parts[0].user_columns.items()),
            vector_bytes(study.word_vectors) if study.word_vectors else None,
            [
                task.name,
                task.grammar.text,
                data.content_classes,
                task.swappable,
                outputs,
                self.skipped,
            ],
            *filter(None, [study.budget]),
        )

    def user_roles(self) -> str:
        """A digest of what the user's schemes give."""
        train = self.study.data.splits.train
        schemes = self.study.data.task.schemes
        return digest({name: scheme_of(f).assign(train).rows() for name, f in schemes.items()})


def prepare(
    settings: Settings,
    objects: Mapping[str, Any],
    progress: Progress | None = None,
    stored: Iterable[Path] = (),
) -> Preparation:
    """`objects` holds the settings that were given as Python objects, not as names.

    `stored` names files that may hold this run's states already.
    """

    def given(key: str) -> Any:
        return objects.get(key, getattr(settings, key))

    require_device(settings.device)
    require_site(settings.network, settings.setup)
    task, splits, are_own, notes, skipped, sources, shared = gather_inputs(settings, objects)
    functions = objects.get("schemes") or {
        name.rpartition(":")[2]: load_function(name) for name in settings.schemes
    }
    encodings_given = _all_encoded(splits)
    reference = given("network")
    if reference is None and not encodings_given:
        if not kind_of(task.name).is_bundled:
            raise RoleRulesError("give a network with --network FILE.py:FACTORY, or --encodings")
        reference = task.name
    if are_own and isinstance(reference, str) and kind_of(reference).is_bundled:
        notes.append(
            "The bundled network was trained on its own split, which may hold these test inputs."
        )
    network = key = None
    if reference is not None:
        network = load_network(reference, settings.device, settings.setup)
        splits, remarks = readable(splits, network)
        notes += network.notes(splits) + remarks
        network.check(splits.train)
    is_hosted = splits.train.sizes is not None or bool(network and network.hosting)
    require_applicable_to(
        settings, network, has_interpreter=task.interpreter is not None, is_hosted=is_hosted
    )
    task, remarks = checked_interpreter(task, splits, is_named=given("interpreter") is not None)
    notes += remarks
    if network is not None:
        network.limit_to(settings.budget or network.default_budget, progress)
        if encodings_given:
            notes += _mismatch(network, splits.test)
        else:
            key = states_key(splits, reference, settings.setup)
            splits = recalled(splits, network, key, stored) or encoded(splits, network, progress)
    _all_encoded(splits)
    require_usable(splits)
    _require_vocabulary_fits(splits.train)
    if skipped:
        notes.append(
            f"Skipped {counted(len(skipped), 'input')} that "
            "the grammar rejects; skipped.txt lists them."
        )
    task = replace(task, schemes=dict(functions))
    task = with_tracing(task, splits.train, network)
    task = with_hosting(task, _hosting(task, splits, network), splits.train)
    parsed = splits.map(lambda corpus: parse(task, corpus))
    if ambiguous := sum(
        p.shapes[s] in task.grammar.ambiguous for _, p in parsed.items() for s in p.shape_of
    ):
        notes.append(
            f"The grammar is ambiguous on {counted(ambiguous, 'input')}; "
            "`rolerules check-grammar` shows which parse is used."
        )
    content_classes = task.content_classes or ()
    has_tags = bool(splits.train.word_features) and TAG in parsed.train.user_columns
    # In free text, a hidden word would leave the assigner nothing but its position.
    is_free_text = (
        task.grammar.is_flat and not has_tags and (len(parsed.train.words.values) > MAX_TABLE_WORDS)
    )
    if task.hosting:
        content_classes = tuple(task.content_among(map(str, parsed.train.words.values)))
    elif task.content_classes is None and not is_free_text:
        content_classes = choose_content(task, parsed.train, parsed.validation)
        notes.append(
            "The hidden classes were chosen from the encodings: "
            f"{', '.join(content_classes) or 'none'}."
        )
    study = Study(Dataset(task, parsed, content_classes, settings.seed), network)
    study, remarks = with_word_vectors(study, given("word_vectors"))
    notes += remarks
    for note in notes:
        log.warning("%s", note)
    return Preparation(
        study,
        network=reference if reference is None or isinstance(reference, str) else FROM_PYTHON,
        encodings_given=encodings_given,
        notes=notes,
        skipped=skipped,
        input_sha256=_digests(settings, sources),
        states_key=key,
        shared=shared,
    )


def _hosting(task: Task, splits: Splits[Corpus], network: CheckedNetwork | None) -> Hosting | None:
    if splits.train.sizes is None:
        return None
    hosting = (network and network.hosting) or Hosting()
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
    """An interpreter that contradicts the files would mark right answers wrong.

    One that the user named is refused. A task's own, which came with its grammar, is dropped.
    """
    for _, corpus in splits.items() if task.interpreter else ():
        for row, output in enumerate(corpus.outputs or ()):
            if (other := task.interpret(corpus.inputs[row])) not in (None, output):
                fault = (
                    f"gives {' '.join(other or ())[:60]!r} "
                    f"where {corpus.where(row)} has {' '.join(output)[:60]!r}"
                )
                if is_named:
                    raise RoleRulesError(f"the interpreter {fault}. Mend one, or leave it out.")
                note = f"The interpreter is not used, because it {fault}."
                return replace(task, interpreter=None), [note]
    return task, []


def _digests(settings: Settings, sources: list[str | None]) -> dict[str, str]:
    """Of every file that was named. A sweep goes by them to see whether a run is still current."""
    code = (settings.interpreter, settings.features, *settings.schemes)
    paths = [Path(name) for name in sources if name]
    paths += kind_of(settings.network).files(settings.network) if settings.network else []
    paths += [file_of(reference) for reference in code if reference]
    return {str(path): file_digest(path) for path in paths if path.is_file()}


def _all_encoded(splits: Splits[Corpus]) -> bool:
    widths = {
        f"{name} ({corpus.source})": None if corpus.encodings is None else corpus.encodings.shape[1]
        for name, corpus in splits.items()
    }
    if len(set(widths.values())) > 1:
        listed = ", ".join(f"{name} has {width or 'none'}" for name, width in widths.items())
        raise RoleRulesError(f"every split needs encodings of one width, but {listed}")
    if len({corpus.sizes is None for _, corpus in splits.items()}) > 1:
        raise RoleRulesError("either every split has a state for each word, or none has")
    return None not in widths.values()


def _require_vocabulary_fits(train: Corpus) -> None:
    words, width = (
        len({w for row in train.inputs for w in row}),
        np.asarray(train.encodings).shape[1],
    )
    if words * width > limits.TABLE_NUMBERS:
        raise RoleRulesError(
            f"{train.source or 'the training split'} holds {words:,} distinct words, of width "
            f"{width:,}; the limit is {limits.TABLE_NUMBERS:,} numbers in all"
        )


def _mismatch(network: CheckedNetwork, corpus: Corpus) -> list[str]:
    sample = corpus.take(range(min(64, len(corpus))))
    own, stored = network.encode(sample), np.asarray(sample.encodings)
    if len(own) != len(stored):
        raise RoleRulesError(
            f"{network.name} gives {counted(len(own), 'state')} for the first "
            f"{counted(len(sample), 'input')} of {corpus.source}, which has {len(stored):,}"
        )
    if own.shape != stored.shape:
        raise RoleRulesError(
            f"{network.name} gives encodings of width {own.shape[1]}, but those of "
            f"{corpus.source} have {stored.shape[1]}"
        )
    if np.linalg.norm(own - stored) <= 0.05 * np.linalg.norm(own):
        return []
    return [f"The given encodings differ from those of {network.name}. The given ones are used."]
