"""Induce rules for ROLE's snapped roles, and test whether such rules carry over to new patterns.

A pattern is an input with each content word replaced by its class.
"""

from dataclasses import replace
from typing import NamedTuple

from pydantic import BaseModel

from ...data.corpus import Assignment
from ...data.splits import Splits, shuffled_key
from ...support.threads import with_one_blas_thread
from ..fit.scheme_fitter import SchemeFitter
from ..schemes.language import Rule
from ..schemes.verify import coverage
from .induction.induce import search_rules
from .induction.quality import Quality, quality_of
from .induction.shortest import RuleOptions

_HELD_OUT_SHARE = 0.2  # More patterns give a surer figure, but leave fewer to induce from.
_EFFORT = 0.25  # More may find a shorter list, and takes longer in proportion.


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
    scheme_fitter: SchemeFitter, snapped: Splits[Assignment], options: RuleOptions
) -> Induced:
    """Search for rules that give the training words their snapped roles, and judge the list."""
    data = scheme_fitter.data
    options = replace(options, effort=_EFFORT)
    rules = search_rules(data.splits.train, snapped.train, data.content_classes, options)
    return Induced(rules.rules, quality_of(rules, data.splits.train, snapped.train, options))


@with_one_blas_thread
def held_out(
    scheme_fitter: SchemeFitter, snapped: Splits[Assignment], options: RuleOptions
) -> HeldOut | None:
    """Induce rules without some patterns, and score them on the test inputs of other patterns.

    A lookup table of patterns would pass the test split, but fail this. None if no input is left.
    """
    data = scheme_fitter.data
    train = data.splits.train
    test = data.splits.test
    trained_on = train.patterns(data.content_classes)
    tested_on = test.patterns(data.content_classes)
    ordered = sorted(set(trained_on), key=lambda pattern: shuffled_key((str(data.seed), *pattern)))
    kept = set(ordered[round(_HELD_OUT_SHARE * len(ordered)) :])
    seen = [number for number, pattern in enumerate(trained_on) if pattern in kept]
    unseen = [number for number, pattern in enumerate(tested_on) if pattern not in kept]
    if not unseen:
        return None
    seen_roles = Assignment.of(snapped.train[number] for number in seen)
    unseen_roles = Assignment.of(snapped.test[number] for number in unseen)
    options = replace(options, effort=_EFFORT)
    rules = search_rules(train.take(seen), seen_roles, data.content_classes, options)
    score = coverage(rules, test.take(unseen), unseen_roles)
    patterns = len(set(tested_on) - kept)
    return HeldOut(
        patterns=patterns, inputs=score.inputs, rules=score.rules, exact_match=score.exact_match
    )
