"""Search for rules that fit the encodings, at many sizes, and choose one size."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

import numpy as np

from ..errors import RoleRulesError
from ..progress import Progress
from ..rules.growth import Grower, Split, rules_of
from ..rules.language import RuleList
from ..rules.precedence import in_reading_order
from ..rules.reading import parse_rules
from ..rules.text import format_rules
from ..rules.tidy import with_sets, without_idle_tests
from ..runs.folder import RunFolder
from ..runs.settings import Settings
from ..runs.summary import ContentGap, FittedRecord, Frontier, FrontierRow
from ..study import Study
from .saved_rules import save_rules

FITTED_RULES = "fitted.rules"
TOLERANCE = 0.005
CONTENT_GAIN = 0.01  # Tests on content words must buy this much.
_SIZES = (*range(1, 11), 12, 14, 16, 20, 24, 28, 32, 40, 47, *range(64, 1000, 32))
_TITLE = "These rules were fitted to the network's encodings. They do not describe ROLE."


def search_frontier(study: Study, settings: Settings, progress: Progress) -> Frontier:
    grower, splits = _grow(study, settings, progress, content=False)
    gap = None
    if study.hidden:
        other_grower, other_splits = _grow(study, settings, progress, content=True)
        gap = _content_gap(study, _rules(study, splits), _rules(study, other_splits))
        if gap.used:
            grower, splits = other_grower, other_splits
    at_random = list(grower.at_random(len(splits) + 1))
    sizes = [size for size in _SIZES if size <= len(splits)] + [len(splits) + 1]
    progress.begin("Scoring the frontier", len(sizes))
    rows = []
    for size in sizes:
        rules = _rules(study, splits[: size - 1])
        progress.advance()
        if settings.one_word_per_role and rules.assign(study.splits.train).sharing():
            continue
        fitted = study.fit(rules)
        rows.append(
            FrontierRow(
                **dict(study.figures(fitted, "test")),
                rules=size,
                tests=rules.test_count,
                content_tests=rules.content_tests(study.hidden),
                validation=study.merits(fitted),
                shared_role_inputs=rules.assign(study.splits.test).sharing(),
                control=study.figures(
                    study.fit(rules_of(at_random[: size - 1], study.task)), "test"
                ),
                text=format_rules(rules, title=_TITLE, hidden=study.hidden),
            )
        )
    if not rows:
        raise RoleRulesError(
            f"{settings.max_fitted_rules} rules are too few to give each word of an input its own "
            "role. Raise --max-fitted-rules, or leave out --one-word-per-role."
        )
    return Frontier(rows=rows, default_choice=default_choice(rows), content_gap=gap)


def default_choice(rows: Sequence[FrontierRow]) -> int:
    """The smallest row that is as good as the best row, to within the tolerance, on each figure."""
    best = max(rows, key=lambda row: sum(row.validation.values())).validation
    return next(
        row.rules
        for row in rows
        if all(share >= best[name] - TOLERANCE for name, share in row.validation.items())
    )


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
    rules = in_reading_order(parse_rules(row_of(frontier, size).text, task=study.task))
    _, record = save_rules(rules, study, folder, FITTED_RULES, _TITLE)
    return FittedRecord(**dict(record), chosen_by="user" if size else "validation")


def _grow(
    study: Study, settings: Settings, progress: Progress, *, content: bool
) -> tuple[Grower, list[Split]]:
    kind = "any tests" if content else "structure only"
    progress.begin(f"Fitting rules to the encodings, {kind}", settings.max_fitted_rules - 1)
    grower = Grower(study.splits.train, study.task, study.hidden, content=content, seed=study.seed)
    splits = []
    for split in islice(
        grower.by_fit(one_word_per_role=settings.one_word_per_role), settings.max_fitted_rules - 1
    ):
        splits.append(split)
        progress.advance()
    return grower, splits


def _rules(study: Study, splits: Sequence[Split]) -> RuleList:
    train = study.splits.train
    return with_sets(without_idle_tests(rules_of(splits, study.task), train), train)


def _content_gap(study: Study, structure: RuleList, content: RuleList) -> ContentGap:
    fits = study.fit(structure), study.fit(content)
    plain, rich = (next(iter(study.merits(fit).values())) for fit in fits)
    # On little data, a point may be luck; ask for two standard errors as well.
    luck = (
        2 * np.sqrt(max(0.0, rich * (1 - rich)) / len(study.splits.validation))
        if study.benches
        else 0
    )
    return ContentGap(
        used=bool(content.content_tests(study.hidden) and rich - plain > max(CONTENT_GAIN, luck)),
        structure=study.figures(fits[0], "test"),
        content=study.figures(fits[1], "test"),
        structure_validation=plain,
        content_validation=rich,
    )
