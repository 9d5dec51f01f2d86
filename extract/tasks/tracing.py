"""Find where each word shows up in the output, by swapping it and seeing what changes."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..data.corpus import Words

Answers = Callable[[Sequence[Words]], Sequence[Words | None]]  # Each input's output, if it has one.


class Tracing(NamedTuple):
    """This says which words tracing swaps in, and where the outputs come from."""

    stand_ins: tuple[str, ...] = ()  # If empty, they come from the grammar's vocabulary.
    own_outputs: Answers | None = None  # The network's outputs, for a task with no interpreter.
    by_network: bool = False  # Whether traces come from the network, even if it is not at hand.


class Trace(NamedTuple):
    """A trace has the output's length, and each input word's positions in the output, from 1."""

    length: int | None
    places: tuple[tuple[int, ...], ...]


def with_each_swapped(
    words: Sequence[str], classes: Sequence[str], stand_ins: Mapping[str, Sequence[str]]
) -> dict[int, tuple[str, ...]]:
    """Map each position to the input with another word of its class there, if there is one."""
    swapped = {}
    for at, (word, name) in enumerate(zip(words, classes, strict=True)):
        for other in stand_ins.get(name, ()):
            if other != word:
                swapped[at] = (*words[:at], other, *words[at + 1 :])
                break
    return swapped


def trace_of(
    size: int, output: Sequence[str] | None, swapped: Mapping[int, Sequence[str] | None]
) -> Trace:
    """Trace an input of `size` words, given its output and the output after each word's swap.

    A word shows up where the output changes, if one symbol turns into one other throughout:
    swapping jump for walk in "jump twice" turns JUMP JUMP into WALK WALK, so jump has (1, 2).
    """
    places: list[tuple[int, ...]] = [()] * size
    for at, other in swapped.items():
        if output is not None and other is not None and len(other) == len(output):
            changed = [n for n in range(len(output)) if output[n] != other[n]]
            if len({(output[n], other[n]) for n in changed}) == 1:
                places[at] = tuple(n + 1 for n in changed)
    return Trace(None if output is None else len(output), tuple(places))


class Tracer:
    """A tracer traces each input once. `stand_ins` has the words to swap in, by class."""

    def __init__(self, answers: Answers, stand_ins: Mapping[str, Sequence[str]]) -> None:
        self._answers = answers
        self._stand_ins = stand_ins
        self._known: dict[Words, Trace] = {}

    def traces(self, inputs: Sequence[Words], classes: Sequence[Sequence[str]]) -> list[Trace]:
        """Trace inputs whose words have these `classes`. New outputs are asked for in one batch."""
        new = {
            words: with_each_swapped(words, names, self._stand_ins)
            for words, names in zip(inputs, classes, strict=True)
            if words not in self._known
        }
        asked = [variant for words, swaps in new.items() for variant in (words, *swaps.values())]
        distinct = list(dict.fromkeys(asked))
        answers = dict(zip(distinct, self._answers(distinct) if distinct else (), strict=True))
        for words, swaps in new.items():
            outputs = {at: answers[other] for at, other in swaps.items()}
            self._known[words] = trace_of(len(words), answers[words], outputs)
        return [self._known[words] for words in inputs]
