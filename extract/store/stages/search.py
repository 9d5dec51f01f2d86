"""Search for a formula at each size, and find the size to recommend. No test input is scored."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from pydantic import BaseModel, Field

from ...causal.evidence import Evidence
from ...networks.budget import SEARCH
from ...schemes.formulas.formula import Formula
from ...schemes.rule_list import RuleList
from ...schemes.scheme import RoleScheme
from ...schemes.writing import format_rules
from ...search.frontier import Frontier, search_formulas
from ...search.judges import judge_for
from ...search.rivals import Rivals
from ...search.validation import DecoderJudge
from ...support.errors import RoleRulesError, log
from ...support.progress import Progress
from ..settings import Settings
from .base.preparation import Preparation
from .base.saved_rules import HoldsRules
from .base.stage import Job, Stage
from .base.study import Study

TITLE = "This was fitted to the network's encodings. It does not describe ROLE."


class SearchRow(HoldsRules):
    """`rules` counts factors and exceptions."""

    rules: int
    tests: int
    content_tests: int
    validation: dict[str, float]
    factors: list[str] = Field(default_factory=list)


R = TypeVar("R", bound=SearchRow)


class SearchRecord(BaseModel):
    """`plain` is the recommended row without its factors and exceptions on content words."""

    rows: list[SearchRow]
    default_choice: int
    plain: SearchRow | None
    limit: int
    rivals: Rivals | None
    set_aside: Evidence | None = None  # Against a larger formula that the search had preferred.

    def row(self, size: int | None) -> SearchRow:
        return row_of_size(self.rows, size or self.default_choice, self.limit)


def row_of_size(rows: Sequence[R], size: int, limit: int) -> R:
    """A size that the search was allowed but did not need gives the largest row below it."""
    within = [row for row in rows if row.rules <= size]
    if within and within[-1].rules == size:
        return within[-1]
    if within and size <= limit:
        log.warning(
            "The frontier has no row of size %d, so this is that of %d.", size, within[-1].rules
        )
        return within[-1]
    sizes = ", ".join(str(row.rules) for row in rows)
    raise RoleRulesError(f"the frontier has no row of size {size}. Its rows have {sizes}.")


STAGE = Stage(
    "search",
    SearchRecord,
    revision=3,
    settings=("max_fitted_rules", "one_word_per_role"),
    fingerprint=Preparation.user_roles,
)


@STAGE.stored
def search(job: Job) -> SearchRecord:
    return search_rows(job.study, job.settings, job.progress)


def search_rows(study: Study, settings: Settings, progress: Progress) -> SearchRecord:
    limit, hidden = settings.max_fitted_rules, study.data.hidden
    refuted: list[Evidence] = []

    def stands(scheme: RoleScheme) -> bool:
        evidence = study.weigh(scheme, "validation", steers=isinstance(judge, DecoderJudge))
        refuted.extend([evidence] * evidence.is_refuted)
        return not evidence.is_refuted

    with study.budget.using(SEARCH):
        judge = judge_for(study.approximator, study.sample, study.scorer)
        found = search_formulas(
            judge, study.approximator, limit, settings.one_word_per_role, stands, progress
        )

    def row(rules: RuleList) -> SearchRow:
        factors = rules.formula.features if rules.formula else []
        return SearchRow(
            rules=len(rules),
            tests=rules.test_count,
            content_tests=rules.content_tests(hidden) + len(set(factors) & found.on_content),
            validation=judge.rate(rules).criteria,
            factors=factors,
            text=format_rules(rules, title=TITLE, hidden=hidden),
        ).holding(rules)

    return SearchRecord(
        rows=[*map(row, found.rows)],
        default_choice=len(found.choice),
        plain=row(_without_content(found, study)) if hidden and not study.budget.limit else None,
        limit=limit,
        rivals=found.rivals,
        set_aside=refuted[0] if refuted else None,
    )


def _without_content(found: Frontier, study: Study) -> RuleList:
    chosen, task, hidden = found.choice, study.data.task, study.data.hidden
    formula = chosen.formula or Formula()
    for name in found.on_content & set(formula.features):
        formula = formula.without(formula.features.index(name))
    kept = [r for r in chosen.rules[:-1] if not any(t.is_on_content(task, hidden) for t in r.tests)]
    return RuleList.of(formula, task, kept)
