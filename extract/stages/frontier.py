"""Search for rules that fit the encodings, at many sizes, and choose one size."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import islice

from ..errors import RoleRulesError
from ..progress import Progress
from ..rules.growth import Grower, Split, rules_of
from ..rules.language import RuleList
from ..rules.precedence import in_reading_order
from ..rules.reading import parse_rules
from ..rules.text import format_rules
from ..rules.tidy import with_fewer_tests, with_sets, without_idle_tests
from ..runs.folder import RunFolder
from ..runs.settings import Settings
from ..runs.summary import ContentGap, FittedRecord, Frontier, FrontierRow
from ..study import Figures, Study
from ..tpr.fit import Approximation
from .saved_rules import save_rules

FITTED_RULES = "fitted.rules"
TOLERANCE = 0.005
CONTENT_GAIN = 0.01  # Tests on content words must buy this much.
# The search is greedy, so it runs once with each, and validation data picks one list per size.
EMPHASES = (1.5, 2.0)
_SIZES = (*range(1, 11), 12, 14, 16, 20, 24, 28, 32, 40, 47, *range(64, 1000, 32))
_FEW_SIZES = (1, 2, 4, 8, 16, 32, 47, *range(64, 1000, 32))
_TITLE = "These rules were fitted to the network's encodings. They do not describe ROLE."


def search_frontier(study: Study, settings: Settings, progress: Progress) -> Frontier:
    def grow(grower: Grower, emphasis: float, kind: str) -> list[Split]:
        limit = settings.max_fitted_rules - 1
        progress.begin(f"Fitting rules to the encodings, {kind}", limit)
        splits = []
        for split in islice(
            grower.by_fit(emphasis, one_word_per_role=settings.one_word_per_role), limit
        ):
            splits.append(split)
            progress.advance()
        return splits

    # Without a table of pairs each fit takes seconds, and there is rarely a decoder to please.
    emphases, steps = (EMPHASES, _SIZES) if study.low_rank is None else ((0.0,), _FEW_SIZES)
    grower, gap = study.grower, None
    first = grow(grower, emphases[0], "structure only")
    if study.hidden:
        structure = study.fit(_rules(study, first))
        gap = ContentGap(
            structure=study.figures(structure, "test"),
            structure_validation=_merit(study, structure),
        )
    if gap is not None and gap.structure_validation < 1 - CONTENT_GAIN:
        other_grower = study.grower_for(content=True)
        other = grow(other_grower, emphases[0], "any tests")
        gap = _with_content(gap, study, _rules(study, other))
        if gap.used:
            grower, first = other_grower, other
    searches = [first, *(grow(grower, emphasis, "again") for emphasis in emphases[1:])]

    largest = max(map(len, searches)) + 1
    at_random = list(grower.at_random(largest))
    sizes = [size for size in steps if size < largest] + [largest]
    progress.begin("Scoring the frontier", len(sizes))
    rows = []
    for size in sizes:
        options = dict.fromkeys(
            _rules(study, splits[: size - 1]) for splits in searches if len(splits) >= size - 1
        )
        allowed = [
            rules
            for rules in options
            if not (settings.one_word_per_role and rules.assign(study.splits.train).sharing())
        ]
        if allowed:
            control = study.fit(rules_of(at_random[: size - 1], study.task))
            rows.append(_best_row(study, allowed, study.figures(control, "test")))
        progress.advance()
    if not rows:
        raise RoleRulesError(
            f"{settings.max_fitted_rules} rules are too few to give each word of an input its own "
            "role. Raise --max-fitted-rules, or leave out --one-word-per-role."
        )
    choice = default_choice(rows, len(study.splits.validation))
    progress.begin("Tidying the chosen rules")
    rows = [_tidied(row, study) if row.rules == choice else row for row in rows]
    return Frontier(rows=rows, default_choice=choice, content_gap=gap)


def _tidied(row: FrontierRow, study: Study) -> FrontierRow:
    """It keeps every role on the training and validation inputs, so the choice still stands."""
    train, validation = study.splits.train, study.splits.validation
    seen = train.like(train.corpus.joined(validation.corpus))
    rules = with_fewer_tests(parse_rules(row.text, task=study.task), seen, study.hidden, study.seed)
    return _best_row(study, [in_reading_order(rules)], row.control)


def _best_row(study: Study, options: Sequence[RuleList], control: Figures) -> FrontierRow:
    merits = {rules: study.merits(study.fit(rules)) for rules in options}
    rules = max(merits, key=lambda option: sum(merits[option].values()))
    return FrontierRow(
        **dict(study.figures(study.fit(rules), "test")),
        rules=len(rules),
        tests=rules.test_count,
        content_tests=rules.content_tests(study.hidden),
        validation=merits[rules],
        shared_role_inputs=rules.assign(study.splits.test).sharing(),
        control=control,
        text=format_rules(rules, title=_TITLE, hidden=study.hidden),
    )


def default_choice(rows: Sequence[FrontierRow], inputs: int) -> int:
    """The smallest row within the tolerance of the best, unless its surgery is clearly worse."""
    best = max(rows, key=lambda row: sum(row.validation.values())).validation
    slack = dict.fromkeys(best, TOLERANCE)
    if "surgery" in best:
        slack["surgery"] = max(TOLERANCE, _luck(best["surgery"], inputs))
    return next(
        row.rules
        for row in rows
        if all(share >= best[name] - slack[name] for name, share in row.validation.items())
    )


def _luck(share: float, inputs: int) -> float:
    """Two standard errors."""
    return 2 * math.sqrt(share * (1 - share) / inputs)


def row_of(frontier: Frontier, size: int | None) -> FrontierRow:
    for row in frontier.rows:
        if row.rules == (size or frontier.default_choice):
            return row
    sizes = ", ".join(str(row.rules) for row in frontier.rows)
    raise RoleRulesError(f"the frontier has no row of {size} rules. Its rows have {sizes}.")


def choose_row(
    study: Study, frontier: Frontier, size: int | None, folder: RunFolder, progress: Progress
) -> FittedRecord:
    progress.begin("Testing the fitted rules")
    rules = parse_rules(row_of(frontier, size).text, task=study.task)
    _, record = save_rules(rules, study, folder, FITTED_RULES, _TITLE)
    return FittedRecord(**dict(record), chosen_by="user" if size else "validation")


def _rules(study: Study, splits: Sequence[Split]) -> RuleList:
    train = study.splits.train
    return with_sets(without_idle_tests(rules_of(splits, study.task), train), train)


def _merit(study: Study, fit: Approximation) -> float:
    """Validation substitution, or R² without a decoder."""
    return next(iter(study.merits(fit).values()))


def _with_content(gap: ContentGap, study: Study, rules: RuleList) -> ContentGap:
    fit = study.fit(rules)
    merit = _merit(study, fit)
    needed = max(CONTENT_GAIN, _luck(merit, len(study.splits.validation)) if study.benches else 0)
    return ContentGap(
        used=bool(rules.content_tests(study.hidden) and merit - gap.structure_validation > needed),
        structure=gap.structure,
        content=study.figures(fit, "test"),
        structure_validation=gap.structure_validation,
        content_validation=merit,
    )
