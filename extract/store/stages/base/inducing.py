"""Induce rules for ROLE's snapped roles, and again without some patterns."""

from __future__ import annotations

from typing import NamedTuple

from pydantic import BaseModel

from ....data.corpus import Assignment
from ....data.splits import Splits, shuffled_key
from ....features.dataset import Dataset
from ....features.parsed import Parsed
from ....fit.approximator import Approximator
from ....role.induction.induce import Quality, quality_of, search_rules
from ....schemes.language import Rule
from ....schemes.rule_list import RuleList
from ....schemes.verify import coverage
from ...settings import Settings

_HELD_OUT_SHARE = 0.2
_EFFORT = 0.25


class Induced(NamedTuple):
    rules: tuple[Rule, ...]
    quality: Quality


class HeldOut(BaseModel):
    """A second list, induced without some patterns, scored on the test inputs that have them."""

    patterns: int
    inputs: int
    rules: int
    exact_match: float


def induce(approximator: Approximator, settings: Settings, snapped: Splits[Assignment]) -> Induced:
    data, limit, budget = approximator.data, settings.max_rules, settings.error_budget
    rules = _search_rules(data.splits.train, snapped.train, data, settings)
    return Induced(rules.rules, quality_of(rules, data.splits.train, snapped.train, limit, budget))


def held_out(
    approximator: Approximator, settings: Settings, snapped: Splits[Assignment]
) -> HeldOut | None:
    """A lookup table of patterns would pass the test split, but it would fail this."""
    data = approximator.data
    patterns = data.splits.map(lambda parsed: parsed.patterns(data.hidden))
    ordered = sorted(
        set(patterns.train), key=lambda pattern: shuffled_key((str(data.seed), *pattern))
    )
    kept = set(ordered[round(_HELD_OUT_SHARE * len(ordered)) :])
    train_rows = [row for row, pattern in enumerate(patterns.train) if pattern in kept]
    test_rows = [row for row, pattern in enumerate(patterns.test) if pattern not in kept]
    if not test_rows:
        return None
    roles = Assignment.of(snapped.train[row] for row in train_rows)
    rules = _search_rules(data.splits.train.take(train_rows), roles, data, settings)
    found = coverage(
        rules,
        data.splits.test.take(test_rows),
        Assignment.of(snapped.test[row] for row in test_rows),
    )
    return HeldOut(
        patterns=len({patterns.test[row] for row in test_rows}),
        inputs=found.inputs,
        rules=found.rules,
        exact_match=found.exact_match,
    )


def _search_rules(parsed: Parsed, roles: Assignment, data: Dataset, settings: Settings) -> RuleList:
    return search_rules(
        parsed,
        roles,
        data.task,
        data.hidden,
        max_rules=settings.max_rules,
        error_budget=settings.error_budget,
        seed=data.seed,
        effort=_EFFORT,
        style=settings.style,
    )
