"""`summary.json`, which gathers the stages' records. Shares run from 0 to 1."""

import shlex
from typing import Any, Literal, NamedTuple

from pydantic import ConfigDict

from ...support.records import Record
from ...tasks.task import Published
from ..causal.results import Audit
from ..causal.study import SchemeRow
from ..causal.surgery import Surgery
from ..saved_rules import RulesRecord
from ..stage import Job
from ..stages.core import PREFIX, CoreRecord
from ..stages.data import DataRecord
from ..stages.equation import EquationRecord
from ..stages.fitted import FITTED_RULES, FittedRecord
from ..stages.frontier import FrontierRecord
from ..stages.order import OrderRecord
from ..stages.relation import RelationRecord
from ..stages.role import RoleRecord, why_not
from ..stages.role_rules import CORE_RULES, ROLE_RULES, RoleRulesRecord

SUMMARY = "summary.json"


class Account(NamedTuple):
    """A rules file that the run audited. Sentences call it `subject`."""

    file: str
    subject: str
    prefix: str  # Of the names of its other files.
    rules: RulesRecord
    audit: Audit
    equation: EquationRecord
    example: Surgery | None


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
    core_rules: RoleRulesRecord | None = None
    core: CoreRecord | None = None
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
    def formula_account(self) -> Account:
        tested = self.fitted_rules, self.audit, self.equation, self.example
        return Account(FITTED_RULES, "the formula", "", *tested)

    @property
    def core_account(self) -> Account | None:
        core = self.core
        if not (self.core_rules and core and core.audit and core.equation):
            return None
        tested = self.core_rules, core.audit, core.equation, core.example
        return Account(CORE_RULES, "the core", PREFIX, *tested)

    @property
    def accounts(self) -> list[Account]:
        return [account for account in (self.core_account, self.formula_account) if account]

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
    files = {FITTED_RULES: fitted}
    if lists := records.pop("role_rules", None):
        records.update(role_rules=lists.whole, core_rules=lists.core)
        files = {ROLE_RULES: lists.whole, CORE_RULES: lists.core, **files}
        if audit := records["core"].audit:
            lists.core.effects = audit.by_rule
    learned = _learned_rows(records.get("role"), files, records["data"].chain)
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
    role: RoleRecord | None, files: dict[str, RulesRecord], chain: int
) -> list[SchemeRow]:
    """Make the comparison's rows for ROLE and the rules files, with surgery at `chain` swaps."""
    rows = []
    if role:
        for form in ("continuous", "snapped", "discrete"):
            rows.append(SchemeRow(name=f"ROLE {form}", **dict(getattr(role, form))))
    for name, record in files.items():
        figures: dict[str, Any] = dict(record) | {"surgery": record.surgery.get(str(chain))}
        rows.append(SchemeRow(name=name, **figures))
    return rows
