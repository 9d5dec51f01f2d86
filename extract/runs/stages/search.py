"""Search for a formula at each size, and find the size to recommend. No test input is scored."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import starmap
from typing import TypeVar

from pydantic import BaseModel

from ...support.errors import RoleRulesError, log
from ...support.progress import Progress
from ..causal.evidence import Evidence
from ..causal.study import Study
from ..preparing.preparation import Preparation
from ..saved_rules import HoldsRules
from ..schemes.formula import Formula
from ..schemes.rule_list import RuleList
from ..schemes.writing import format_rules
from ..search.frontier import search_formulas
from ..search.rivals import Rivals
from ..settings import Settings
from ..stage import Job, Stage

TITLE = "This was fitted to the network's encodings. It does not describe ROLE."


class SearchRow(HoldsRules):
    """`rules` counts its factors."""

    rules: int
    tests: int
    content_tests: int
    validation: dict[str, float]
    factors: list[str]


R = TypeVar("R", bound=SearchRow)


class SearchRecord(BaseModel):
    """`plain` is the recommended row without its factors on content words."""

    rows: list[SearchRow]
    default_choice: int
    plain: SearchRow | None
    limit: int
    rivals: Rivals
    set_aside: Evidence | None = None  # Against a larger formula that the search had preferred.

    @property
    def recommended(self) -> SearchRow:
        return self.row(self.default_choice)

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
    revision=4,
    settings=("max_fitted_rules", "one_word_per_role"),
    fingerprint=Preparation.user_roles,
)


@STAGE.stored
def search(job: Job) -> SearchRecord:
    return search_rows(job.study, job.settings, job.progress)


def search_rows(study: Study, settings: Settings, progress: Progress) -> SearchRecord:
    limit, content_classes = settings.max_fitted_rules, study.data.content_classes
    found = search_formulas(study, limit, settings.one_word_per_role, progress)

    def row(formula: Formula, validation: dict[str, float]) -> SearchRow:
        rules = RuleList.of(formula, study.data.task)
        return SearchRow(
            rules=len(rules),
            tests=0,
            content_tests=len(set(formula.features) & found.on_content),
            validation=validation,
            factors=formula.features,
            text=format_rules(rules, title=TITLE, content_classes=content_classes),
        ).holding(rules)

    return SearchRecord(
        rows=[*starmap(row, found.formulas.items())],
        default_choice=max(1, len(found.choice.factors)),
        plain=row(*found.plain) if content_classes and found.plain else None,
        limit=limit,
        rivals=found.rivals,
        set_aside=found.set_aside,
    )
