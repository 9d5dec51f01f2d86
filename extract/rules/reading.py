"""Read a rules file, and point at any mistake in it."""

from __future__ import annotations

import json
import re
from importlib.resources import files
from pathlib import Path
from typing import NoReturn

from ..corpus.text import read_text
from ..support.errors import RoleRulesError, place, suggest
from ..syntax.features.catalogue import fault_in, feature_named
from ..syntax.features.feature import Operator
from ..syntax.parsed import FeatureFunction
from ..syntax.shape import Value
from ..tasks.registry import is_named, load_task, task_of_text
from ..tasks.task import Task
from .language import Rule, Test
from .rule_list import RuleList
from .writing import FORMAT, GRAMMAR_MARK

_STRING = r'"(?:[^"\\]|\\.)*"'
_FEATURE = rf"\w+\(\w+,(?:{_STRING}|\w+)\)|@?[\w.()]+"
_OPERATORS: dict[str, tuple[Operator, int]] = {
    "=": ("=", 0),
    "==": ("=", 0),
    "!=": ("!=", 0),
    "<=": ("<=", 0),
    ">=": (">=", 0),
    "<": ("<=", -1),
    ">": (">=", 1),
}


def load_rules(
    path: str | Path,
    grammar: str | Path | Task | None = None,
    *,
    features: FeatureFunction | str | None = None,
) -> RuleList:
    """Read a rules file, or a bundled one by name. `grammar` replaces the one that it records."""
    bundled = files("rolerules.grammar").joinpath(f"{Path(path).name}.rules")
    if str(path) == Path(path).name and not Path(path).exists() and bundled.is_file():
        text = bundled.read_text(encoding="utf-8")
    else:
        text = read_text(path)
    task = None if grammar is None else load_task(grammar)
    rules = parse_rules(text, str(path), task)
    return RuleList(rules.rules, load_task(rules.task, features=features))


def parse_rules(text: str, source: str = "the rules", task: Task | None = None) -> RuleList:
    rows = text.split("\n")
    mark = next((n for n, row in enumerate(rows) if row.strip() == GRAMMAR_MARK), len(rows))
    lines = [_Line(row, place(source, number)) for number, row in enumerate(rows[:mark], start=1)]
    lines = [line for line in lines if not line.at_end()]
    if not lines:
        raise RoleRulesError(f"{source} holds no rules")
    header = lines.pop(0)
    header.need(r"rolerules\b", f"a rules file to begin with 'rolerules {FORMAT}'")
    if int(header.need(r"\d{1,9}", "the format's version")) != FORMAT:
        header.fail(f"this release reads format {FORMAT} only. Upgrade rolerules.", back=True)
    header.finish()
    if lines and lines[0].take(r"grammar\b"):
        line = lines.pop(0)
        name = line.text_or(r"[^\s#]+", "the grammar's name")
        line.finish()
        embedded = "\n".join(rows[mark + 1 :])
        task = task or _recorded_task(line, name, embedded, Path(source).parent)
    if task is None:
        raise RoleRulesError(f"{source} names no grammar. Add a line such as 'grammar scan'.")
    rules: list[Rule] = []
    for line in lines:
        if rules and not rules[-1].tests:
            line.fail("this comes after the default rule, so it could never apply.")
        rules.append(_rule(line, task))
    if not rules or rules[-1].tests:
        where = lines[-1].where if lines else source
        raise RoleRulesError(f"{where}: the last rule must be a default: 'role NAME otherwise'.")
    return RuleList(tuple(rules), task)


def _recorded_task(line: _Line, name: str, embedded: str, folder: Path) -> Task:
    try:
        if embedded.strip():
            return task_of_text(embedded, str(folder / name))
        return load_task(name if is_named(name) else folder / name)
    except RoleRulesError as error:
        raise RoleRulesError(f"{line.where}: {error}") from None


class _Line:
    def __init__(self, text: str, where: str) -> None:
        self.text, self.where = text.replace("\t", " "), where
        self.start = self.end = 0  # The last thing taken.

    def take(self, pattern: str) -> str | None:
        found = re.compile(rf"\s*({pattern})").match(self.text, self.end)
        if found:
            self.start, self.end = found.span(1)
        return found[1] if found else None

    def need(self, pattern: str, wanted: str) -> str:
        found = self.take(pattern)
        if found is None:
            hint = " Use straight quotation marks." if re.search("[“”]", self.text) else ""
            self.fail(f"expected {wanted}.{hint}")
        return found

    def string(self) -> str | None:
        found = self.take(_STRING)
        try:
            return None if found is None else str(json.loads(found))
        except json.JSONDecodeError:
            self.fail("in quoted text, write a backslash twice.", back=True)

    def text_or(self, pattern: str, wanted: str) -> str:
        found = self.string()
        return self.need(pattern, wanted) if found is None else found

    def at_end(self) -> bool:
        return self.text[self.end :].strip()[:1] in ("", "#")

    def finish(self, wanted: str = "the end of the line") -> None:
        if not self.at_end():
            self.fail(f"expected {wanted}.")

    def fail(self, cause: str, *, back: bool = False) -> NoReturn:
        """Point at the last thing taken, or else at what comes next."""
        if not back:
            self.take(r"\S*")
        carets = " " * self.start + "^" * max(1, self.end - self.start)
        raise RoleRulesError(f"{self.where}: {cause}\n    {self.text.rstrip()}\n    {carets}")


def _rule(line: _Line, task: Task) -> Rule:
    line.need(r"role(?=\s)", "a rule: 'role NAME if TEST and TEST', or 'role NAME otherwise'")
    from_feature = bool(line.take(r"\{"))
    if from_feature:
        role = _feature(line, task)
        line.need(r"\}", "'}'")
    else:
        role = line.text_or(r'[^\s"#{}]+', "the role's name")
        if role.split() != [role]:
            line.fail("a role's name cannot be empty or hold spaces.", back=True)
    tests = []
    if line.need(r"(?:if|otherwise)\b", "'if' or 'otherwise' after the role's name") == "if":
        tests.append(_test(line, task))
        while line.take(r"and\b"):
            tests.append(_test(line, task))
    line.finish("'and' or the end of the line" if tests else "the end of the line")
    return Rule(role, tuple(tests), from_feature)


def _feature(line: _Line, task: Task) -> str:
    name = line.need(_FEATURE, "a feature, such as word or position")
    if fault := fault_in(name, task.grammar):
        line.fail(fault, back=True)
    return name


def _test(line: _Line, task: Task) -> Test:
    feature = _feature(line, task)
    sign = line.need(r"[=!<>]=|[=<>]|in\b|not\s+in\b", "=, !=, <=, >=, <, >, 'in' or 'not in'")
    if sign.endswith("in"):
        line.need(r"\{", "a set, such as {1, 2}")
        values = [_value(line, feature, task)]
        while line.need(r"[,}]", "',' or '}'") == ",":
            values.append(_value(line, feature, task))
        return Test(feature, "=" if sign == "in" else "!=", tuple(dict.fromkeys(values)))
    operator, shift = _OPERATORS[sign]
    if operator in ("=", "!="):
        return Test(feature, operator, (_value(line, feature, task),))
    if feature_named(feature).kind not in ("number", "user"):
        line.fail(f"{feature} is not a number, so only = and != can compare it.", back=True)
    return Test(feature, operator, (int(line.need(r"-?\d{1,18}\b", "a whole number")) + shift,))


def _value(line: _Line, feature: str, task: Task) -> Value:
    kind, grammar = feature_named(feature).kind, task.grammar
    text = line.string()
    if text is None:
        text = line.need(r'[^\s"“”#{},]+', "a value")
        if text == "none":
            return None
        if kind in ("number", "user") and re.fullmatch(r"-?\d{1,18}", text):
            return int(text)
    labels = [*grammar.labels, *(p.alias for p in grammar.parser.productions if p.alias)]
    if kind == "number":
        line.fail(f"{feature} is a whole number or none.", back=True)
    if kind == "word" and not grammar.parser.matches(text):
        line.fail(
            f"the grammar has no word {text!r}.{suggest(text, grammar.vocabulary)}", back=True
        )
    if kind == "class" and (fault := grammar.fault_in_class(text)):
        line.fail(fault, back=True)
    if kind == "label" and text not in labels:
        line.fail(f"the grammar has no rule {text!r}.{suggest(text, labels)}", back=True)
    return text
