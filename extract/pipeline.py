"""The stages of a run, in order."""

from __future__ import annotations

import shlex
from functools import partial
from pathlib import Path

from .background import ahead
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
    OrderRecord,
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
from .stages.order import compare_with_bags
from .stages.role import Trained, score_roles, train_roles
from .stages.role_rules import Induced, describe_roles, induce_for_roles, stored_roles
from .study import Study


def run_pipeline(
    gathered: Gathered,
    settings: Settings,
    out: Path | None,
    *,
    overwrite: bool,
    jobs: int,
    progress: Progress,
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
        _run_stages(gathered, settings, RunFolder(out, keys, manifest, overwrite), jobs, progress)
    return out


def _search_roles(study: Study, settings: Settings) -> tuple[Trained, Induced]:
    trained = train_roles(study, settings, Progress())
    return trained, induce_for_roles(study, settings, trained.snapped, Progress())


def _run_stages(
    gathered: Gathered, settings: Settings, folder: RunFolder, jobs: int, progress: Progress
) -> None:
    study, stage = gathered.study, folder.stage
    data = stage("data", DataRecord, lambda: store_data(gathered, folder))
    forks = jobs > 1 and settings.device == "cpu" and not folder.is_done("role")
    with ahead(partial(_search_roles, study, settings) if forks else None) as searched:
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
        order = stage("order", OrderRecord, lambda: compare_with_bags(study, rules, progress))
        equation = stage(
            "equation", EquationRecord, lambda: write_equation(study, rules, folder, progress)
        )
        audited = stage(
            "audit", AuditRecord, lambda: audit_rules(study, rules, settings, folder.path, progress)
        )
        if forks:
            progress.begin("Training ROLE and inducing its rules, on the second core")
        trained, induced = searched() or (None, None)

    def learn() -> RoleRecord:
        found = trained or train_roles(study, settings, progress)
        return score_roles(study, settings, found, folder, progress)

    def describe() -> RoleRulesRecord:
        found = induced or induce_for_roles(study, settings, stored_roles(study, folder), progress)
        return describe_roles(study, found, folder, progress)

    role = stage("role", RoleRecord, learn)
    role_rules = stage("role_rules", RoleRulesRecord, describe)
    summary = Summary(
        settings=settings.model_dump(),
        command=shlex.join(settings.command()),
        versions=folder.manifest.versions,
        data=data,
        role=role,
        role_rules=role_rules,
        fitted_rules=fitted,
        table1=table1(role, role_rules, fitted, [*baselines.rows, *order.rows], data.chain),
        schemes_too_large=baselines.too_large,
        frontier=frontier,
        order=order,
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
