"""Nested string edits, in the style of PCFG SET (Hupkes, Dankers, Mul and Bruni 2020)."""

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
    """Apply the edits. `shift` moves the first letter to the end. `prepend x , y` is y x."""
    unread = list(words)

    def read_string() -> list[str]:
        word = unread.pop(0)
        if word in _UNARY:
            inner = read_string()
            return {"copy": inner, "reverse": inner[::-1], "shift": inner[1:] + inner[:1]}[word]
        if word in _BINARY:
            left = read_string()
            unread.pop(0)  # The comma.
            right = read_string()
            return left + right if word == "append" else right + left
        return [word, *read_string()] if unread and unread[0] != "," else [word]

    return read_string()


def _drawn(letters: int, edits: int, below: Callable[[int], int]) -> Words:
    """Draw an input with this many letters and edits. `below(n)` draws from 0 to n - 1."""
    if not edits:
        return tuple(_LETTERS[below(len(_LETTERS))] for _ in range(letters))
    names = _UNARY + _BINARY if letters > 1 else _UNARY
    name = names[below(len(names))]
    if name in _UNARY:
        return (name, *_drawn(letters, edits - 1, below))
    left_letters = 1 + below(letters - 1)
    left_edits = below(edits)
    right = _drawn(letters - left_letters, edits - 1 - left_edits, below)
    return (name, *_drawn(left_letters, left_edits, below), ",", *right)


def _data() -> Splits[Corpus]:
    draw = random.Random(0).random  # The one method whose results Python promises to keep.

    def below(bound: int) -> int:
        return int(bound * draw())

    inputs: set[Words] = set()
    while len(inputs) < _INPUTS:
        inputs.add(_drawn(1 + below(_MAX_LETTERS), 1 + below(_MAX_EDITS), below))
    return with_outputs(sorted(inputs, key=shuffled_key), interpret, "the string edits")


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
