"""What the outputs should be: the correct ones, and the network's own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ..corpus.corpus import Corpus, Words
from ..networks.checked import CheckedNetwork
from ..support.arrays import Floats, Ints
from ..tasks.task import Task

NO_ANSWER = -1


class AnswerKey:
    """Outputs are handled as numbers, one for each distinct output."""

    def __init__(self, network: CheckedNetwork, task: Task, known: Mapping[Words, Words]) -> None:
        self.network, self.task, self.known = network, task, known
        self._numbers: dict[Words, int] = {}
        self._correct: dict[Words, int] = {}
        self._own: dict[Words, int] = {}

    def output(self, number: int) -> Words:
        return next(words for words, other in self._numbers.items() if other == number)

    def decode(self, encodings: Floats, inputs: Sequence[Words]) -> Ints:
        return self.numbers(self.network.decode(encodings, inputs))

    def numbers(self, outputs: Sequence[Words]) -> Ints:
        return np.array([self._number(output) for output in outputs], dtype=np.int64)

    def correct(self, inputs: Sequence[Words]) -> Ints:
        for words in inputs:
            if words not in self._correct:
                output = self.known[words] if words in self.known else self.task.interpret(words)
                self._correct[words] = NO_ANSWER if output is None else self._number(output)
        return np.array([self._correct[words] for words in inputs], dtype=np.int64)

    def own(self, inputs: Sequence[Words]) -> Ints:
        if new := [words for words in dict.fromkeys(inputs) if words not in self._own]:
            encodings = self.network.encode(Corpus(new, source="the edited inputs"))
            self._own.update(zip(new, self.decode(encodings, new).tolist(), strict=True))
        return np.array([self._own[words] for words in inputs], dtype=np.int64)

    def _number(self, output: Words) -> int:
        return self._numbers.setdefault(output, len(self._numbers))
