"""Ordered rules: the first that matches a word gives its role, and the last matches every word."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..corpus.corpus import Assignment, Corpus, InputsLike
from ..support.arrays import Bools, Ints
from ..support.errors import RoleRulesError
from ..syntax.parsed import Parsed
from ..tasks.task import Task
from ..tpr.schemes import RoleScheme, SchemePart
from .english import say_condition
from .language import Rule, Test
from .text import format_rule


@dataclass(frozen=True, repr=False)
class RuleList(RoleScheme):
    """A role scheme written as ordered rules over a task's features."""

    rules: tuple[Rule, ...]
    task: Task

    def __post_init__(self) -> None:
        if not self.rules or self.rules[-1].tests:
            raise RoleRulesError("a rule list must end with a default rule, which has no tests")

    def __len__(self) -> int:
        return len(self.rules)

    def __str__(self) -> str:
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

    def parts(self) -> list[SchemePart]:
        return [
            SchemePart(
                format_rule(rule),
                say_condition(rule.tests),
                self.without(number) if len(self) > 1 else None,
            )
            for number, rule in enumerate(self.rules)
        ]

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
