"""Find one rule's tests: by beam search for the best, or by set cover for the fewest."""

from __future__ import annotations

import numpy as np

from ...support.arrays import Floats
from ...support.set_cover import cheapest_cover
from .problem import Bits, Problem, unpack

MAX_TESTS = 7
_BEAM = 4


class BeamSearch:
    """`work` counts the blocks looked at. Searches stop by it, not by the clock, so they repeat."""

    def __init__(self, problem: Problem, test_price: float, max_tests: int = MAX_TESTS) -> None:
        self.problem, self.max_tests = problem, max_tests
        self.prices = (test_price * problem.costs).astype(np.float32)
        self.by_block = np.ascontiguousarray(problem.tests.T)
        self.work = 0

    def best(self, wanted: Bits, unwanted: Bits, random: np.random.Generator) -> tuple[int, ...]:
        """The tests that pass the most wanted weight, less unwanted weight and their price."""
        problem = self.problem
        total, against = float(problem.weigh(wanted)), float(problem.weigh(unwanted))
        best: tuple[int, ...] = ()
        best_value = total - against
        beam = [(best, wanted, unwanted)]
        # How far the beam trades coverage for purity. Varying it lets repeats find other rules.
        start = total / (total + against or 1)
        purity = random.uniform(0.7, 1.3)
        for _ in range(self.max_tests):
            gained = np.stack([self._weigh_each(rows) for _, rows, _ in beam])
            lost = np.stack([self._weigh_each(rows) for _, _, rows in beam])
            spent = np.array([self.prices[list(tests)].sum() for tests, _, _ in beam])[:, None]
            ceiling = gained - spent - self.prices
            member, test = divmod(int((ceiling - lost).argmax()), len(self.prices))
            if (value := ceiling[member, test] - lost[member, test]) > best_value:
                best, best_value = (*beam[member][0], test), value
            before = np.array([problem.weigh(rows) for _, _, rows in beam])[:, None]
            narrows = (lost > 0) & (lost < before - 0.5)
            hopeful = np.flatnonzero((ceiling > max(best_value, 0)) & narrows)
            if not len(hopeful):
                break
            gained, lost = gained.ravel()[hopeful], lost.ravel()[hopeful]
            promise = gained**purity * np.log(gained / (gained + lost) / start)
            chosen: dict[tuple[float, float], int] = {}
            for index in np.argsort(-promise, kind="stable")[: 4 * _BEAM].tolist():
                chosen.setdefault((gained[index], lost[index]), int(hopeful[index]))
            steps = [divmod(flat, len(self.prices)) for flat in list(chosen.values())[:_BEAM]]
            beam = [
                ((*beam[m][0], t), beam[m][1] & problem.tests[t], beam[m][2] & problem.tests[t])
                for m, t in steps
            ]
        return tuple(sorted(best))

    def _weigh_each(self, rows: Bits) -> Floats:
        """The weight of these rows that passes each test."""
        blocks = rows.nonzero()[0]
        self.work += (len(blocks) + 40) * len(self.prices)
        counts = np.bitwise_count(self.by_block[blocks] & rows[blocks, None])
        weights: Floats = self.problem.block_weights[blocks] @ counts.astype(np.float32)
        return weights


def fewest_tests(problem: Problem, keep: Bits, exclude: Bits) -> tuple[int, ...] | None:
    """The cheapest tests that pass all of `keep` and none of `exclude`, or None if none do."""

    if not exclude.any():
        return ()
    usable = np.flatnonzero(~(keep & ~problem.tests).any(axis=1))
    if (problem.passing(usable.tolist()) & exclude).any():
        return None
    rejects = ~unpack(problem.tests[usable])[:, unpack(exclude)].T  # [rows, usable tests]
    # Start from the rows that fewest tests reject, and add those that the answer lets through.
    order = np.argsort(rejects.sum(axis=1), kind="stable")
    active = order[:0]
    chosen = np.zeros(len(usable), dtype=bool)
    while len(missed := order[~rejects[order][:, chosen].any(axis=1)]):
        active = np.concatenate([active, missed[:20], missed[:: len(missed) // 20 + 1]])
        costs = problem.costs[usable] + 1e-6 * np.arange(len(usable))
        if (taken := cheapest_cover(costs, np.unique(rejects[active], axis=0))) is None:
            return None
        chosen = taken
    return tuple(usable[chosen].tolist())
