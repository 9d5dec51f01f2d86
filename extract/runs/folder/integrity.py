"""Which files of a folder are a run's own, and whether they are still as it wrote them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from ...data.text import read_text
from ...storage.ownership import READ_BACK, has_digest, stranger
from ...storage.records import DamagedError
from ...support.errors import RoleRulesError
from .manifest import MANIFEST, Manifest, read_manifest

_OURS = re.compile(
    r"(train|validation|test|skipped|equation\.sympy)\.txt|snapped\.\w+\.roles|(fitted|role)\.rules"
    r"|(encodings|encoder|role|word_vectors)\.safetensors|report\.(html|md)|(run|summary)\.json"
    r"|grammar\.lark|encoder\.py|equation\.tex|mismatches\.jsonl|stages|figures|tables"
)
REMEDY = "The command that made the run rebuilds it, with --overwrite."


def existing_manifest(path: Path, overwrite: bool) -> Manifest:
    """An empty one for a folder that a new run may use. It changes nothing in the folder."""
    names = sorted(entry.name for entry in path.iterdir()) if path.is_dir() else []
    was_a_run = (path / "stages/data.json").is_file()
    if MANIFEST in names or was_a_run:
        try:
            return _read_whole_manifest(path)
        except DamagedError as error:
            if not was_a_run:
                raise
            if not overwrite:
                raise RoleRulesError(f"{error}. {REMEDY}") from None
        # With no digests, each file counts as changed by hand, and so is kept.
        found = (f for n in names if _OURS.fullmatch(n) for f in (path / n, *(path / n).glob("*")))
        own = (file.relative_to(path).as_posix() for file in found if file.is_file())
        return Manifest(files={name: ("", "") for name in own if name != MANIFEST})
    if in_the_way := [name for name in names if _OURS.fullmatch(name)]:
        raise stranger(path / in_the_way[0])
    if not overwrite and not all(name.startswith(".") for name in names):
        raise RoleRulesError(
            f"{path} holds other files. Give an empty or new folder, or add --overwrite."
        )
    return Manifest()


def _read_whole_manifest(path: Path) -> Manifest:
    """A manifest that is missing, or is no text, counts as damaged too."""
    try:
        read_text(path / MANIFEST)
    except RoleRulesError:
        raise DamagedError(f"{path / MANIFEST} is missing or damaged") from None
    return read_manifest(path)


def changed(path: Path, manifest: Manifest, names: Iterable[str]) -> list[str]:
    """Those of these files that are there, but not as they were written. Rules may be edited."""
    return [
        name
        for name in names
        if name in manifest.files
        and not name.endswith(".rules")
        and (path / name).is_file()
        and not has_digest(path / name, manifest.files[name][1])
    ]


def read_back(manifest: Manifest) -> list[str]:
    """The files from which later figures come."""
    return [name for name in manifest.files if READ_BACK.fullmatch(name)]


def require_unchanged(path: Path, manifest: Manifest, names: Collection[str]) -> None:
    if found := changed(path, manifest, names):
        raise RoleRulesError(
            f"{path / found[0]} is damaged, or was changed after the run wrote it. {REMEDY}"
        )


def is_needed_by_run(file: Path) -> bool:
    for folder in file.resolve().parents[:2]:
        with suppress(RoleRulesError):
            needed = (MANIFEST, *read_back(read_manifest(folder)))
            return file.resolve().relative_to(folder).as_posix() in needed
    return False
