"""Decode approximated and edited encodings, and compare the outputs with what they should be."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..data.corpus import Words
from ..features.parsed import Parsed
from ..fit.approximation import Approximation
from ..networks.budget import BudgetSpentError
from ..support.arrays import Bools, Floats, Ints, at_most
from .intervals import Score, score
from .intervention import Intervention

if TYPE_CHECKING:
    from .suite import TrialSuite

NO_VECTOR = -2  # In place of an output's number.
_REMEMBERED = 64  # Fits whose outputs are kept.


@dataclass(frozen=True, eq=False)
class Trials:
    """An intervention with the outputs that it should give. A single swap has its position."""

    suite: TrialSuite
    intervention: Intervention
    positions: Ints
    by_correctness: bool  # Otherwise the expected output is the network's own.

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def rows(self) -> Ints:
        return self.intervention.rows

    @property
    def targets(self) -> Parsed:
        return self.intervention.edited

    def take(self, which: Ints) -> Trials:
        if len(which) == len(self):
            return self
        taken = self.intervention.take(which)
        some = replace(self, intervention=taken, positions=self.positions[which])
        if "ceiling" in vars(self):
            vars(some)["ceiling"] = self.ceiling[which]
        return some

    def sample(self, limit: int) -> Trials:
        return self.take(
            at_most(np.arange(len(self)), limit, np.random.default_rng(self.suite.seed))
        )

    @cached_property
    def expected(self) -> Ints:
        return self._expect(self.targets.inputs)

    @cached_property
    def expected_before(self) -> Ints:
        """For the originals."""
        return self._expect(self.intervention.originals)

    @cached_property
    def unchanged(self) -> Bools:
        """The edits after which the expected output is what it was before."""
        if not self.intervention.is_surgery:
            return np.zeros(len(self), dtype=bool)
        same: Bools = self.expected_before == self.expected
        return same

    @cached_property
    def changing(self) -> Trials:
        return self.take(np.flatnonzero(~self.unchanged))

    @cached_property
    def unpatched(self) -> Ints:
        """The network's own outputs for the edited inputs."""
        return self.suite.answer_key.own(self.targets.inputs, by_correctness=self.by_correctness)

    @cached_property
    def ceiling(self) -> Ints:
        """The outputs with the edited inputs' true states in place."""
        key = self.suite.answer_key
        if not (key.network.resumes and self.intervention.is_surgery):
            return self.unpatched
        return self.decode(key.true_states(self.targets.inputs))

    def decode(self, states: Floats) -> Ints:
        return self.suite.answer_key.decode(
            states,
            self.targets.inputs,
            self.intervention.originals,
            by_correctness=self.by_correctness,
        )

    def outputs(self, approximation: Approximation) -> Ints:
        """A trial that needs a vector which the fit lacks has NO_VECTOR, and so fails."""
        known, key = self._outputs, approximation.key
        budget = self.suite.answer_key.network.budget
        budget.claim((self, key), len(self))
        if key not in known:
            budget.require(len(self))
            known[key] = self.decode(self.intervention.states(approximation))
            known[key][list(self.intervention.unknown(approximation))] = NO_VECTOR
            if len(known) > _REMEMBERED:
                del known[next(iter(known))]
        return known[key]

    @cached_property
    def _outputs(self) -> dict[object, Ints]:
        return {}

    def score_of(self, outputs: Ints, among: Bools | None = None) -> Score | None:
        """The share of outputs that are as expected, by default among the edits that change one."""
        among = ~self.unchanged if among is None else among
        return score((outputs == self.expected)[among], self.rows[among])

    def score(self, approximation: Approximation) -> Score | None:
        return self.score_of(self.outputs(approximation)) if len(self) else None

    def unknown(self, approximation: Approximation) -> int:
        """How many of the trials that count fail for want of a vector."""
        return int(((self.outputs(approximation) == NO_VECTOR) & ~self.unchanged).sum())

    def share(self, approximation: Approximation) -> float | None:
        """None if there are no trials, or no rows left for them."""
        with suppress(BudgetSpentError):
            return found.value if (found := self.score(approximation)) else None
        return None

    def _expect(self, inputs: Sequence[Words]) -> Ints:
        key = self.suite.answer_key
        return key.correct(inputs) if self.by_correctness else key.own(inputs, by_correctness=False)
