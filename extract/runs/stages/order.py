"""Without a decoder: does the best scheme, fitted or hand-made, show that word order is stored?"""

from pydantic import BaseModel

from ...stats.intervals import Estimate
from ..causal.evidence import Evidence
from ..causal.study import SchemeRow
from ..schemes.hand_made import BAG, BY_LENGTH
from ..schemes.rule_list import RuleList
from ..stage import Job, Stage
from . import fitted
from .fitted import FITTED_RULES


class ErrorReduction(Estimate):
    """The share of the test error of the scheme `over` that a scheme removes."""

    over: str


class OrderRecord(BaseModel):
    """The scheme that is best on validation data, against a bag and against another order.

    The record is empty if the network has a decoder, or if each word has a state.
    """

    scheme: str = ""
    rows: list[SchemeRow] = []
    gains: list[ErrorReduction] = []
    statement: str = ""


STAGE = Stage("order", OrderRecord, revision=6, after=(fitted.STAGE,))


@STAGE.stored
def compare(job: Job, rules: RuleList) -> OrderRecord:
    """Test the best scheme that heeds order against a bag of words, and against another order."""
    study = job.study
    if study.test_suite is not None or study.data.task.hosting is not None:
        return OrderRecord()  # With a decoder, the audit is the better test.
    scheme_fitter = study.scheme_fitter
    validation = study.data.splits.validation
    # Hand-made schemes compete too, since one may show word order where the search found none.
    fits = {FITTED_RULES: scheme_fitter.fit(rules), **scheme_fitter.baselines}
    ranked = sorted(fits, key=lambda name: -fits[name].r_squared(validation))
    heeding_order = (
        name
        for name in ranked
        if fits[name].role_count > 1
        and study.weigh(fits[name].scheme, "validation").standing != "blind to order"
    )
    best = next(heeding_order, FITTED_RULES)
    evidence = study.weigh(fits[best].scheme, "test")
    over_order = evidence.order.explained if evidence.order else None
    gains = {BAG: evidence.over_bag, "Another order": over_order}
    by_length = study.scores(scheme_fitter.fit(BY_LENGTH), "test")
    return OrderRecord(
        scheme=best,
        rows=[SchemeRow(name="Length", **dict(by_length))],
        gains=[ErrorReduction(over=name, **dict(gain)) for name, gain in gains.items() if gain],
        statement=f"{_conclusion(evidence)}. Of the schemes that depend on order, none fits "
        f"validation data better than {best}. In the test, {evidence.reason}.",
    )


def _conclusion(evidence: Evidence) -> str:
    if evidence.standing == "roles":
        return "There is structure beyond bag-of-words"
    explained = evidence.order.explained if evidence.order else None
    if evidence.standing == "no order" and explained and explained.low > 0:
        return "There is little structure beyond bag-of-words"
    return "No evidence of structure beyond bag-of-words"
