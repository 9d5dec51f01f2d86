"""The stages of a run, in order."""

from __future__ import annotations

import shlex
from pathlib import Path

from .progress import Progress
from .report.files import report_files
from .rules.reading import parse_rules
from .runs.folder import Manifest, RunFolder, digest, locked
from .runs.gathering import Gathered
from .runs.keys import stage_keys, versions
from .runs.settings import Settings
from .runs.summary import (
    SUMMARY,
    AuditRecord,
    Baselines,
    DataRecord,
    EquationRecord,
    FittedRecord,
    Frontier,
    RoleRecord,
    RoleRulesRecord,
    Summary,
    Written,
    table1,
)
from .stages.audit import audit_rules
from .stages.baselines import score_baselines
from .stages.data import store_data
from .stages.equation import write_equation
from .stages.frontier import choose_row, search_frontier
from .stages.role import learn_roles
from .stages.role_rules import describe_roles


def run_pipeline(
    gathered: Gathered, settings: Settings, out: Path | None, *, overwrite: bool, progress: Progress
) -> Path:
    """Do each stage that the folder does not hold yet, and return the folder."""
    keys = stage_keys(gathered, settings)
    # Choosing another row of the frontier leads to the same folder, where the search is kept.
    name = digest(keys["role_rules"], keys["baselines"], keys["frontier"])[:8]
    out = out or Path("reports", f"{Path(gathered.study.task.name).stem}-{name}")
    manifest = Manifest(
        settings=settings.model_dump(), versions=versions(), input_sha256=gathered.input_sha256
    )
    with locked(out):
        _run_stages(gathered, settings, RunFolder(out, keys, manifest, overwrite), progress)
    return out


def _run_stages(
    gathered: Gathered, settings: Settings, folder: RunFolder, progress: Progress
) -> None:
    study, stage = gathered.study, folder.stage
    data = stage("data", DataRecord, lambda: store_data(gathered, folder))
    role = stage("role", RoleRecord, lambda: learn_roles(study, settings, folder, progress))
    role_rules = stage(
        "role_rules", RoleRulesRecord, lambda: describe_roles(study, settings, folder, progress)
    )
    baselines = stage(
        "baselines",
        Baselines,
        lambda: score_baselines(study, gathered.user_schemes, settings.max_rules, progress),
    )
    frontier = stage("frontier", Frontier, lambda: search_frontier(study, settings, progress))
    fitted = stage(
        "fitted",
        FittedRecord,
        lambda: choose_row(study, frontier, settings.choose, folder, progress),
    )
    rules = parse_rules(fitted.text, task=study.task)
    equation = stage(
        "equation", EquationRecord, lambda: write_equation(study, rules, folder, progress)
    )
    audited = stage(
        "audit", AuditRecord, lambda: audit_rules(study, rules, settings, folder.path, progress)
    )
    summary = Summary(
        settings=settings.model_dump(),
        command=shlex.join(settings.command()),
        versions=folder.manifest.versions,
        data=data,
        role=role,
        role_rules=role_rules,
        fitted_rules=fitted,
        table1=table1(role, role_rules, fitted, baselines, data.chain),
        schemes_too_large=baselines.too_large,
        frontier=frontier,
        equation=equation,
        audit=audited.audit,
        example=audited.example,
        published=study.task.published,
    )

    def report() -> Written:
        progress.begin("Writing the report")
        files = {
            SUMMARY: summary.model_dump_json(indent=1) + "\n",
            **report_files(summary, folder.path),
        }
        return Written(
            files=[name for name, content in files.items() if folder.write(name, content)]
        )

    stage("report", Written, report)
