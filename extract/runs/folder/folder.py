"""A run's folder: which stages it holds, and safe writing and resuming."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from ...storage.ownership import foreign_file_error, remove_leftovers, remove_written, write_owned
from ...storage.records import read_record
from ...support.errors import RoleRulesError, log
from ...support.files import Content, write_atomically
from .integrity import changed_files, existing_manifest, files_read_back, require_unchanged
from .manifest import MANIFEST, Manifest, StageEntry, StageKey, read_manifest

M = TypeVar("M", bound=BaseModel)


class RunFolder:
    """A run's folder, whose lock is held. Opening it forgets the stages that are out of date.

    `keys` says what each stage should be made from, and `wanted` describes the run that starts.
    """

    def __init__(
        self, path: Path, keys: Mapping[str, StageKey], wanted: Manifest, overwrite: bool
    ) -> None:
        self.path = path
        self.keys = keys
        self._stage = ""  # The stage that owns the files that are written now.
        old = self.manifest = existing_manifest(path, overwrite)
        # A stage is stale if its inputs or its code have changed, or if one of its files has.
        stale = [name for name, entry in old.stages.items() if entry.made_from != keys.get(name)]
        if old.finished and not overwrite:
            require_unchanged(path, old, files_read_back(old))
            if stale:
                raise RoleRulesError(
                    f"{path} holds a finished run {self._difference(wanted)}. Give another --out, "
                    f"or add --overwrite to redo these stages: {', '.join(stale)}."
                )
        damaged = changed_files(path, old, old.files if overwrite else files_read_back(old))
        stale += [stage for name, (stage, _) in old.files.items() if name in damaged]
        self._require_no_input_is_replaced(wanted, stale)
        remove_leftovers(path / MANIFEST)
        if stale or not old.finished or not all(map(self.is_done, keys)):
            self._forget_stale_stages(stale, wanted)

    def _forget_stale_stages(self, stale: Collection[str], wanted: Manifest) -> None:
        """Save an unfinished manifest. Old files stay listed, for their stages to clear later."""
        old = self.manifest
        kept = {name: entry for name, entry in old.stages.items() if name not in stale}
        self.manifest = wanted.model_copy(update={"stages": kept, "files": old.files})
        for name, (stage, _) in list(old.files.items()):
            if stage not in self.keys:
                self._remove_file(name)
        self._save()

    @classmethod
    def reopened(cls, path: Path) -> RunFolder:
        """Open a finished run to rewrite some files. Its stored stages are taken as current."""
        manifest = read_manifest(path)
        keys = {name: entry.made_from for name, entry in manifest.stages.items()}
        return cls(path, keys, manifest, overwrite=False)

    def _require_no_input_is_replaced(self, wanted: Manifest, stale: Collection[str]) -> None:
        inputs = {Path(name).resolve() for name in wanted.input_sha256}
        for name, (stage, _) in self.manifest.files.items():
            file = self.path / name
            if file.resolve() in inputs and (stage in stale or not self.is_done(stage)):
                fault = "is an input of this run, which would replace it"
                raise RoleRulesError(f"{file} {fault}. Give another --out.")

    def _difference(self, wanted: Manifest) -> str:
        """Say how the stored run differs from the wanted one, for an error message."""
        old = self.manifest
        if settings := [k for k, new in wanted.settings.items() if old.settings.get(k, new) != new]:
            return f"with different {', '.join(settings)}"
        if old.is_from_other_code({name: key.revisions for name, key in self.keys.items()}):
            return "that another version of rolerules made"
        return "with different inputs, encodings or code"

    def rewrite(self, stage: str, files: Mapping[str, str | bytes]) -> None:
        """Replace some files of a finished stage."""
        self._stage = stage
        for name, content in files.items():
            self.write(name, content)
        self.manifest.finished = all(map(self.is_done, self.keys))
        self._save()

    def is_done(self, stage: str) -> bool:
        files = (self.path / name for name in self._files_of(stage))
        return stage in self.manifest.stages and all(file.is_file() for file in files)

    def _files_of(self, stage: str) -> list[str]:
        return [name for name, (owner, _) in self.manifest.files.items() if owner == stage]

    def stage(self, name: str, kind: type[M], compute: Callable[[], M]) -> M:
        """Return the stage's stored record if it is still good, or else compute and store it."""
        record_file = f"stages/{name}.json"
        if self.is_done(name):
            log.info("%s: already done", name)
            return read_record(self.path / record_file, kind)
        started = time.perf_counter()
        self._stage = name
        for file in self._files_of(name):
            self._remove_file(file)
        record = compute()
        self.write(record_file, record.model_dump_json() + "\n")
        seconds = round(time.perf_counter() - started, 2)
        key, revisions = self.keys[name]
        self.manifest.stages[name] = StageEntry(key=key, revisions=revisions, seconds=seconds)
        self.manifest.finished = all(map(self.is_done, self.keys))
        self._save()
        return record

    def write(self, name: str, content: Content) -> Path:
        """Write a file of the current stage, and record its digest. A user's file is never lost."""

        def record(written: str) -> None:
            self.manifest.files[name] = (self._stage, written)
            self._save()

        file = self.path / name
        _, earlier = self.manifest.files.get(name, (None, None))
        if earlier is None and os.path.lexists(file):
            raise foreign_file_error(file)
        write_owned(file, content, earlier, record)
        return file

    def _remove_file(self, name: str) -> None:
        """Remove a file that the run wrote, and its entry. An edited file is renamed instead."""
        _, written = self.manifest.files[name]
        remove_written(self.path, name, written)
        if not os.path.lexists(self.path / name):  # A link that leads out of the folder stays.
            del self.manifest.files[name]

    def _save(self) -> None:
        write_atomically(self.path / MANIFEST, self.manifest.model_dump_json(indent=1) + "\n")
