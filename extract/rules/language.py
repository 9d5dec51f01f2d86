"""Ordered rules: the first that matches a word gives its role, and the last matches every word."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..arrays import Bools, Ints
from ..corpus.corpus import Assignment, Corpus, InputsLike
from ..errors import RoleRulesError
from ..syntax.catalogue import kind_of
from ..syntax.features import feature_named
from ..syntax.parsed import Parsed, Value
from ..tasks.task import Task

Operator = Literal["=", "!=", "<=", ">="]


@dataclass(frozen=True)
class Test:
    """Compares one feature. With several values, `=` means "is one of" and `!=` "is none of"."""

    __test__ = False  # Not for pytest to collect.

    feature: str
    operator: Operator
    values: tuple[Value, ...]

    def passes(self, value: Value) -> bool:
        if self.operator in ("=", "!="):
            return (value in self.values) == (self.operator == "=")
        bound = self.values[0]
        if not isinstance(value, int) or not isinstance(bound, int):
            return False
        return value <= bound if self.operator == "<=" else value >= bound

    def holds(self, parsed: Parsed) -> Bools:
        """For each word, whether it passes."""
        column = parsed.column(self.feature)
        return np.array([self.passes(value) for value in column.values])[column.codes]

    def is_on_content(self, task: Task, hidden: Collection[str]) -> bool:
        """Whether the test tells the words of a hidden class apart."""
        kind = kind_of(self.feature)
        if kind == "word":
            words = self.values
        else:
            words = (feature_named(self.feature).slot,) if kind == "number" else ()
        return any(isinstance(w, str) and task.grammar.class_of(w) in hidden for w in words)


@dataclass(frozen=True)
class Rule:
    """With `from_feature`, `role` names a feature, and the role is that feature's value."""

    role: str
    tests: tuple[Test, ...] = ()
    from_feature: bool = False

    def matches(self, parsed: Parsed) -> Bools:
        matched = np.ones(parsed.word_count, dtype=bool)
        for test in self.tests:
            matched &= test.holds(parsed)
        return matched


@dataclass(frozen=True, repr=False)
class RuleList:
    """A role scheme written as ordered rules over a task's features."""

    rules: tuple[Rule, ...]
    task: Task

    def __post_init__(self) -> None:
        if not self.rules or self.rules[-1].tests:
            raise RoleRulesError("a rule list must end with a default rule, which has no tests")

    def __len__(self) -> int:
        return len(self.rules)

    def __str__(self) -> str:
        from .text import format_rule

        return "\n".join(map(format_rule, self.rules))

    __repr__ = __str__

    @property
    def test_count(self) -> int:
        """A test with a set of values counts once for each."""
        return sum(len(test.values) for rule in self.rules for test in rule.tests)

    def content_tests(self, hidden: Collection[str]) -> int:
        return sum(t.is_on_content(self.task, hidden) for rule in self.rules for t in rule.tests)

    def size(self, parsed: Parsed) -> int:
        """The number of rules. One that takes its role from a feature counts once per role."""
        if not any(rule.from_feature for rule in self.rules):
            return len(self)
        fired = self.fired(parsed)
        return sum(
            max(1, len(np.unique(parsed.column(rule.role).codes[fired == number])))
            if rule.from_feature
            else 1
            for number, rule in enumerate(self.rules)
        )

    def features(self) -> list[str]:
        names = [test.feature for rule in self.rules for test in rule.tests]
        return list(dict.fromkeys(names + [rule.role for rule in self.rules if rule.from_feature]))

    def without(self, number: int) -> RuleList:
        """The list less one rule. Without its default, the rule before becomes the default."""
        rules = [*self.rules[:number], *self.rules[number + 1 :]]
        rules[-1] = Rule(rules[-1].role, (), rules[-1].from_feature)
        return RuleList(tuple(rules), self.task)

    def fired(self, parsed: Parsed) -> Ints:
        """For each word, the index of the rule that gives it its role."""
        fired = np.zeros(parsed.word_count, dtype=np.int32)
        waiting = np.ones(parsed.word_count, dtype=bool)
        outcomes: dict[Test, Bools] = {}
        for rule in self.rules[:-1]:
            matched = waiting.copy()
            for test in rule.tests:
                if test not in outcomes:
                    outcomes[test] = test.holds(parsed)
                matched &= outcomes[test]
            waiting ^= matched
            fired += waiting
        return fired

    def assign(self, inputs: Parsed | Corpus | InputsLike) -> Assignment:
        """Execute the rules."""
        parsed = inputs if isinstance(inputs, Parsed) else self.task.parse(inputs)
        fired = self.fired(parsed)
        numbers: dict[str, int] = {}
        codes = np.array(
            [0 if r.from_feature else numbers.setdefault(r.role, len(numbers)) for r in self.rules]
        )[fired]
        for number, rule in enumerate(self.rules):
            if rule.from_feature:
                taken = parsed.as_roles(parsed.column(rule.role))
                renamed = np.array([numbers.setdefault(role, len(numbers)) for role in taken.roles])
                codes = np.where(fired == number, renamed[taken.codes], codes)
        return Assignment(tuple(numbers), codes, parsed.offsets)
