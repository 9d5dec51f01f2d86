"""Store the splits, so that the folder can be used again without the original files."""

from functools import partial

import numpy as np
from pydantic import BaseModel

from ...data.hosts import TokenCounts
from ...data.inputs import format_inputs
from ...networks.loading import kind_of
from ...tasks.registry import is_bundled
from ..preparing.stored_states import ENCODINGS, PROBE, StoredStates, probe_inputs, write_states
from ..preparing.word_vectors import WORD_VECTORS, vector_bytes
from ..stage import Job, Stage

GRAMMAR = "grammar.lark"


class HostsRecord(BaseModel):
    """The layout of a run with a state for each word or, if `tokens` is set, for each token."""

    causal: bool
    tokens: TokenCounts | None


class DataRecord(BaseModel):
    """What a report says of the inputs and the network, and what reopening them needs."""

    task: str
    network: str | None
    can_decode: bool
    encodings_given: bool
    width: int
    sizes: dict[str, int]
    shared_inputs_left_out: int  # Test inputs that training has too.
    skipped: int
    classes: dict[str, int]  # The number of words in each.
    hidden: list[str]
    swappable: list[str] | None
    used_interpreter: bool
    used_word_vectors: bool
    has_word_features: bool
    own_accuracy: float | None  # The network's, on the test inputs, if their outputs are known.
    sampled: int | None  # How many test inputs `own_accuracy` and substitution use, if not all.
    chain: int  # The number of swaps behind each figure named `surgery` that is a single number.
    notes: list[str]
    site: str | None  # Of a pretrained model that is patched in place.
    layers: int  # How many layers are concatenated in one state of `width` numbers.
    hosts: HostsRecord | None
    budget: int | None


STAGE = Stage("data", DataRecord, revision=4, uses_seed=False)


@STAGE.stored
def store(job: Job) -> DataRecord:
    """Write the splits, the grammar and the encodings into the folder, and describe them."""
    prepared = job.prepared
    study = job.study
    folder = job.folder
    task = study.data.task
    splits = study.data.splits
    for name, parsed in splits.items():
        folder.write(f"{name}.txt", format_inputs(parsed.corpus))
    if prepared.skipped:
        folder.write("skipped.txt", "\n".join(prepared.skipped) + "\n")
    if not is_bundled(task.name):
        folder.write(GRAMMAR, task.grammar.text or "")
    # A bundled network's encodings are quick to compute again, so they are not stored.
    if prepared.encodings_given or not kind_of(prepared.network).is_bundled:
        arrays = {name: parsed.encodings for name, parsed in splits.items()}
        sample = probe_inputs(splits.test.corpus)
        probe = study.network.encode(sample) if study.network else sample.encodings
        arrays[PROBE] = np.asarray(probe)
        folder.write(ENCODINGS, partial(write_states, StoredStates(arrays, prepared.states_key)))
    if study.word_vectors:
        folder.write(WORD_VECTORS, vector_bytes(study.word_vectors))
    hosting = task.hosting
    classes = task.word_classes(map(str, splits.train.words.values))
    return DataRecord(
        task=task.name,
        network=prepared.network,
        can_decode=study.test_suite is not None,
        encodings_given=prepared.encodings_given,
        width=splits.train.encodings.shape[1],
        sizes={name: len(parsed) for name, parsed in splits.items()},
        shared_inputs_left_out=prepared.shared,
        skipped=len(prepared.skipped),
        classes={name: len(words) for name, words in classes.items()},
        hidden=list(study.data.content_classes),
        swappable=None if task.swappable is None else list(task.swappable),
        used_interpreter=task.interpreter is not None,
        used_word_vectors=study.word_vectors is not None,
        has_word_features=splits.train.corpus.word_features is not None,
        own_accuracy=study.own_accuracy,
        sampled=study.sampled,
        chain=study.chain,
        notes=prepared.notes,
        site=study.network.site if study.network else None,
        layers=study.network.layers if study.network else 1,
        hosts=HostsRecord(causal=hosting.causal, tokens=hosting.counts) if hosting else None,
        budget=study.budget,
    )
