"""Nested string edits, in the style of PCFG SET (Hupkes, Dankers, Mul and Bruni 2020)."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence

from ...data.corpus import Corpus, Words
from ...data.splits import Splits, shuffled_key
from ..task import Background, Task, bundled_grammar, with_outputs

_LETTERS = "abcdef"
_UNARY = ("copy", "reverse", "shift")
_BINARY = ("append", "prepend")
_INPUTS = 30_000
_MAX_LETTERS = 5
_MAX_EDITS = 2


def interpret(words: Sequence[str]) -> list[str]:
    """The edited string. `shift` moves the first letter to the end. `prepend x , y` is y x."""
    waiting = list(words)

    def text() -> list[str]:
        word = waiting.pop(0)
        if word in _UNARY:
            inner = text()
            return {"copy": inner, "reverse": inner[::-1], "shift": inner[1:] + inner[:1]}[word]
        if word in _BINARY:
            left, _, right = text(), waiting.pop(0), text()
            return left + right if word == "append" else right + left
        return [word, *text()] if waiting and waiting[0] != "," else [word]

    return text()


def _drawn(letters: int, edits: int, below: Callable[[int], int]) -> Words:
    if not edits:
        return tuple(_LETTERS[below(len(_LETTERS))] for _ in range(letters))
    names = _UNARY + _BINARY * (letters > 1)
    name = names[below(len(names))]
    if name in _UNARY:
        return (name, *_drawn(letters, edits - 1, below))
    left, nested = 1 + below(letters - 1), below(edits)
    rest = _drawn(letters - left, edits - 1 - nested, below)
    return (name, *_drawn(left, nested, below), ",", *rest)


def _data() -> Splits[Corpus]:
    draw = random.Random(0).random  # The one method whose results Python promises to keep.

    def below(bound: int) -> int:
        return int(bound * draw())

    found: set[Words] = set()
    while len(found) < _INPUTS:
        found.add(_drawn(1 + below(_MAX_LETTERS), 1 + below(_MAX_EDITS), below))
    return with_outputs(sorted(found, key=shuffled_key), interpret, "the string edits")


def _task() -> Task:
    return Task(
        "edits",
        bundled_grammar("edits.lark"),
        content_classes=("LETTER",),
        swappable=("LETTER",),
        interpreter=interpret,
        data=_data,
        background=Background(network_recipe="steady"),
    )


TASKS = {"edits": _task}
