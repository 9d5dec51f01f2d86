"""Decode approximated and edited encodings, and compare the outputs with what they should be."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from ..corpus.corpus import Words
from ..support.arrays import Bools, Floats, Ints, at_most
from ..syntax.parsed import Parsed
from ..tpr.approximation import Approximation
from .answer_key import NO_ANSWER, AnswerKey
from .edits import EditedInput, Editor
from .intervals import Score, score
from .intervention import Intervention

TYPICAL_CHAIN = 5  # The chain length that stands for surgery where there is room for one figure.
CHAINS = 3000
MAX_SINGLE_SWAPS = 60_000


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
        return replace(self, intervention=taken, positions=self.positions[which])

    def sample(self, limit: int) -> Trials:
        return self.take(
            at_most(np.arange(len(self)), limit, np.random.default_rng(self.suite.seed))
        )

    @cached_property
    def expected(self) -> Ints:
        return self._expect(self.targets.inputs)

    @cached_property
    def unchanged(self) -> Bools:
        """The edits after which the expected output is what it was before."""
        if not self.intervention.is_surgery:
            return np.zeros(len(self), dtype=bool)
        same: Bools = self._expect(self.suite.parsed.inputs)[self.rows] == self.expected
        return same

    @cached_property
    def changing(self) -> Trials:
        return self.take(np.flatnonzero(~self.unchanged))

    def decode(self, states: Floats) -> Ints:
        key = self.suite.answer_key
        return key.numbers(self.intervention.outputs(key.network, states))

    def outputs(self, approximation: Approximation) -> Ints:
        if approximation not in self._outputs:
            self._outputs[approximation] = self.decode(self.intervention.states(approximation))
        return self._outputs[approximation]

    @cached_property
    def _outputs(self) -> WeakKeyDictionary[Approximation, Ints]:
        return WeakKeyDictionary()

    def score_of(self, outputs: Ints, among: Bools | None = None) -> Score | None:
        """The share of outputs that are as expected, by default among the edits that change one."""
        among = ~self.unchanged if among is None else among
        return score((outputs == self.expected)[among], self.rows[among])

    def score(self, approximation: Approximation) -> Score | None:
        return self.score_of(self.outputs(approximation)) if len(self) else None

    def share(self, approximation: Approximation) -> float | None:
        found = self.score(approximation)
        return found.value if found else None

    def _expect(self, inputs: Sequence[Words]) -> Ints:
        answer_key = self.suite.answer_key
        return answer_key.correct(inputs) if self.by_correctness else answer_key.own(inputs)


class TrialSuite:
    """One split, with the trials that every role scheme is put through.

    No swap leads to an input in `avoided`.
    """

    def __init__(
        self,
        parsed: Parsed,
        train: Parsed,
        answer_key: AnswerKey,
        seed: int,
        avoided: Collection[Words] = (),
    ) -> None:
        self.parsed, self.train, self.answer_key, self.seed = parsed, train, answer_key, seed
        self.avoided = avoided
        self._chains: dict[int, Trials] = {}

    @cached_property
    def editor(self) -> Editor:
        lengths = np.concatenate([self.train.lengths, self.parsed.lengths])
        vocabulary = map(str, self.train.words.values)
        span = range(lengths.min(), lengths.max() + 1)
        return Editor(self.parsed, self.answer_key.task, vocabulary, span, self.seed)

    @cached_property
    def training_inputs(self) -> set[Words]:
        return set(self.train.inputs)

    @cached_property
    def substitution(self) -> Trials:
        rows = np.arange(len(self.parsed))
        known = bool((self.answer_key.correct(self.parsed.inputs) != NO_ANSWER).all())
        intervention = Intervention(self.parsed, rows, self.parsed, is_surgery=False)
        return Trials(self, intervention, np.full(len(rows), -1), known)

    @cached_property
    def edits_have_answers(self) -> bool:
        """Whether a correct output is known for every swap, so that all lengths score alike."""
        if self.answer_key.task.interpreter is not None or not self.answer_key.known:
            return self.answer_key.task.interpreter is not None
        return all(
            change.words in self.answer_key.known
            for swaps in self.chain_lengths
            for change in self._swap_changes(swaps)
        )

    @property
    def chain_lengths(self) -> list[int]:
        """Every length up to 12, then doubling, then the longest."""
        longest = self.editor.longest_chain
        steps = [*range(1, 13), *(2**power for power in range(4, 10)), longest]
        return sorted({swaps for swaps in steps if 1 <= swaps <= longest})

    def swaps(self, count: int) -> Trials:
        if count not in self._chains:
            self._chains[count] = self.surgery(self._swap_changes(count))
        return self._chains[count]

    @property
    def typical_length(self) -> int:
        return min(TYPICAL_CHAIN, self.editor.longest_chain)

    @property
    def typical_chain(self) -> Trials:
        return self.swaps(max(1, self.typical_length))

    def surgery(self, changes: Sequence[EditedInput]) -> Trials:
        inputs = [change.words for change in changes]
        known = self.edits_have_answers and bool(
            (self.answer_key.correct(inputs) != NO_ANSWER).all()
        )
        rows = [change.row for change in changes]
        edited = self.parsed.like(self.parsed.corpus.edited(rows, inputs))
        return Trials(
            self,
            Intervention(self.parsed, np.array(rows, dtype=np.int64), edited),
            positions=np.array([change.position for change in changes], dtype=np.int64),
            by_correctness=known,
        )

    def _swap_changes(self, count: int) -> list[EditedInput]:
        if count == 1:
            changes = self.editor.single_swaps(MAX_SINGLE_SWAPS)
        else:
            changes = self.editor.chains(count, 2 * CHAINS if self.avoided else CHAINS)
        return [change for change in changes if change.words not in self.avoided]
