"""Take one row of the frontier as `fitted.rules`."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from ..rules.formulas.legend import FactorLegend, formula_names, legend
from ..rules.text import format_expression
from . import frontier
from .base.finding import Labelled, finding, labelled_example
from .base.saved_rules import RulesRecord, save_rules
from .base.stage import Job, Stage
from .frontier import FrontierRecord

FITTED_RULES = "fitted.rules"


class FittedRecord(RulesRecord):
    """A run of version 0.1 has a list of rules, and so nothing after `chosen_by`."""

    chosen_by: Literal["validation", "user"]
    factors: list[str] = Field(default_factory=list)  # In the order in which they were chosen.
    formula: str = ""
    finding: str = ""
    example: Labelled | None = None
    legend: list[FactorLegend] = Field(default_factory=list)
    exceptions: dict[str, str] = Field(default_factory=dict)  # Each one's role and condition.
    caveat: str = ""


STAGE = Stage("fitted", FittedRecord, revision=2, after=(frontier.STAGE,), settings=("choose",))


@STAGE.stored
def choose(job: Job, found: FrontierRecord) -> FittedRecord:
    job.progress.begin("Testing the formula")
    study, size = job.study, job.settings.choose
    row = found.row(size)
    rules, train = row.rule_list(study.data.task), study.data.splits.train
    names = formula_names(rules, train)
    saved, record = save_rules(study, job.folder, FITTED_RULES, row.text, names)
    example, formula = labelled_example(saved, study), saved.formula
    rivals = found.rivals if row.rules == found.default_choice else None
    return FittedRecord(
        **{**dict(record), "content_tests": row.content_tests},
        chosen_by="user" if size else "validation",
        factors=row.factors,
        formula=format_expression(formula) if formula else "",
        finding=finding(saved, study, example, rivals),
        example=example,
        legend=legend(formula, train, saved.task) if formula else [],
        exceptions={rule.role: names[rule.role] for rule in saved.rules[:-1]},
        caveat=saved.caveat,
    ).holding(saved)
