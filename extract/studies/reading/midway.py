"""Surgery in mid-sentence: swap a word in a recurrent network's state, and let it read on."""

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

_Swaps = dict[tuple[Words, Words], tuple[int, int]]  # (input, edited): (input's number, position)


class Trial(NamedTuple):
    """A swap of word number `swapped`. `before` is a moment of the input, `after` of its edit."""

    input: int
    swapped: int
    before: Moment
    after: Moment


def states_at(network: CheckedNetwork, moments: Sequence[Moment]) -> Floats:
    """[moments, d]: the network's real state at each moment."""
    return network.read_on(None, [labelled.words[: t + 1] for labelled, t in moments])


class Midway:
    """Trials that edit the state in mid-sentence, to swap one word in each of up to `count` inputs.

    A swap has one trial after each word from the swapped one to the last but one. A trial succeeds
    if reading on gives the edited input's output. Swaps that change no output are left out.
    """

    def __init__(
        self, data: Dataset, split: Parsed, network: CheckedNetwork, so_far: SoFar, count: int
    ) -> None:
        self._network = network
        self.trials: list[Trial] = []
        self._wanted: list[Words] = []  # For each trial, the edited input's output.
        swaps = _draw_swaps(data, split, count)
        if not swaps:
            return
        sides = [Corpus(list(side)) for side in zip(*swaps, strict=True)]  # Original, and edited.
        outputs = [network.decode(network.encode(side), side.inputs) for side in sides]
        labelled = [so_far(split.like(side)) for side in sides]
        cases = zip(swaps.values(), *outputs, *labelled, strict=True)
        for (number, swapped), old_output, new_output, original, edited in cases:
            if old_output != new_output:
                for t in range(swapped, len(original.words) - 1):
                    self.trials.append(Trial(number, swapped, (original, t), (edited, t)))
                    self._wanted.append(new_output)
        self.inputs = np.array([trial.input for trial in self.trials])
        self._states = states_at(network, [trial.before for trial in self.trials])

    def real_changes(self) -> Floats:
        return states_at(self._network, [trial.after for trial in self.trials]) - self._states

    def changes(self, fit: RunningFit) -> Floats:
        return fit.change([t.before for t in self.trials], [t.after for t in self.trials])

    def hits(self, changes: Floats) -> Bools:
        """[trials]: whether each trial succeeds with `changes` [trials, d] added to its state."""
        rests = [labelled.words[t + 1 :] for labelled, t in (trial.before for trial in self.trials)]
        encodings = self._network.read_on(self._states + changes, rests)
        edited = [labelled.words for labelled, _ in (trial.after for trial in self.trials)]
        outputs = self._network.decode(encodings, edited)
        return np.array([got == wanted for got, wanted in zip(outputs, self._wanted, strict=True)])


def _draw_swaps(data: Dataset, split: Parsed, count: int) -> _Swaps:
    """Draw up to `count` inputs, and swap a word before the last in each for one of its class."""
    task = data.task
    random = Random(data.seed)
    classes = task.word_classes(map(str, data.splits.train.words.values))
    swaps = {}
    for number in random.choices(range(len(split)), k=count):
        words = split.inputs[number]
        i = random.randrange(max(1, len(words) - 1))
        word_class = task.grammar.class_of(words[i])
        others = [word for word in classes.get(word_class, ()) if word != words[i]]
        if len(words) > 1 and others and task.may_swap(word_class):
            edited = (*words[:i], random.choice(others), *words[i + 1 :])
            if task.grammar.accepts(edited):
                swaps[words, edited] = number, i
    return swaps
