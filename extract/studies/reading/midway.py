"""Surgery in mid-sentence: swap a word in a recurrent network's state, and let it read on."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from ...data.corpus import Corpus, Words
from ...networks.checked import CheckedNetwork
from ...runs.features.dataset import Dataset
from ...runs.features.parsed import Parsed
from ...support.arrays import Bools, Floats
from .running_fit import Moment, RunningFit
from .so_far import SoFar


class Trial(NamedTuple):
    """Word `swapped` of an input differs between the moments `before` and `after`."""

    input: int
    swapped: int
    before: Moment
    after: Moment


def states_at(network: CheckedNetwork, moments: Sequence[Moment]) -> Floats:
    return network.read_on(None, [read.words[: t + 1] for read, t in moments])


class Midway:
    """One swap in each of `count` inputs, made after each word from there on but the last.

    It succeeds if the output is the edited input's, which the true state always gives. Swaps that
    change no output are left out.
    """

    def __init__(
        self, data: Dataset, split: Parsed, network: CheckedNetwork, so_far: SoFar, count: int
    ) -> None:
        task, random, self._network = data.task, Random(data.seed), network
        classes = task.word_classes(map(str, data.splits.train.words.values))
        drawn: dict[tuple[Words, Words], tuple[int, int]] = {}
        for number in random.choices(range(len(split)), k=count):
            words = split.inputs[number]
            i = random.randrange(max(1, len(words) - 1))
            name = task.grammar.class_of(words[i])
            others = [word for word in classes.get(name, ()) if word != words[i]]
            if words[1:] and others and name in (task.swappable or (name,)):
                edited = (*words[:i], random.choice(others), *words[i + 1 :])
                drawn |= {(words, edited): (number, i)} if task.grammar.accepts(edited) else {}
        self.trials, self._wanted = list[Trial](), list[Words]()
        if not drawn:
            return
        sides = [Corpus(list(side)) for side in zip(*drawn, strict=True)]
        outputs = [network.decode(network.encode(side), side.inputs) for side in sides]
        read = [so_far(split.like(side)) for side in sides]
        for (number, i), old, new, one, other in zip(drawn.values(), *outputs, *read, strict=True):
            steps = range(i, len(one.words) - 1) if old != new else ()
            self.trials += [Trial(number, i, (one, t), (other, t)) for t in steps]
            self._wanted += [new] * len(steps)
        self.inputs = np.array([trial.input for trial in self.trials])
        self._states = states_at(network, [trial.before for trial in self.trials])

    def real_changes(self) -> Floats:
        return states_at(self._network, [trial.after for trial in self.trials]) - self._states

    def changes(self, fit: RunningFit) -> Floats:
        return fit.change([t.before for t in self.trials], [t.after for t in self.trials])

    def hits(self, changes: Floats) -> Bools:
        rests = [read.words[t + 1 :] for read, t in (trial.before for trial in self.trials)]
        encodings = self._network.read_on(self._states + changes, rests)
        outputs = self._network.decode(encodings, [trial.after[0].words for trial in self.trials])
        return np.array(
            [found == wanted for found, wanted in zip(outputs, self._wanted, strict=True)]
        )
