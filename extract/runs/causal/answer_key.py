"""What the outputs should be: the correct ones, and the network's own."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...data.corpus import Corpus, Words
from ...networks.checked import CheckedNetwork
from ...support.arrays import Floats, Ints
from ...tasks.task import Task

NO_ANSWER = -1


class AnswerKey:
    """The key gives correct and decoded outputs as numbers, one for each distinct output.

    A language model writes as many tokens as the correct output has. If there is none, or with
    `by_correctness=False`, it writes as many as the longest output in `known` has.
    """

    def __init__(self, network: CheckedNetwork, task: Task, known: Mapping[Words, Words]) -> None:
        self.network = network
        self.task = task
        self.known = known
        self._longest = max(known.values(), key=lambda words: len(" ".join(words)), default=None)
        self._numbers: dict[Words, int] = {}
        self._outputs: list[Words] = []
        self._correct: dict[Words, int] = {}
        self._own: dict[Words, int] = {}
        self._own_at_longest: dict[Words, int] = {}  # When writing as many tokens as the longest.

    def output(self, number: int) -> Words:
        return self._outputs[number]

    def text(self, number: int) -> str:
        return " ".join(self._outputs[number])

    def decode(
        self,
        states: Floats,
        inputs: Sequence[Words],
        originals: Sequence[Words] | None = None,
        *,
        by_correctness: bool = True,
    ) -> Ints:
        """Decode states that stand for `inputs`, and were made from those of `originals`."""
        if not self.network.resumes:
            return self._numbered(self.network.decode(states, inputs))
        correct = self.correct(inputs).tolist() if by_correctness else [NO_ANSWER] * len(inputs)
        wanted = [self._longest if n == NO_ANSWER else self._outputs[n] for n in correct]
        return self._numbered(self.network.decode(states, originals or inputs, wanted))

    def correct(self, inputs: Sequence[Words]) -> Ints:
        """Return each input's correct output, from the data or the interpreter, or NO_ANSWER."""
        for words in inputs:
            if words not in self._correct:
                output = self.known[words] if words in self.known else self.task.interpret(words)
                self._correct[words] = NO_ANSWER if output is None else self._number(output)
        return np.array([self._correct[words] for words in inputs], dtype=np.int64)

    def own(self, inputs: Sequence[Words], *, by_correctness: bool = True) -> Ints:
        """Return the network's own output for each input. No input is decoded twice."""
        own = self._own_at_longest if self.network.has_logits and not by_correctness else self._own
        # Inputs of like length go together, so that a network's batches need less padding.
        new = sorted((words for words in dict.fromkeys(inputs) if words not in own), key=len)
        if new:
            outputs = self.decode(self.true_states(new), new, by_correctness=by_correctness)
            own.update(zip(new, outputs.tolist(), strict=True))
        return np.array([own[words] for words in inputs], dtype=np.int64)

    def true_states(self, inputs: Sequence[Words]) -> Floats:
        return self.network.encode(Corpus(inputs, source="the edited inputs"))

    def _numbered(self, outputs: Sequence[Words]) -> Ints:
        return np.array([self._number(output) for output in outputs], dtype=np.int64)

    def _number(self, output: Words) -> int:
        number = self._numbers.setdefault(output, len(self._outputs))
        if number == len(self._outputs):
            self._outputs.append(output)
        return number
