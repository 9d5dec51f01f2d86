"""A map's folder: what it was made from, the steps of an unfinished one, and its results."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ..storage.digests import digest, file_digest
from ..storage.locks import locked
from ..storage.ownership import OwnedFiles, require_intact
from ..storage.records import read_record
from ..support.arrays import Floats
from ..support.errors import RoleRulesError, log
from ..support.files import write_atomically, writing
from .made_from import MadeFrom

LAYERS, PROMPTS, VECTORS, WORK = "layers.json", "prompts.json", "vectors.safetensors", ".unfinished"
RESULTS = (LAYERS, PROMPTS, VECTORS, "report.html", "figures", "tables", "cells")

Step = tuple[Any, Mapping[str, Floats]]  # What JSON can hold, and some arrays.


def packed(step: Step) -> bytes:
    return save({k: v.copy(order="C") for k, v in step[1].items()}, {"record": json.dumps(step[0])})


def read_step(path: Path) -> Step:
    try:
        with safe_open(path, "numpy") as file:
            names = file.keys()
            return json.loads(file.metadata()["record"]), {n: file.get_tensor(n) for n in names}
    except (SafetensorError, OSError, ValueError, TypeError, KeyError) as error:
        raise RoleRulesError(f"cannot read {path}: {error}") from None


def read_made_from(folder: Path) -> MadeFrom:
    require_intact(folder, PROMPTS)
    return read_record(folder / PROMPTS, MadeFrom)


def read_vectors(folder: Path) -> Step:
    require_intact(folder, VECTORS)
    return read_step(folder / VECTORS)


def default_folder(made_from: MadeFrom) -> Path:
    """It is named by the key. Models that only their outputs tell apart get a number too."""

    def holds_another(path: Path) -> bool:
        try:
            return not read_made_from(path).has_outputs(made_from.outputs)
        except RoleRulesError:
            return False

    first = Path("reports", f"layers-{made_from.key[:8]}")
    paths = chain([first], (Path(f"{first}-{number}") for number in count(2)))
    return next(path for path in paths if not holds_another(path))


def require_ours(folder: Path) -> None:
    is_begun = (folder / WORK).is_dir() or all((folder / n).exists() for n in (PROMPTS, VECTORS))
    OwnedFiles(folder).require_ours(PROMPTS, RESULTS, is_begun=is_begun)


class MapFolder:
    """Its lock is held. A finished map stays whole until the new one is complete."""

    def __init__(self, path: Path, made_from: MadeFrom, overwrite: bool) -> None:
        self.path = path
        self.work = path / WORK / made_from.key[:16]
        self._prompts = made_from.model_dump_json() + "\n"
        self._files = OwnedFiles(path)
        self._overwrite = overwrite
        self.is_finished = False
        if self.work.exists() and not made_from.has_outputs(self._first_outputs(made_from)):
            with writing(self.work):
                shutil.rmtree(self.work)
        if self.work.exists():
            log.info("%s: going on from before", path)
        elif not overwrite and (self._files.digests or (path / PROMPTS).exists()):
            self._require_same_map(made_from)
            broken = self._files.broken() if self._files.digests else ["the list of its files"]
            self.is_finished = not broken
            if broken:
                log.warning("%s: %s is missing or damaged, so the map is redone", path, broken[0])
            else:
                log.info("%s: already done", path)
        if not self.is_finished:
            with writing(self.work):
                self.work.mkdir(parents=True, exist_ok=True)
            self._first_outputs(made_from)

    def _first_outputs(self, made_from: MadeFrom) -> list[float]:
        """The outputs of the model with which the unfinished steps were begun."""
        return list(self.step("outputs", lambda: (made_from.outputs, {}))[0])

    def _require_same_map(self, made_from: MadeFrom) -> None:
        if self._files.digests.get(PROMPTS) == digest(self._prompts.encode()):
            return  # This tells it even if prompts.json is lost.
        with suppress(RoleRulesError):
            stored = read_made_from(self.path)
            if stored.key == made_from.key and stored.has_outputs(made_from.outputs):
                return
        raise RoleRulesError(
            f"{self.path} holds a finished map of other prompts, another model or other options. "
            "Give another --out, or add --overwrite."
        )

    def step(self, name: str, compute: Callable[[], Step]) -> Step:
        """Give what a killed run left of this step if that is whole, and otherwise compute it.

        `compute` may also write a large file of its own, `work / name`, which is checked too.
        """
        path, seal = (self.work / f"{name}.{suffix}" for suffix in ("safetensors", "sha256"))

        def digests() -> bytes:
            files = filter(Path.is_file, (path, self.work / name))
            return "\n".join(map(file_digest, files)).encode()

        if not (path.is_file() and seal.is_file() and seal.read_bytes() == digests()):
            write_atomically(path, packed(compute()))
            write_atomically(seal, digests())
        return read_step(path)

    def finish(self, vectors: bytes, files: Mapping[str, str | bytes]) -> None:
        stored: dict[str, str | bytes] = {VECTORS: vectors, PROMPTS: self._prompts}
        self._files.replace({**stored, **files}, self._overwrite)
        with writing(self.path / WORK):
            shutil.rmtree(self.path / WORK)


@contextmanager
def open_map(path: Path, made_from: MadeFrom, overwrite: bool) -> Iterator[MapFolder]:
    with locked(path):
        yield MapFolder(path, made_from, overwrite)
