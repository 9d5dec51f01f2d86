"""Find stored encodings, and attach them to their inputs."""

import io
import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..support.arrays import Floats, as_numpy
from ..support.errors import RoleRulesError
from .corpus import Corpus
from .formats import SUFFIXES
from .inputs import require_one_each
from .numbers import require_width
from .states import is_per_word, stack_states
from .text import pickle_refusal, read_bytes, suffix_of
from .vector_tables import with_vector_table

ARRAY_SUFFIXES = (".npy", ".npz", ".safetensors")
PICKLE_SUFFIXES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")
_TPDN_NAMES = {"train": "train", "validation": "dev", "test": "test"}  # As in TPDN's file names.


def _existing(*names: str) -> list[str]:
    """Return those of these files, or of their .gz forms, that exist."""
    return [name + end for name in names for end in ("", ".gz") if Path(name + end).is_file()]


def encoded_files(prefix: str) -> dict[str, tuple[str, str | None]]:
    """Map each stored split to its file of inputs, and its array if that is a second file."""
    by_split: dict[str, tuple[str, str | None]] = {}
    for split, tpdn_name in _TPDN_NAMES.items():
        if files := _existing(f"{prefix}.data_from_{tpdn_name}"):
            by_split[split] = (files[0], None)
        stems = [f"{prefix}.{part}" for part in dict.fromkeys((split, tpdn_name))]
        if arrays := _existing(*(stem + suffix for stem in stems for suffix in ARRAY_SUFFIXES)):
            by_split.setdefault(split, (_inputs_beside(arrays[0]), arrays[0]))
    if by_split:
        return by_split
    files = _existing(prefix, *(prefix + suffix for suffix in (*ARRAY_SUFFIXES, *PICKLE_SUFFIXES)))
    if not files:
        raise RoleRulesError(
            f"found no encodings at {prefix}: expected {prefix}.data_from_train, _dev or _test, "
            f"or an array ({', '.join(ARRAY_SUFFIXES)}) beside a file of inputs"
        )
    if suffix_of(files[0]) in PICKLE_SUFFIXES:
        raise pickle_refusal(files[0])
    if suffix_of(files[0]) in ARRAY_SUFFIXES:
        return {"train": (_inputs_beside(files[0]), files[0])}
    return {"train": (files[0], None)}


def _inputs_beside(array: str) -> str:
    """Find the one file of inputs that has the same stem as an array file."""
    stem = str(Path(array.removesuffix(".gz")).with_suffix(""))
    files = _existing(*(stem + suffix for suffix in (".txt", ".inputs", ".src", *SUFFIXES)))
    if not_json := [name for name in files if suffix_of(name) != ".json"]:
        files = not_json  # The JSON file may only record how the array was made.
    if len(files) != 1:
        raise RoleRulesError(
            f"{array} needs one file of inputs beside it, such as {stem}.txt, but there are "
            f"{len(files)}. Or name both: --train FILE --train-encodings {array}."
        )
    return files[0]


def with_encodings(corpus: Corpus, path: str | Path) -> Corpus:
    """Attach the rows of an array file, or of a table of numbers, to the inputs in order."""
    suffix = suffix_of(path)
    if suffix in PICKLE_SUFFIXES:
        raise pickle_refusal(path)
    if suffix not in ARRAY_SUFFIXES:
        return with_vector_table(corpus, path)
    arrays = _safetensors_arrays(path) if suffix == ".safetensors" else _numpy_arrays(path)
    return with_array(corpus, _encodings_among(arrays, path), path)


def with_array(corpus: Corpus, values: Any, path: str | Path) -> Corpus:
    """Attach a NumPy or torch array, or a matrix for each input. `path` names it in messages.

    An array has a row for each input, or else for each word.
    """
    lengths = [len(words) for words in corpus.inputs]
    is_nested = is_per_word(values)
    rows = range(len(corpus))
    array = stack_states(values, corpus, rows, lengths, path) if is_nested else as_numpy(values)
    if array.ndim != 2 or array.dtype.kind not in "fiu":
        raise RoleRulesError(
            f"{path}: expected numbers of shape [inputs, width], or [words, width] for each input, "
            f"but found {array.dtype} of shape {list(array.shape)}"
        )
    has_row_per_word = len(array) == sum(lengths) and len(array) != len(corpus)
    sizes = lengths if is_nested or has_row_per_word else None
    if sizes is None:
        require_one_each(corpus, path, range(1, len(array) + 1), "row")
    require_width(path, array.shape[1])
    with np.errstate(over="ignore"):
        array = array.astype(np.float32)
    index = first_not_finite(array, sizes)
    if index is not None:
        where = f"{path}, row {index + 1}" if sizes is None else path
        raise RoleRulesError(
            f"{where}: the encoding of {corpus.where(index)} holds NaN or an infinite value"
        )
    return replace(corpus, encodings=array, sizes=sizes)


def first_not_finite(states: Floats, sizes: Sequence[int] | None) -> int | None:
    """Find the first input with NaN or infinity in `states` [states, d], `sizes` rows each."""
    bad = np.flatnonzero(~np.isfinite(states).all(axis=1))
    if len(bad) == 0:
        return None
    return int(bad[0] if sizes is None else np.searchsorted(np.cumsum(sizes), bad[0], "right"))


def _safetensors_arrays(path: str | Path) -> dict[str, Any]:
    """Read a file's arrays by name. It goes through torch, because NumPy has no bfloat16."""
    data = read_bytes(path)  # A missing file is reported before the slow import.
    from safetensors import SafetensorError
    from safetensors.torch import load

    try:
        return {name: tensor.float().numpy() for name, tensor in load(data).items()}
    except SafetensorError as error:
        raise RoleRulesError(f"{path} is not a safetensors file: {error}") from None


def _numpy_arrays(path: str | Path) -> dict[str, Any]:
    """Read the arrays of a .npz file by name, or the one of a .npy file as "encodings"."""
    data = read_bytes(path)
    if not data.startswith((b"\x93NUMPY", b"PK")):
        raise RoleRulesError(f"{path} is not a NumPy file; numpy.save writes one")
    try:
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"encodings": loaded}
        names = ["encodings"] if "encodings" in loaded else list(loaded)
        return {name: np.asarray(loaded[name]) for name in names}
    except (ValueError, EOFError, OSError, zipfile.BadZipFile) as error:
        if "allow_pickle" in str(error):
            raise pickle_refusal(path) from None
        raise RoleRulesError(f"{path} is a damaged NumPy file: {error}") from None


def _encodings_among(arrays: dict[str, Any], path: str | Path) -> Any:
    """Pick the encodings out of a file's arrays: one array, or a list of a matrix per input."""
    stems = {re.sub(r"\d+$", "", name) for name in arrays}
    if len(arrays) > 1 and len(stems) == 1 and all(array.ndim == 2 for array in arrays.values()):
        # As numpy.savez names a list of arrays: arr_0, arr_1 and so on.
        return [arrays[name] for name in sorted(arrays, key=lambda name: (len(name), name))]
    matrices = [name for name, array in arrays.items() if array.ndim in (2, 3)] or list(arrays)
    if "encodings" in arrays or len(matrices) == 1:
        return arrays["encodings" if "encodings" in arrays else matrices[0]]
    raise RoleRulesError(f"{path} holds the arrays {sorted(arrays)}; name one of them 'encodings'")
