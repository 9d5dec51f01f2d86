"""Switch a formula's factors in the text of its rules, and keep all else that the text holds.

What is switched off stays as a comment, so the text alone is enough to switch it on again:

    # off: factor length
    # off:   short: 1, 2
    # off: formula length * class
    formula class
"""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from ..runs.schemes.formula import Formula
from ..runs.schemes.formula_reading import GROUP, FormulaReader
from ..runs.schemes.language import Rule
from ..runs.schemes.lines import BEFORE_COMMENT, RulesLine, read_feature
from ..runs.schemes.reading import rule_line_numbers
from ..runs.schemes.rule_list import BAG_ROLE, RuleList
from ..runs.schemes.text import format_formula, format_rule
from ..support.errors import RoleRulesError
from ..tasks.task import Task

OFF = "# off: "
_BAG = Rule(BAG_ROLE)


def has_switches(rules: RuleList) -> bool:
    """Tell whether factors can be switched: the rules end in a formula, or the bag of words."""
    return rules.formula is not None or rules.rules[-1] == _BAG


class Switchboard:
    """Switches factors on and off in the text of valid rules for which `has_switches` holds."""

    def __init__(self, text: str, task: Task) -> None:
        self._rows = text.split("\n")
        self._task = task
        self._formula_row = rule_line_numbers(text)[-1] - 1  # Or the row of the bag of words.
        self._formula = self._formula_in(self._rows[self._formula_row]) or Formula()
        self.on = self._formula.features  # The factors that are switched on.
        above = dict(enumerate(self._rows[: self._formula_row]))
        off = {n: row.removeprefix(OFF) for n, row in above.items() if row.startswith(OFF)}
        formulas = {n: self._formula_in(row) for n, row in off.items()}
        self._formulas_off = {n: formula for n, formula in formulas.items() if formula}
        self._described = self._descriptions((n, row) for n, row in above.items() if n not in off)
        self._described_off = self._descriptions(off.items())
        named = [name for formula in self._formulas_off.values() for name in formula.features]
        # All the factors that the text names, whether they are on or off.
        self.features = list(dict.fromkeys([*named, *self.on, *self._described_off]))

    def switched(self, on: Sequence[str]) -> str:
        """Return the text with only these factors switched on."""
        rows = list(self._rows)
        self._switch_descriptions(rows, on)
        self._switch_formula(rows, on)
        return "\n".join(rows)

    def _switch_descriptions(self, rows: list[str], on: Sequence[str]) -> None:
        """Comment out the lines that describe factors that go off, and restore the others'."""
        for feature in set(self.on) & set(self._described) - set(on):
            # An older description that is already off becomes an ordinary comment, for good.
            for number in self._described_off.get(feature, ()):
                rows[number] = "# " + rows[number].removeprefix(OFF)
            for number in self._described[feature]:
                rows[number] = OFF + rows[number]
        for feature in set(on) - set(self.on):
            for number in self._described_off.get(feature, ()):
                rows[number] = rows[number].removeprefix(OFF)

    def _switch_formula(self, rows: list[str], on: Sequence[str]) -> None:
        """Cut the formula down to `on`. If that loses a factor, the whole stays as a comment."""
        line, comment = _code_and_comment(rows[self._formula_row])
        whole = self._formula
        source = self._row_of_whole_formula()
        remarks = []  # The source row is removed below, but a user's comment on it stays.
        if source is not None:
            whole = self._formulas_off[source]
            line, remark = _code_and_comment(rows[source].removeprefix(OFF))
            if remark:
                remarks.append(remark.lstrip())
        for feature in on:
            if feature not in whole.features:
                whole = whole.times(feature)
                line = format_formula(whole)
        rest = _keeping_only(whole, on)
        if rest == whole:
            rows[self._formula_row] = line + comment
        else:
            shorter = format_formula(rest) if rest.factors else format_rule(_BAG)
            rows[self._formula_row] = f"{OFF}{line}\n{shorter}{comment}"
        if source is not None:
            rows[source : source + 1] = remarks

    def _row_of_whole_formula(self) -> int | None:
        """Find the commented-out formula that the present one was cut from, if one matches."""
        for number, whole in reversed(self._formulas_off.items()):
            if _products(_keeping_only(whole, self.on)) == _products(self._formula):
                return number
        return None

    def _formula_in(self, row: str) -> Formula | None:
        line = RulesLine(row, "")
        try:
            return FormulaReader(self._task).formula(line) if line.keyword("formula") else None
        except RoleRulesError:
            return None  # A comment may hold anything.

    def _descriptions(self, rows: Iterable[tuple[int, str]]) -> dict[str, list[int]]:
        """Find, for each factor, the rows of its `factor` line and of its groups."""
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
    comment = re.sub(f"^{BEFORE_COMMENT}", "", row)
    code = row.removesuffix(comment).rstrip()
    return code, row.removeprefix(code)


def _keeping_only(formula: Formula, features: Collection[str]) -> Formula:
    for feature in formula.features:
        if feature not in features:
            formula = formula.without(formula.features.index(feature))
    return formula


def _products(formula: Formula) -> set[frozenset[str]]:
    """Return a formula's terms as sets of features, so that their order does not matter."""
    return {frozenset(formula.features[n] for n in term) for term in formula.terms}
