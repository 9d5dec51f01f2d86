"""Decode approximated and edited encodings, and compare the outputs with what they should be."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from ..arrays import Bools, Floats, Ints, at_most
from ..corpus.corpus import Corpus, Words
from ..networks.probe import Probe
from ..syntax.parsed import Parsed
from ..tasks.task import Task
from ..tpr.fit import Approximation
from .edits import Change, Editor
from .scores import Score, score

UNKNOWN = -1
TYPICAL_CHAIN = 5  # The chain length that stands for surgery where there is room for one figure.
CHAINS = 3000
MAX_SINGLE_SWAPS = 60_000


class Oracle:
    """Knows each input's correct output and the network's own. Outputs are handled as numbers."""

    def __init__(self, network: Probe, task: Task, known: Mapping[Words, Words]) -> None:
        self.network, self.task, self.known = network, task, known
        self._numbers: dict[Words, int] = {}
        self._correct: dict[Words, int] = {}
        self._own: dict[Words, int] = {}

    def output(self, number: int) -> Words:
        return next(words for words, other in self._numbers.items() if other == number)

    def decode(self, encodings: Floats, inputs: Sequence[Words]) -> Ints:
        outputs = self.network.decode(encodings, inputs)
        return np.array([self._number(output) for output in outputs], dtype=np.int64)

    def correct(self, inputs: Sequence[Words]) -> Ints:
        for words in inputs:
            if words not in self._correct:
                output = self.known[words] if words in self.known else self.task.interpret(words)
                self._correct[words] = UNKNOWN if output is None else self._number(output)
        return np.array([self._correct[words] for words in inputs], dtype=np.int64)

    def own(self, inputs: Sequence[Words]) -> Ints:
        if new := [words for words in dict.fromkeys(inputs) if words not in self._own]:
            encodings = self.network.encode(Corpus(new, source="the edited inputs"))
            self._own.update(zip(new, self.decode(encodings, new).tolist(), strict=True))
        return np.array([self._own[words] for words in inputs], dtype=np.int64)

    def _number(self, output: Words) -> int:
        return self._numbers.setdefault(output, len(self._numbers))


@dataclass(frozen=True, eq=False)
class Trials:
    """Encodings to build and decode: one for each of `targets`.

    In surgery, each starts from the real encoding of input number `rows[i]` of the bench. In
    substitution it starts from nothing, and the target is that input itself.
    """

    bench: Bench
    rows: Ints
    targets: Parsed
    positions: Ints
    is_surgery: bool
    by_correctness: bool  # Otherwise the expected output is the network's own.

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, which: Ints) -> Trials:
        if len(which) == len(self):
            return self
        return replace(
            self,
            rows=self.rows[which],
            targets=self.targets.take(which),
            positions=self.positions[which],
        )

    def sample(self, limit: int) -> Trials:
        return self.take(
            at_most(np.arange(len(self)), limit, np.random.default_rng(self.bench.seed))
        )

    @cached_property
    def expected(self) -> Ints:
        return self._expect(self.targets.inputs)

    @cached_property
    def unchanged(self) -> Bools:
        """The edits after which the expected output is what it was before."""
        if not self.is_surgery:
            return np.zeros(len(self), dtype=bool)
        same: Bools = self._expect(self.bench.parsed.inputs)[self.rows] == self.expected
        return same

    @cached_property
    def changing(self) -> Trials:
        return self.take(np.flatnonzero(~self.unchanged))

    def start(self, approximation: Approximation) -> Floats:
        """What the bindings are added to: the real encoding, or else the fit's bias."""
        if self.is_surgery:
            return self.bench.parsed.encodings[self.rows]
        return np.tile(approximation.fit.bias.astype(np.float32), (len(self), 1))

    def build(self, approximation: Approximation) -> Floats:
        encodings = approximation.encode(self.targets)
        if self.is_surgery:
            encodings += self.bench.residual(approximation)[self.rows]
        return encodings

    def decode(self, encodings: Floats) -> Ints:
        return self.bench.oracle.decode(encodings, self.targets.inputs)

    def outputs(self, approximation: Approximation) -> Ints:
        if approximation not in self._outputs:
            self._outputs[approximation] = self.decode(self.build(approximation))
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
        oracle = self.bench.oracle
        return oracle.correct(inputs) if self.by_correctness else oracle.own(inputs)


class Bench:
    """One split, with the trials that every role scheme is put through.

    No swap leads to an input in `avoided`.
    """

    def __init__(
        self,
        parsed: Parsed,
        train: Parsed,
        oracle: Oracle,
        seed: int,
        avoided: Collection[Words] = (),
    ) -> None:
        self.parsed, self.train, self.oracle, self.seed = parsed, train, oracle, seed
        self.avoided = avoided
        self._chains: dict[int, Trials] = {}
        self._residual: tuple[Approximation, Floats] | None = None

    @cached_property
    def editor(self) -> Editor:
        lengths = np.concatenate([self.train.lengths, self.parsed.lengths])
        vocabulary = map(str, self.train.words.values)
        span = range(lengths.min(), lengths.max() + 1)
        return Editor(self.parsed, self.oracle.task, vocabulary, span, self.seed)

    @cached_property
    def training_inputs(self) -> set[Words]:
        return set(self.train.inputs)

    @cached_property
    def substitution(self) -> Trials:
        rows = np.arange(len(self.parsed))
        known = bool((self.oracle.correct(self.parsed.inputs) != UNKNOWN).all())
        return Trials(self, rows, self.parsed, np.full(len(rows), -1), False, known)

    @cached_property
    def edits_have_answers(self) -> bool:
        """Whether a correct output is known for every swap, so that all lengths score alike."""
        if self.oracle.task.interpreter is not None or not self.oracle.known:
            return self.oracle.task.interpreter is not None
        return all(
            change.words in self.oracle.known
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

    def surgery(self, changes: Sequence[Change]) -> Trials:
        inputs = [change.words for change in changes]
        known = self.edits_have_answers and bool((self.oracle.correct(inputs) != UNKNOWN).all())
        rows = [change.row for change in changes]
        return Trials(
            self,
            rows=np.array(rows, dtype=np.int64),
            targets=self.parsed.like(self.parsed.corpus.edited(rows, inputs)),
            positions=np.array([change.position for change in changes], dtype=np.int64),
            is_surgery=True,
            by_correctness=known,
        )

    def residual(self, approximation: Approximation) -> Floats:
        """What is left of the real encodings when their bindings are taken away."""
        if self._residual is None or self._residual[0] is not approximation:
            self._residual = (
                approximation,
                self.parsed.encodings - approximation.encode(self.parsed),
            )
        return self._residual[1]

    def _swap_changes(self, count: int) -> list[Change]:
        if count == 1:
            changes = self.editor.single_swaps(MAX_SINGLE_SWAPS)
        else:
            changes = self.editor.chains(count, 2 * CHAINS if self.avoided else CHAINS)
        return [change for change in changes if change.words not in self.avoided]
