"""Encode a run's inputs once, and keep the states in a file that is mapped into memory."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from ...data.corpus import Corpus
from ...data.hosts import Hosting
from ...data.splits import SPLITS, Splits
from ...networks.checked import CheckedNetwork
from ...networks.loading import kind_of
from ...networks.site import Setup
from ...storage.digests import digest, file_digest
from ...support.arrays import Floats
from ...support.errors import RoleRulesError
from ...support.files import writing
from ...support.progress import Progress
from ...support.wording import counted
from ..folder.integrity import changed_files
from ..folder.manifest import read_manifest

ENCODINGS = "encodings.safetensors"
PROBE = "probe"  # The network's states for a few test inputs, which identify it later.
_PROBE_INPUTS = 16  # This many are encoded again whenever a folder is opened with a network.
_IN_MEMORY = 2**28  # Bytes. More states than this go straight to the disk.


class StoredStates(NamedTuple):
    """The states of each split and of the probe, as arrays of [states, width]."""

    arrays: dict[str, Floats]
    key: str | None  # Their `states_key`, or None if the user gave the encodings.

    def put_into(
        self, splits: Splits[Corpus], hosting: Hosting | None, source: Path
    ) -> Splits[Corpus]:
        """Return the splits with these states, which came from the file `source`."""

        def attached(name: str, corpus: Corpus) -> Corpus:
            states = self.arrays[name]
            sizes = hosting.sizes(corpus.inputs) if hosting else None
            if states.ndim != 2 or len(states) != (sum(sizes) if sizes else len(corpus)):
                raise RoleRulesError(
                    f"{source} has {counted(len(states), 'state')} of the {name} split, which do "
                    f"not fit the {counted(len(corpus), 'input')} of {corpus.source}"
                )
            return replace(corpus, encodings=states, sizes=sizes)

        return Splits(*(attached(name, corpus) for name, corpus in splits.items()))

    def are_from(self, network: CheckedNetwork, test: Corpus) -> bool:
        """Tell whether the network gives the stored states for the first test inputs."""
        computed = network.encode(probe_inputs(test))
        stored = self.arrays[PROBE]
        tolerance = (0.02 if network.is_half else 1e-4) * np.linalg.norm(computed)
        return computed.shape == stored.shape and bool(
            np.linalg.norm(computed - stored) <= tolerance
        )


def probe_inputs(test: Corpus) -> Corpus:
    """Take the few test inputs whose states identify a network."""
    return test.take(range(min(_PROBE_INPUTS, len(test))))


def read_states(path: Path) -> StoredStates | None:
    if not path.exists():
        return None
    try:
        # Through torch, which maps the file where NumPy would copy it.
        with safe_open(path, "pt") as file:
            arrays = {name: file.get_tensor(name).numpy() for name in (*SPLITS, PROBE)}
            return StoredStates(arrays, (file.metadata() or {}).get("key"))
    except (SafetensorError, OSError) as error:
        raise RoleRulesError(f"{path} is damaged: {error}") from None


def has_key(path: Path, key: str) -> bool:
    with suppress(RoleRulesError):
        stored = read_states(path)
        return stored is not None and stored.key == key
    return False


def write_states(states: StoredStates, path: Path) -> None:
    arrays = {name: np.ascontiguousarray(a, np.float32) for name, a in states.arrays.items()}
    try:
        save_file(arrays, path, {"key": states.key} if states.key else None)
    except SafetensorError as error:
        raise OSError(0, str(error)) from None


def states_key(splits: Splits[Corpus], reference: object, setup: Setup) -> str:
    """Digest what the states are made from: the inputs, the setup and the network's files."""
    files = kind_of(reference).files(reference) if isinstance(reference, str) else []
    digests = [file_digest(path) for path in files if path.is_file()]
    return digest([corpus.inputs for _, corpus in splits.items()], repr(setup), digests)


def with_stored_states(
    splits: Splits[Corpus], network: CheckedNetwork, key: str, places: Iterable[Path]
) -> Splits[Corpus] | None:
    """Return the splits with states that an earlier start left in one of these files, if any."""
    for path in places:
        stored = read_states(path) if has_key(path, key) and _is_unchanged(path) else None
        if stored and stored.are_from(network, splits.test):
            return stored.put_into(splits, network.hosting, path)
    return None


def _is_unchanged(path: Path) -> bool:
    """Tell whether the file is as its run wrote it. A file outside a run's folder passes."""
    with suppress(RoleRulesError):
        return not changed_files(path.parent, read_manifest(path.parent), [path.name])
    return True


def encoded(
    splits: Splits[Corpus], network: CheckedNetwork, progress: Progress | None = None
) -> Splits[Corpus]:
    """Return the splits with the network's states. Large ones are mapped from a temporary file."""
    counted_batches = CountedBatches(splits, network, progress or Progress())

    def encode(corpus: Corpus) -> Corpus:
        with (
            writing("the states to the temporary folder, which TMPDIR sets"),
            tempfile.SpooledTemporaryFile(_IN_MEMORY) as file,
        ):
            for batch in counted_batches(corpus):
                file.write(batch.tobytes())
            state_bytes = batch[0].nbytes  # All states have the width of the last batch's.
            shape = (file.tell() // state_bytes, batch.shape[1])
            if file.tell() > _IN_MEMORY:
                file.flush()
                states: Floats = np.asarray(np.memmap(file, np.float32, "c", shape=shape))
            else:
                file.seek(0)
                states = np.empty(shape, np.float32)
                file.readinto(states.data)
        return replace(corpus, encodings=states, sizes=network.sizes(corpus.inputs))

    return splits.map(encode)


class CountedBatches:
    """A callable that yields a split's states in batches, and shows progress over all splits."""

    def __init__(self, splits: Splits[Corpus], network: CheckedNetwork, progress: Progress) -> None:
        self._network = network
        self._progress = progress
        self._done = 0
        self._total = sum(len(corpus) for _, corpus in splits.items())

    def __call__(self, corpus: Corpus) -> Iterator[Floats]:
        end = self._done + len(corpus)
        for batch in self._network.batches(corpus):
            self._done = min(end, self._done + self._network.encode_batch)
            self._progress.count("inputs encoded", self._done, self._total)
            yield batch
