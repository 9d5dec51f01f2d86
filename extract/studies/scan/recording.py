"""Record several layers' states in one pass, each straight to a file of its own."""

import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from ...data.corpus import Corpus
from ...data.splits import Splits
from ...networks.checked import CheckedNetwork
from ...runs.preparing.stored_states import (
    PROBE,
    CountedBatches,
    StoredStates,
    probe_inputs,
    write_states,
)
from ...storage.ownership import OwnedFiles
from ...support.files import writing
from ...support.progress import Progress


def record_layers(
    network: CheckedNetwork,
    splits: Splits[Corpus],
    states: OwnedFiles,
    files: Mapping[int, tuple[str, str]],  # For each wanted layer, its file's name and key.
    progress: Progress,
) -> None:
    """Encode the splits once with `network`, which reads every layer, and store some layers."""
    batches_of = CountedBatches(splits, network, progress)
    with writing(states.folder):
        states.folder.mkdir(exist_ok=True)
        temporary = tempfile.TemporaryDirectory(dir=states.folder)
    with temporary as scratch:

        def spool(name: str, layer: int) -> Path:  # Batches collect on disk, to save memory.
            return Path(scratch, f"{name}-{layer}")

        parts = {name: batches_of(corpus) for name, corpus in splits.items()}
        parts[PROBE] = network.batches(probe_inputs(splits.test))
        for name, part in parts.items():
            for batch in part:  # [states, layers × d]
                by_layer = np.hsplit(batch, network.layers)
                for layer, (target, _) in files.items():
                    with writing(states.folder / target), spool(name, layer).open("ab") as file:
                        file.write(by_layer[layer].tobytes())
        width = by_layer[0].shape[1]
        for layer, (target, key) in files.items():
            arrays = {n: np.fromfile(spool(n, layer), np.float32).reshape(-1, width) for n in parts}
            states.write(target, partial(write_states, StoredStates(arrays, key)))
            for name in parts:
                spool(name, layer).unlink()
