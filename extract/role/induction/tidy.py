"""Rewrite rules more briefly, so that they give some inputs' words the same roles."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

import numpy as np

from ...features.catalogue import feature_named
from ...features.parsed import Parsed
from ...schemes.language import Rule, Test
from ...schemes.rule_list import RuleList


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
