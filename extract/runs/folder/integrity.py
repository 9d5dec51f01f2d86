"""Which files of a folder are a run's own, and whether they are still as it wrote them."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from ...data.text import read_text
from ...storage.ownership import READ_BACK, foreign_file_error, has_digest
from ...storage.records import DamagedError
from ...support.errors import RoleRulesError
from .manifest import MANIFEST, Manifest, read_manifest

# The names that a run may write at the top of its folder.
_RUN_NAMES = re.compile(
    r"(train|validation|test|skipped)\.txt|snapped\.\w+\.roles|(fitted|role|core)\.rules"
    r"|(core_)?(encoder\.(py|safetensors)|equation\.(tex|sympy\.txt))"
    r"|(encodings|role|word_vectors)\.safetensors|report\.(html|md)|(run|summary)\.json"
    r"|grammar\.lark|mismatches\.jsonl|stages|figures|tables"
)
REMEDY = "The command that made the run rebuilds it, with --overwrite."


def existing_manifest(path: Path, overwrite: bool) -> Manifest:
    """Return the folder's manifest, or an empty one for a new run. Refuse an unusable folder."""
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
        return _manifest_without_digests(path, names)
    if in_the_way := [name for name in names if _RUN_NAMES.fullmatch(name)]:
        raise foreign_file_error(path / in_the_way[0])
    if not overwrite and not all(name.startswith(".") for name in names):
        raise RoleRulesError(
            f"{path} holds other files. Give an empty or new folder, or add --overwrite."
        )
    return Manifest()


def _manifest_without_digests(path: Path, names: list[str]) -> Manifest:
    """Replace a lost manifest. With no digests, each file counts as edited by hand, and is kept."""
    files = {}
    for name in filter(_RUN_NAMES.fullmatch, names):
        for file in (path / name, *(path / name).glob("*")):
            if file.is_file() and name != MANIFEST:
                files[file.relative_to(path).as_posix()] = ("", "")  # No stage, and no digest.
    return Manifest(files=files)


def _read_whole_manifest(path: Path) -> Manifest:
    """Read the manifest. One that is missing, or is no text, raises `DamagedError` too."""
    try:
        read_text(path / MANIFEST)
    except RoleRulesError:
        raise DamagedError(f"{path / MANIFEST} is missing or damaged") from None
    return read_manifest(path)


def changed_files(path: Path, manifest: Manifest, names: Iterable[str]) -> list[str]:
    """List the named files that changed since they were written, except the editable `.rules`."""
    return [
        name
        for name in names
        if name in manifest.files
        and not name.endswith(".rules")
        and (path / name).is_file()
        and not has_digest(path / name, manifest.files[name][1])
    ]


def files_read_back(manifest: Manifest) -> list[str]:
    """List the files that commands read again, so that a change to one could falsify a figure."""
    return [name for name in manifest.files if READ_BACK.fullmatch(name)]


def require_unchanged(path: Path, manifest: Manifest, names: Collection[str]) -> None:
    if damaged := changed_files(path, manifest, names):
        raise RoleRulesError(
            f"{path / damaged[0]} is damaged, or was changed after the run wrote it. {REMEDY}"
        )


def is_needed_by_run(file: Path) -> bool:
    """Tell whether the file lies in a run's folder, and the run reads it back."""
    for folder in file.resolve().parents[:2]:
        with suppress(RoleRulesError):
            needed = (MANIFEST, *files_read_back(read_manifest(folder)))
            return file.resolve().relative_to(folder).as_posix() in needed
    return False
