"""Read a formula: its `factor` lines with their groups, and the line that combines them."""

import re
from collections.abc import Collection
from dataclasses import replace

from ...tasks.grammars.shape import Value
from ...tasks.task import Task
from .formula import Factor, Formula
from .labels import ANY, TIMES
from .lines import RulesLine, read_feature, read_value

GROUP = r'(?!role\s)(?:"(?:[^"\\]|\\.)*"|[^\s"#{}:]+)\s*:'  # The `NAME:` that starts a group.


class FormulaReader:
    """A reader that is given a formula's lines in order, and gathers its factors."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.factors: dict[str, Factor] = {}
        self._lines: dict[str, RulesLine] = {}

    def factor(self, line: RulesLine) -> None:
        """Read the rest of a line `factor FEATURE [for CLASS, …]`."""
        feature = read_feature(line, self.task)
        classes: list[str] = []
        if feature in self.factors:
            line.fail("this factor is described twice.", back=True)
        has_more = line.keyword("for")
        while has_more:
            classes.append(line.need(r"[^\s,#]+", "a word class"))
            if fault := self.task.grammar.fault_in_class(classes[-1]):
                line.fail(fault, back=True)
            has_more = line.take(",")
        line.finish("',' or the end of the line" if classes else "'for' or the end of the line")
        self.factors[feature] = Factor(feature, (), tuple(classes))
        self._lines[feature] = line

    def group(self, line: RulesLine) -> None:
        """Read a line `NAME: VALUE, …`, and add the group to the latest factor."""
        if keyword := re.match(r"\s*(factor|formula|when)\s*:", line.text):
            line.advice = f" If you mean the keyword {keyword[1]!r}, leave out the ':'."
        if not self.factors:
            line.fail("a group of values belongs below a line such as 'factor position'.")
        factor = list(self.factors.values())[-1]
        name = line.text_or(r'[^\s"#{}:]+', "the group's name")
        if name.split() != [name] or TIMES in name or name == ANY:
            line.fail(
                f"a group's name cannot be {ANY} or empty, or hold spaces or {TIMES}.", back=True
            )
        line.need(":", "':'")
        values: list[Value] = []
        while not values or line.take(","):
            values.append(read_value(line, factor.feature, self.task))
            if values[-1] in factor.names:
                line.fail(f"this value is already in {factor.names[values[-1]]}.", back=True)
        line.finish("',' or the end of the line")
        groups = dict(factor.groups)
        groups[name] = tuple(dict.fromkeys((*groups.get(name, ()), *values)))
        self.factors[factor.feature] = replace(factor, groups=tuple(groups.items()))

    def formula(self, line: RulesLine) -> Formula:
        """Read the rest of a `formula` line. Factors with lines of their own are numbered first."""
        products: list[list[str]] = []
        sign = "+"
        while sign:
            if sign == "+":
                products.append([])
            products[-1].append(read_feature(line, self.task))
            sign = line.take(r"[*×+]") or ""
        line.finish("'*', '+' or the end of the line")
        used = [name for names in products for name in names]
        self.require_used(used)
        order = list(dict.fromkeys([*self.factors, *used]))
        terms = (tuple(sorted(set(map(order.index, names)))) for names in products)
        factors = tuple(self.factors.get(name, Factor(name)) for name in order)
        return Formula(factors, tuple(dict.fromkeys(terms)))

    def require_used(self, used: Collection[str]) -> None:
        """Fail at the first `factor` line whose feature is not among those `used`."""
        for name, line in self._lines.items():
            if name not in used:
                line.fail(f"no formula line uses {name}. Use it, or remove its lines.", back=True)
