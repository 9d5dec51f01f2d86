"""Trials of one kind, and the table that holds the outcomes of all kinds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from ...data.corpus import Words
from ...stats.intervals import Score, score
from ...support.arrays import Bools, Floats, Ints, at_most
from ..features.parsed import Parsed
from ..fit.fit import Fit
from .answer_key import AnswerKey
from .intervention import Intervention

if TYPE_CHECKING:
    from pandas import DataFrame

# In place of an output's number:
NO_VECTOR = -2  # The fit lacks a vector that the trial needs, so it fails.
NOT_TRIED = -3  # A control is tried on a sample.
_REMEMBERED = 128  # Fits whose outputs are kept. More would save decoding, but take memory.


@dataclass(frozen=True, eq=False)
class Trials:
    """Interventions of one kind, with the outputs that they should give. Arrays are [trials]."""

    kind: str
    answer_key: AnswerKey
    intervention: Intervention
    positions: Ints  # Where a single swap is made, or else -1.
    numbers: Ints  # Each trial's index in the full set, which `take` and `sample` preserve.
    by_correctness: bool  # Otherwise the expected output is the network's own.
    seed: int
    # The outputs so far, by `numbers`. A set and its subsets share them, so none is decoded twice.
    _outputs: dict[object, Ints] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def inputs(self) -> Ints:
        """The number of each trial's input, before the edit."""
        return self.intervention.inputs

    @property
    def edited(self) -> Parsed:
        return self.intervention.edited

    def take(self, which: Ints) -> Trials:
        """Return the trials at these indices, which must be distinct and in order."""
        if len(which) == len(self):
            return self
        return replace(
            self,
            intervention=self.intervention.take(which),
            positions=self.positions[which],
            numbers=self.numbers[which],
        )

    def sample(self, limit: int) -> Trials:
        return self.take(at_most(np.arange(len(self)), limit, np.random.default_rng(self.seed)))

    @cached_property
    def expected(self) -> Ints:
        return self._expect(self.edited.inputs)

    @cached_property
    def expected_before(self) -> Ints:
        return self._expect(self.intervention.originals)

    @cached_property
    def is_scored(self) -> Bools:
        """A mask of the trials that are scored: all but edits that keep the expected output."""
        if not self.intervention.is_surgery:
            return np.ones(len(self), dtype=bool)
        return np.not_equal(self.expected_before, self.expected)

    @cached_property
    def counted(self) -> Trials:
        return self.take(np.flatnonzero(self.is_scored))

    @cached_property
    def unpatched(self) -> Ints:
        """The network's own outputs for the edited inputs."""
        return self.answer_key.own(self.edited.inputs, by_correctness=self.by_correctness)

    @cached_property
    def ceiling(self) -> Ints:
        """The outputs with the edited inputs' true states patched in, as a perfect fit would."""
        if not (self.answer_key.network.resumes and self.intervention.is_surgery):
            return self.unpatched
        return self.recalled("ceiling", lambda: self.answer_key.true_states(self.edited.inputs))

    def decode(self, states: Floats, among: Bools | None = None) -> Ints:
        """Decode the `states` [states, d] of all the trials, or only those `among` them."""
        edited = self.edited.inputs
        originals = self.intervention.originals
        if among is not None and not among.all():
            states = states[among[self.edited.input_of_state]]
            edited = list(compress(edited, among))
            originals = list(compress(originals, among))
        return self.answer_key.decode(states, edited, originals, by_correctness=self.by_correctness)

    def recalled(
        self, key: object, states: Callable[[], Floats], among: Bools | None = None
    ) -> Ints:
        """Give the outputs that `key` names. Decode `states()` for those `among` with none yet."""
        known = self._outputs.pop(key, np.zeros(0, np.int64))
        if (more := self.numbers.max(initial=-1) + 1 - len(known)) > 0:
            known = np.append(known, np.full(more, NOT_TRIED))
        lacking = known[self.numbers] == NOT_TRIED
        if among is not None:
            lacking &= among
        if lacking.any():
            known[self.numbers[lacking]] = self.decode(states(), lacking)
        self._outputs[key] = known
        if len(self._outputs) > _REMEMBERED:
            del self._outputs[next(iter(self._outputs))]
        return known[self.numbers]

    def outputs(self, fit: Fit, among: Bools | None = None) -> Ints:
        """Decode the fit's states, or recall the outputs. NO_VECTOR marks a missing vector."""
        unknown: list[int] = []

        def states() -> Floats:
            unknown.extend(self.intervention.unknown(fit))
            return self.intervention.states(fit)

        self.recalled(fit.key, states, among)
        known = self._outputs[fit.key]
        known[self.numbers[unknown]] = NO_VECTOR
        return known[self.numbers]

    def fails(self, fit: Fit) -> Bools:
        return np.not_equal(self.outputs(fit), self.expected)

    def share_of(self, outputs: Ints) -> float | None:
        """Return the share of the counting trials whose output is as expected, if any count."""
        hits = (outputs == self.expected)[self.is_scored]
        return float(hits.mean()) if len(hits) else None

    def share(self, fit: Fit) -> float | None:
        return self.share_of(self.outputs(fit)) if len(self) else None

    def table(self, fit: Fit) -> DataFrame:
        """Return a table with a row for each trial. Outputs are the answer key's numbers.

        The audit joins the tables of all kinds, and adds a column of outputs for each control.
        """
        from pandas import DataFrame

        return DataFrame(
            {
                "kind": self.kind,
                "drawn_for": "",  # For a further swap, the rare kind of input that it tops up.
                "input": self.inputs,
                "edited": np.fromiter(self.edited.inputs, object, len(self)),
                "by_correctness": self.by_correctness,
                "counts": self.is_scored,
                "expected": self.expected,
                "correct": self.answer_key.correct(self.edited.inputs),
                "unpatched": self.unpatched,
                "ceiling": self.ceiling,
                "output": self.outputs(fit),
            }
        )

    def _expect(self, inputs: Sequence[Words]) -> Ints:
        key = self.answer_key
        return key.correct(inputs) if self.by_correctness else key.own(inputs, by_correctness=False)


def matching(table: DataFrame, column: str = "output", goal: str = "expected") -> Score | None:
    """Score how often two columns of outputs agree, among the table's trials that have both."""
    outputs, goals = table[column].to_numpy(), table[goal].to_numpy()
    has_both = (outputs != NOT_TRIED) & (goals >= 0)
    return score((outputs == goals)[has_both], table["input"].to_numpy()[has_both])
