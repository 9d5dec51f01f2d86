"""Rewrite rules more briefly, so that they give some inputs' words the same roles."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import reduce

import numpy as np

from ..syntax.features.catalogue import feature_named
from ..syntax.parsed import Parsed
from .candidates import candidates, outcomes
from .language import Rule, Test
from .problem import MergedWords
from .rule_list import RuleList
from .search import Listing, Prices, Search

_WORK = 6e8


def with_sets(rules: RuleList, parsed: Parsed) -> RuleList:
    """Join a rule's `!=` tests on one feature into a set, or into its complement if smaller."""

    def joined(rule: Rule) -> Rule:
        tests: dict[str | Test, Test] = {}
        for test in rule.tests:
            key = test.feature if test.operator == "!=" else test
            earlier = tests[key].values if key in tests else ()
            tests[key] = replace(test, values=(*earlier, *test.values))
        for key, test in tests.items():
            rest = tuple(v for v in parsed.column(test.feature).values if v not in test.values)
            if test.operator == "!=" and 0 < len(rest) < len(test.values):
                tests[key] = Test(test.feature, "=", rest)
        return replace(rule, tests=tuple(tests.values()))

    return RuleList(tuple(map(joined, rules.rules)), rules.task)


def without_idle_tests(rules: RuleList, parsed: Parsed) -> RuleList:
    """Drop each test that keeps out no word that gets as far as its rule."""
    passes = {t: np.packbits(t.holds(parsed)) for t in {t for r in rules.rules for t in r.tests}}
    reach = np.packbits(np.ones(parsed.word_count, dtype=bool))
    shorter = []
    for rule in rules.rules:
        fired = reduce(np.bitwise_and, (passes[test] for test in rule.tests), reach)
        tests = list(rule.tests)
        for test in sorted(tests, key=lambda t: -feature_named(t.feature).cost_in(parsed.grammar)):
            others = [other for other in tests if other != test]
            if others and np.array_equal(
                fired, reduce(np.bitwise_and, (passes[t] for t in others), reach)
            ):
                tests = others
        shorter.append(replace(rule, tests=tuple(tests)))
        reach = reach & ~fired
    return RuleList(tuple(shorter), rules.task)


def with_fewer_tests(
    rules: RuleList, parsed: Parsed, hidden: Collection[str], seed: int
) -> RuleList:
    """Reorder the rules and search for plainer tests. No word of these inputs changes its role."""
    roles = rules.assign(parsed)
    content = bool(rules.content_tests(hidden))
    found = [c for c in candidates(parsed, rules.task, hidden) if content or not c.on_content]
    rows = MergedWords.of(parsed, roles, found)
    first = np.unique(rows.row_of, return_index=True)[1]
    number = {passed.tobytes(): index for index, passed in enumerate(rows.passes)}
    search = Search(rows.problem(), Prices(rule=0.5, budget=0, max_rules=len(rules)), seed)
    entries = []
    for rule in rules.rules:
        singles = [single for test in rule.tests for single in _singles(test, parsed)]
        tests = [number.get(outcomes(test, parsed, first).tobytes()) for test in singles]
        entries.append(
            search.entry(roles.roles.index(rule.role), [t for t in tests if t is not None])
        )
    listing = search.polish(
        search.improve(Listing(entries, search.problem, search.prices), _WORK, 200)
    )
    tidied = with_sets(listing.as_rules(rows.found, roles.roles, rules.task), parsed)
    is_same = len(tidied) == len(rules) and tidied.assign(parsed).agrees_with(roles).all()
    return tidied if is_same and tidied.test_count <= rules.test_count else rules


def _singles(test: Test, parsed: Parsed) -> list[Test]:
    """Tests of one value each that together say the same."""
    if len(test.values) == 1:
        return [test]
    values = parsed.column(test.feature).values
    return [Test(test.feature, "!=", (value,)) for value in values if not test.passes(value)]
