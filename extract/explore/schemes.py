"""The schemes that a page can ask for, and the rules in its editor."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from ..data.text import read_text
from ..runs.analysis import Run
from ..runs.fit.fit import Fit
from ..runs.report.glossary import scheme_means
from ..runs.schemes.lines import CODE
from ..runs.schemes.reading import load_rules, parse_rules
from ..runs.schemes.rule_list import RuleList
from ..runs.schemes.writing import GRAMMAR_MARK, format_rules
from ..runs.stages.fitted import FITTED_RULES
from ..runs.stages.role_rules import ROLE_RULES
from ..runs.stored.stored_run import SNAPPED
from ..support.errors import RoleRulesError, place
from .switching import Switchboard, has_switches

_KEPT = 8
_SOURCE = "the rules"
_HEADING = re.compile(rf"(?m)^\s*(rolerules|grammar|hosts|trace)\s(?!\s*:){CODE}")
# The glossary's words for these depend on their order in the report's table.
_LEARNED = {
    FITTED_RULES: "The formula that the run found, as its file now has it.",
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
        self.texts = {
            name: self._under_heading(read_text(run.path / name), rules)
            for name, rules in files.items()
        }
        learned = {SNAPPED: run.scheme(SNAPPED)} if run.summary.role else {}
        # Fitting everything now keeps each answer quick.
        self.fits = {name: approximator.fit(s) for name, s in (files | learned).items()}
        self.fits |= approximator.baselines
        self._fit: Callable[[Any], Fit] = lru_cache(_KEPT)(approximator.fit)
        self._tried = [name for row in run.summary.frontier.rows for name in row.factors]

    def fit(self, name: str, text: str) -> Fit:
        """`text` is what the method `text` gave."""
        return self.fits[name] if text == self.texts.get(name, "") else self._fit(self._read(text))

    def text(self, name: str, edited: str | None, factors: Sequence[str] | None) -> str:
        """What the editor shows. It is empty for a scheme that is not a rules file."""
        if name not in self.fits:
            raise RoleRulesError(f"there is no scheme {name!r}; there are {', '.join(self.fits)}")
        text = self.texts.get(name, "") if edited is None else edited
        if name not in self.texts and edited is None:
            return text
        if has_switches(self._read(text)) and factors is not None:
            switches = self.factors(text)
            on = [feature for feature in switches if feature in factors]
            return Switchboard(text, self._data.task).switched(on)
        return text

    def factors(self, text: str) -> dict[str, bool]:
        """Those that can be switched, each with whether it is on: the frontier's and the text's."""
        if not text or not has_switches(self._read(text)):
            return {}
        board = Switchboard(text, self._data.task)
        return {feature: feature in board.on for feature in (*self._tried, *board.features)}

    def as_file(self, text: str) -> str:
        """The editor's text, between the run's own heading and any grammar: a whole file."""
        rules = self._read(text)
        grammar = "".join(format_rules(rules).partition(GRAMMAR_MARK)[1:])
        return f"{self._under_heading(text, rules)}\n{grammar}".rstrip("\n") + "\n"

    def _under_heading(self, text: str, rules: RuleList) -> str:
        """The text with the run's own heading, and without its grammar."""
        typed = _HEADING.sub("", text.split(GRAMMAR_MARK)[0]).strip()
        return f"{self._heading(rules)}\n\n{typed}\n"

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
