"""Score the best formula of each size on the test inputs, and test what each factor adds."""

from pydantic import BaseModel

from ...data.corpus import Assignment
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
    """The best formula of one size. All figures except `validation` are on the test inputs."""

    shared_role_inputs: float
    added: Addition | None  # What its last factor adds to the others.


class ContentGap(BaseModel):
    """The recommended row without its factors on content words, and with them.

    The validation figures are substitution, or R² without a decoder.
    """

    used: bool = False  # Whether it has such factors. If not, the content figures are None.
    structure: FitScores
    content: FitScores | None = None
    structure_validation: float
    content_validation: float | None = None


class FrontierRecord(Record):
    """The scored rows. `default_choice` is the recommended size; `limit` the largest allowed."""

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
def score(job: Job, formulas: SearchRecord) -> FrontierRecord:
    job.progress.begin("Scoring the frontier")
    study = job.study
    task = study.data.task
    chosen = formulas.row()
    with study.comparing(chosen.rule_list(task)):
        # A decoding budget may run out, so score the rows first, and then the chosen row's factor.
        figures = [_test_scores(row, study) for row in formulas.rows]
        order = [chosen, *(row for row in formulas.rows if row is not chosen)]
        additions = {row.rules: _last_addition(row.rule_list(task), study) for row in order}
        gap = _content_gap(chosen, formulas.plain, study) if formulas.plain else None
    rows = []
    for row, scores in zip(formulas.rows, figures, strict=True):
        rules = row.rule_list(task)
        sharing = rules.assign(study.data.splits.test).sharing()
        added = additions[row.rules]
        scored = FrontierRow(**dict(row), **dict(scores), shared_role_inputs=sharing, added=added)
        rows.append(scored.holding(rules))
    return FrontierRecord(
        rows=rows,
        default_choice=formulas.default_choice,
        content_gap=gap,
        limit=formulas.limit,
        rivals=formulas.rivals,
    )


def _test_scores(row: SearchRow, study: Study) -> FitScores:
    return study.scores(study.scheme_fitter.fit(row.rule_list(study.data.task)), "test")


def _last_addition(rules: RuleList, study: Study) -> Addition | None:
    """Measure what the formula's last factor adds to the others, beside a random factor."""
    if (formula := rules.formula) is None:
        return None
    *earlier, last = formula.factors

    def joined(parsed: Parsed, column: Column) -> Assignment:
        return product(parsed, [*(f.column(parsed) for f in earlier), column], formula.terms)

    values = len(last.column(study.data.splits.train).values)
    before = formula.without(len(earlier))
    return addition(study, before, joined, rules, name=last.feature, values=values)


def _content_gap(chosen: SearchRow, structure: SearchRow, study: Study) -> ContentGap:
    """Compare the chosen row with `structure`, the same without its factors on content words."""
    validation = next(iter(structure.validation.values()))  # The first figure is the main one.
    gap = ContentGap(structure=_test_scores(structure, study), structure_validation=validation)
    if structure.text != chosen.text:
        gap.used = True
        gap.content = _test_scores(chosen, study)
        gap.content_validation = next(iter(chosen.validation.values()))
    return gap
