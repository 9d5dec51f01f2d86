"""Find the files that `--encodings` stands for."""

from __future__ import annotations

from pathlib import Path

from ..support.errors import RoleRulesError
from .encodings import ARRAY_SUFFIXES, PICKLE_SUFFIXES
from .formats import INPUT_SUFFIXES
from .text import pickle_refusal, suffix_of

_AUTHORS_NAMES = {"train": "train", "validation": "dev", "test": "test"}
_INPUT_SUFFIXES = (".txt", ".inputs", ".src", *INPUT_SUFFIXES)


def _existing(*names: str) -> list[str]:
    return [name + end for name in names for end in ("", ".gz") if Path(name + end).is_file()]


def encoded_files(prefix: str) -> dict[str, tuple[str, str | None]]:
    """For each split that is there, its file of inputs, and its array if that is a second file."""
    found: dict[str, tuple[str, str | None]] = {}
    for split, name in _AUTHORS_NAMES.items():
        if files := _existing(f"{prefix}.data_from_{name}"):
            found[split] = (files[0], None)
        stems = [f"{prefix}.{part}" for part in dict.fromkeys((split, name))]
        if arrays := _existing(*(stem + suffix for stem in stems for suffix in ARRAY_SUFFIXES)):
            found.setdefault(split, (_inputs_beside(arrays[0]), arrays[0]))
    if found:
        return found
    files = _existing(prefix, *(prefix + suffix for suffix in (*ARRAY_SUFFIXES, *PICKLE_SUFFIXES)))
    if not files:
        raise RoleRulesError(
            f"found no encodings at {prefix}: expected {prefix}.data_from_train, _dev or _test, "
            f"or an array ({', '.join(ARRAY_SUFFIXES)}) beside a file of inputs"
        )
    if files[0].endswith(PICKLE_SUFFIXES):
        raise pickle_refusal(files[0])
    if files[0].removesuffix(".gz").endswith(ARRAY_SUFFIXES):
        return {"train": (_inputs_beside(files[0]), files[0])}
    return {"train": (files[0], None)}


def _inputs_beside(array: str) -> str:
    stem = str(Path(array.removesuffix(".gz")).with_suffix(""))
    files = _existing(*(stem + suffix for suffix in _INPUT_SUFFIXES))
    files = [name for name in files if suffix_of(name) != ".json"] or files  # It may be a record.
    if len(files) != 1:
        raise RoleRulesError(
            f"{array} needs one file of inputs beside it, such as {stem}.txt, but there are "
            f"{len(files)}. Or name both: --train FILE --train-encodings {array}."
        )
    return files[0]
