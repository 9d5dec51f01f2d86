"""The schemes that a page can ask for, and the rules in its editor."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from ..data.text import read_text
from ..runs.fit.fit import Fit
from ..runs.opened import SNAPPED, Run
from ..runs.report.glossary import scheme_means
from ..runs.schemes.lines import BEFORE_COMMENT
from ..runs.schemes.reading import load_rules, parse_rules
from ..runs.schemes.rule_list import RuleList
from ..runs.schemes.writing import GRAMMAR_MARK, format_rules
from ..runs.stages.fitted import FITTED_RULES
from ..runs.stages.role_rules import CORE_RULES, ROLE_RULES
from ..support.errors import RoleRulesError, place
from .switching import Switchboard, has_switches

_CACHED_FITS = 8  # Of edited rules. More would speed up a long undo, and take memory.
_SOURCE = "the rules"
_HEADING = re.compile(rf"(?m)^\s*(rolerules|grammar|hosts|trace)\s(?!\s*:){BEFORE_COMMENT}")
# The glossary describes these by their order in the report's table, which the page lacks.
_LEARNED = {
    FITTED_RULES: "The formula that the run found, as its file now has it.",
    ROLE_RULES: "Rules that describe the roles of ROLE, a network that learns roles.",
    CORE_RULES: f"Those of {ROLE_RULES} that the run's pruning kept, as the file now has them.",
    SNAPPED: "Each word's strongest role from ROLE, a network that learns roles.",
}


def about(name: str, run: Run) -> str:
    fitted = run.summary.fitted_rules
    if name == FITTED_RULES and fitted.roles == 1:
        return "The run found no formula, so it wrote one role for all words into this file."
    means = scheme_means(name)
    return _LEARNED.get(name, f"A word's role: {means[0].lower()}{means[1:]}.")


class Schemes:
    """A run's schemes by name: the `fits` of all, and the `texts` of those that are rules files."""

    def __init__(self, run: Run) -> None:
        self._data = run.study.data
        files = {name: load_rules(run.path / name, self._data.task) for name in run.rules_files}
        self.texts = {
            name: self._with_runs_heading(read_text(run.path / name), rules)
            for name, rules in files.items()
        }
        learned = {SNAPPED: run.scheme(SNAPPED)} if run.summary.role else {}
        # Fitting everything now keeps each answer quick.
        self.fits = {name: run.study.scheme_fitter.fit(s) for name, s in (files | learned).items()}
        self.fits |= run.study.scheme_fitter.baselines
        self._fit: Callable[[Any], Fit] = lru_cache(_CACHED_FITS)(run.study.scheme_fitter.fit)
        self._frontier_factors = [name for row in run.summary.frontier.rows for name in row.factors]

    def fit(self, name: str, text: str) -> Fit:
        """Return the scheme's fit, or fit `text` anew if it differs from the scheme's own text."""
        return self.fits[name] if text == self.texts.get(name, "") else self._fit(self._read(text))

    def text(self, name: str, edited: str | None, factors: Sequence[str] | None) -> str:
        """Return the editor's text, with only `factors` on. A scheme with no file has no text."""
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
        """Tell, for each factor of the frontier or the text, whether the text has it on."""
        if not text or not has_switches(self._read(text)):
            return {}
        board = Switchboard(text, self._data.task)
        return {
            feature: feature in board.on for feature in (*self._frontier_factors, *board.features)
        }

    def as_file(self, text: str) -> str:
        """Make the editor's text a whole file, with the run's own heading and any grammar."""
        rules = self._read(text)
        _, mark, grammar = format_rules(rules).partition(GRAMMAR_MARK)
        return f"{self._with_runs_heading(text, rules)}\n{mark}{grammar}".rstrip("\n") + "\n"

    def _with_runs_heading(self, text: str, rules: RuleList) -> str:
        """Give the text the run's own heading, and drop its grammar."""
        typed = _HEADING.sub("", text.split(GRAMMAR_MARK)[0]).strip()
        return f"{self._heading(rules)}\n\n{typed}\n"

    def _read(self, text: str) -> RuleList:
        """Parse the editor's text, and stop if it describes another task than the run's."""
        rules = parse_rules(text, _SOURCE, self._data.task)
        typed, mark, grammar = text.partition(GRAMMAR_MARK)
        fixed = {line.split()[0]: line for line in self._heading(rules).split("\n")}
        for number, line in enumerate(typed.split("\n"), start=1):
            where = place(_SOURCE, number)
            heading = _HEADING.match(line)
            key = heading[1] if heading else ""
            if key in ("grammar", "hosts") or (key == "trace" and rules.needs_output):
                rest = " ".join(line.split()).removeprefix(" ".join(fixed.get(key, "").split()))
                if rest.strip()[:1] not in ("", "#"):  # Only a comment may follow.
                    remedy = f"Write {fixed[key]!r}" if key in fixed else "Remove the line"
                    raise RoleRulesError(f"{where}: the run fixes the line {key!r}. {remedy}.")
        if mark and grammar.split() != (self._data.task.grammar.text or "").split():
            raise RoleRulesError(f"{where}: this is not the run's grammar. Remove it.")
        return rules

    def _heading(self, rules: RuleList) -> str:
        return format_rules(replace(rules, task=self._data.task)).partition("\n\n")[0]
