"""Find one rule's tests: by beam search for the best, or by set cover for the fewest."""

from __future__ import annotations

import numpy as np

from ....support.arrays import Floats
from ....support.set_cover import cheapest_cover
from .problem import Bits, Problem, unpack

_BEAM = 4


class BeamSearch:
    """`work` counts the blocks looked at. Searches stop by it, not by the clock, so they repeat."""

    def __init__(
        self, problem: Problem, test_price: float, max_tests: int, random: np.random.Generator
    ) -> None:
        self.problem, self.max_tests, self.random = problem, max_tests, random
        self.prices = (test_price * problem.costs).astype(np.float32)
        self.work = 0

    def best(self, wanted: Bits, unwanted: Bits) -> tuple[int, ...]:
        """The tests that pass the most wanted words, less the unwanted ones and their price."""
        problem = self.problem
        total, against = float(problem.weigh(wanted)), float(problem.weigh(unwanted))
        best: tuple[int, ...] = ()
        best_value, chance = total - against, total / (total + against or 1)
        # How far the beam prefers coverage to purity. Varying it lets repeats find other rules.
        coverage = self.random.uniform(0.7, 1.3)
        beam = [(best, wanted, unwanted)]
        for size in range(1, self.max_tests + 1):
            # These are [beam, tests]: each member of the beam, with each further test.
            gained = np.array([self._weigh_each(groups) for _, groups, _ in beam])
            lost = np.array([self._weigh_each(groups) for _, _, groups in beam])
            spent = np.array([[sum(self.prices[test] for test in tests)] for tests, _, _ in beam])
            ceiling = gained - spent - self.prices
            member, test = divmod(int((ceiling - lost).argmax()), len(self.prices))
            if (value := ceiling[member, test] - lost[member, test]) > best_value:
                best, best_value = (*beam[member][0], test), value
            if size == self.max_tests:
                break
            before = problem.weigh(np.array([groups for _, _, groups in beam]))[:, None]
            narrows = (lost > 0) & (lost < before - 0.5)
            if not len(hopeful := np.flatnonzero((ceiling > max(best_value, 0)) & narrows)):
                break
            gained, lost = gained.ravel()[hopeful], lost.ravel()[hopeful]
            promise = gained**coverage * np.log(gained / (gained + lost) / chance)
            chosen: dict[tuple[float, float], int] = {}  # One of those that do alike.
            for index in np.argsort(-promise, kind="stable")[: 4 * _BEAM].tolist():
                chosen.setdefault((gained[index], lost[index]), int(hopeful[index]))
            steps = [divmod(flat, len(self.prices)) for flat in list(chosen.values())[:_BEAM]]
            beam = [
                ((*beam[m][0], t), beam[m][1] & problem.tests[t], beam[m][2] & problem.tests[t])
                for m, t in steps
            ]
        return tuple(sorted(best))

    def _weigh_each(self, groups: Bits) -> Floats:
        """How many of these groups' words pass each test."""
        blocks = groups.nonzero()[0]
        self.work += (len(blocks) + 40) * len(self.prices)  # A call costs as much as 40 blocks.
        counts = np.bitwise_count(self.problem.by_block[blocks] & groups[blocks, None])
        weights: Floats = self.problem.block_weights[blocks] @ counts.astype(np.float32)
        return weights


def fewest_tests(problem: Problem, keep: Bits, exclude: Bits) -> tuple[int, ...] | None:
    """The cheapest tests that pass all of `keep` and none of `exclude`, or None if none do."""
    usable = np.flatnonzero(~(keep & ~problem.tests).any(axis=1))
    if (problem.passing(usable.tolist()) & exclude).any():
        return None
    costs = problem.costs[usable] + 1e-6 * np.arange(len(usable))
    rejects = ~unpack(problem.tests[usable])[:, unpack(exclude)].T  # [groups, usable tests]
    # Start from the groups that fewest tests reject, and add those that the answer lets through.
    order = np.argsort(rejects.sum(axis=1), kind="stable")
    active = order[:0]
    chosen = np.zeros(len(usable), dtype=bool)
    while len(missed := order[~rejects[:, chosen][order].any(axis=1)]):
        active = np.concatenate([active, missed[:20], missed[:: len(missed) // 20 + 1]])
        if (taken := cheapest_cover(costs, np.unique(rejects[active], axis=0))) is None:
            return None
        chosen = taken
    return tuple(usable[chosen].tolist())
