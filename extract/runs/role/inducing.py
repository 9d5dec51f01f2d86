"""Induce rules for ROLE's snapped roles, and again without some patterns."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from pydantic import BaseModel

from ...data.corpus import Assignment
from ...data.splits import Splits, shuffled_key
from ...support.threads import with_one_blas_thread
from ..fit.approximator import Approximator
from ..schemes.language import Rule
from ..schemes.verify import coverage
from .induction.induce import search_rules
from .induction.quality import Quality, quality_of
from .induction.shortest import RuleOptions

_HELD_OUT_SHARE = 0.2
_EFFORT = 0.25


class Induced(NamedTuple):
    rules: tuple[Rule, ...]  # Not a `RuleList`, since its task cannot leave a worker.
    quality: Quality


class HeldOut(BaseModel):
    """A second list, induced without some patterns, scored on the test inputs that have them."""

    patterns: int
    inputs: int
    rules: int
    exact_match: float


@with_one_blas_thread
def induce(
    approximator: Approximator, snapped: Splits[Assignment], options: RuleOptions
) -> Induced:
    train, content_classes = approximator.data.splits.train, approximator.data.content_classes
    rules = search_rules(train, snapped.train, content_classes, replace(options, effort=_EFFORT))
    return Induced(rules.rules, quality_of(rules, train, snapped.train, options))


@with_one_blas_thread
def held_out(
    approximator: Approximator, snapped: Splits[Assignment], options: RuleOptions
) -> HeldOut | None:
    """A lookup table of patterns would pass the test split, but it would fail this."""
    data = approximator.data
    train, test = data.splits.train, data.splits.test
    trained_on, tested_on = (
        train.patterns(data.content_classes),
        test.patterns(data.content_classes),
    )
    ordered = sorted(set(trained_on), key=lambda pattern: shuffled_key((str(data.seed), *pattern)))
    kept = set(ordered[round(_HELD_OUT_SHARE * len(ordered)) :])
    seen = [number for number, pattern in enumerate(trained_on) if pattern in kept]
    unseen = [number for number, pattern in enumerate(tested_on) if pattern not in kept]
    if not unseen:
        return None
    roles = Assignment.of(snapped.train[number] for number in seen)
    rules = search_rules(
        train.take(seen), roles, data.content_classes, replace(options, effort=_EFFORT)
    )
    found = coverage(rules, test.take(unseen), Assignment.of(snapped.test[n] for n in unseen))
    return HeldOut(
        patterns=len(set(tested_on) - kept),
        inputs=found.inputs,
        rules=found.rules,
        exact_match=found.exact_match,
    )
