"""A rule and its tests, as a rules file spells them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from ...support.wording import quoted
from ...tasks.grammars.shape import Value
from ..features.catalogue import feature_named
from .formula import Factor, Formula
from .language import Rule, Test


def format_value(feature: str, value: Value) -> str:
    if not isinstance(value, str):
        return "none" if value is None else str(value)
    is_name = (
        feature_named(feature).kind in ("class", "label")
        and value.isidentifier()
        and value != "none"
    )
    return value if is_name else quoted(value)


def format_test(test: Test) -> str:
    values = [format_value(test.feature, value) for value in test.values]
    if len(values) == 1:
        return f"{test.feature} {test.operator} {values[0]}"
    return f"{test.feature} {'in' if test.operator == '=' else 'not in'} {{{', '.join(values)}}}"


def format_role(rule: Rule) -> str:
    if rule.from_feature:
        return f"{{{rule.role}}}"
    is_plain = re.fullmatch(r'[^\s"#{}]+', rule.role) and rule.role.isprintable()
    return rule.role if is_plain else quoted(rule.role)


def format_name(name: str) -> str:
    is_plain = re.fullmatch(r'[^\s"#{}:]+', name) and name.isprintable()
    return name if is_plain else quoted(name)


def format_formula(formula: Formula) -> str:
    return f"formula {formula.expression()}"


def _factor_lines(factor: Factor) -> Iterator[str]:
    yield factor.heading
    for name, values in factor.groups:
        yield f"  {format_name(name)}: {', '.join(format_value(factor.feature, v) for v in values)}"
    yield ""


def format_lines(
    rules: Sequence[Rule], formula: Formula | None, note: Callable[[Rule], str] = lambda rule: ""
) -> list[str]:
    """The factors, the rules and the formula. `note` gives what follows a rule on its line."""
    lines = [
        line for factor in (formula.factors if formula else ()) for line in _factor_lines(factor)
    ]
    for heading, run in groupby(rules, key=lambda rule: rule.tests[0] if rule.headed else None):
        if heading is None:
            lines += [format_rule(rule) + note(rule) for rule in run]
        else:
            lines.append(f"when {format_test(heading)}")
            lines += [f"  {format_rule(replace(r, tests=r.tests[1:]))}{note(r)}" for r in run]
    return [*lines, format_formula(formula)] if formula else lines


def format_rule(rule: Rule) -> str:
    condition = "if " + " and ".join(map(format_test, rule.tests)) if rule.tests else "otherwise"
    return f"role {format_role(rule)} {condition}"
