"""A rule and its tests, as a rules file spells them."""

from __future__ import annotations

import re

from ..support.wording import quoted
from ..syntax.features.catalogue import feature_named
from ..syntax.shape import Value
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


def format_rule(rule: Rule) -> str:
    condition = "if " + " and ".join(map(format_test, rule.tests)) if rule.tests else "otherwise"
    return f"role {format_role(rule)} {condition}"
