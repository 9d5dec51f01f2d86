"""The schemes that a page can ask for, and the rules in its editor."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from ..api import Run
from ..fit.fit import Fit
from ..report.glossary import scheme_means
from ..schemes.formula import Formula
from ..schemes.reading import load_rules, parse_rules
from ..schemes.rule_list import RuleList
from ..schemes.scheme import RoleScheme
from ..schemes.writing import GRAMMAR_MARK, format_rules
from ..store.stages.fitted import FITTED_RULES
from ..store.stages.role_rules import ROLE_RULES
from ..store.stored_run import SNAPPED
from ..support.errors import RoleRulesError, place

_KEPT = 8
_SOURCE = "the rules"
_HEADING = re.compile(r"(?m)^\s*(rolerules|grammar|hosts|trace)\s(?!\s*:).*")
# The glossary's words for these depend on their order in the report's table.
_LEARNED = {
    FITTED_RULES: "The formula that the run found.",
    ROLE_RULES: "Rules that describe the roles of ROLE, a network that learns roles.",
    SNAPPED: "Each word's strongest role from ROLE, a network that learns roles.",
}


def about(name: str) -> str:
    means = scheme_means(name)
    return _LEARNED.get(name, f"A word's role: {means[0].lower()}{means[1:]}.")


class Schemes:
    def __init__(self, run: Run) -> None:
        self._data, approximator = run.study.data, run.study.approximator
        files = {name: load_rules(run.path / name, self._data.task) for name in run.rules_files}
        self.texts = {name: self._editable(rules) for name, rules in files.items()}
        learned = {SNAPPED: run.scheme(SNAPPED)} if run.summary.role else {}
        # Fitting everything now keeps each answer quick.
        self.fits = {name: approximator.fit(s) for name, s in (files | learned).items()}
        self.fits |= approximator.baselines
        self._fit: Callable[[Any], Fit] = lru_cache(_KEPT)(approximator.fit)
        self._tried = [name for row in run.summary.frontier.rows for name in row.factors]

    def named(self, name: str, edited: str | None) -> RoleScheme:
        if name not in self.fits:
            raise RoleRulesError(f"there is no scheme {name!r}; there are {', '.join(self.fits)}")
        return self.fits[name].scheme if edited is None else self._read(edited)

    def fit(self, name: str, edited: str | None, factors: Sequence[str] | None) -> Fit:
        switched = self.switched(scheme := self.named(name, edited), factors)
        if switched is None and edited is None:
            return self.fits[name]
        return self._fit(switched or scheme)

    def text(self, name: str, edited: str | None, factors: Sequence[str] | None) -> str:
        """What the editor shows. It is empty for a scheme that is not a rules file."""
        if switched := self.switched(self.named(name, edited), factors):
            return self._editable(switched)
        return edited or self.texts.get(name, "")

    def factors(self, rules: RoleScheme) -> dict[str, bool]:
        """Those that can be switched: its own, which are on, and the frontier's others."""
        if not isinstance(rules, RuleList) or (rules.formula is None and len(rules) > 1):
            return {}
        own = rules.formula.features if rules.formula else []
        return {feature: feature in own for feature in (*own, *self._tried)}

    def switched(self, rules: RoleScheme, factors: Sequence[str] | None) -> RuleList | None:
        """The rules with only these factors switched on, if that changes them."""
        if factors is None or not isinstance(rules, RuleList):
            return None
        formula = rules.formula or Formula()
        for feature in formula.features:
            if feature not in factors:
                formula = formula.without(formula.features.index(feature))
        for feature in factors:
            if feature in self._tried and feature not in formula.features:
                formula = formula.times(feature)
        switched = RuleList.of(formula, rules.task, rules.conditional)
        return None if switched == rules else switched

    def as_file(self, text: str) -> str:
        """The editor's text, between the run's own heading and any grammar: a whole file."""
        rules = self._read(text)
        grammar = "".join(format_rules(rules).partition(GRAMMAR_MARK)[1:])
        typed = _HEADING.sub("", text.split(GRAMMAR_MARK)[0]).strip()
        return f"{self._heading(rules)}\n\n{typed}\n\n{grammar}".rstrip("\n") + "\n"

    def _editable(self, rules: RuleList) -> str:
        text = format_rules(rules, content_classes=self._data.content_classes)
        return text.split(GRAMMAR_MARK)[0].replace("\n\n\n", "\n\n")

    def _read(self, text: str) -> RuleList:
        """The task is fixed, so the lines that describe it must say what the run's own do."""
        rules = parse_rules(text, _SOURCE, self._data.task)
        typed, mark, grammar = text.partition(GRAMMAR_MARK)
        own = {line.split()[0]: line for line in self._heading(rules).split("\n")}
        for number, line in enumerate(typed.split("\n"), start=1):
            where, key = place(_SOURCE, number), found[1] if (found := _HEADING.match(line)) else ""
            if key in ("grammar", "hosts") or (key == "trace" and rules.needs_output):
                rest = " ".join(line.split()).removeprefix(" ".join(own.get(key, "").split()))
                if rest.strip()[:1] not in ("", "#"):
                    remedy = f"Write {own[key]!r}" if key in own else "Remove the line"
                    raise RoleRulesError(f"{where}: the run fixes the line {key!r}. {remedy}.")
        if mark and grammar.split() != (self._data.task.grammar.text or "").split():
            raise RoleRulesError(f"{where}: this is not the run's grammar. Remove it.")
        return rules

    def _heading(self, rules: RuleList) -> str:
        return format_rules(replace(rules, task=self._data.task)).partition("\n\n")[0]
