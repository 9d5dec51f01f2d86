"""Rules in plain English, nested in the manner of the paper's appendix A.5."""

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
    """A line of the nested list: a heading, or a rule with its number from 1 and its outcome."""

    depth: int
    condition: str
    rule: int | None = None
    outcome: str = ""


def outline(rules: RuleList) -> list[OutlineLine]:
    """Put the rules in English under shared headings, followed by the formula's factors."""
    lines = list(_rule_lines(rules, grouped(rules), stated=(), depth=0))
    if _default_ends_last_section(rules):
        lines[-1].depth = 1
        lines[-1].condition = "Otherwise, or if no heading fits"
    if rules.formula:
        lines += _factor_lines(rules.formula, len(rules.rules))
    return lines


def _rule_lines(
    rules: RuleList, members: Sequence[Group | int], stated: tuple[Test, ...], depth: int
) -> Iterator[OutlineLine]:
    """Yield the lines of some groups and rules, less the tests that headings have `stated`."""
    for member in members:
        if isinstance(member, Group):
            shared = [member.test]
            while len(member.members) == 1 and isinstance(member.members[0], Group):
                member = member.members[0]  # Merge a heading with its only subheading.
                shared.append(member.test)
            yield OutlineLine(depth=depth, condition=say_condition(shared))
            yield from _rule_lines(rules, member.members, (*stated, *shared), depth + 1)
        else:
            rule = rules.rules[member]
            condition = say_condition([test for test in rule.tests if test not in stated])
            outcome = f"its role is its {rule.role}" if rule.from_feature else f"role {rule.role}"
            yield OutlineLine(depth=depth, condition=condition, rule=member + 1, outcome=outcome)


def _default_ends_last_section(rules: RuleList) -> bool:
    """Tell whether only the last heading lacks an 'otherwise', so the default can serve as one."""
    if rules.formula or not rules.conditional or not all(r.headed for r in rules.conditional):
        return False
    sections = groupby(rules.conditional, key=lambda rule: rule.tests[0])
    has_otherwise = [any(len(rule.tests) == 1 for rule in section) for _, section in sections]
    return all(has_otherwise[:-1]) and not has_otherwise[-1]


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
    """Write the lines as a nested list with each rule's number, and then the roles' names."""
    rows = []
    for line in lines:
        outcome = f" {line.outcome}  (rule {line.rule})" if line.rule else ""
        rows.append(f"{'  ' * line.depth}- {line.condition}:{outcome}")
    if names:
        rows += ["", *(f"role {role}: {name}" for role, name in names.items())]
    return "\n".join(rows)


def in_english(rules: RuleList, names: Mapping[str, str] | None = None) -> str:
    how = say_formula(rules.formula) if rules.formula else ""
    return "\n\n".join(filter(None, [outline_text(outline(rules), names), how, rules.caveat]))
