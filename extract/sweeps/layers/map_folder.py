"""A map's folder: what it was made from, the steps of an unfinished one, and its results."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ...store.folder import locked, remove_written
from ...store.integrity import stranger
from ...store.manifest import read_record
from ...support.arrays import Floats
from ...support.errors import RoleRulesError, log
from ...support.files import write_atomically
from .made_from import MadeFrom

LAYERS, PROMPTS, VECTORS, WORK = "layers.json", "prompts.json", "vectors.safetensors", ".unfinished"
_WRITTEN = (LAYERS, PROMPTS, VECTORS, "report.html", "figures", "tables", "cells")
_DIGESTS = ".written.json"

Step = tuple[Any, Mapping[str, Floats]]  # What JSON can hold, and some arrays.


class _Written(BaseModel):
    format: Literal[1] = 1
    digests: dict[str, str] = {}


def replace_results(folder: Path, files: Mapping[str, str | bytes]) -> None:
    """A file that a user changed is renamed first. One with no content is not written.

    `layers.json` goes first and comes last, so it is never there beside another result's files.
    """
    contents = {n: c.encode() if isinstance(c, str) else c for n, c in files.items() if c}
    earlier = (
        read_record(folder / _DIGESTS, _Written) if (folder / _DIGESTS).exists() else _Written()
    )
    for name in dict.fromkeys([LAYERS, *earlier.digests, *contents]):
        remove_written(folder, name, earlier.digests.get(name, ""))
    written = _Written(digests={name: sha256(each).hexdigest() for name, each in contents.items()})
    write_atomically(folder / _DIGESTS, written.model_dump_json())
    for name in sorted(contents, key=lambda name: name == LAYERS):
        write_atomically(folder / name, contents[name])


def _packed(step: Step) -> bytes:
    return save({k: v.copy(order="C") for k, v in step[1].items()}, {"record": json.dumps(step[0])})


def read_step(path: Path) -> Step:
    try:
        with safe_open(path, "numpy") as file:
            names = file.keys()
            return json.loads(file.metadata()["record"]), {n: file.get_tensor(n) for n in names}
    except (SafetensorError, OSError, ValueError, TypeError, KeyError) as error:
        raise RoleRulesError(f"cannot read {path}: {error}") from None


def read_made_from(folder: Path) -> MadeFrom:
    return read_record(folder / PROMPTS, MadeFrom)


def read_vectors(folder: Path) -> Step:
    return read_step(folder / VECTORS)


def require_ours(folder: Path) -> None:
    if not (folder / WORK).is_dir() and not all((folder / n).exists() for n in (PROMPTS, VECTORS)):
        require_none_written(folder)


def require_none_written(folder: Path) -> None:
    for name in _WRITTEN:
        if (folder / name).exists():
            raise stranger(folder / name)


class MapFolder:
    """Its lock is held. A finished map stays whole until the new one is complete."""

    def __init__(self, path: Path, made_from: MadeFrom, overwrite: bool) -> None:
        self.path, self._made_from, self.work = path, made_from, path / WORK / made_from.key[:16]
        is_whole = all((path / name).exists() for name in (LAYERS, PROMPTS, VECTORS))
        self.is_finished = is_whole and not overwrite and not self.work.exists()
        if self.is_finished and read_made_from(path).key != made_from.key:
            raise RoleRulesError(
                f"{path} holds a finished map of other prompts, another model or other options. "
                "Give another --out, or add --overwrite."
            )
        if self.is_finished or self.work.exists():
            log.info("%s: %s", path, "already done" if self.is_finished else "going on from before")
        if not self.is_finished:
            self.work.mkdir(parents=True, exist_ok=True)

    def step(self, name: str, compute: Callable[[], Step]) -> Step:
        """Its result, which a killed run may have left."""
        if not (path := self.work / f"{name}.safetensors").exists():
            write_atomically(path, _packed(compute()))
        return read_step(path)

    def finish(self, vectors: Step, files: Mapping[str, str | bytes]) -> None:
        stored: dict[str, str | bytes] = {
            VECTORS: _packed(vectors),
            PROMPTS: self._made_from.model_dump_json() + "\n",
        }
        replace_results(self.path, {**stored, **files})
        shutil.rmtree(self.path / WORK)


@contextmanager
def open_map(path: Path, made_from: MadeFrom, overwrite: bool) -> Iterator[MapFolder]:
    with locked(path):
        yield MapFolder(path, made_from, overwrite)
