"""A rule list while it is searched for: what it costs, and the edits that need no search."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...schemes.language import Rule
from .candidates import Candidate
from .conjunctions import fewest_tests
from .problem import Bits, Problem


class Entry(NamedTuple):
    role: int  # A row of the problem's `labels`.
    tests: tuple[int, ...]  # Rows of its `tests`, which a word must all pass.


class Prices(NamedTuple):
    """A list's prices, in units of one wrong word. The first `budget` errors are nearly free."""

    rule: float
    budget: int
    max_rules: int
    max_tests: int | None = None  # In one rule.

    @property
    def test(self) -> float:
        return self.rule / 50


class Listing:
    """A rule list that ends in a default, with its cost. Sets of groups are [entries, blocks]."""

    def __init__(
        self, entries: Sequence[Entry], problem: Problem, prices: Prices, passed: Bits | None = None
    ) -> None:
        self.entries = list(entries)
        self.problem = problem
        self.prices = prices
        if passed is None:
            passed = np.array([problem.passing(entry.tests) for entry in entries])
        self.passed = passed  # The groups that pass each entry's tests.
        self.of_role = problem.labels[[entry.role for entry in entries]]  # Those with its role.
        self.reach = np.empty_like(passed)  # Those that get as far as it.
        self.reach[0] = problem.everything
        self.reach[1:] = problem.everything & ~np.bitwise_or.accumulate(passed[:-1])
        self.fired = self.reach & passed  # Those that it labels.
        self.wrong: Bits = np.bitwise_or.reduce(self.fired & ~self.of_role)  # [blocks]
        self.errors = problem.unavoidable + problem.count(self.wrong)
        tests = float(problem.costs[[test for entry in entries for test in entry.tests]].sum())
        # Errors within the budget only break ties: together they cost under a tenth of a test.
        in_budget = min(self.errors, prices.budget) / (prices.budget + 1) * prices.test / 10
        over_budget = max(0, self.errors - prices.budget)
        self.cost = over_budget + in_budget + prices.rule * len(entries) + prices.test * tests

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def right_from(self) -> Bits:
        """The groups that would be labelled rightly if the list began at each entry."""
        right = self.passed & self.of_role
        for position in range(len(self) - 2, -1, -1):
            right[position] |= right[position + 1] & ~self.passed[position]
        return right

    def at_stake(self, role: int, position: int, rest: int) -> tuple[Bits, Bits]:
        """Return the groups that a rule would mend, and those that it would spoil, by passing them.

        The rule gives `role` and stands at `position`. The entries from `rest` on follow it.
        """
        reach, right = self.reach[position], self.right_from[rest]
        of_role = self.problem.labels[role]
        return reach & of_role & ~right, reach & ~of_role & right

    def edited(self, start: int, stop: int, *entries: Entry) -> Listing:
        """Return the list with these entries in place of those from `start` up to `stop`."""
        new = [self.problem.passing(entry.tests)[None] for entry in entries]
        passed = np.concatenate([self.passed[:start], *new, self.passed[stop:]])
        changed = [*self.entries[:start], *entries, *self.entries[stop:]]
        return Listing(changed, self.problem, self.prices, passed)

    def replaced_if_cheaper(self, position: int, entry: Entry) -> Listing:
        """Return the list with `entry` in place of the one at `position`, if that costs less."""
        if entry == self.entries[position]:
            return self
        return self.or_cheaper(self.edited(position, position + 1, entry))

    def or_cheaper(self, other: Listing) -> Listing:
        return other if other.cost < self.cost - 1e-9 else self

    def pruned(self) -> Listing:
        """Drop rules that do not pay for themselves or exceed the limit, the least useful first."""
        listing = self
        while len(listing) > 1:
            shorter = listing.shortened()
            if shorter.cost >= listing.cost and len(listing) <= self.prices.max_rules:
                break
            listing = shorter
        return listing

    def shortened(self) -> Listing:
        """Return the list without the rule whose loss would make the fewest words wrong."""
        fired = self.fired[:-1]
        right_with = self.problem.weigh(fired & self.of_role[:-1])
        right_without = self.problem.weigh(fired & self.right_from[1:])
        position = int((right_with - right_without).argmin())
        return self.edited(position, position + 1)

    def polished(self) -> Listing:
        """Give each rule the fewest and most natural tests that leave no word worse off."""
        listing = self
        for position, (role, _) in enumerate(self.entries[:-1]):
            wanted, unwanted = listing.at_stake(role, position, position + 1)
            passed = listing.passed[position]
            tests = fewest_tests(self.problem, wanted & passed, unwanted & ~passed)
            if tests is not None:
                entry = Entry(role, tests[: self.prices.max_tests])
                listing = listing.replaced_if_cheaper(position, entry)
        listing = listing.pruned()
        return self if listing is self else listing.polished()

    def rules(self, candidates: Sequence[Candidate], roles: Sequence[str]) -> list[Rule]:
        """Turn the entries into rules, up to the first without tests, which no word gets past."""
        last = [entry.tests for entry in self.entries].index(())
        return [
            Rule(roles[role], tuple(candidates[test].test for test in sorted(tests)))
            for role, tests in self.entries[: last + 1]
        ]
