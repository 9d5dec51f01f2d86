"""The digit tasks of McCoy et al. (2019): copy, reverse, sort and interleave."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from functools import cache, partial

from ...data.corpus import Corpus, Words
from ...data.splits import Splits, shuffled_key
from ..task import Background, Task, bundled_grammar
from .digit_tree import digit_tree, task_features

PREFIX = "digits-"
_TRAIN, _VALIDATION, _TEST = 40_000, 5_000, 5_000
_LONGEST = 6


def _interleave(words: Sequence[str]) -> list[str]:
    """First, last, second, second to last, and so on."""
    return [words[-1 - n // 2 if n % 2 else n // 2] for n in range(len(words))]


INTERPRETERS: dict[str, Callable[[Sequence[str]], Sequence[str]]] = {
    "copy": list,
    "reverse": lambda words: words[::-1],
    "sort": sorted,
    "interleave": _interleave,
}


@cache
def _sequences() -> list[Words]:
    """Lengths are drawn evenly and repeats dropped, so the short sequences are all there."""
    draw = random.Random(0).random  # The one method whose results Python promises to keep.
    found: set[Words] = set()
    while len(found) < _TRAIN + _VALIDATION + _TEST:
        found.add(tuple(str(int(10 * draw())) for _ in range(1 + int(_LONGEST * draw()))))
    return sorted(found, key=shuffled_key)


def _task(name: str) -> Task:
    interpret = INTERPRETERS[name]

    def data() -> Splits[Corpus]:
        inputs = _sequences()
        corpus = Corpus(inputs, [tuple(interpret(words)) for words in inputs], source="the digits")
        held = _TRAIN + _VALIDATION
        parts = Splits(range(_TRAIN), range(_TRAIN, held), range(held, len(inputs)))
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
