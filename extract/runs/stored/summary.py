"""`summary.json`, which gathers the stages' records. Shares run from 0 to 1."""

from __future__ import annotations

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
    """The record of a stage that is not listed here stands under that stage's name."""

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
        return next(row for row in reversed(self.comparison) if row.name == self.baseline)


def summarise(job: Job) -> Summary:
    records = dict(job.records)
    fitted, baselines, audited = map(records.pop, ("fitted", "baselines", "audit"))
    del records["search"]  # The frontier has all of it.
    fitted.surgery = audited.audit.surgery
    others = [*baselines.rows, *records["order"].rows]
    return Summary(
        **records,
        settings=job.settings.model_dump(),
        command=shlex.join(job.settings.command()),
        versions=job.folder.manifest.versions,
        fitted_rules=fitted,
        why_no_role=why_not(job.settings, job.study.data),
        comparison=_comparison(
            records.get("role"), records.get("role_rules"), fitted, others, records["data"].chain
        ),
        schemes_too_large=baselines.too_large,
        baseline=baselines.best,
        audit=audited.audit,
        example=audited.example,
        published=job.study.data.task.background.published,
    )


def _comparison(
    role: RoleRecord | None,
    role_rules: RulesRecord | None,
    fitted: RulesRecord,
    others: list[SchemeRow],
    chain: int,
) -> list[SchemeRow]:
    learned = [
        SchemeRow(name=f"ROLE {name}", **dict(getattr(role, name)))
        for name in ("continuous", "snapped", "discrete")
        if role
    ]
    rules = [
        SchemeRow(**{**dict(record), "name": name, "surgery": record.surgery.get(str(chain))})
        for name, record in ((ROLE_RULES, role_rules), (FITTED_RULES, fitted))
        if record
    ]
    return [*learned, *rules, *others]
