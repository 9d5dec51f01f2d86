"""Rules as LaTeX."""

from __future__ import annotations

from ...support.latex import escape
from ..language import Rule, Test
from ..rule_list import RuleList
from ..text import format_value

_LATEX_SIGNS = {"=": "=", "!=": r"\neq", "<=": r"\leq", ">=": r"\geq"}


def write(rules: RuleList) -> str:
    """A `cases` environment (amsmath) for the role of word t."""

    def text(content: str) -> str:
        return rf"\texttt{{{escape(content)}}}"

    def test_of(test: Test) -> str:
        values = [text(format_value(test.feature, value)) for value in test.values]
        if len(values) == 1:
            return f"{text(test.feature)} {_LATEX_SIGNS[test.operator]} {values[0]}"
        sign = r"\in" if test.operator == "=" else r"\notin"
        return rf"{text(test.feature)} {sign} \{{{', '.join(values)}\}}"

    def case(rule: Rule) -> str:
        role = text(f"{{{rule.role}}}" if rule.from_feature else rule.role)
        tests = r" \land ".join(map(test_of, rule.tests))
        return rf"  {role} & \text{{if }} {tests}" if tests else rf"  {role} & \text{{otherwise}}"

    cases = " \\\\\n".join(map(case, rules.rules))
    return f"\\rho(t) = \\begin{{cases}}\n{cases}\n\\end{{cases}}"
