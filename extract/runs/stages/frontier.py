"""Score the best formula of each size on the test inputs, and test what each factor adds."""

from __future__ import annotations

from pydantic import BaseModel

from ...data.corpus import Assignment
from ...support.progress import Progress
from ...support.records import Record
from ..causal.addition import Addition, addition
from ..causal.study import FitScores, Study
from ..features.parsed import Column, Parsed
from ..schemes.formula import product
from ..schemes.rule_list import RuleList
from ..search.rivals import Rivals
from ..stage import Job, Stage
from . import search
from .search import SearchRecord, SearchRow, row_of_size


class FrontierRow(SearchRow, FitScores):
    """Test figures, apart from `validation`, which is the only one that chooses anything."""

    shared_role_inputs: float
    added: Addition | None


class ContentGap(BaseModel):
    """The recommended row without its factors on content words, and with them.

    The validation figures are substitution, or R² without a decoder.
    """

    used: bool = False
    structure: FitScores
    content: FitScores | None = None
    structure_validation: float
    content_validation: float | None = None


class FrontierRecord(Record):
    rows: list[FrontierRow]
    default_choice: int
    content_gap: ContentGap | None
    limit: int
    rivals: Rivals | None

    @property
    def has_formulas(self) -> bool:
        """Whether the rows are formulas, whose size counts factors, and not lists of rules."""
        return all(row.factors or not row.added for row in self.rows)

    def row(self, size: int | None) -> FrontierRow:
        return row_of_size(self.rows, size or self.default_choice, self.limit)


STAGE = Stage("frontier", FrontierRecord, revision=6, after=(search.STAGE,))


@STAGE.stored
def score(job: Job, found: SearchRecord) -> FrontierRecord:
    return score_rows(job.study, found, job.progress)


def score_rows(study: Study, found: SearchRecord, progress: Progress) -> FrontierRecord:
    progress.begin("Scoring the frontier")
    chosen, rows = found.row(None), []
    with study.comparing(chosen.rule_list(study.data.task)):
        # The rows' own figures have the first claim on a budget, and then the chosen one's factor.
        figures = [_figures(row, study) for row in found.rows]
        order = sorted(found.rows, key=lambda row: row is not chosen)
        additions = {
            row.rules: _last_addition(row.rule_list(study.data.task), study) for row in order
        }
        gap = _content_gap(chosen, found.plain, study) if found.plain else None
    for row, scores in zip(found.rows, figures, strict=True):
        rules, added = row.rule_list(study.data.task), additions[row.rules]
        scored = FrontierRow(
            **dict(row),
            **dict(scores),
            shared_role_inputs=rules.assign(study.data.splits.test).sharing(),
            added=added,
        )
        rows.append(scored.holding(rules))
    return FrontierRecord(
        rows=rows,
        default_choice=found.default_choice,
        content_gap=gap,
        limit=found.limit,
        rivals=found.rivals,
    )


def _figures(row: SearchRow, study: Study) -> FitScores:
    return study.scores(study.approximator.fit(row.rule_list(study.data.task)), "test")


def _last_addition(rules: RuleList, study: Study) -> Addition | None:
    if (formula := rules.formula) is None:
        return None
    *earlier, last = formula.factors

    def joined(parsed: Parsed, column: Column) -> Assignment:
        return product(parsed, [*(f.column(parsed) for f in earlier), column], formula.terms)

    values = len(last.column(study.data.splits.train).values)
    return addition(
        study, formula.without(len(earlier)), joined, rules, name=last.feature, values=values
    )


def _content_gap(chosen: SearchRow, plain: SearchRow, study: Study) -> ContentGap:
    def figures(row: SearchRow) -> tuple[FitScores, float]:
        return _figures(row, study), next(iter(row.validation.values()))

    structure, validation = figures(plain)
    gap = ContentGap(structure=structure, structure_validation=validation)
    if plain.text != chosen.text:
        gap.used, (gap.content, gap.content_validation) = True, figures(chosen)
    return gap
