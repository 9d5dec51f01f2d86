"""What a rules file holds: ordered rules, a formula, or a formula with exceptions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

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
    """A role scheme in which the first rule that matches a word gives its role.

    If none matches, the formula gives it. Without a formula, the last rule matches every word.
    """

    rules: tuple[Rule, ...]
    task: Task
    formula: Formula | None = None

    def __post_init__(self) -> None:
        if self.formula is None and (not self.rules or self.rules[-1].tests):
            raise RoleRulesError("a rule list must end with a default rule, which has no tests")

    @classmethod
    def of(cls, formula: Formula, task: Task, exceptions: Sequence[Rule] = ()) -> RuleList:
        """Put exceptions before a formula. A formula with no factors becomes a default rule."""
        if formula.factors:
            return cls(tuple(exceptions), task, formula)
        return cls((*exceptions, Rule(BAG_ROLE)), task)

    @property
    def conditional(self) -> tuple[Rule, ...]:
        """The rules that have tests. Before a formula, they are its exceptions."""
        return self.rules if self.formula else self.rules[:-1]

    @property
    def lines(self) -> list[str]:
        """Each rule as text, and then the formula. `fired` gives indices into this."""
        lines = [format_rule(rule) for rule in self.rules]
        return [*lines, format_formula(self.formula)] if self.formula else lines

    @property
    def is_outline(self) -> bool:
        return any(rule.headed for rule in self.rules)

    @property
    def needs_output(self) -> bool:
        return any(feature_named(name).reads_output for name in self.features())

    @property
    def traced_by(self) -> str:
        """Whether features of the output get it from the "network" or the "interpreter"."""
        is_network = self.task.tracing.by_network and not self.task.interpreter
        return "network" if is_network else "interpreter"

    @property
    def caveat(self) -> str:
        """A warning to print with rules that depend on the output. Other rules have none."""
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
        """The number of tests. A test against a set counts once for each of the set's values."""
        return sum(len(test.values) for rule in self.rules for test in rule.tests)

    def size(self, parsed: Parsed) -> int:
        """Count as `len` does, but count a rule such as `role {position}` once per role given."""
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
        """List the rules and then the formula's factors, each with the scheme that lacks it."""
        parts = [
            SchemePart(format_rule(rule), self.without(number) if len(self) > 1 else None, number)
            for number, rule in enumerate(self.rules)
        ]
        if self.formula:
            for number, factor in enumerate(self.formula.factors):
                rest = RuleList.of(self.formula.without(number), self.task, self.rules)
                parts.append(SchemePart(factor.heading, rest, len(self.rules)))
        return parts

    def without(self, number: int) -> RuleList:
        """Drop one rule. If it was the default, the rule before it becomes the default."""
        rules = [*self.rules[:number], *self.rules[number + 1 :]]
        if self.formula is None:
            rules[-1] = replace(rules[-1], tests=(), headed=False)
        return replace(self, rules=tuple(rules))

    def renamed(self, old: str, new: str) -> RuleList:
        """Make the rules that give the role `old` give `new`."""
        rules = (replace(rule, role=new) if rule.role == old else rule for rule in self.rules)
        return replace(self, rules=tuple(rules))

    def reasons(self, parsed: Parsed) -> list[str]:
        def reason(word: int, number: int) -> str:
            if number < len(self.rules) or self.formula is None:
                return f"rule {number + 1:<3} {say_condition(self.rules[number].tests)}"
            statements = []
            for factor in self.formula.factors:
                labels = factor.column(parsed)
                if labels.values[labels.codes[word]] != ANY:
                    column = parsed.column(factor.feature)
                    value = column.values[column.codes[word]]
                    statements.append(say(Test(factor.feature, "=", (value,))))
            return "; ".join(statements)

        return [reason(word, number) for word, number in enumerate(self.fired(parsed).tolist())]

    def fired(self, parsed: Parsed) -> Ints:
        """Return for each word [words] the index of the line that gives it its role."""
        fired = np.zeros(parsed.word_count, dtype=np.int32)
        unmatched = np.ones(parsed.word_count, dtype=bool)
        outcomes: dict[Test, Bools] = {}
        for rule in self.conditional:
            matched = unmatched.copy()
            for test in rule.tests:
                if test not in outcomes:
                    outcomes[test] = test.holds(parsed)
                matched &= outcomes[test]
            unmatched &= ~matched
            fired += unmatched  # A word that no rule has taken yet moves on to the next line.
        return fired

    def assign(self, inputs: Parsed | Corpus | InputsLike) -> Assignment:
        """Execute the rules. Where each word has a state, there is a row of roles for each."""
        parsed = inputs if isinstance(inputs, Parsed) else parse(self.task, inputs)
        for name in self.features():
            if parsed.looks_ahead(name):
                raise RoleRulesError(
                    f"the feature {name} depends on words after the host, which the states of "
                    "this causal network cannot have seen"
                )
        if self.formula and not self.rules:
            return self.formula.assign(parsed)
        fired = self.fired(parsed)
        code_of: dict[str, int] = {}  # By role.
        fixed_codes = np.zeros(len(self.rules) + 1, dtype=int)  # For lines that name one role.
        varying: dict[int, Assignment] = {}  # For lines whose role depends on the word.
        for number, rule in enumerate(self.rules):
            if rule.from_feature:
                varying[number] = parsed.as_roles(parsed.column(rule.role))
            else:
                fixed_codes[number] = code_of.setdefault(rule.role, len(code_of))
        if self.formula:
            varying[len(self.rules)] = self.formula.assign(parsed)
        codes = fixed_codes[fired]
        summands_of: dict[str, tuple[str, ...]] = {}
        for number, roles in varying.items():  # Each numbers its roles in its own way.
            recoded = np.array([code_of.setdefault(role, len(code_of)) for role in roles.roles])
            codes = np.where(fired == number, recoded[roles.codes], codes)
            summands_of.update(zip(roles.roles, roles.summands, strict=False))
        summands = tuple(summands_of.get(role, (role,)) for role in code_of) if summands_of else ()
        return Assignment(tuple(code_of), codes, parsed.offsets, summands)
