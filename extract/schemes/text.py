"""A rule and its tests, as a rules file spells them."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby

from ..features.catalogue import feature_named
from ..support.wording import quoted
from ..tasks.grammars.shape import Value
from .formulas.formula import Factor, Formula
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


def format_expression(formula: Formula, times: str = " * ") -> str:
    """Such as: position * length."""
    return " + ".join(times.join(formula.features[n] for n in term) for term in formula.terms)


def format_factor(factor: Factor) -> list[str]:
    classes = f" for {', '.join(factor.classes)}" if factor.classes else ""
    return [
        f"factor {factor.feature}{classes}",
        *(
            f"  {format_name(name)}: {', '.join(format_value(factor.feature, v) for v in values)}"
            for name, values in factor.groups
        ),
    ]


def format_lines(rules: Sequence[Rule], note: Callable[[Rule], str] = lambda rule: "") -> list[str]:
    """The factors, the headings and the rules. `note` gives what follows a rule on its line."""
    factors = rules[-1].formula.factors if rules[-1].formula else ()
    lines = [line for factor in factors for line in (*format_factor(factor), "")]
    for heading, run in groupby(rules, key=lambda rule: rule.tests[0] if rule.headed else None):
        if heading is None:
            lines += [format_rule(rule) + note(rule) for rule in run]
        else:
            lines.append(f"when {format_test(heading)}")
            lines += [f"  {format_rule(replace(r, tests=r.tests[1:]))}{note(r)}" for r in run]
    return lines


def format_rule(rule: Rule) -> str:
    if rule.formula:
        return f"formula {format_expression(rule.formula)}"
    condition = "if " + " and ".join(map(format_test, rule.tests)) if rule.tests else "otherwise"
    return f"role {format_role(rule)} {condition}"
