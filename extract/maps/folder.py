"""A map's folder: the steps of an unfinished map, and the files of a finished one."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

from ..storage.digests import digest, file_digest
from ..storage.layers_file import LAYERS, RESULT_NAMES
from ..storage.locks import locked
from ..storage.ownership import OwnedFiles, has_digest
from ..support.arrays import Floats
from ..support.errors import RoleRulesError, log
from ..support.files import write_atomically, writing
from .formats.layers import StoredMap
from .formats.prompts import PROMPTS, origin_text, read_origin
from .formats.vectors import VECTORS, packed, unpacked
from .origin import Origin
from .settings import NO_EFFECT, OPTIONS, MapSettings

_UNFINISHED = ".unfinished"

T = TypeVar("T")
Arrays = Mapping[str, Floats]


def require_ours(folder: Path) -> None:
    """Stop if a map in this folder would displace files that rolerules did not write."""
    is_begun = (folder / _UNFINISHED).is_dir() or _holds_map(folder)
    OwnedFiles(folder).require_ours(PROMPTS, RESULT_NAMES, is_begun=is_begun)


def _holds_map(folder: Path) -> bool:
    """Whether a folder has two of a map's three main files, and so at most one is lost."""
    return sum((folder / name).exists() for name in (LAYERS, PROMPTS, VECTORS)) >= 2


@contextmanager
def open_folder(
    out: Path | None, origin: Origin, settings: MapSettings, overwrite: bool
) -> Iterator[MapFolder]:
    path = out or _default_path(origin)
    with locked(path):
        yield MapFolder(path, origin, settings, overwrite)


def rewrite_report(path: Path, files: Mapping[str, str | bytes]) -> None:
    """Replace some files of a finished map. Any that a user has edited is kept under a new name."""
    with locked(path):
        owned = OwnedFiles(path)
        for name, content in files.items():
            if content and not has_digest(path / name, digest(_bytes(content))):
                owned.write(name, content)


def _bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _default_path(origin: Origin) -> Path:
    """Name a folder by the key. Add -2, -3 … if it holds a map of a model with other outputs."""
    first = Path("reports", f"layers-{origin.key[:8]}")
    path = first
    with suppress(RoleRulesError):  # A folder that holds no map yet is free.
        for number in count(2):
            if read_origin(path).has_outputs(origin.outputs):
                break
            path = Path(f"{first}-{number}")
    return path


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


class MapFolder:
    """A folder whose lock is held. A finished map stays whole until the new one is complete."""

    def __init__(self, path: Path, origin: Origin, settings: MapSettings, overwrite: bool) -> None:
        self.path = path
        self.work = path / _UNFINISHED / origin.key[:16]
        self._origin = origin
        self._files = OwnedFiles(path)
        self._overwrite = overwrite
        if self.work.exists() and not origin.has_outputs(self._first_outputs()):
            with writing(self.work):
                shutil.rmtree(self.work)
        self.is_finished = False
        if self.work.exists():
            log.info("%s: going on from before", path)
        elif not overwrite and (self._files.digests or _holds_map(path)):
            self._require_same_map(settings)
            self.is_finished = self._check_files()
        if not self.is_finished:
            self._first_outputs()  # Store them, so that a resumed map can check its model.

    def _first_outputs(self) -> list[float]:
        """Give the outputs of the model that began the steps. The first call stores them."""
        outputs, _ = self.step("outputs", list[float], lambda: (list(self._origin.outputs), {}))
        return outputs

    def _require_same_map(self, settings: MapSettings) -> None:
        written = self._files.digests.get(PROMPTS)
        with suppress(RoleRulesError):
            written = written or StoredMap.read(self.path).digests.get(PROMPTS)
        if written == digest(origin_text(self._origin).encode()):
            return  # The recorded digest identifies the map even if prompts.json is lost.
        with suppress(RoleRulesError):
            stored = read_origin(self.path)
            if stored.key == self._origin.key and stored.has_outputs(self._origin.outputs):
                return
        other = "of other prompts, another model or other options, or one that another version made"
        with suppress(RoleRulesError):
            then = StoredMap.read(self.path).settings
            now = settings.model_dump(mode="json")
            compared = (name for name in OPTIONS if name in then and name not in NO_EFFECT)
            if changed := [name for name in compared if then[name] != now[name]]:
                other = f"with another value of the option {changed[0]}"
        raise RoleRulesError(
            f"{self.path} holds a finished map {other}. Give another --out, or add --overwrite."
        )

    def _check_files(self) -> bool:
        """Whether the finished map's files are all intact. The answer is also logged."""
        broken = self._files.damaged_files() if self._files.digests else ["the list of its files"]
        if broken:
            log.warning("%s: %s is missing or damaged, so the map is redone", self.path, broken[0])
        else:
            log.info("%s: already done", self.path)
        return not broken

    def step(
        self, name: str, kind: type[T], compute: Callable[[], tuple[T, Arrays]]
    ) -> tuple[T, Arrays]:
        """Load this step's result if an interrupted map saved it intact, or compute and save it.

        `compute` gives a value of that `kind` and some arrays. It may also write a large file of
        its own, `work / name`, which is checked too.
        """
        adapter = _adapter(cast(Hashable, kind))
        path = self.work / f"{name}.safetensors"
        checksum = self.work / f"{name}.sha256"

        def digests() -> bytes:
            files = (file for file in (path, self.work / name) if file.is_file())
            return "\n".join(file_digest(file) for file in files).encode()

        if not (path.is_file() and checksum.is_file() and checksum.read_bytes() == digests()):
            value, arrays = compute()
            write_atomically(path, packed(adapter.dump_python(value, mode="json"), arrays))
            write_atomically(checksum, digests())
        record, arrays = unpacked(path)
        return adapter.validate_python(record), arrays

    def finish(self, files: Mapping[str, str | bytes]) -> None:
        """Put the map's files in place, and drop its steps."""
        self._files.replace(files, self._overwrite)
        with writing(self.path / _UNFINISHED):
            shutil.rmtree(self.path / _UNFINISHED)
