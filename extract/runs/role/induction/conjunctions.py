"""Find one rule's tests: by beam search for the best, or by set cover for the fewest."""

from typing import NamedTuple

import numpy as np

from ....support.arrays import Floats
from ....support.set_cover import cheapest_cover
from .problem import Bits, Problem, unpack

_BEAM = 4  # A wider beam finds better rules, and leaves work for fewer searches.


class _Draft(NamedTuple):
    """A rule in the making, with the wanted and the unwanted groups that pass its tests."""

    tests: tuple[int, ...]
    wanted: Bits
    unwanted: Bits


class BeamSearch:
    """Grows rules test by test. Callers stop by its `work`, not by the clock, so runs repeat."""

    def __init__(
        self, problem: Problem, test_price: float, max_tests: int, random: np.random.Generator
    ) -> None:
        self.problem = problem
        self.max_tests = max_tests
        self.random = random
        self.prices = (test_price * problem.costs).astype(np.float32)
        self.work = 0  # Blocks looked at, times tests.

    def best(self, wanted: Bits, unwanted: Bits) -> tuple[int, ...]:
        """Find the tests that maximise: wanted words passed − unwanted ones − the tests' price."""
        problem = self.problem
        all_wanted, all_unwanted = float(problem.weigh(wanted)), float(problem.weigh(unwanted))
        best: tuple[int, ...] = ()
        best_value = all_wanted - all_unwanted
        chance = all_wanted / (all_wanted + all_unwanted or 1)
        # How far the beam prefers coverage to purity. Varying it lets repeats find other rules.
        coverage = self.random.uniform(0.7, 1.3)
        beam = [_Draft((), wanted, unwanted)]
        for size in range(1, self.max_tests + 1):
            # These are [beam, tests]: each member of the beam, with each further test.
            gained = np.array([self._weigh_each(draft.wanted) for draft in beam])
            lost = np.array([self._weigh_each(draft.unwanted) for draft in beam])
            spent = np.array([[sum(self.prices[test] for test in draft.tests)] for draft in beam])
            ceiling = gained - spent - self.prices  # If later tests kept out all that is unwanted.
            member, test = divmod(int((ceiling - lost).argmax()), len(self.prices))
            value = ceiling[member, test] - lost[member, test]
            if value > best_value:
                best = (*beam[member].tests, test)
                best_value = value
            if size == self.max_tests:
                break
            before = problem.weigh(np.array([draft.unwanted for draft in beam]))[:, None]
            # A draft is worth extending if its new test rejects some unwanted words, but not all.
            narrows = (lost > 0) & (lost < before - 0.5)
            hopeful = np.flatnonzero((ceiling > max(best_value, 0)) & narrows)
            if len(hopeful) == 0:
                break
            gained, lost = gained.ravel()[hopeful], lost.ravel()[hopeful]
            promise = gained**coverage * np.log(gained / (gained + lost) / chance)  # As in FOIL.
            chosen: dict[tuple[float, float], int] = {}  # One draft for each (gained, lost).
            for index in np.argsort(-promise, kind="stable")[: 4 * _BEAM].tolist():
                chosen.setdefault((gained[index], lost[index]), int(hopeful[index]))
            steps = [divmod(flat, len(self.prices)) for flat in list(chosen.values())[:_BEAM]]
            beam = [self._with_test(beam[member], test) for member, test in steps]
        return tuple(sorted(best))

    def _with_test(self, draft: _Draft, test: int) -> _Draft:
        passed = self.problem.tests[test]
        return _Draft((*draft.tests, test), draft.wanted & passed, draft.unwanted & passed)

    def _weigh_each(self, groups: Bits) -> Floats:
        """Estimate how many of these groups' words pass each test [tests]."""
        blocks = groups.nonzero()[0]
        self.work += (len(blocks) + 40) * len(self.prices)  # A call costs as much as 40 blocks.
        counts = np.bitwise_count(self.problem.by_block[blocks] & groups[blocks, None])
        weights: Floats = self.problem.block_weights[blocks] @ counts.astype(np.float32)
        return weights


def fewest_tests(problem: Problem, keep: Bits, exclude: Bits) -> tuple[int, ...] | None:
    """Find the cheapest tests that pass all of `keep` and none of `exclude`. None if none do."""
    usable = np.flatnonzero(~(keep & ~problem.tests).any(axis=1))
    if (problem.passing(usable.tolist()) & exclude).any():
        return None
    costs = problem.costs[usable] + 1e-6 * np.arange(len(usable))  # Earlier tests win ties.
    rejects = unpack(~problem.tests[usable]).compress(unpack(exclude), axis=1).T  # [groups, tests]
    # Every excluded group needs a test that rejects it. Solve this set cover for a few groups, the
    # hardest first, and add groups that the solution still lets through until there are none.
    order = np.argsort(rejects.sum(axis=1), kind="stable")
    active = order[:0]
    chosen = np.zeros(len(usable), dtype=bool)
    while True:
        missed = order[~rejects[:, chosen][order].any(axis=1)]
        if len(missed) == 0:
            return tuple(usable[chosen].tolist())
        active = np.concatenate([active, missed[:20], missed[:: len(missed) // 20 + 1]])
        cover = cheapest_cover(costs, np.unique(rejects[active], axis=0))
        if cover is None:
            return None
        chosen = cover
