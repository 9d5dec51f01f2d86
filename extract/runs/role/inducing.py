"""Induce rules for ROLE's snapped roles, and test whether such rules carry over to new patterns.

A pattern is an input with each content word replaced by its class.
"""

from dataclasses import replace
from typing import NamedTuple

from pydantic import BaseModel

from ...data.corpus import Assignment
from ...data.splits import Splits, shuffled_key
from ...support.threads import at_full_speed
from ..fit.scheme_fitter import SchemeFitter
from ..schemes.language import Rule
from ..schemes.verify import coverage
from .induction.induce import search_rules
from .induction.quality import Quality, quality_of
from .induction.shortest import RuleOptions

_HELD_OUT_SHARE = 0.2  # More patterns give a surer figure, but leave fewer to induce from.
_EFFORT = 0.25  # More may find a shorter list, and takes longer in proportion.


class Induced(NamedTuple):
    rules: tuple[Rule, ...]  # Not a `RuleList`, whose task cannot be sent between processes.
    quality: Quality


class HeldOut(BaseModel):
    """The score of a second rule list on the test inputs whose patterns it was not induced from."""

    patterns: int
    inputs: int
    rules: int
    exact_match: float


@at_full_speed
def induce(
    scheme_fitter: SchemeFitter, snapped: Splits[Assignment], options: RuleOptions
) -> Induced:
    """Search for rules that give the training words their snapped roles, and judge the list."""
    data = scheme_fitter.data
    options = replace(options, effort=_EFFORT)
    rules = search_rules(data.splits.train, snapped.train, data.content_classes, options)
    return Induced(rules.rules, quality_of(rules, data.splits.train, snapped.train, options))


@at_full_speed
def held_out(
    scheme_fitter: SchemeFitter, snapped: Splits[Assignment], options: RuleOptions
) -> HeldOut | None:
    """Induce rules from 80% of the training patterns, and test them on every other pattern.

    They are scored on the test inputs whose pattern was held out or never occurs in training, where
    a lookup table of patterns would fail. Return None if there is no such input.
    """
    data = scheme_fitter.data
    train = data.splits.train
    test = data.splits.test
    train_patterns = train.patterns(data.content_classes)
    test_patterns = test.patterns(data.content_classes)
    shuffled = sorted(set(train_patterns), key=lambda p: shuffled_key((str(data.seed), *p)))
    induced_from = set(shuffled[round(_HELD_OUT_SHARE * len(shuffled)) :])
    seen = [number for number, pattern in enumerate(train_patterns) if pattern in induced_from]
    unseen = [number for number, pattern in enumerate(test_patterns) if pattern not in induced_from]
    if not unseen:
        return None
    seen_roles = Assignment.of(snapped.train[number] for number in seen)
    unseen_roles = Assignment.of(snapped.test[number] for number in unseen)
    options = replace(options, effort=_EFFORT)
    rules = search_rules(train.take(seen), seen_roles, data.content_classes, options)
    score = coverage(rules, test.take(unseen), unseen_roles)
    patterns = len(set(test_patterns) - induced_from)
    return HeldOut(
        patterns=patterns, inputs=score.inputs, rules=score.rules, exact_match=score.exact_match
    )
