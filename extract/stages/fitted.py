"""Take one row of the frontier as `fitted.rules`."""

from __future__ import annotations

from typing import Literal

from . import frontier
from .base.saved_rules import RulesRecord, save_rules
from .base.stage import Job, Stage
from .frontier import TITLE, FrontierRecord

FITTED_RULES = "fitted.rules"


class FittedRecord(RulesRecord):
    chosen_by: Literal["validation", "user"]


STAGE = Stage("fitted", FittedRecord, revision=1, after=(frontier.STAGE,), settings=("choose",))


@STAGE.stored
def choose(job: Job, found: FrontierRecord) -> FittedRecord:
    job.progress.begin("Testing the fitted rules")
    size = job.settings.choose
    rules = found.row(size).rule_list(job.study.data.task)
    saved, record = save_rules(rules, job.study, job.folder, FITTED_RULES, TITLE)
    return FittedRecord(**dict(record), chosen_by="user" if size else "validation").holding(saved)
