"""A formula's exceptions: rules that take some words out of one of its roles."""

from __future__ import annotations

from itertools import islice

from ..features.parsed import Parsed
from ..fit.approximator import Approximator
from ..role.induction.tidy import with_sets, without_idle_tests
from ..schemes.formulas.formula import Formula
from ..schemes.formulas.labels import ANY, TIMES
from ..schemes.language import Rule, Test
from ..schemes.rule_list import RuleList
from .growth import RuleGrower

MAX_EXCEPTIONS = 4
MAX_ROLES = 64  # In a formula with more, one role holds too few words to be worth dividing.


def with_exceptions(formula: Formula, approximator: Approximator, limit: int) -> list[RuleList]:
    """The formula with one exception, with two, and so on. A sum of products gets none."""
    train = approximator.data.splits.train
    limit = min(limit, MAX_EXCEPTIONS)
    if limit < 1 or len(formula.terms) > 1 or formula.assign(train).roles_used > MAX_ROLES:
        return []
    grower = RuleGrower(approximator, content=True)
    parsed, task = grower.parsed, grower.task
    start = formula.assign(parsed)
    tests = [_tests_for(formula, role, parsed) for role in start.roles]
    order: list[int] = []
    found = []
    for split in islice(grower.by_fit(approximator.method.emphasis, start.codes), limit):
        order.insert(order.index(split.role) if split.role in order else len(order), len(tests))
        tests.append(tests[split.role] + split.tests)
        rules = [Rule(f"exception-{n - len(start.roles) + 1}", tests[n]) for n in order]
        found.append(with_sets(without_idle_tests(RuleList.of(formula, task, rules), train), train))
    return found


def _tests_for(formula: Formula, role: str, parsed: Parsed) -> tuple[Test, ...]:
    """The tests that the words of a role pass, and no others."""
    tests = []
    for factor, label in zip(formula.factors, role.split(TIMES), strict=False):
        if factor.classes:
            tests.append(Test("class", "!=" if label == ANY else "=", factor.classes))
        if label != ANY:
            tests.append(Test(factor.feature, "=", factor.values_of(label, parsed)))
    return tuple(tests)
