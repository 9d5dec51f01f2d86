"""`run.json`: what a run was made from, and which stages and files it holds."""

import platform
from collections.abc import Collection, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from ...storage.records import read_record
from ...support.errors import RoleRulesError

MANIFEST = "run.json"
_LIBRARIES = ("rolerules", "torch", "numpy", "scipy", "scikit-learn", "lark")


class StageKey(NamedTuple):
    """What a stage is made from. The stage is redone when either part changes."""

    inputs: str  # A digest of the data and settings that its result depends on.
    revisions: dict[str, int]  # Of its own code, and of each stage that it builds on.


class StageEntry(BaseModel):
    """A finished stage, as the manifest stores it. `key` is the digest of its inputs."""

    key: str
    seconds: float
    revisions: dict[str, int]

    @property
    def made_from(self) -> StageKey:
        return StageKey(self.key, self.revisions)


class Manifest(BaseModel):
    """The contents of `run.json`."""

    format: Literal[1] = 1
    finished: bool = False
    settings: dict[str, Any] = {}
    versions: dict[str, str] = {}
    input_sha256: dict[str, str] = {}
    stages: dict[str, StageEntry] = {}
    files: dict[str, tuple[str, str]] = {}  # For each file, its stage and its digest.

    def is_from_other_code(
        self, revisions: Mapping[str, Mapping[str, int]], optional: Collection[str] = ()
    ) -> bool:
        """Tell whether the stored stages differ from `revisions`. `optional` ones may be absent."""
        stored = {name: entry.revisions for name, entry in self.stages.items()}
        in_both = stored.keys() & revisions.keys()
        required = (stored.keys() | revisions.keys()) - set(optional)
        return any(stored.get(name) != revisions.get(name) for name in in_both | required)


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
