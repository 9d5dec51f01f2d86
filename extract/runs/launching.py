"""Start or resume a run: prepare its data, open its folder, and call the stages in turn."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..storage.digests import digest
from ..storage.locks import locked
from ..support.progress import Progress
from .folder.folder import RunFolder
from .folder.integrity import existing_manifest
from .folder.manifest import Manifest, StageKey, versions
from .pipeline import run_stages
from .preparing.preparation import Preparation, prepare
from .preparing.stored_states import ENCODINGS
from .report import stage as report
from .settings import Settings
from .stage import Job, stage_keys
from .stages import role

STAGES = (*report.STAGE.after, report.STAGE)
ROLE_STAGES = ("role", "role_rules", "core", "relation")  # A run may go without these.
_REPORTS = Path("reports")  # Holds the folders of runs that name none.


def run_pipeline(
    settings: Settings,
    objects: Mapping[str, Any],
    out: Path | None,
    *,
    overwrite: bool,
    jobs: int,
    progress: Progress,
    recorded: Path | None = None,
    finding_only: bool = False,
) -> Job:
    """Do the stages that the folder `out` still lacks, and return the job with all their records.

    `objects` holds the settings that were given as Python objects. `recorded` names a file that
    may hold the run's states.
    """
    if out:  # A folder that cannot be used is refused before any work.
        existing_manifest(out, overwrite)
    folders = [out] if out else sorted(_REPORTS.glob("*"))
    state_files = [folder / ENCODINGS for folder in folders]  # An earlier start's states.
    if recorded:
        state_files.insert(0, recorded)
    with role.workers_for(settings, jobs, finding_only=finding_only) as workers:
        progress.begin("Reading, parsing and encoding")
        prepared = prepare(settings, objects, progress, state_files)
        keys = stage_keys(STAGES, prepared, settings)
        out = out or _default_folder(prepared, settings, keys)
        if not role.is_wanted(settings, prepared.study.data):
            keys = {name: key for name, key in keys.items() if name not in ROLE_STAGES}
        manifest = Manifest(
            settings=settings.model_dump(), versions=versions(), input_sha256=prepared.input_sha256
        )
        existing_manifest(out, overwrite)  # Taking the lock would leave a file in a refused folder.
        with locked(out):
            job = Job(prepared, settings, RunFolder(out, keys, manifest, overwrite), progress)
            run_stages(job, workers, finding_only=finding_only)
    return job


def _default_folder(prepared: Preparation, settings: Settings, keys: dict[str, StageKey]) -> Path:
    """Name a folder by the task, data and settings. `--choose` is left out, to reuse the search."""
    inputs = [keys[stage].inputs for stage in ("role", "baselines", "search")]
    suffix = digest(*inputs, settings.error_budget)[:8]
    return _REPORTS / f"{Path(prepared.study.data.task.name).stem}-{suffix}"
