"""Take one of the formulas that the search found as `fitted.rules`, and say it in words."""

from typing import Literal

from ..causal.evidence import Evidence
from ..causal.study import Study
from ..features.parsed import Parsed
from ..finding import Labelled, finding, labelled_example
from ..saved_rules import RulesRecord, save_rules
from ..schemes.chart import RoleChart, role_chart
from ..schemes.language import Test
from ..schemes.legend import FactorLegend, formula_names, legend
from ..schemes.rule_list import RuleList
from ..schemes.scheme import RoleScheme
from ..stage import Job, Stage
from . import search
from .search import SearchRecord

FITTED_RULES = "fitted.rules"


class FittedRecord(RulesRecord):
    """The chosen formula and its finding. `surgery` is empty until the summary has the audit's."""

    chosen_by: Literal["validation", "user"]
    factors: list[str]  # In the order in which they were chosen.
    formula: str
    finding: str  # One paragraph: `lead`, the figures to compare with, `remarks` and `limits`.
    lead: list[str]
    remarks: list[str]
    limits: list[str]
    evidence: Evidence | None  # On the test inputs.
    example: Labelled | None
    legend: list[FactorLegend]
    caveat: str
    chart: RoleChart | None
    classes_read: list[str] | None  # The word classes whose words some factor tells apart.
    error_removed: dict[str, float]  # By each factor, given the rest.


STAGE = Stage("fitted", FittedRecord, revision=9, after=(search.STAGE,), settings=("choose",))


@STAGE.stored
def choose(job: Job, formulas: SearchRecord) -> FittedRecord:
    """Save and test the recommended formula, or the one of the size that `--choose` gives."""
    job.progress.begin("Testing the formula")
    study = job.study
    train = study.data.splits.train
    row = formulas.row(job.settings.choose)
    names = formula_names(row.rule_list(study.data.task), train)
    saved, record = save_rules(study, job.folder, FITTED_RULES, row.text, names)
    formula = saved.formula
    if row.rules == formulas.default_choice:
        statement = finding(saved, study, formulas.rivals, formulas.set_aside)
    else:  # The rivals were compared with the recommended formula, and not with this one.
        statement = finding(saved, study, formulas.rivals.only_limits(), None)
    shown = formula if statement.evidence.standing == "roles" else None  # Illustrate only roles.
    return FittedRecord(
        **{**dict(record), "content_tests": row.content_tests},
        chosen_by="user" if job.settings.choose else "validation",
        factors=row.factors,
        formula=formula.expression() if formula else "",
        finding=" ".join(statement.lead + statement.figures + statement.remarks + statement.limits),
        lead=statement.lead,
        remarks=statement.remarks,
        limits=statement.limits,
        evidence=statement.evidence,
        example=labelled_example(saved, study, has_roles=shown is not None),
        legend=legend(shown, train, saved.task) if shown else [],
        caveat=saved.caveat,
        chart=role_chart(saved, study.sample) if shown else None,
        classes_read=_classes_read(saved, study.sample),
        error_removed=_error_removed(saved, study),
    ).holding(saved)


def _error_removed(rules: RuleList, study: Study) -> dict[str, float]:
    """For each factor, give the share by which adding it to the others lowers the test error."""
    test = study.data.splits.test

    def error(scheme: RoleScheme) -> float:
        return float(test.distances(study.scheme_fitter.fit(scheme).encode(test)).sum())

    with_all = error(rules)
    features = rules.formula.features if rules.formula else []
    removed = {}
    for feature, part in zip(features, rules.parts(), strict=False):
        without = error(part.without or rules)
        removed[feature] = 1 - with_all / without if without else 0
    return removed


def _classes_read(rules: RuleList, parsed: Parsed) -> list[str]:
    """List the word classes whose words some factor tells apart."""
    names = rules.formula.features if rules.formula else []
    tests = [Test(name, "=", parsed.column(name).values) for name in names]
    classes = rules.task.word_classes(map(str, parsed.words.values))
    return [
        name
        for name, words in classes.items()
        if len(words) > 1 and any(test.is_on_content(rules.task, [name]) for test in tests)
    ]
