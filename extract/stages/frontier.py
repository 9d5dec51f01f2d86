"""Search for rules that fit the encodings, at many sizes, and find the size to recommend."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from pydantic import BaseModel

from ..audit.scorer import FitScores, Scorer
from ..rules.growth import Refinement, RuleGrower, rules_of
from ..rules.precedence import in_reading_order
from ..rules.rule_list import RuleList
from ..rules.tidy import with_fewer_tests, with_sets, without_idle_tests
from ..rules.writing import format_rules
from ..runs.settings import Settings
from ..support.errors import RoleRulesError
from ..support.progress import Progress
from ..support.records import Record
from ..tasks.dataset import Dataset
from ..tpr.approximation import Approximation
from .base.saved_rules import HoldsRules
from .base.stage import Job, Stage
from .base.study import Study

TOLERANCE = 0.005
CONTENT_GAIN = 0.01  # Tests on content words must buy this much.
TITLE = "These rules were fitted to the network's encodings. They do not describe ROLE."


class FrontierRow(HoldsRules, FitScores):
    """Test figures, apart from `validation`, which is the only one that chooses anything."""

    rules: int
    tests: int
    content_tests: int
    validation: dict[str, float]
    shared_role_inputs: float
    control: FitScores


class ContentGap(BaseModel):
    """The largest list with structure-only tests, and with any tests.

    The validation figures are substitution, or R² without a decoder. Where structure leaves too
    little to gain, the second list is not searched for.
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

    def row(self, size: int | None) -> FrontierRow:
        for row in self.rows:
            if row.rules == (size or self.default_choice):
                return row
        sizes = ", ".join(str(row.rules) for row in self.rows)
        raise RoleRulesError(f"the frontier has no row of {size} rules. Its rows have {sizes}.")


STAGE = Stage(
    "frontier", FrontierRecord, revision=1, settings=("max_fitted_rules", "one_word_per_role")
)


@STAGE.stored
def search(job: Job) -> FrontierRecord:
    return search_frontier(job.study, job.settings, job.progress)


def search_frontier(study: Study, settings: Settings, progress: Progress) -> FrontierRecord:
    def grow(grower: RuleGrower, emphasis: float, kind: str) -> list[Refinement]:
        limit = settings.max_fitted_rules - 1
        progress.begin(f"Fitting rules to the encodings, {kind}", limit)
        splits = []
        for split in islice(
            grower.by_fit(emphasis, one_word_per_role=settings.one_word_per_role), limit
        ):
            splits.append(split)
            progress.advance()
        return splits

    data, approximator, scorer = study.data, study.approximator, study.scorer
    emphases, steps = approximator.method.emphases, approximator.method.frontier_sizes
    grower, gap = study.grower, None
    first = grow(grower, emphases[0], "structure only")
    if data.hidden:
        structure = approximator.fit(_rules(data, first))
        gap = ContentGap(
            structure=scorer.scores(structure, "test"),
            structure_validation=_first_criterion(scorer, structure),
        )
    if gap is not None and gap.structure_validation < 1 - CONTENT_GAIN:
        other_grower = RuleGrower(approximator, content=True)
        other = grow(other_grower, emphases[0], "any tests")
        gap = _with_content(gap, study, _rules(data, other))
        if gap.used:
            grower, first = other_grower, other
    searches = [first, *(grow(grower, emphasis, "again") for emphasis in emphases[1:])]

    largest = max(map(len, searches)) + 1
    at_random = list(grower.at_random(largest))
    sizes = [size for size in steps if size < largest] + [largest]
    progress.begin("Scoring the frontier", len(sizes))
    rows: list[FrontierRow] = []
    for size in reversed(sizes):  # The largest was fitted and decoded just now, and is still kept.
        options = dict.fromkeys(
            _rules(data, splits[: size - 1]) for splits in searches if len(splits) >= size - 1
        )
        allowed = [
            rules
            for rules in options
            if not (settings.one_word_per_role and rules.assign(data.splits.train).sharing())
        ]
        if allowed:
            control = approximator.fit(rules_of(at_random[: size - 1], data.task))
            rows.insert(0, _best_row(study, allowed, scorer.scores(control, "test")))
        progress.advance()
    if not rows:
        raise RoleRulesError(
            f"{settings.max_fitted_rules} rules are too few to give each word of an input its own "
            "role. Raise --max-fitted-rules, or leave out --one-word-per-role."
        )
    choice = default_choice(rows, scorer)
    progress.begin("Tidying the chosen rules")
    rows = [_tidied(row, study) if row.rules == choice else row for row in rows]
    return FrontierRecord(rows=rows, default_choice=choice, content_gap=gap)


def _tidied(row: FrontierRow, study: Study) -> FrontierRow:
    """It keeps every role on the training and validation inputs, so the choice still stands."""
    data = study.data
    train, validation = data.splits.train, data.splits.validation
    seen = train.like(train.corpus.joined(validation.corpus))
    rules = with_fewer_tests(row.rule_list(data.task), seen, data.hidden, data.seed)
    return _best_row(study, [in_reading_order(rules)], row.control)


def _best_row(study: Study, options: Sequence[RuleList], control: FitScores) -> FrontierRow:
    data, fit = study.data, study.approximator.fit
    criteria = {rules: study.scorer.criteria(fit(rules)) for rules in options}
    rules = max(criteria, key=lambda option: sum(criteria[option].values()))
    return FrontierRow(
        **dict(study.scorer.scores(fit(rules), "test")),
        rules=len(rules),
        tests=rules.test_count,
        content_tests=rules.content_tests(data.hidden),
        validation=criteria[rules],
        shared_role_inputs=rules.assign(data.splits.test).sharing(),
        control=control,
        text=format_rules(rules, title=TITLE, hidden=data.hidden),
    ).holding(rules)


def default_choice(rows: Sequence[FrontierRow], scorer: Scorer) -> int:
    """The smallest row within the tolerance of the best, unless its surgery is clearly worse."""
    best = max(rows, key=lambda row: sum(row.validation.values())).validation
    slack = dict.fromkeys(best, TOLERANCE)
    if "surgery" in best:
        slack["surgery"] = max(TOLERANCE, scorer.margin(best["surgery"]))
    return next(
        row.rules
        for row in rows
        if all(share >= best[name] - slack[name] for name, share in row.validation.items())
    )


def _rules(data: Dataset, splits: Sequence[Refinement]) -> RuleList:
    train = data.splits.train
    return with_sets(without_idle_tests(rules_of(splits, data.task), train), train)


def _first_criterion(scorer: Scorer, fit: Approximation) -> float:
    """Validation substitution, or R² without a decoder."""
    return next(iter(scorer.criteria(fit).values()))


def _with_content(gap: ContentGap, study: Study, rules: RuleList) -> ContentGap:
    scorer, fit = study.scorer, study.approximator.fit(rules)
    reached = _first_criterion(scorer, fit)
    pays = reached - gap.structure_validation > max(CONTENT_GAIN, scorer.margin(reached))
    return ContentGap(
        used=pays and rules.content_tests(study.data.hidden) > 0,
        structure=gap.structure,
        content=scorer.scores(fit, "test"),
        structure_validation=gap.structure_validation,
        content_validation=reached,
    )
