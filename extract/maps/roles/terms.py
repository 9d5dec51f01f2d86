"""The terms of a site's formula: which of a prompt's words it holds, and bound to what.

A formula is a sum of terms. A term has a vector for each pair of a word and a role.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

from ..prompts.prompt import Prompt
from ..variables import Groups, Rule, Variable, bound

Binding = tuple[str | None, str]  # A word and its role. A term that holds no word has None.
Sum = tuple["Term", ...]  # A formula.


@dataclass(frozen=True)
class Term:
    """A term holds the words of some `slots`. Their roles come from `rules` and `factors`.

    The words of one of the `groups` share their vectors. With `knots`, the words are numbers whose
    vectors lie near a curve. A term with no slots holds only a role.
    """

    slots: tuple[str, ...]
    factors: tuple[Variable, ...] = ()
    rules: tuple[Rule, ...] = ()
    groups: Groups = ()
    knots: int = 0

    @property
    def binds(self) -> bool:
        return bool(self.slots and (self.factors or self.rules))

    @property
    def joins(self) -> bool:
        """Whether it is a table over several things, and so must beat the sum of those."""
        return self.binds or any(factor.is_joint for factor in self.factors)

    @cached_property
    def size(self) -> float:
        """A word or a variable counts 1. A list, a factor and each role of a word count a half."""
        if not self.slots:  # A joint variable must cost more than the two words that it replaces.
            return sum(2.5 if factor.is_joint else 1 for factor in self.factors)
        roles = prod(factor.values for factor in self.factors) * (len(self.rules) or 1)
        halves = len(self.factors) + (roles if self.binds else 0)
        if len(self.slots) > 1:
            halves += 1
        further_tests = [rule for rule in self.rules[1:] if rule.variable]
        return 1 + halves / 2 + 0.75 * len(further_tests)  # A term of its own is plainer than one.

    @property
    def slots_read(self) -> set[str]:
        """The slots whose words pick its vectors, as fillers or as roles."""
        by_word = (f for f in self.factors if f.kind in ("word", "group") or f.is_joint)
        return {*self.slots, *(slot for factor in by_word for slot in factor.of)}

    @property
    def slots_tested(self) -> list[str]:
        """The slots that it reads, and those whose labels or attributes pick its vectors."""
        given = (factor.of[0] for factor in self.factors if factor.is_of_one_word)
        return sorted({*self.slots_read, *given})

    def without_binding(self, slot: str) -> "Term":
        """Give as much of one of the `slots_tested` as the term reads, by itself."""
        if slot in self.slots:
            return Term((slot,), groups=self.groups)
        factor = next(factor for factor in self.factors if slot in factor.of)
        return Term((), (factor,)) if factor.is_of_one_word else Term((slot,), groups=factor.groups)

    @property
    def all_groups(self) -> list[tuple[tuple[str, ...], Groups]]:
        """The groups of its own words and of those that are roles, each with their slots."""
        every = [(self.slots, self.groups), *((f.of, f.groups) for f in self.factors)]
        return [(slots, groups) for slots, groups in every if groups]

    def filler(self, slots: str) -> str:
        """Write what picks the filler's vector, for some slots' names."""
        if self.knots:
            return f"curve({slots}, knots = {self.knots})"
        return f"{'group' if self.groups else 'word'}({slots})"

    @property
    def role_parts(self) -> list[str]:
        rules = [f"[{', '.join(map(str, self.rules))}]"] if self.rules else []
        return [*rules, *map(str, self.factors)]

    def __str__(self) -> str:
        fillers = [self.filler(", ".join(self.slots))] if self.slots else []
        return " * ".join([*fillers, *self.role_parts])

    def rule_of(self, role: str) -> Rule | None:
        """Find the rule that gave a role."""
        return next((rule for rule in self.rules if f"{role}·".startswith(f"{rule}·")), None)

    @cached_property
    def _first_of_group(self) -> dict[str | None, str]:
        return {word: group[0] for group in self.groups for word in group}

    def bindings(self, prompt: Prompt, position: str) -> list[Binding]:
        """List the (word, role) pairs in a prompt. A group's first word stands for the group."""
        pairs = bound(self.slots, self.rules, self.factors, prompt.scene(position))
        if not self.groups:
            return pairs
        return [(self._first_of_group.get(word, word), role) for word, role in pairs]


def size_of(terms: Sequence[Term]) -> float:
    """Measure how hard a formula is to read. word(a) is 1, and word(a, b) * [x, other] is 2.5.

    If any slot is in two terms, that counts 1 more, since the reader must relate them.
    """
    slots = [slot for term in terms for slot in term.slots]
    size = sum(term.size for term in terms)
    return size + 1 if len(slots) > len(set(slots)) else size


def formula_text(terms: Sequence[Term]) -> str:
    return " + ".join(map(str, terms))
