"""The stages of a run, in order. Each call reads its record back if the folder has it already."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import stages
from .networks.budget import COMPARISON
from .networks.site import ALL
from .report import stage as report
from .runs.digests import digest
from .runs.folder import RunFolder, locked
from .runs.integrity import existing_manifest
from .runs.manifest import Manifest, versions
from .runs.settings import Settings
from .stages.base.preparation import prepare
from .stages.base.stage import Job, stage_keys
from .stages.base.stored_states import ENCODINGS
from .stages.base.study import Study
from .support.progress import Progress
from .support.second_process import SecondProcess, second_process

STAGES = (*report.STAGE.after, report.STAGE)
ROLE_STAGES = ("role", "role_rules", "relation")  # A run may go without these.


def _run_stages(job: Job, second: SecondProcess | None) -> None:
    stages.data.store(job)
    with stages.role_rules.searching_ahead(job, second) as searched:
        stages.baselines.score(job)
        frontier = stages.frontier.search(job)
        rules = stages.fitted.choose(job, frontier).rule_list(job.study.data.task)
        stages.order.compare(job, rules)
        stages.equation.write(job, rules)
        stages.audit.test(job, rules)
        trained, induced = searched()
    if not stages.role.why_not(job.settings, job.study.data):
        stages.role.learn(job, trained)
        stages.role_rules.describe(job, induced)
        stages.relation.relate(job, rules)
    report.write_report(job)


def run_pipeline(
    settings: Settings,
    objects: Mapping[str, Any],
    out: Path | None,
    *,
    overwrite: bool,
    jobs: int,
    progress: Progress,
    recorded: Path | None = None,
) -> tuple[Path, Study]:
    """`objects` holds the settings that were given as Python objects. Returns the folder too.

    `recorded` names a file that may hold the run's states.
    """
    wanted = jobs > 1 and settings.device == "cpu" and not settings.no_role and settings.at != ALL
    if out:
        existing_manifest(
            out, overwrite
        )  # A folder that cannot be used is refused before any work.
    folders = [out] if out else sorted(Path("reports").glob("*"))
    stored = [*filter(None, [recorded]), *(folder / ENCODINGS for folder in folders)]
    with second_process(stages.role_rules.SLOW_IMPORTS, wanted=wanted) as second:
        progress.begin("Reading, parsing and encoding")
        prepared = prepare(settings, objects, progress, stored)
        keys = stage_keys(STAGES, prepared, settings)
        # Choosing another row of the frontier leads to the same folder, where the search is kept.
        name = digest(*(keys[n].inputs for n in ("role_rules", "baselines", "frontier")))[:8]
        out = out or Path("reports", f"{Path(prepared.study.data.task.name).stem}-{name}")
        manifest = Manifest(
            settings=settings.model_dump(), versions=versions(), input_sha256=prepared.input_sha256
        )
        if stages.role.why_not(settings, prepared.study.data):
            keys = {name: key for name, key in keys.items() if name not in ROLE_STAGES}
        existing_manifest(out, overwrite)
        with locked(out), prepared.study.budget.using(COMPARISON):
            folder = RunFolder(out, keys, manifest, overwrite)
            _run_stages(Job(prepared, settings, folder, progress), second)
    return out, prepared.study
