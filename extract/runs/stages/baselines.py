"""Score the hand-made schemes, for the comparison."""

from pydantic import BaseModel

from ...data.corpus import Assignment
from ..causal.addition import times
from ..causal.controls import random_rules
from ..causal.study import SchemeRow, Study
from ..features.parsed import Column, Parsed
from ..fit.table import TooManyPairsError
from ..preparing.preparation import Preparation
from ..schemes.hand_made import BAG, TOP_LEVEL_SLOT
from ..schemes.scheme import FunctionScheme, RoleScheme
from ..stage import Job, Stage


class BaselinesRecord(BaseModel):
    """The test figures of each hand-made scheme."""

    rows: list[SchemeRow]
    too_large: list[str]  # Schemes with too many (filler, role) pairs to fit.
    best: str  # On validation data.


STAGE = Stage("baselines", BaselinesRecord, revision=7, fingerprint=Preparation.user_roles)
_RANDOM_RULES = 8  # The size of the random list that splits the slots, as a control.


@STAGE.stored
def score(job: Job) -> BaselinesRecord:
    job.progress.begin("Fitting the hand-made schemes")
    study = job.study
    scheme_fitter = study.scheme_fitter
    fitted = scheme_fitter.baselines
    schemes = dict(scheme_fitter.hand_made)
    if slot := schemes.get(TOP_LEVEL_SLOT):
        schemes[f"{TOP_LEVEL_SLOT}, split at random"] = _split_at_random(study, slot)
    rows, too_large = [], []
    with study.comparing(fitted[study.baseline].key, fitted[BAG].key):
        for name, scheme in schemes.items():
            try:
                scores = study.scores(fitted.get(name) or scheme_fitter.fit(scheme))
            except TooManyPairsError:
                too_large.append(name)
            else:
                rows.append(SchemeRow(name=name, **dict(scores)))
    return BaselinesRecord(rows=rows, too_large=too_large, best=study.baseline)


def _split_at_random(study: Study, scheme: RoleScheme) -> RoleScheme:
    """Split the scheme's roles by random rules, to show what merely having more roles gains."""
    rules = random_rules(study, _RANDOM_RULES)

    def assign(parsed: Parsed) -> Assignment:
        random = rules.assign(parsed)
        return times(scheme, parsed, Column(random.roles, random.codes))

    return FunctionScheme(assign)
