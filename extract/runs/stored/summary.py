"""`summary.json`, which gathers the stages' records. Shares run from 0 to 1."""

import shlex
from typing import Any, Literal

from pydantic import ConfigDict

from ...support.records import Record
from ...tasks.task import Published
from ..causal.results import Audit
from ..causal.study import SchemeRow
from ..causal.surgery import Surgery
from ..saved_rules import RulesRecord
from ..stage import Job
from ..stages.data import DataRecord
from ..stages.equation import EquationRecord
from ..stages.fitted import FITTED_RULES, FittedRecord
from ..stages.frontier import FrontierRecord
from ..stages.order import OrderRecord
from ..stages.relation import RelationRecord
from ..stages.role import RoleRecord, why_not
from ..stages.role_rules import ROLE_RULES, RoleRulesRecord

SUMMARY = "summary.json"


class Summary(Record):
    """All of a run's results. The record of a stage not listed here stands under its name."""

    model_config = ConfigDict(extra="allow")

    format: Literal[3] = 3
    settings: dict[str, Any]
    command: str
    versions: dict[str, str]
    data: DataRecord
    role: RoleRecord | None = None
    role_rules: RoleRulesRecord | None = None
    why_no_role: str
    fitted_rules: FittedRecord
    comparison: list[SchemeRow]
    schemes_too_large: list[str]
    baseline: str  # The best hand-made scheme on validation data.
    frontier: FrontierRecord
    relation: RelationRecord = RelationRecord()
    order: OrderRecord
    equation: EquationRecord
    audit: Audit
    example: Surgery | None
    published: Published | None

    @property
    def baseline_row(self) -> SchemeRow:
        """The baseline's scores. Search from the end, as a learned row may have the same name."""
        return next(row for row in reversed(self.comparison) if row.name == self.baseline)


def summarise(job: Job) -> Summary:
    """Gather the records of a run's stages."""
    records = dict(job.records)
    fitted = records.pop("fitted")
    baselines = records.pop("baselines")
    audited = records.pop("audit")
    del records["search"]  # The frontier's record repeats its rows.
    fitted.surgery = audited.audit.surgery
    learned = _learned_rows(
        records.get("role"), records.get("role_rules"), fitted, records["data"].chain
    )
    return Summary(
        **records,
        settings=job.settings.model_dump(),
        command=shlex.join(job.settings.command()),
        versions=job.folder.manifest.versions,
        fitted_rules=fitted,
        why_no_role=why_not(job.settings, job.study.data),
        comparison=[*learned, *baselines.rows, *records["order"].rows],
        schemes_too_large=baselines.too_large,
        baseline=baselines.best,
        audit=audited.audit,
        example=audited.example,
        published=job.study.data.task.background.published,
    )


def _learned_rows(
    role: RoleRecord | None, role_rules: RulesRecord | None, fitted: RulesRecord, chain: int
) -> list[SchemeRow]:
    """Make the comparison's rows for ROLE and the rules files, with surgery at `chain` swaps."""
    rows = []
    if role:
        for form in ("continuous", "snapped", "discrete"):
            rows.append(SchemeRow(name=f"ROLE {form}", **dict(getattr(role, form))))
    for name, record in ((ROLE_RULES, role_rules), (FITTED_RULES, fitted)):
        if record:
            figures: dict[str, Any] = dict(record) | {"surgery": record.surgery.get(str(chain))}
            rows.append(SchemeRow(name=name, **figures))
    return rows
