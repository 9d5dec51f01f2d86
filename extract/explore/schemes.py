"""The schemes that a page can ask for. Each request is complete, so tabs share nothing."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from ..finished import SNAPPED, Run
from ..rules.formulas.formula import Formula
from ..rules.reading import load_rules, parse_rules
from ..rules.rule_list import RuleList
from ..rules.writing import GRAMMAR_MARK, format_rules
from ..support.errors import RoleRulesError
from ..tpr.approximation import Approximation
from ..tpr.schemes import RoleScheme

EDITED = "edited rules"
_KEPT = 8


class Schemes:
    def __init__(self, run: Run) -> None:
        self._study, self.task = run.study, run.study.data.task
        self.files = {name: load_rules(run.path / name, self.task) for name in run.rules_files}
        learned = {SNAPPED: run.scheme(SNAPPED)} if run.summary.role else {}
        approximator = self._study.approximator
        # Fitting everything now keeps each answer quick.
        self.fits = {name: approximator.fit(s) for name, s in (self.files | learned).items()}
        self.fits |= approximator.baselines
        self._tried = [name for row in run.summary.frontier.rows for name in row.factors]
        self._fit: Callable[[Any], Approximation] = lru_cache(_KEPT)(approximator.fit)
        self.last_edit: str | None = None  # For a program that sends its rules only once.

    def read(self, text: str) -> RuleList:
        """The task is fixed, so a `grammar` line in the text opens no file."""
        rules = parse_rules(text, "the rules", self.task)
        if rules.task.hosting is not self.task.hosting:
            raise RoleRulesError(
                "this run has one state for each input, so remove the line 'hosts'"
            )
        return rules

    def fit(self, name: str, text: str, factors: Sequence[str] | None) -> Approximation:
        """`text` has the edited rules. `factors` are those that are switched on, if not its own."""
        scheme = self._named(name, text)
        if factors is not None and isinstance(scheme, RuleList):
            scheme = self._switched(scheme, factors)
        elif name in self.fits:
            return self.fits[name]
        return self._fit(scheme)

    def factors(self, name: str, text: str) -> dict[str, bool]:
        """Those that can be switched: its own, which are on, and the frontier's others."""
        rules = self._named(name, text)
        if not isinstance(rules, RuleList) or (rules.formula is None and len(rules) > 1):
            return {}
        own = rules.formula.features if rules.formula else []
        return {feature: feature in own for feature in (*own, *self._tried)}

    def editable(self, rules: RuleList) -> str:
        return format_rules(rules, hidden=self._study.data.hidden).split(GRAMMAR_MARK)[0]

    def as_file(self, text: str) -> str:
        """The text as typed, between the run's own heading and any grammar: a whole file."""
        whole = format_rules(self.read(text))
        heading, grammar = whole.partition("\n\n")[0], whole.partition(GRAMMAR_MARK)[1:]
        typed = re.sub(
            r"(?m)^\s*(rolerules|grammar|hosts|trace)\s(?!\s*:).*", "", text.split(GRAMMAR_MARK)[0]
        )
        return f"{heading}\n\n{typed.strip()}\n\n{''.join(grammar)}".rstrip("\n") + "\n"

    def _named(self, name: str, text: str) -> RoleScheme:
        if name == EDITED and (text or self.last_edit):
            return self.read(text or self.last_edit or "")
        if name not in self.fits:
            raise RoleRulesError(f"there is no scheme {name!r}; there are {', '.join(self.fits)}")
        return self.fits[name].scheme

    def _switched(self, rules: RuleList, wanted: Sequence[str]) -> RuleList:
        formula = rules.formula or Formula()
        for feature in formula.features:
            if feature not in wanted:
                formula = formula.without(formula.features.index(feature))
        for feature in dict.fromkeys(wanted):
            if feature in self._tried and feature not in formula.features:
                formula = formula.times(feature)
        return RuleList.of(formula, rules.task, rules.rules[:-1])
