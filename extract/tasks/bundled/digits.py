"""The digit tasks of McCoy et al. (2019): copy, reverse, sort and interleave."""

import random
from collections.abc import Callable, Sequence
from functools import cache, partial

from ...data.corpus import Corpus, Words
from ...data.splits import Splits, shuffled_key
from ..task import Background, Task, bundled_grammar
from .digit_tree import digit_tree, task_features

PREFIX = "digits-"
_TRAIN, _VALIDATION, _TEST = 40_000, 5_000, 5_000  # The sizes of the splits.
_LONGEST = 6


def _interleave(words: Sequence[str]) -> list[str]:
    """Take the first word, the last, the second, the second to last, and so on."""
    return [words[-1 - n // 2 if n % 2 else n // 2] for n in range(len(words))]


INTERPRETERS: dict[str, Callable[[Sequence[str]], Sequence[str]]] = {
    "copy": list,
    "reverse": lambda words: words[::-1],
    "sort": sorted,
    "interleave": _interleave,
}


@cache
def _sequences() -> list[Words]:
    """Draw distinct sequences. Lengths are drawn evenly, so the short sequences are all there."""
    draw = random.Random(0).random  # The one method whose results Python promises to keep.
    sequences: set[Words] = set()
    while len(sequences) < _TRAIN + _VALIDATION + _TEST:
        length = 1 + int(_LONGEST * draw())
        sequences.add(tuple(str(int(10 * draw())) for _ in range(length)))
    return sorted(sequences, key=shuffled_key)


def _task(name: str) -> Task:
    interpret = INTERPRETERS[name]

    def data() -> Splits[Corpus]:
        inputs = _sequences()
        corpus = Corpus(inputs, [tuple(interpret(words)) for words in inputs], source="the digits")
        end = _TRAIN + _VALIDATION
        parts = Splits(range(_TRAIN), range(_TRAIN, end), range(end, len(inputs)))
        return parts.map(corpus.take)

    return Task(
        PREFIX + name,
        bundled_grammar("digits.lark", flat=True),
        content_classes=("DIGIT",),
        interpreter=interpret,
        features=task_features,
        data=data,
        background=Background(network_recipe="tpdn", tree=digit_tree),
    )


TASKS = {PREFIX + name: partial(_task, name) for name in INTERPRETERS}
