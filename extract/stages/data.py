"""Store the splits, so that the folder can be used again without the original files."""

from __future__ import annotations

import numpy as np
from safetensors.numpy import save

from ..corpus.inputs import format_inputs
from ..corpus.splits import overlap
from ..networks.loading import is_bundled
from ..runs.fillers import WORD_VECTORS, vector_bytes
from ..runs.folder import RunFolder
from ..runs.gathering import Gathered
from ..runs.summary import DataRecord
from ..tasks.registry import is_named

ENCODINGS = "encodings.safetensors"
GRAMMAR = "grammar.lark"
PROBED = 16  # The network's encodings of so many test inputs identify it later.


def store_data(gathered: Gathered, folder: RunFolder) -> DataRecord:
    study = gathered.study
    task, splits = study.task, study.splits
    for name, parsed in splits.items():
        folder.write(f"{name}.txt", format_inputs(parsed.corpus))
    if gathered.skipped:
        folder.write("skipped.txt", "\n".join(gathered.skipped) + "\n")
    if not is_named(task.name):
        folder.write(GRAMMAR, task.grammar.text or "")
    # A bundled network gives its encodings again in a moment, so they need no room.
    if gathered.encodings_given or not is_bundled(gathered.network or ""):
        arrays = {name: parsed.encodings for name, parsed in splits.items()}
        probed = splits.test.corpus.take(range(min(PROBED, len(splits.test))))
        arrays["probe"] = (
            study.network.encode(probed) if study.network else splits.test.encodings[:PROBED]
        )
        folder.write(
            ENCODINGS,
            save({name: np.array(array, np.float32, order="C") for name, array in arrays.items()}),
        )
    if study.word_vectors:
        folder.write(WORD_VECTORS, vector_bytes(study.word_vectors))
    own_accuracy = None
    if study.benches is not None and (trials := study.benches.test.substitution).by_correctness:
        own_accuracy = float(np.mean(trials.decode(splits.test.encodings) == trials.expected))
    classes = task.word_classes(map(str, splits.train.words.values))
    return DataRecord(
        task=task.name,
        network=gathered.network,
        can_decode=study.benches is not None,
        encodings_given=gathered.encodings_given,
        width=splits.train.encodings.shape[1],
        sizes={name: len(parsed) for name, parsed in splits.items()},
        test_inputs_in_train=overlap(splits.train.corpus, splits.test.corpus),
        skipped=len(gathered.skipped),
        classes={name: len(words) for name, words in classes.items()},
        hidden=list(study.hidden),
        swappable=None if task.swappable is None else list(task.swappable),
        used_interpreter=task.interpreter is not None,
        used_word_vectors=study.word_vectors is not None,
        has_word_features=splits.train.corpus.word_features is not None,
        own_accuracy=own_accuracy,
        chain=study.benches.test.typical_length if study.benches else 0,
        notes=gathered.notes,
    )
