"""Test `core.rules` as the formula is tested: by an equation and an audit of its own."""

from pydantic import BaseModel

from ..causal.results import Audit
from ..causal.surgery import Surgery
from ..schemes.rule_list import RuleList
from ..stage import Job, Stage
from . import role, role_rules
from .audit import audited
from .equation import EquationRecord, written
from .relation import RelationRecord, relation
from .role_rules import CORE_RULES

PREFIX = "core_"  # Of the names of its files and tables.


class CoreRecord(BaseModel):
    """How the core relates to the formula. A budget has no rows for its equation and audit."""

    relation: RelationRecord
    equation: EquationRecord | None = None
    audit: Audit | None = None
    example: Surgery | None = None


STAGE = Stage("core", CoreRecord, revision=1, after=(role_rules.STAGE,))


@STAGE.stored
def test(job: Job, core: RuleList, formula: RuleList, learned: role.RoleRecord) -> CoreRecord:
    roles = job.study.data.splits.map(core.assign)
    related = relation(job, formula, roles, learned, "The core's roles")
    if job.study.budget:
        return CoreRecord(relation=related)
    equation = written(job, core, PREFIX)
    return CoreRecord(relation=related, equation=equation, **dict(audited(job, core, CORE_RULES)))
