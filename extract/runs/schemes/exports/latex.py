"""Rules as LaTeX."""

import textwrap
from collections.abc import Iterable

from ....render.latex import escape, typewriter
from ..formula import Factor
from ..labels import ANY
from ..language import Rule, Test
from ..rule_list import RuleList
from ..text import format_value

_LATEX_SIGNS = {"=": "=", "!=": r"\neq", "<=": r"\leq", ">=": r"\geq"}


def write(rules: RuleList) -> str:
    """Define the role of word t, for a displayed equation. It needs no package."""
    arguments = "(t, h)" if rules.task.hosting else "(t)"
    cases = [_case(rule) for rule in rules.rules]
    if rules.formula is None and not rules.caveat:  # There is only one equation to set.
        return rf"\rho{arguments} = {_cases(cases)}"
    if rules.formula:
        products = ((rf"\phi_{{{n + 1}}}{arguments}" for n in term) for term in rules.formula.terms)
        default = " + ".join(map(r" \cdot ".join, products))
        cases.append(rf"  {default} & \textrm{{otherwise}}")
    else:
        default = _role(rules.rules[-1])
    lines = [rf"\rho{arguments} = {default if len(cases) == 1 else _cases(cases)}"]
    for number, factor in enumerate(rules.formula.factors if rules.formula else (), start=1):
        lines.append(rf"\phi_{{{number}}}{arguments} = {_factor(factor)}")
    lines += [rf"\textrm{{{escape(line)}}}" for line in textwrap.wrap(rules.caveat, 70)]
    return "\\begin{array}{l}\n" + " \\\\[1ex]\n".join(lines) + "\n\\end{array}"


def _test(test: Test) -> str:
    values = [typewriter(format_value(test.feature, value)) for value in test.values]
    if len(values) == 1:
        return f"{typewriter(test.feature)} {_LATEX_SIGNS[test.operator]} {values[0]}"
    sign = r"\in" if test.operator == "=" else r"\notin"
    return rf"{typewriter(test.feature)} {sign} \{{{', '.join(values)}\}}"


def _role(rule: Rule) -> str:
    return typewriter(f"{{{rule.role}}}" if rule.from_feature else rule.role)


def _case(rule: Rule) -> str:
    tests = r" \land ".join(map(_test, rule.tests))
    return f"  {_role(rule)} & " + (rf"\textrm{{if }} {tests}" if tests else r"\textrm{otherwise}")


def _cases(lines: Iterable[str]) -> str:
    return "\\left\\{\\begin{array}{ll}\n" + " \\\\\n".join(lines) + "\n\\end{array}\\right."


def _factor(factor: Factor) -> str:
    """Define a factor by cases: one for each group, and otherwise the feature's own value."""
    rules = [Rule(ANY, (Test("class", "!=", factor.classes),))] if factor.classes else []
    rules += [Rule(name, (Test(factor.feature, "=", values),)) for name, values in factor.groups]
    default = Rule(factor.feature, from_feature=True)
    return _cases(map(_case, [*rules, default])) if rules else _role(default)
