"""Search for a formula at each size, and find the size to recommend. No test input is scored."""

from collections.abc import Sequence
from typing import TypeVar

from pydantic import BaseModel

from ...support.errors import RoleRulesError, log
from ..causal.evidence import Evidence
from ..preparing.preparation import Preparation
from ..saved_rules import HoldsRules
from ..schemes.formula import Formula
from ..schemes.rule_list import RuleList
from ..schemes.writing import format_rules
from ..search.frontier import search_formulas
from ..search.rivals import Rivals
from ..stage import Job, Stage

TITLE = "This was fitted to the network's encodings. It does not describe ROLE."


class SearchRow(HoldsRules):
    """The best formula of one size. `rules` is that size, which counts its factors."""

    rules: int
    tests: int
    content_tests: int
    validation: dict[str, float]
    factors: list[str]


R = TypeVar("R", bound=SearchRow)


class SearchRecord(BaseModel):
    """The best formula of each size up to `limit`, and the size that is recommended."""

    rows: list[SearchRow]
    default_choice: int
    plain: SearchRow | None  # The recommended row without its factors on content words.
    limit: int
    rivals: Rivals
    set_aside: Evidence | None = None  # Against a larger formula that the search had preferred.

    def row(self, size: int | None = None) -> SearchRow:
        """Return the row of this size, or by default the recommended row."""
        return row_of_size(self.rows, size or self.default_choice, self.limit)


def row_of_size(rows: Sequence[R], size: int, limit: int) -> R:
    """Return the row of this size. If a size within `limit` has none, return the next smaller."""
    within = [row for row in rows if row.rules <= size]
    if not within or size > max(limit, within[-1].rules):
        sizes = ", ".join(str(row.rules) for row in rows)
        raise RoleRulesError(f"the frontier has no row of size {size}. Its rows have {sizes}.")
    row = within[-1]
    if row.rules != size:
        log.warning("The frontier has no row of size %d, so this is that of %d.", size, row.rules)
    return row


_SETTINGS = ("max_fitted_rules", "one_word_per_role")
STAGE = Stage(
    "search", SearchRecord, revision=5, settings=_SETTINGS, fingerprint=Preparation.user_roles
)


@STAGE.stored
def search(job: Job) -> SearchRecord:
    study = job.study
    limit = job.settings.max_fitted_rules
    content_classes = study.data.content_classes
    frontier = search_formulas(study, limit, job.settings.one_word_per_role, job.progress)

    def row(formula: Formula, validation: dict[str, float]) -> SearchRow:
        rules = RuleList.of(formula, study.data.task)
        return SearchRow(
            rules=len(rules),
            tests=0,
            content_tests=len(set(formula.features) & frontier.on_content),
            validation=validation,
            factors=formula.features,
            text=format_rules(rules, title=TITLE, content_classes=content_classes),
        ).holding(rules)

    return SearchRecord(
        rows=[row(formula, validation) for formula, validation in frontier.formulas.items()],
        default_choice=max(1, len(frontier.choice.factors)),
        plain=row(*frontier.plain) if content_classes and frontier.plain else None,
        limit=limit,
        rivals=frontier.rivals,
        set_aside=frontier.set_aside,
    )
