"""Search for a short ordered rule list: damage it, repair it, and keep what is better."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...schemes.language import Rule
from ...schemes.rule_list import RuleList
from ...tasks.task import Task
from .candidates import Candidate
from .conjunctions import MAX_TESTS, BeamSearch, fewest_tests
from .problem import Bits, Problem

_HOPELESS = 0.05
_FRESH_STARTS = 4  # While patience runs out, the search starts afresh this often.
_DAMAGE_CHANCES = {
    "merge": 0.2,
    "drop a test": 0.2,
    "move": 0.2,
    "drop a role": 0.15,
    "new default": 0.05,
    "drop some rules": 0.1,
    "new rule": 0.1,
}


class Entry(NamedTuple):
    role: int
    tests: tuple[int, ...]
    rows: Bits


@dataclass(frozen=True)
class Prices:
    """What a list costs, counted in wrongly labelled words. The first `budget` are nearly free."""

    rule: float
    budget: int
    max_rules: int
    max_tests: int | None = None  # In one rule.

    @property
    def test(self) -> float:
        return min(self.rule, 10.0) / 50


class Listing:
    """An ordered list whose last entry is the default, with what each position sees."""

    def __init__(self, entries: Sequence[Entry], problem: Problem, prices: Prices) -> None:
        self.entries, self.problem, self.prices = list(entries), problem, prices
        self.rows = np.stack([entry.rows for entry in entries])
        self.own = problem.labels[[entry.role for entry in entries]]
        self.reach = np.empty_like(self.rows)  # The rows that get as far as each position.
        self.reach[0] = problem.everything
        self.reach[1:] = problem.everything & ~np.bitwise_or.accumulate(self.rows[:-1])
        self.fired = self.reach & self.rows
        self.wrong: Bits = np.bitwise_or.reduce(self.fired & ~self.own)

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def right_from(self) -> Bits:
        """The rows that would be labelled rightly if the list began at each position."""
        right = self.rows & self.own
        for position in range(len(self) - 2, -1, -1):
            right[position] |= right[position + 1] & ~self.rows[position]
        return right

    @cached_property
    def errors(self) -> int:
        return self.problem.unavoidable + (
            self.problem.count(self.wrong) if self.wrong.any() else 0
        )

    @property
    def is_hopeless(self) -> bool:
        """Whether it is so far from exact that small differences between lists do not matter."""
        return self.errors > _HOPELESS * self.problem.count(self.problem.everything)

    @cached_property
    def cost(self) -> float:
        prices = self.prices
        tests = float(self.problem.costs[[t for entry in self.entries for t in entry.tests]].sum())
        spent = min(self.errors, prices.budget) / (prices.budget + 1) * prices.test / 10
        excess = max(0, self.errors - prices.budget)
        return excess + spent + prices.rule * len(self) + prices.test * tests

    def as_rules(self, found: Sequence[Candidate], roles: Sequence[str], task: Task) -> RuleList:
        rules = []
        for entry in self.entries:
            rules.append(Rule(roles[entry.role], tuple(found[n].test for n in sorted(entry.tests))))
            if not entry.tests:
                break
        return RuleList(tuple(rules), task)

    def edited(self, start: int, stop: int, *entries: Entry) -> Listing:
        changed = [*self.entries[:start], *entries, *self.entries[stop:]]
        return Listing(changed, self.problem, self.prices)


class Search:
    def __init__(self, problem: Problem, prices: Prices, seed: int) -> None:
        self.problem, self.prices = problem, prices
        self.random = np.random.default_rng(seed)
        self.beam = BeamSearch(problem, prices.test, prices.max_tests or MAX_TESTS)
        self._searched: set[bytes] = set()

    def entry(self, role: int, tests: Sequence[int]) -> Entry:
        tests = tests[: self.prices.max_tests]
        return Entry(role, tuple(tests), self.problem.passing(tests))

    def adopt(self, listing: Listing) -> Listing:
        """The same rules, under this search's problem and prices."""
        entries = [self.entry(entry.role, entry.tests) for entry in listing.entries]
        return Listing(entries, self.problem, self.prices)

    def from_pool(self, pool: Sequence[tuple[int, ...]]) -> Listing:
        """Start from the commonest role, and put the most useful candidate on top, repeatedly."""
        problem = self.problem
        default = self.entry(int(problem.weigh(problem.labels).argmax()), ())
        listing = Listing([default], problem, self.prices)
        pool = [tests for tests in pool if len(tests) <= (self.prices.max_tests or len(tests))]
        if not pool:
            return listing
        rows = np.stack([problem.passing(tests) for tests in pool])
        held = np.stack([problem.weigh(rows & label) for label in problem.labels], axis=1)
        while len(listing) < self.prices.max_rules:
            best = int((held.max(axis=1) - problem.weigh(rows & ~listing.wrong)).argmax())
            longer = listing.edited(0, 0, self.entry(int(held[best].argmax()), pool[best]))
            if longer.cost >= listing.cost:
                break
            listing = longer
        return listing

    def improve(self, listing: Listing, work: float, patience: int) -> Listing:
        """Stop when the work is spent, or after `patience` tries without a better list."""
        if not len(self.problem.tests):
            return listing
        best = current = self._descend(listing, thorough=True)
        waited = 0
        while self.beam.work < work and waited < patience and len(current) > 1:
            trial = self._descend(self._damage(self._shuffle(current)), thorough=False)
            if trial.cost < current.cost - 3 * self.prices.test * math.log(self.random.random()):
                current = trial
            waited += 1
            if waited % (patience // _FRESH_STARTS + 1) == 0:
                role = int(self.random.integers(len(self.problem.labels)))
                fresh = Listing([self.entry(role, ())], self.problem, self.prices)
                self._searched.clear()
                current = trial = self._descend(fresh, thorough=True)
                current = current if len(current) > 1 else best
            if trial.cost < best.cost:
                waited = 0 if best.cost - trial.cost > self.prices.rule / 4 else waited
                best = trial
        return best

    def polish(self, listing: Listing) -> Listing:
        """Give each rule the fewest and most natural tests that leave no word worse off."""
        while True:
            before = listing.cost
            for position in range(len(listing) - 1):
                entry = listing.entries[position]
                wanted, unwanted = self._mended_and_spoiled(
                    listing, position, entry.role, position + 1
                )
                tests = fewest_tests(self.problem, wanted & entry.rows, unwanted & ~entry.rows)
                if tests is not None:
                    trial = listing.edited(position, position + 1, self.entry(entry.role, tests))
                    listing = _cheaper(listing, trial)
            listing = self.prune(listing)
            if listing.cost > before - 1e-9:
                return listing

    def _mended_and_spoiled(
        self, listing: Listing, position: int, role: int, rest: int
    ) -> tuple[Bits, Bits]:
        """The rows that a rule here would mend, and would spoil, given the list from `rest` on."""
        reach, right, own = (
            listing.reach[position],
            listing.right_from[rest],
            self.problem.labels[role],
        )
        return reach & own & ~right, reach & ~own & right

    def _descend(self, listing: Listing, *, thorough: bool) -> Listing:
        while True:
            before = listing.cost
            listing = self.prune(self._search_each_rule(listing, thorough))
            listing = self.prune(self._insert(listing))
            if listing.cost > before - 1e-9:
                return listing

    def _search_each_rule(self, listing: Listing, thorough: bool) -> Listing:
        """Search anew, in its place, each rule that could mend an error, or every rule."""
        could_take = (listing.reach & listing.own)[:-1]
        could_leave = listing.fired[:-1] & listing.right_from[1:]
        could_mend = (listing.wrong & (could_take | could_leave)).any(axis=1)
        for position in self.random.permutation(np.flatnonzero(could_mend | thorough)).tolist():
            role = listing.entries[position].role
            wanted, unwanted = self._mended_and_spoiled(listing, position, role, position + 1)
            key = wanted.tobytes() + unwanted.tobytes()
            if wanted.any() and key not in self._searched:
                self._searched.add(key)
                entry = self.entry(role, self.beam.best(wanted, unwanted, self.random))
                listing = _cheaper(listing, listing.edited(position, position + 1, entry))
        role = int(self.problem.weigh(listing.fired[-1] & self.problem.labels).argmax())
        if role != listing.entries[-1].role:
            listing = _cheaper(
                listing, listing.edited(len(listing) - 1, len(listing), self.entry(role, ()))
            )
        return listing

    def _insert(self, listing: Listing) -> Listing:
        """Add a rule for one of the roles with the most errors, wherever it does most good."""
        problem = self.problem
        if len(listing) >= self.prices.max_rules:
            return listing
        missing = problem.weigh(listing.wrong & problem.labels)
        order = np.argsort(-missing * self.random.uniform(0.3, 1, len(missing)))
        for role in order[missing[order] > self.prices.rule][:4].tolist():
            lost = problem.weigh(listing.fired & (listing.wrong & problem.labels[role]))
            places = {int(np.flatnonzero(lost)[0]), int(lost.argmax())}
            best = listing
            for position in sorted(places):
                wanted, unwanted = self._mended_and_spoiled(listing, position, role, position)
                entry = self.entry(role, self.beam.best(wanted, unwanted, self.random))
                best = _cheaper(best, self._place(listing, entry))
            if best is not listing:
                return best
        return listing

    def _place(self, listing: Listing, entry: Entry) -> Listing:
        """Insert a rule at one of the positions where it leaves the fewest errors."""
        own = entry.rows & self.problem.labels[entry.role]
        effect = self.problem.weigh(listing.fired & own) - self.problem.weigh(
            listing.fired & listing.own & entry.rows
        )
        gains = np.cumsum(effect[::-1])[::-1]
        position = int(self.random.choice(np.flatnonzero(gains > gains.max() - 0.25)))
        return listing.edited(position, position, entry)

    def prune(self, listing: Listing) -> Listing:
        """Drop rules that do not pay for themselves, the least useful first."""
        while len(listing) > 1:
            fired = listing.fired[:-1]
            worth = self.problem.weigh(fired & listing.own[:-1]) - self.problem.weigh(
                fired & listing.right_from[1:]
            )
            position = int(worth.argmin())
            shorter = listing.edited(position, position + 1)
            if shorter.cost >= listing.cost and len(listing) <= self.prices.max_rules:
                break
            listing = shorter
        return listing

    def _shuffle(self, listing: Listing) -> Listing:
        """Move a few rules at no loss, which changes what the others have to keep out."""
        for position in self.random.integers(len(listing) - 1, size=4).tolist():
            listing = self._place(listing.edited(position, position + 1), listing.entries[position])
        return listing

    def _damage(self, listing: Listing) -> Listing:
        """Damage the list in a way whose repair may turn out shorter."""
        self._searched.clear()
        position, last = self._any_rule(listing), len(listing) - 1
        entry = listing.entries[position]
        damage = self.random.choice(list(_DAMAGE_CHANCES), p=list(_DAMAGE_CHANCES.values()))
        twins = [n for n in range(last) if listing.entries[n].role == entry.role and n != position]
        if damage == "merge" and twins:
            return self._merge(listing, position, int(self.random.choice(twins)))
        if damage == "drop a test" and entry.tests:
            tests = list(entry.tests)
            del tests[self.random.integers(len(tests))]
            return listing.edited(position, position + 1, self.entry(entry.role, tests))
        if damage == "move":
            place = self._any_rule(listing)
            return listing.edited(position, position + 1).edited(place, place, entry)
        if damage == "drop a role":
            return listing.edited(
                0, last, *(e for e in listing.entries[:-1] if e.role != entry.role)
            )
        if damage == "new rule":
            return self._with_new_rule(listing, int(self.random.integers(len(self.problem.labels))))
        if damage == "new default":
            return listing.edited(last, last + 1, self.entry(entry.role, ()))
        for _ in range(min(int(self.random.integers(1, 4)), last)):
            position = self._any_rule(listing)
            listing = listing.edited(position, position + 1)
        return listing

    def _with_new_rule(self, listing: Listing, role: int) -> Listing:
        """Add a rule for a random half of a role's rows, and drop some other rule."""
        place = self._any_rule(listing)
        own, reach = self.problem.labels[role], listing.reach[place]
        half = self.random.integers(2**64, size=len(own), dtype=np.uint64)
        entry = self.entry(role, self.beam.best(reach & own & half, reach & ~own, self.random))
        dropped = self._any_rule(listing)
        return listing.edited(dropped, dropped + 1).edited(place, place, entry)

    def _merge(self, listing: Listing, one: int, other: int) -> Listing:
        """Two rules of a role become one, with those of their tests that all their rows pass."""
        rows = (listing.fired[one] | listing.fired[other]) & listing.own[one]
        tests = sorted({*listing.entries[one].tests, *listing.entries[other].tests})
        kept = [test for test in tests if not (rows & ~self.problem.tests[test]).any()]
        first, second = sorted((one, other))
        shorter = listing.edited(second, second + 1).edited(first, first + 1)
        place = int(self.random.integers(first, len(shorter)))
        return shorter.edited(place, place, self.entry(listing.entries[one].role, kept))

    def _any_rule(self, listing: Listing) -> int:
        return int(self.random.integers(len(listing) - 1))


def _cheaper(listing: Listing, other: Listing) -> Listing:
    return other if other.cost < listing.cost - 1e-9 else listing
