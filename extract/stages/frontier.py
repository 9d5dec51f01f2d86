"""Search for a formula at each size, find the size to recommend, and test what each factor adds."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial

from pydantic import BaseModel, Field

from ..audit.addition import Addition, addition, times
from ..audit.judges import judge_for
from ..audit.scorer import FitScores
from ..corpus.corpus import Assignment
from ..networks.budget import SEARCH
from ..rules.formulas.formula import Formula, product
from ..rules.formulas.frontier import Frontier, search_formulas
from ..rules.formulas.judge import Judge
from ..rules.formulas.rivals import Rivals
from ..rules.rule_list import RuleList
from ..rules.writing import format_rules
from ..runs.settings import Settings
from ..support.errors import RoleRulesError, log
from ..support.progress import Progress
from ..support.records import Record
from ..syntax.parsed import Column, Parsed
from .base.preparation import Preparation
from .base.saved_rules import HoldsRules
from .base.stage import Job, Stage
from .base.study import Study

TITLE = "This was fitted to the network's encodings. It does not describe ROLE."


class FrontierRow(HoldsRules, FitScores):
    """Test figures, apart from `validation`, which is the only one that chooses anything.

    `rules` counts factors and exceptions. `control` has a random factor in place of the last.
    """

    rules: int
    tests: int
    content_tests: int
    validation: dict[str, float]
    shared_role_inputs: float
    control: FitScores | None
    factors: list[str] = Field(default_factory=list)
    added: Addition | None = None


class ContentGap(BaseModel):
    """The recommended row without its factors and exceptions on content words, and with them.

    The validation figures are substitution, or R² without a decoder.
    """

    used: bool = False
    structure: FitScores
    content: FitScores | None = None
    structure_validation: float
    content_validation: float | None = None


class FrontierRecord(Record):
    """A run of version 0.1 has lists of rules for rows, and no `limit` or `rivals`."""

    rows: list[FrontierRow]
    default_choice: int
    content_gap: ContentGap | None
    limit: int | None = None
    rivals: Rivals | None = None

    def row(self, size: int | None) -> FrontierRow:
        """A size that the search was allowed but did not need gives the largest row below it."""
        size = size or self.default_choice
        within = [row for row in self.rows if row.rules <= size]
        if within and within[-1].rules == size:
            return within[-1]
        if within and size <= (self.limit or 0):
            log.warning(
                "The frontier has no row of size %d, so this is that of %d.", size, within[-1].rules
            )
            return within[-1]
        sizes = ", ".join(str(row.rules) for row in self.rows)
        raise RoleRulesError(f"the frontier has no row of size {size}. Its rows have {sizes}.")


STAGE = Stage(
    "frontier",
    FrontierRecord,
    revision=3,
    settings=("max_fitted_rules", "one_word_per_role"),
    fingerprint=Preparation.user_roles,
)


@STAGE.stored
def search(job: Job) -> FrontierRecord:
    return search_frontier(job.study, job.settings, job.progress)


def search_frontier(study: Study, settings: Settings, progress: Progress) -> FrontierRecord:
    limit, is_budgeted = settings.max_fitted_rules, study.budget.limit is not None
    with study.budget.using(SEARCH):
        judge = judge_for(study.approximator, study.sample, study.scorer)
        found = search_formulas(
            judge, study.approximator, limit, settings.one_word_per_role, progress
        )
    progress.begin("Scoring the frontier", len(found.rows))
    with study.scorer.auditing():
        study.scorer.scores(study.approximator.fit(found.choice), "test")
    rows = []
    for rules in found.rows:
        is_compared = not is_budgeted or rules == found.choice
        added = _last_addition(rules, study) if is_compared else None
        rows.append(_row(rules, added, study, judge, found.on_content))
        progress.advance()
    return FrontierRecord(
        rows=rows,
        default_choice=len(found.choice),
        content_gap=_content_gap(found, study, judge)
        if study.data.hidden and not is_budgeted
        else None,
        limit=limit,
        rivals=found.rivals,
    )


def _row(
    rules: RuleList, added: Addition | None, study: Study, judge: Judge, on_content: Collection[str]
) -> FrontierRow:
    data = study.data
    factors = rules.formula.features if rules.formula else []
    return FrontierRow(
        **dict(study.scorer.scores(study.approximator.fit(rules), "test")),
        rules=len(rules),
        tests=rules.test_count,
        content_tests=rules.content_tests(data.hidden) + len(set(factors) & set(on_content)),
        validation=judge.rate(rules).criteria,
        shared_role_inputs=rules.assign(data.splits.test).sharing(),
        control=added.random if added else None,
        factors=factors,
        added=added,
        text=format_rules(rules, title=TITLE, hidden=data.hidden),
    ).holding(rules)


def _last_addition(rules: RuleList, study: Study) -> Addition | None:
    if (formula := rules.formula) is None:
        return None
    compare = partial(addition, study.approximator, study.scorer)
    if exceptions := [rule.role for rule in rules.rules[:-1]]:
        before = rules.without(exceptions.index(max(exceptions)))
        return compare(before, partial(times, before), rules, name=max(exceptions), values=2)
    *earlier, last = formula.factors

    def joined(parsed: Parsed, column: Column) -> Assignment:
        return product(parsed, [*(f.column(parsed) for f in earlier), column], formula.terms)

    values = len(last.column(study.data.splits.train).values)
    return compare(formula.without(len(earlier)), joined, rules, name=last.feature, values=values)


def _content_gap(found: Frontier, study: Study, judge: Judge) -> ContentGap:
    def figures(rules: RuleList) -> tuple[FitScores, float]:
        first_criterion = next(iter(judge.rate(rules).criteria.values()))
        return study.scorer.scores(study.approximator.fit(rules), "test"), first_criterion

    chosen, task, hidden = found.choice, study.data.task, study.data.hidden
    formula = chosen.formula or Formula()
    for name in found.on_content & set(formula.features):
        formula = formula.without(formula.features.index(name))
    kept = [r for r in chosen.rules[:-1] if not any(t.is_on_content(task, hidden) for t in r.tests)]
    plain = RuleList.of(formula, task, kept)
    structure, validation = figures(plain)
    gap = ContentGap(structure=structure, structure_validation=validation)
    if plain != chosen:
        gap.used, (gap.content, gap.content_validation) = True, figures(chosen)
    return gap
