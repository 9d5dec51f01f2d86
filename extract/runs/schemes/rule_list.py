"""What a rules file holds: ordered rules, a formula, or a formula with exceptions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ...data.corpus import Assignment, Corpus, InputsLike
from ...support.arrays import Bools, Ints
from ...support.errors import RoleRulesError
from ...tasks.task import Task
from ..features.catalogue import feature_named
from ..features.parsed import Parsed, parse
from .english import say, say_condition
from .formula import Formula
from .labels import ANY
from .language import Rule, Test
from .scheme import RoleScheme, SchemePart
from .text import format_formula, format_lines, format_rule

BAG_ROLE = "any"


@dataclass(frozen=True, repr=False)
class RuleList(RoleScheme):
    """The first rule that matches a word gives its role. If none does, the formula gives it.

    Without a formula, the last rule matches every word.
    """

    rules: tuple[Rule, ...]
    task: Task
    formula: Formula | None = None

    def __post_init__(self) -> None:
        if self.formula is None and (not self.rules or self.rules[-1].tests):
            raise RoleRulesError("a rule list must end with a default rule, which has no tests")

    @classmethod
    def of(cls, formula: Formula, task: Task, exceptions: Sequence[Rule] = ()) -> RuleList:
        if formula.factors:
            return cls(tuple(exceptions), task, formula)
        return cls((*exceptions, Rule(BAG_ROLE)), task)

    @property
    def conditional(self) -> tuple[Rule, ...]:
        """The rules that have tests. Before a formula, they are its exceptions."""
        return self.rules if self.formula else self.rules[:-1]

    @property
    def lines(self) -> list[str]:
        """Each rule as text, and then the formula. `fired` numbers them."""
        return [*map(format_rule, self.rules), *map(format_formula, filter(None, [self.formula]))]

    @property
    def is_outline(self) -> bool:
        return any(rule.headed for rule in self.rules)

    @property
    def needs_output(self) -> bool:
        return any(feature_named(name).reads_output for name in self.features())

    @property
    def traced_by(self) -> str:
        return (
            "interpreter"
            if self.task.interpreter or not self.task.tracing.by_network
            else "network"
        )

    @property
    def caveat(self) -> str:
        """What must be said wherever these rules are used."""
        if not self.needs_output:
            return ""
        return (
            "These roles depend on the output, so the input alone does not give them: each word "
            f"is swapped, and the {self.traced_by} shows where the output changes."
        )

    def __len__(self) -> int:
        """The number of rules. A formula counts once for each factor."""
        return len(self.rules) + (len(self.formula.factors) if self.formula else 0)

    def __str__(self) -> str:
        return "\n".join(format_lines(self.rules, self.formula))

    __repr__ = __str__

    @property
    def test_count(self) -> int:
        """A test with a set of values counts once for each."""
        return sum(len(test.values) for rule in self.rules for test in rule.tests)

    def size(self, parsed: Parsed) -> int:
        """The number of rules. One that takes its role from a feature counts once per role."""
        if not any(rule.from_feature for rule in self.rules):
            return len(self)
        fired = self.fired(parsed)
        return len(self) + sum(
            max(0, len(np.unique(parsed.column(rule.role).codes[fired == number])) - 1)
            for number, rule in enumerate(self.rules)
            if rule.from_feature
        )

    def features(self) -> list[str]:
        names = [test.feature for rule in self.rules for test in rule.tests]
        names += [rule.role for rule in self.rules if rule.from_feature]
        return list(dict.fromkeys(names + (self.formula.features if self.formula else [])))

    def parts(self) -> list[SchemePart]:
        """The rules, and then a formula's factors."""
        parts = [
            SchemePart(format_rule(rule), self._without(number) if len(self) > 1 else None, number)
            for number, rule in enumerate(self.rules)
        ]
        for factor in self.formula.parts() if self.formula else ():
            rest = RuleList.of(cast(Formula, factor.without), self.task, self.rules)
            parts.append(SchemePart(factor.text, rest, len(self.rules)))
        return parts

    def _without(self, number: int) -> RuleList:
        """Without its default, the rule before becomes the default."""
        rules = [*self.rules[:number], *self.rules[number + 1 :]]
        if self.formula is None:
            rules[-1] = replace(rules[-1], tests=(), headed=False)
        return replace(self, rules=tuple(rules))

    def reasons(self, parsed: Parsed) -> list[str]:
        def reason(word: int, number: int) -> str:
            if number < len(self.rules) or self.formula is None:
                return f"rule {number + 1:<3} {say_condition(self.rules[number].tests)}"
            return "; ".join(
                say(Test(f.feature, "=", (column.values[column.codes[word]],)))
                for f in self.formula.factors
                if (labels := f.column(parsed)).values[labels.codes[word]] != ANY
                and (column := parsed.column(f.feature))
            )

        return [reason(word, number) for word, number in enumerate(self.fired(parsed).tolist())]

    def fired(self, parsed: Parsed) -> Ints:
        """For each word, the index of the line that gives it its role."""
        fired = np.zeros(parsed.word_count, dtype=np.int32)
        waiting = np.ones(parsed.word_count, dtype=bool)
        outcomes: dict[Test, Bools] = {}
        for rule in self.conditional:
            matched = waiting.copy()
            for test in rule.tests:
                if test not in outcomes:
                    outcomes[test] = test.holds(parsed)
                matched &= outcomes[test]
            waiting ^= matched
            fired += waiting
        return fired

    def assign(self, inputs: Parsed | Corpus | InputsLike) -> Assignment:
        """Execute the rules. Where each word has a state, there is a row of roles for each."""
        parsed = inputs if isinstance(inputs, Parsed) else parse(self.task, inputs)
        for name in filter(parsed.looks_ahead, self.features()):
            raise RoleRulesError(
                f"the feature {name} depends on words after the host, which the states of this "
                "causal network cannot have seen"
            )
        if self.formula and not self.rules:
            return self.formula.assign(parsed)
        fired, numbers = self.fired(parsed), dict[str, int]()
        named = [
            0 if r.from_feature else numbers.setdefault(r.role, len(numbers)) for r in self.rules
        ]
        codes = np.array([*named, 0])[fired]
        given = {
            number: parsed.as_roles(parsed.column(rule.role))
            for number, rule in enumerate(self.rules)
            if rule.from_feature
        }
        if self.formula:
            given[len(self.rules)] = self.formula.assign(parsed)
        sums: dict[str, tuple[str, ...]] = {}
        for number, roles in given.items():
            renamed = np.array([numbers.setdefault(role, len(numbers)) for role in roles.roles])
            codes = np.where(fired == number, renamed[roles.codes], codes)
            sums.update(zip(roles.roles, roles.summands, strict=False))
        summands = tuple(sums.get(role, (role,)) for role in numbers) if sums else ()
        return Assignment(tuple(numbers), codes, parsed.offsets, summands)
