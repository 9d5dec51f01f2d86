"""How every command replaces the files of its folder, and loses none that a person wrote.

A file is ours while it has the digest that was recorded for it. A run records those in `run.json`,
and the other commands in `.written.json`.
"""

import glob
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ..support.errors import RoleRulesError, log
from ..support.files import PARTIAL_SUFFIX, Content, write_atomically, write_content, writing
from .digests import digest, file_digest
from .records import DamagedError, read_record

# The files that commands read figures from, so that a changed one counts as damaged.
READ_BACK = re.compile(r"(train|validation|test)\.txt|.*\.(json|lark|roles|safetensors)")
_WRITTEN = ".written.json"
_REMEDY = "The command that made the folder repairs it. After an upgrade, add --overwrite."


def foreign_file_error(file: Path) -> RoleRulesError:
    """Make the error for a file that is in the way, and that rolerules did not write."""
    return RoleRulesError(
        f"{file.parent} holds other files, and rolerules would have to replace {file.name}, which "
        "it did not write. Give another --out, or move that file."
    )


def has_digest(file: Path, written: str | None) -> bool:
    return file.is_file() and file_digest(file) == written


def vacate(file: Path, written: str | None) -> None:
    """Free a file's name. It is deleted if it has the digest `written`, and otherwise renamed."""
    with writing(file):
        if has_digest(file, written):
            file.unlink()
        elif os.path.lexists(file):
            backups = (file.with_stem(f"{file.stem}.edited{n or ''}") for n in count())
            backup = next(path for path in backups if not os.path.lexists(path))
            file.rename(backup)
            log.warning("%s may hold changes of yours, so it is kept as %s", file, backup.name)


def remove_written(folder: Path, name: str, written: str) -> None:
    """Vacate a recorded file, unless it lies outside `folder`, as an edited record could ask."""
    file = folder / name
    if file.is_file() and file.resolve().is_relative_to(folder.resolve()):
        vacate(file, written)


def remove_leftovers(file: Path) -> None:
    """Remove what a killed command left while it wrote this file."""
    with writing(file):
        for leftover in file.parent.glob(f".{glob.escape(file.name)}.*{PARTIAL_SUFFIX}"):
            if leftover.stem.rpartition(".")[2].isdecimal():
                leftover.unlink()


def write_owned(
    file: Path, content: Content, written: str | None, record: Callable[[str], None]
) -> None:
    """Replace the file that had the digest `written`, and pass the new digest to `record`."""

    def write_and_record(partial: Path) -> None:
        write_content(partial, content)
        # Record it first. After a kill, a file in place with no digest would count as a user's.
        record(file_digest(partial))

    vacate(file, written)
    remove_leftovers(file)
    write_atomically(file, write_and_record)


class _Written(BaseModel):
    format: Literal[1] = 1
    digests: dict[str, str]


def _read_digests(folder: Path) -> dict[str, str]:
    path = folder / _WRITTEN
    return read_record(path, _Written).digests if path.exists() else {}


def require_intact(folder: Path, name: str) -> None:
    """Stop if a file whose digest was recorded is missing, or is not as it was written."""
    try:
        written = _read_digests(folder).get(name)
    except RoleRulesError as error:
        raise DamagedError(f"{str(error).rstrip('.')}. {_REMEDY}") from None
    file = folder / name
    if written and not has_digest(file, written):
        fault = "damaged, or was changed after it was written" if file.exists() else "missing"
        raise DamagedError(f"{file} is {fault}. {_REMEDY}")


class OwnedFiles:
    """The files that rolerules wrote into a folder other than a run's, such as a map's."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.digests: dict[str, str] = {}
        with suppress(RoleRulesError):  # With no digests, each file counts as a user's.
            self.digests = _read_digests(folder)

    def require_ours(self, mark: str, names: Iterable[str], *, is_begun: bool) -> None:
        """Stop if a command's files, which have these `names`, would displace somebody else's.

        `mark` is a file that only this command writes. `is_begun` says that it ran here before.
        """
        if self.digests and mark not in self.digests:
            raise RoleRulesError(
                f"{self.folder} holds results of another kind. Give another --out."
            )
        if not self.digests and not is_begun:
            for name in names:
                if os.path.lexists(self.folder / name):
                    raise foreign_file_error(self.folder / name)

    def damaged_files(self) -> list[str]:
        """List the files that are missing, and the changed ones from which figures are read."""
        return [name for name in self.digests if not self._is_usable(name)]

    def _is_usable(self, name: str) -> bool:
        file = self.folder / name
        return has_digest(file, self.digests[name]) if READ_BACK.fullmatch(name) else file.is_file()

    def replace(self, files: Mapping[str, str | bytes], overwrite: bool) -> None:
        """Replace the folder's results with `files`. Those with empty content are left out.

        A user's edit stays in place if the file would come out as before, unless `overwrite`.
        Changing files are all removed first, so that a kill leaves no mix of old and new results.
        """
        kept = {name: content for name, content in files.items() if content}
        contents = {name: c.encode() if isinstance(c, str) else c for name, c in kept.items()}
        new_digests = {name: digest(content) for name, content in contents.items()}

        def stays(name: str) -> bool:
            wanted = new_digests[name]
            is_as_before = self.digests.get(name) == wanted and self._is_usable(name)
            return (is_as_before and not overwrite) or has_digest(self.folder / name, wanted)

        changing = [name for name in new_digests if not stays(name)]
        for name in self.digests.keys() - new_digests.keys():
            remove_written(self.folder, name, self.digests[name])
        for name in changing:
            vacate(self.folder / name, self.digests.get(name))
        self._save_digests(new_digests)
        for name in changing:
            self.write(name, contents[name])

    def write(self, name: str, content: Content) -> None:
        def record(written: str) -> None:
            self._save_digests({**self.digests, name: written})

        write_owned(self.folder / name, content, self.digests.get(name), record)

    def remove(self, name: str) -> None:
        if name in self.digests:
            remove_written(self.folder, name, self.digests[name])
            self._save_digests({kept: sha for kept, sha in self.digests.items() if kept != name})

    def _save_digests(self, digests: dict[str, str]) -> None:
        path = self.folder / _WRITTEN
        if not digests:
            with writing(path):
                path.unlink(missing_ok=True)
        elif digests != self.digests:
            write_atomically(path, _Written(digests=digests).model_dump_json())
        self.digests = digests
