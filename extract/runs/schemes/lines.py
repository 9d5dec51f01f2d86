"""Read the parts of one line of a rules file, and point at any mistake in it."""

import json
import re
from typing import NoReturn

from ...support.errors import RoleRulesError, caret_under, suggest
from ...tasks.grammars.grammar import Grammar
from ...tasks.grammars.shape import Value
from ...tasks.task import Task
from ..features.catalogue import fault_in, feature_named
from ..features.families.slot import BLANK
from ..features.feature import Operator, ValueKind
from .language import Test

_STRING = r'"(?:[^"\\]|\\.)*"'
BEFORE_COMMENT = rf"(?:{_STRING}|[^#\n])*"  # A line, up to any comment.
_OF_WORD = rf"\w+\(\w+,(?:{_STRING}|\w+)\)"  # A feature with two arguments: slot(clause,none).
_FEATURE = rf"host\((?:{_OF_WORD}|@\w+)\)|{_OF_WORD}|@?[\w.()]+"
# Each sign's operator, and what to add to its bound: `< 3` is stored as `<= 2`.
_OPERATORS: dict[str, tuple[Operator, int]] = {
    "=": ("=", 0),
    "==": ("=", 0),
    "!=": ("!=", 0),
    "<=": ("<=", 0),
    ">=": (">=", 0),
    "<": ("<=", -1),
    ">": (">=", 1),
}


class RulesLine:
    """A cursor in one line. A method that takes text moves past it, or else returns None."""

    def __init__(self, text: str, where: str) -> None:
        self.text = text.replace("\t", " ")
        self.where = where
        self.start = self.end = 0  # The span of the last thing taken.
        self.advice = ""  # Text to append to any error message about this line.
        self._sought: list[str] = []  # The keywords that could have come next.

    def take(self, pattern: str) -> str | None:
        match = re.compile(rf"\s*({pattern})").match(self.text, self.end)
        if match is None:
            return None
        self.start, self.end = match.span(1)
        self._sought = []
        return match[1]

    def keyword(self, *words: str, then: str = r"\b") -> str | None:
        """Take one of the words if the regex `then` follows it. Note them for "Did you mean"."""
        self._sought += words
        return self.take(f"(?:{'|'.join(words)}){then}")

    def need_keyword(self, *words: str, wanted: str = "", then: str = r"\b") -> str:
        wanted = wanted or " or ".join(map(repr, words))
        return self.keyword(*words, then=then) or self._fail_expecting(wanted)

    def nearest_keyword(self) -> str:
        """Return " Did you mean …?" if the next word resembles a keyword that was sought here."""
        match = re.match(r"\s*(\w+)", self.text[self.end :])
        return suggest(match[1], self._sought) if match and match[1] not in self._sought else ""

    def need(self, pattern: str, wanted: str) -> str:
        """Take the pattern, or fail by saying that `wanted` was expected."""
        taken = self.take(pattern)
        return self._fail_expecting(wanted) if taken is None else taken

    def _fail_expecting(self, wanted: str) -> NoReturn:
        hint = " Use straight quotation marks." if re.search("[“”]", self.text) else ""
        self.fail(f"expected {wanted}.{hint}")

    def quoted_text(self) -> str | None:
        taken = self.take(_STRING)
        try:
            return None if taken is None else str(json.loads(taken))
        except json.JSONDecodeError:
            self.fail("in quoted text, write a backslash twice.", back=True)

    def text_or(self, pattern: str, wanted: str) -> str:
        """Take quoted text, or else require the pattern."""
        taken = self.quoted_text()
        return self.need(pattern, wanted) if taken is None else taken

    def at_end(self) -> bool:
        return self.text[self.end :].strip()[:1] in ("", "#")

    def finish(self, wanted: str = "the end of the line") -> None:
        if not self.at_end():
            self.fail(f"expected {wanted}.")

    def fail(self, cause: str, *, back: bool = False) -> NoReturn:
        """Raise an error that points at what comes next, or with `back` at the last thing taken."""
        cause += self.advice
        if not back:
            cause += self.nearest_keyword()
            self.take(r"\S*")  # This moves the span, and so the carets, to the offending text.
        carets = caret_under(self.text, self.start, self.end)
        raise RoleRulesError(f"{self.where}: {cause}\n{carets}")


def read_feature(line: RulesLine, task: Task) -> str:
    name = line.need(_FEATURE, "a feature, such as word or position")
    if fault := fault_in(name, task.grammar):
        line.fail(fault, back=True)
    return name


def read_test(line: RulesLine, task: Task) -> Test:
    """Read a test, such as `position <= 2` or `class not in {A, B}`."""
    feature = read_feature(line, task)
    sign = line.take(r"[=!<>]=|[=<>]")
    if sign is None:
        return _read_set_test(line, feature, task)
    operator, shift = _OPERATORS[sign]
    if operator in ("=", "!="):
        return Test(feature, operator, (read_value(line, feature, task),))
    if feature_named(feature).kind not in ("number", "user"):
        line.fail(f"{feature} is not a number, so only = and != can compare it.", back=True)
    return Test(feature, operator, (int(line.need(r"-?\d{1,18}\b", "a whole number")) + shift,))


def _read_set_test(line: RulesLine, feature: str, task: Task) -> Test:
    """Read the `in {…}` or `not in {…}` that follows a feature."""
    keyword = line.need_keyword("in", "not", wanted="=, !=, <=, >=, <, >, 'in' or 'not in'")
    if keyword == "not":
        line.need_keyword("in")
    line.need(r"\{", "a set, such as {1, 2}")
    values = [read_value(line, feature, task)]
    while line.need(r"[,}]", "',' or '}'") == ",":
        values.append(read_value(line, feature, task))
    return Test(feature, "=" if keyword == "in" else "!=", tuple(dict.fromkeys(values)))


def read_value(line: RulesLine, feature: str, task: Task) -> Value:
    """Read a value, and fail unless the feature can have it."""
    kind = feature_named(feature).kind
    text = line.quoted_text()
    if text is None:
        text = line.need(r'[^\s"“”#{},]+', "a value")
        if text == "none":
            return None
        if kind in ("number", "user") and re.fullmatch(r"-?\d{1,18}", text):
            return int(text)
    if kind == "number":
        line.fail(f"{feature} is a whole number or none.", back=True)
    if fault := _fault_in_value(text, kind, task.grammar):
        line.fail(fault, back=True)
    return " ".join(text.split()) if kind == "slot" else text


def _fault_in_value(text: str, kind: ValueKind, grammar: Grammar) -> str | None:
    """Say why the grammar has no such word, class, rule or slot, or return None if it has."""
    labels = [*grammar.labels, *(p.alias for p in grammar.parser.productions if p.alias)]
    if kind == "word" and not grammar.parser.matches(text):
        return f"the grammar has no word {text!r}.{suggest(text, grammar.vocabulary)}"
    if kind == "label" and text not in labels:
        return f"the grammar has no rule {text!r}.{suggest(text, labels)}"
    if kind == "slot":
        if text.split().count(BLANK) != 1:
            return f'a slot has one {BLANK} among its parts, as in "{BLANK} and clause".'
        known = [BLANK, *labels, *grammar.class_names()]
        for part in text.split():
            if part not in known and not grammar.parser.matches(part):
                hint = suggest(part, [*known, *grammar.vocabulary])
                return f"the grammar has no rule, class or word {part!r}.{hint}"
    return grammar.fault_in_class(text) if kind == "class" else None
