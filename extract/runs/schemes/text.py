"""A rule and its tests, as a rules file spells them."""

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
    """Spell a value. Text is quoted, unless it is the plain name of a class or a rule."""
    if not isinstance(value, str):
        return "none" if value is None else str(value)
    is_name = feature_named(feature).kind in ("class", "label")
    return value if is_name and value.isidentifier() and value != "none" else quoted(value)


def format_test(test: Test) -> str:
    values = [format_value(test.feature, value) for value in test.values]
    if len(values) == 1:
        return f"{test.feature} {test.operator} {values[0]}"
    return f"{test.feature} {'in' if test.operator == '=' else 'not in'} {{{', '.join(values)}}}"


def _format_role(rule: Rule) -> str:
    return f"{{{rule.role}}}" if rule.from_feature else _quoted_unless(r'[^\s"#{}]+', rule.role)


def _quoted_unless(plain_pattern: str, name: str) -> str:
    return name if re.fullmatch(plain_pattern, name) and name.isprintable() else quoted(name)


def format_formula(formula: Formula) -> str:
    return f"formula {formula.expression()}"


def _factor_lines(factor: Factor) -> Iterator[str]:
    yield factor.heading
    for name, values in factor.groups:
        shown = _quoted_unless(r'[^\s"#{}:]+', name)
        yield f"  {shown}: {', '.join(format_value(factor.feature, v) for v in values)}"
    yield ""


def format_lines(
    rules: Sequence[Rule], formula: Formula | None, note: Callable[[Rule], str] = lambda rule: ""
) -> list[str]:
    """Spell the factors, the rules and the formula. `note` gives the comment after a rule."""
    lines: list[str] = []
    for factor in formula.factors if formula else ():
        lines += _factor_lines(factor)
    for heading, group in groupby(rules, key=lambda rule: rule.tests[0] if rule.headed else None):
        if heading is None:
            lines += [format_rule(rule) + note(rule) for rule in group]
        else:
            lines.append(f"when {format_test(heading)}")
            lines += [f"  {format_rule(replace(r, tests=r.tests[1:]))}{note(r)}" for r in group]
    return [*lines, format_formula(formula)] if formula else lines


def format_rule(rule: Rule) -> str:
    condition = "if " + " and ".join(map(format_test, rule.tests)) if rule.tests else "otherwise"
    return f"role {_format_role(rule)} {condition}"
