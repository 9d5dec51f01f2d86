"""The schemes that a page can ask for. Each request is complete, so tabs share nothing."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from ..fit.approximation import Approximation
from ..schemes.formulas.formula import Formula
from ..schemes.reading import load_rules, parse_rules
from ..schemes.rule_list import RuleList
from ..schemes.scheme import RoleScheme
from ..schemes.writing import GRAMMAR_MARK, format_rules
from ..store.finished import SNAPPED, Run
from ..support.errors import RoleRulesError, place

EDITED = "edited rules"
_KEPT = 8
_SOURCE = "the rules"
_HEADING = re.compile(r"(?m)^\s*(rolerules|grammar|hosts|trace)\s(?!\s*:).*")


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
        """The task is fixed, so the lines that describe it must say what the run's own do."""
        rules = parse_rules(text, _SOURCE, self.task)
        typed, mark, grammar = text.partition(GRAMMAR_MARK)
        own = {line.split()[0]: line for line in self._heading(rules).split("\n")}
        for number, line in enumerate(lines := typed.split("\n"), start=1):
            key = found[1] if (found := _HEADING.match(line)) else None
            if key in ("grammar", "hosts") or (key == "trace" and rules.needs_output):
                rest = " ".join(line.split()).removeprefix(" ".join(own.get(key, "").split()))
                if rest.strip()[:1] not in ("", "#"):
                    remedy = f"Write {own[key]!r}" if key in own else "Remove the line"
                    raise RoleRulesError(
                        f"{place(_SOURCE, number)}: the run fixes the line {key!r}. {remedy}."
                    )
        if mark and grammar.split() != (self.task.grammar.text or "").split():
            raise RoleRulesError(
                f"{place(_SOURCE, len(lines))}: this is not the run's grammar. Remove it."
            )
        return rules

    def _heading(self, rules: RuleList) -> str:
        return format_rules(replace(rules, task=self.task)).partition("\n\n")[0]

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

    def switched_text(self, name: str, text: str, factors: Sequence[str] | None) -> str | None:
        """The rules with these factors switched on, if that changes them."""
        rules = self._named(name, text)
        if factors is None or not isinstance(rules, RuleList):
            return None
        switched = self._switched(rules, factors)
        return None if switched.rules == rules.rules else self.editable(switched)

    def as_file(self, text: str, factors: Sequence[str] | None) -> str:
        """The editor's text, between the run's own heading and any grammar: a whole file."""
        text = self.switched_text(EDITED, text, factors) or text
        rules = self.read(text)
        grammar = "".join(format_rules(rules).partition(GRAMMAR_MARK)[1:])
        typed = _HEADING.sub("", text.split(GRAMMAR_MARK)[0]).strip()
        return f"{self._heading(rules)}\n\n{typed}\n\n{grammar}".rstrip("\n") + "\n"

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
