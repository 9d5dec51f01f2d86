"""Switch a formula's factors in the text of its rules, and keep all else that the text holds.

What is switched off stays as a comment, so the text alone is enough to switch it on again:

    # off: factor length
    # off:   short: 1, 2
    # off: formula length * class
    formula class
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from ..runs.schemes.formula import Formula
from ..runs.schemes.formula_reading import GROUP, FormulaReader
from ..runs.schemes.language import Rule
from ..runs.schemes.lines import CODE, RulesLine, read_feature
from ..runs.schemes.reading import rule_lines
from ..runs.schemes.rule_list import BAG_ROLE, RuleList
from ..runs.schemes.text import format_formula, format_rule
from ..support.errors import RoleRulesError
from ..tasks.task import Task

OFF = "# off: "
_BAG = Rule(BAG_ROLE)


def has_switches(rules: RuleList) -> bool:
    """Any other default than the bag of words is the user's, and a factor would replace it."""
    return rules.formula is not None or rules.rules[-1] == _BAG


class Switchboard:
    """The text must be one that `parse_rules` reads, of rules that have switches."""

    def __init__(self, text: str, task: Task) -> None:
        self._rows, self._task = text.split("\n"), task
        self._last = rule_lines(text)[-1] - 1  # The row of the formula, or of the bag of words.
        self._formula = self._formula_in(self._rows[self._last]) or Formula()
        above = dict(enumerate(self._rows[: self._last]))
        marked = {n: row.removeprefix(OFF) for n, row in above.items() if row.startswith(OFF)}
        formulas = {n: self._formula_in(row) for n, row in marked.items()}
        self._kept = {n: formula for n, formula in formulas.items() if formula}
        self._described = self._descriptions(
            (n, row) for n, row in above.items() if n not in marked
        )
        self._described_off = self._descriptions(marked.items())

    @property
    def on(self) -> list[str]:
        return self._formula.features

    @property
    def features(self) -> list[str]:
        """All the factors that the text names, whether they are on or off."""
        kept = (feature for formula in self._kept.values() for feature in formula.features)
        return list(dict.fromkeys([*kept, *self.on, *self._described_off]))

    def switched(self, on: Sequence[str]) -> str:
        """The text with only these factors switched on."""
        rows = list(self._rows)
        for feature in set(self.on) & set(self._described) - set(on):
            # The user has described it anew, and only one description can come back.
            for number in self._described_off.get(feature, ()):
                rows[number] = "# " + rows[number].removeprefix(OFF)
            for number in self._described[feature]:
                rows[number] = OFF + rows[number]
        for feature in set(on) - set(self.on):
            for number in self._described_off.get(feature, ()):
                rows[number] = rows[number].removeprefix(OFF)

        line, comment = _code_and_comment(rows[self._last])
        whole, source = self._formula, self._source()
        remarks = []
        if source is not None:
            whole = self._kept[source]
            line, remark = _code_and_comment(rows[source].removeprefix(OFF))
            if remark:
                remarks.append(remark.lstrip())
        for feature in on:
            if feature not in whole.features:
                whole = whole.times(feature)
                line = format_formula(whole)
        rest = _only(whole, on)
        if rest == whole:
            rows[self._last] = line + comment
        else:
            shorter = format_formula(rest) if rest.factors else format_rule(_BAG)
            rows[self._last] = f"{OFF}{line}\n{shorter}{comment}"
        if source is not None:
            rows[source : source + 1] = remarks
        return "\n".join(rows)

    def _source(self) -> int | None:
        """The row of the kept formula that the present one is left of, unless it was rewritten."""
        for number, kept in reversed(self._kept.items()):
            if _products(_only(kept, self.on)) == _products(self._formula):
                return number
        return None

    def _formula_in(self, row: str) -> Formula | None:
        line = RulesLine(row, "")
        try:
            return FormulaReader(self._task).formula(line) if line.keyword("formula") else None
        except RoleRulesError:
            return None  # A comment may hold anything.

    def _descriptions(self, rows: Iterable[tuple[int, str]]) -> dict[str, list[int]]:
        """For each factor, the rows of its `factor` line and of its groups."""
        described: dict[str, list[int]] = {}
        latest: list[int] = []
        for number, row in rows:
            line = RulesLine(row, "")
            if re.match(rf"\s*{GROUP}", row):
                latest.append(number)
            elif line.keyword("factor"):
                latest = [number]
                with suppress(RoleRulesError):
                    described[read_feature(line, self._task)] = latest
        return described


def _code_and_comment(row: str) -> tuple[str, str]:
    comment = re.sub(f"^{CODE}", "", row)
    code = row.removesuffix(comment).rstrip()
    return code, row.removeprefix(code)


def _only(formula: Formula, features: Collection[str]) -> Formula:
    for feature in formula.features:
        if feature not in features:
            formula = formula.without(formula.features.index(feature))
    return formula


def _products(formula: Formula) -> set[frozenset[str]]:
    return {frozenset(formula.features[n] for n in term) for term in formula.terms}
