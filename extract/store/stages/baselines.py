"""Score the hand-made schemes, for the comparison."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from ...causal.scorer import SchemeRow
from ...data.corpus import Assignment
from ...features.parsed import Parsed
from ...fit.table import TooManyPairsError
from ...schemes.hand_made import BAG, TOP_LEVEL_SLOT
from ...schemes.language import Rule
from ...schemes.scheme import FunctionScheme, RoleScheme
from ...search.growth import Refinement, RuleGrower
from .base.preparation import Preparation
from .base.stage import Job, Stage


class BaselinesRecord(BaseModel):
    rows: list[SchemeRow]
    too_large: list[str]  # Schemes with too many (filler, role) pairs to fit.
    best: str  # On validation data.


STAGE = Stage(
    "baselines",
    BaselinesRecord,
    revision=5,
    settings=("max_rules",),
    fingerprint=Preparation.user_roles,
)


@STAGE.stored
def score(job: Job) -> BaselinesRecord:
    job.progress.begin("Fitting the hand-made schemes")
    study = job.study
    approximator = study.approximator
    fitted = approximator.baselines
    schemes = dict(approximator.hand_made)
    if TOP_LEVEL_SLOT in fitted and study.budget.limit is None:
        schemes[f"{TOP_LEVEL_SLOT}, split at random"] = _split_at_random(
            study.grower, schemes[TOP_LEVEL_SLOT], job.settings.max_rules
        )
    with study.scorer.auditing():  # The finding quotes these, so their rows are set aside.
        for name in (study.baseline, BAG):
            study.scorer.scores(fitted[name], "test")
    rows, too_large = [], []
    for name, scheme in schemes.items():
        try:
            approximation = fitted.get(name) or approximator.fit(scheme)
        except TooManyPairsError:
            too_large.append(name)
            continue
        rows.append(SchemeRow(name=name, **dict(study.scorer.scores(approximation, "test"))))
    return BaselinesRecord(rows=rows, too_large=too_large, best=study.baseline)


def _split_at_random(grower: RuleGrower, scheme: RoleScheme, size: int) -> RoleScheme:
    """Shows how much of a gain over the scheme comes from merely having more roles."""
    start = scheme.assign(grower.parsed)
    splits: Sequence[Refinement] = list(grower.at_random(size, start.codes))
    numbers = {role: code for code, role in enumerate(start.roles)}
    count = len(numbers) + len(splits)

    def assign(parsed: Parsed) -> Assignment:
        roles = scheme.assign(parsed)
        codes = np.array([numbers.get(role, count) for role in roles.roles])[roles.codes]
        for new, split in enumerate(splits, start=len(numbers)):
            codes[(codes == split.role) & Rule("", split.tests).matches(parsed)] = new
        return Assignment(tuple(map(str, range(count + 1))), codes, parsed.offsets)

    return FunctionScheme(assign)
