"""Rules in plain English, nested in the manner of the paper's appendix A.5."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from pydantic import BaseModel

from .english import say_condition, say_formula, say_topic, say_values
from .formula import Formula
from .language import Test
from .precedence import Group, grouped
from .rule_list import RuleList

HOW_TO_READ = (
    "Read from the top: the first line that fits a word gives its role. The next and the previous "
    "word are those of the whole input. Of something that is not there, such as a word after the "
    "last, only statements with 'no' or 'not' are true."
)


class OutlineLine(BaseModel):
    """A heading, or with `rule` (counted from 1) and `outcome`, a rule."""

    depth: int
    condition: str
    rule: int | None = None
    outcome: str = ""


def outline(rules: RuleList) -> list[OutlineLine]:
    def walk(
        members: Sequence[Group | int], stated: tuple[Test, ...], depth: int
    ) -> Iterator[OutlineLine]:
        for member in members:
            if isinstance(member, Group):
                shared, inner = [member.test], member.members
                while len(inner) == 1 and isinstance(only := inner[0], Group):
                    shared, inner = [*shared, only.test], only.members
                yield OutlineLine(depth=depth, condition=say_condition(shared))
                yield from walk(inner, (*stated, *shared), depth + 1)
                continue
            rule = rules.rules[member]
            yield OutlineLine(
                depth=depth,
                condition=say_condition([test for test in rule.tests if test not in stated]),
                rule=member + 1,
                outcome=f"its role is its {rule.role}"
                if rule.from_feature
                else f"role {rule.role}",
            )

    lines = [*walk(grouped(rules), (), 0)]
    if _default_ends_last_section(rules):
        lines[-1].depth, lines[-1].condition = 1, "Otherwise, or if no heading fits"
    factors = _factor_lines(rules.formula, len(rules.rules)) if rules.formula else ()
    return [*lines, *factors]


def _default_ends_last_section(rules: RuleList) -> bool:
    """Whether no word gets to the default from under an earlier heading."""
    if rules.formula or not rules.conditional or not all(r.headed for r in rules.conditional):
        return False
    sections = groupby(rules.conditional, key=lambda rule: rule.tests[0])
    *earlier, last = (any(len(rule.tests) == 1 for rule in section) for _, section in sections)
    return all(earlier) and not last


def _factor_lines(formula: Formula, exceptions: int) -> Iterator[OutlineLine]:
    start = "Otherwise, factor" if exceptions else "Factor"
    for number, factor in enumerate(formula.factors, start=1):
        groups = (
            f"{name} if {say_values(factor.feature, values)}" for name, values in factor.groups
        )
        yield OutlineLine(
            depth=0,
            condition=f"{start} {number}, {say_topic(factor)}",
            rule=exceptions + number,
            outcome="; ".join(groups) or "each value is its own name",
        )


def outline_text(lines: Sequence[OutlineLine], names: Mapping[str, str] | None = None) -> str:
    """A nested list, with each rule's number, then the roles' names."""
    rows = [
        f"{'  ' * line.depth}- {line.condition}:"
        + (f" {line.outcome}  (rule {line.rule})" if line.rule else "")
        for line in lines
    ]
    if names:
        rows += ["", *(f"role {role}: {name}" for role, name in names.items())]
    return "\n".join(rows)


def in_english(rules: RuleList, names: Mapping[str, str] | None = None) -> str:
    how = say_formula(rules.formula) if rules.formula else ""
    return "\n\n".join(filter(None, [outline_text(outline(rules), names), how, rules.caveat]))
