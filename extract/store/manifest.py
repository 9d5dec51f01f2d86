"""`run.json`: what a run was made from, and which stages and files it holds."""

from __future__ import annotations

import json
import platform
from collections.abc import Collection, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from ..data.text import read_text
from ..support.errors import RoleRulesError

FORMAT = 1
MANIFEST = "run.json"
M = TypeVar("M", bound=BaseModel)
_LIBRARIES = ("rolerules", "torch", "numpy", "scipy", "scikit-learn", "lark")


class StageKey(NamedTuple):
    """A stage is redone when either part changes."""

    inputs: str  # A digest of the data and settings that its result depends on.
    revisions: dict[str, int]  # Of its own code, and of each stage that it builds on.


class StageEntry(BaseModel):
    key: str
    seconds: float
    revisions: dict[str, int] = {}

    def has(self, revisions: Mapping[str, int]) -> bool:
        """Release 0.1 recorded none. All its stages were at their first."""
        return all(self.revisions.get(name, 1) == wanted for name, wanted in revisions.items())

    def fits(self, key: StageKey | None) -> bool:
        return key is not None and self.key == key.inputs and self.has(key.revisions)


class Manifest(BaseModel):
    format: int = FORMAT
    finished: bool = False
    settings: dict[str, Any] = {}
    versions: dict[str, str] = {}
    input_sha256: dict[str, str] = {}
    stages: dict[str, StageEntry] = {}
    files: dict[str, tuple[str, str]] = {}  # For each file, its stage and its digest.

    def is_from_other_code(
        self, revisions: Mapping[str, Mapping[str, int]], optional: Collection[str] = ()
    ) -> bool:
        """Whether it has other stages than these, or some of them at other revisions."""
        return bool((self.stages.keys() ^ revisions.keys()) - set(optional)) or not all(
            entry.has(revisions[name]) for name, entry in self.stages.items() if name in revisions
        )


def read_record(path: Path, kind: type[M]) -> M:
    text = read_text(path)
    try:
        found = json.loads(text).get("format", FORMAT)
        if isinstance(found, int) and found > FORMAT:
            raise RoleRulesError(
                f"{path} has format {found}, but this release reads format {FORMAT}. "
                "Upgrade rolerules."
            )
        return kind.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"]))
        raise RoleRulesError(f"{path} is damaged: {field}: {fault['msg']}") from None
    except (ValueError, AttributeError) as error:
        raise RoleRulesError(f"{path} is damaged: {error}") from None


def read_manifest(path: Path) -> Manifest:
    if not (path / MANIFEST).is_file():
        cause = f"it has no {MANIFEST}" if path.is_dir() else "there is no such folder"
        raise RoleRulesError(f"{path} is not a run's folder: {cause}")
    manifest = read_record(path / MANIFEST, Manifest)
    if not {"format", "stages", "files"} <= manifest.model_fields_set:
        raise RoleRulesError(f"{path} is not a run's folder: another program wrote its {MANIFEST}")
    return manifest


def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}
