"""The stages of a run, in order. Each call reads its record back if the folder has it already."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..storage.digests import digest
from ..storage.locks import locked
from ..support.progress import Progress
from ..support.workers import Workers
from . import stages
from .folder.folder import RunFolder
from .folder.integrity import existing_manifest
from .folder.manifest import Manifest, versions
from .preparing.preparation import prepare
from .preparing.stored_states import ENCODINGS
from .report import stage as report
from .report.terminal import finding_text
from .settings import Settings
from .stage import Job, stage_keys

STAGES = (*report.STAGE.after, report.STAGE)
ROLE_STAGES = ("role", "role_rules", "relation")  # A run may go without these.


def _run_stages(job: Job, workers: Workers | None, *, finding_only: bool) -> None:
    stages.data.store(job)
    with stages.role.searching(job, workers) as search:
        found = stages.search.search(job)
        fitted = stages.fitted.choose(job, found)
        job.progress.found(finding_text(job.records["data"], fitted, full=finding_only))
        if finding_only:
            return
        rules = fitted.rule_list(job.study.data.task)
        stages.frontier.score(job, found)
        stages.baselines.score(job)
        stages.order.compare(job, rules)
        stages.equation.write(job, rules)
        stages.audit.test(job, rules)
    if not stages.role.why_not(job.settings, job.study.data):
        learned = stages.role.learn(job, search, found.row(None).rule_list(rules.task))
        snapped = stages.role.stored_roles(job)
        stages.role_rules.describe(job, search, snapped, learned, rules.formula)
        stages.relation.relate(job, rules, snapped, learned)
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
    finding_only: bool = False,
) -> Job:
    """`objects` holds the settings that were given as Python objects.

    `recorded` names a file that may hold the run's states.
    """
    if out:  # A folder that cannot be used is refused before any work.
        existing_manifest(out, overwrite)
    folders = [out] if out else sorted(Path("reports").glob("*"))
    stored = [*filter(None, [recorded]), *(folder / ENCODINGS for folder in folders)]
    with stages.role.workers_for(settings, jobs, finding_only=finding_only) as workers:
        progress.begin("Reading, parsing and encoding")
        prepared = prepare(settings, objects, progress, stored)
        keys = stage_keys(STAGES, prepared, settings)
        # Choosing another row of the frontier leads to the same folder, where the search is kept.
        named_by = (keys[stage].inputs for stage in ("role", "baselines", "frontier"))
        name = digest(*named_by, settings.error_budget)[:8]
        out = out or Path("reports", f"{Path(prepared.study.data.task.name).stem}-{name}")
        manifest = Manifest(
            settings=settings.model_dump(), versions=versions(), input_sha256=prepared.input_sha256
        )
        if stages.role.why_not(settings, prepared.study.data):
            keys = {name: key for name, key in keys.items() if name not in ROLE_STAGES}
        existing_manifest(out, overwrite)
        with locked(out):
            job = Job(prepared, settings, RunFolder(out, keys, manifest, overwrite), progress)
            _run_stages(job, workers, finding_only=finding_only)
    return job
