"""What a stage declares, and what it is handed."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from pydantic import BaseModel

from ..storage.digests import digest
from ..support.progress import Progress
from .causal.study import Study
from .folder.folder import RunFolder
from .folder.manifest import StageKey
from .preparing.preparation import Preparation
from .settings import Settings

P = ParamSpec("P")
R = TypeVar("R", bound=BaseModel)


@dataclass(frozen=True, eq=False)
class Job:
    """A run in progress. `records` holds the result of each stage so far, by the stage's name."""

    prepared: Preparation
    settings: Settings
    folder: RunFolder
    progress: Progress
    records: dict[str, Any] = field(default_factory=dict)

    @property
    def study(self) -> Study:
        return self.prepared.study


@dataclass(frozen=True, eq=False)
class Stage(Generic[R]):
    """A step of a run, which is redone when the data or anything declared here changes.

    Raise `revision` with any change of code that gives another record or other files.
    """

    name: str
    record: type[R]
    revision: int
    after: tuple[Stage[Any], ...] = ()  # The stages whose results it uses.
    settings: tuple[str, ...] = ()  # The fields of `Settings` that it reads.
    fingerprint: Callable[[Preparation], str] | None = None  # Digests any other input.
    uses_seed: bool = True

    @property
    def revisions(self) -> dict[str, int]:
        """The revision of this stage and of all that it builds on, by name."""
        revisions: dict[str, int] = {}
        for earlier in self.after:
            revisions |= earlier.revisions
        return revisions | {self.name: self.revision}

    def stored(self, work: Callable[Concatenate[Job, P], R]) -> Callable[Concatenate[Job, P], R]:
        """Decorate `work` to store its record, and to be skipped if the folder has that record."""

        def stored_work(job: Job, /, *arguments: P.args, **options: P.kwargs) -> R:
            compute = partial(work, job, *arguments, **options)
            record = job.folder.stage(self.name, self.record, compute)
            job.records[self.name] = record
            return record

        return stored_work


def stage_keys(
    stages: Iterable[Stage[Any]], prepared: Preparation, settings: Settings
) -> dict[str, StageKey]:
    """Return each stage's key, by name. A stage is redone if its folder stored another key."""

    @cache
    def inputs_digest(stage: Stage[Any]) -> str:
        parts: list[object] = [prepared.digest, settings.seed if stage.uses_seed else None]
        parts += [inputs_digest(earlier) for earlier in stage.after]
        parts += [getattr(settings, name) for name in stage.settings]
        if stage.fingerprint:
            parts.append(stage.fingerprint(prepared))
        return digest(*parts)

    return {stage.name: StageKey(inputs_digest(stage), stage.revisions) for stage in stages}
