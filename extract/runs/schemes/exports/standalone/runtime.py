"""Code to copy into exported programs. Only they define the names declared here with no value."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import lark

from .....tasks.grammars.parser import Production, WordParser
from .....tasks.grammars.shape import Shape, Steps, Value, filled_in
from .....tasks.tracing import Trace, trace_of, with_each_swapped
from ....features.table import plain_values
from ...labels import ANY, TIMES, plain_label, summand_labels

role: Callable[[Mapping[str, Value]], list[str]]
FEATURES: dict[str, tuple[Callable[..., Any], tuple[Value, ...], str, Steps]]
OF_HOSTS: dict[str, tuple[Callable[..., Value], str]]
CAUSAL: bool
USER_FEATURES: list[str]
TASK_FEATURES: Any
TASK_INTERPRETER: Any
FACTORS: list[tuple[str, dict[Value, str], tuple[str, ...]]]
TERMS: tuple[tuple[int, ...], ...]
STAND_INS: dict[str, list[str]] | None
PHRASES: list[str]
FUNCTION_CLASSES: list[str]
START: str
PRODUCTIONS: list[tuple[Any, ...]]
TERMINALS: dict[str, str]
CLASSES: dict[tuple[str, ...], str]

_SHAPES: dict[tuple[tuple[str, ...], ...], Shape] = {}


def require_lark() -> None:
    if tuple(map(int, lark.__version__.split(".")[:2])) < (1, 3):
        raise ImportError(
            f"this program needs lark 1.3 or later, since lark {lark.__version__} would give wrong "
            "roles. Run: pip install 'lark>=1.3'"
        )


@cache
def _parser() -> WordParser:
    return WordParser([Production(*fields) for fields in PRODUCTIONS], TERMINALS, START)


def formula_roles(x: Mapping[str, Value]) -> list[str]:
    """Return the role of a word with the features `x`, and then its role in each product."""
    labels = [
        ANY if classes and x["class"] not in classes else names.get(x[name]) or plain_label(x[name])
        for name, names, classes in FACTORS
    ]
    return [TIMES.join(labels), *summand_labels(labels, TERMS)]


def assign(words: str | Sequence[str], features: Any = None, interpreter: Any = None) -> list[str]:
    """Give each word of one input its role. Some rules need a user's functions for that."""
    words = words.split() if isinstance(words, str) else list(words)
    return [parts[0] for parts in roles_of(words, features, interpreter)]


def _traced(words: list[str], classes: Sequence[str], interpreter: Any) -> Trace:
    """Find where the output changes when each word is swapped for another."""

    def answer(input_words: Sequence[str]) -> list[str] | None:
        output = interpreter(list(input_words))
        if output is None:
            return None
        return output.split() if isinstance(output, str) else [str(item) for item in output]

    if interpreter is None:
        raise ValueError("the rules need each input's output: pass a function as `interpreter`")
    swapped = with_each_swapped(words, classes, STAND_INS or {})
    return trace_of(len(words), answer(words), {at: answer(new) for at, new in swapped.items()})


def assign_by_host(
    words: str | Sequence[str], features: Any = None, interpreter: Any = None
) -> list[list[str]]:
    """Give, for each word of one input, the roles of the words that its state holds."""
    words = words.split() if isinstance(words, str) else list(words)
    columns = columns_of(words, features, interpreter)
    return [[r[0] for r in held_roles(columns, len(words), host)] for host in range(len(words))]


def held_roles(columns: dict[str, list[Value]], length: int, host: int) -> list[list[str]]:
    """List the role, and then its summands, of each word that the state at `host` holds."""
    return [
        role(
            {name: column[i] for name, column in columns.items()}
            | {name: relate(columns[base], i, host) for name, (relate, base) in OF_HOSTS.items()}
        )
        for i in range(min(length, host + 1) if CAUSAL else length)
    ]


def roles_of(words: list[str], features: Any, interpreter: Any) -> list[list[str]]:
    return held_roles(columns_of(words, features, interpreter), len(words), -1)


def class_of_word(word: str) -> str:
    names = _parser().matches(word)
    return CLASSES.get(names) or "_".join(names)


def columns_of(words: list[str], features: Any, interpreter: Any) -> dict[str, list[Value]]:
    """Work out each feature's value for every word of one input."""
    terminals = tuple(map(_parser().matches, words))
    if terminals not in _SHAPES:
        classes = [class_of_word(word) for word in words]
        _SHAPES[terminals] = Shape(_parser().parse(words)[0], classes, PHRASES, FUNCTION_CLASSES)
    shape = _SHAPES[terminals]
    columns = {}
    inputs: dict[str, list[Any]] = {"shape": [], "words": [words]}  # By what a feature reads.
    if STAND_INS is not None:
        inputs["output"] = [_traced(words, shape.classes, interpreter or TASK_INTERPRETER)]
    for name, (compute, arguments, reads, steps) in FEATURES.items():
        if reads == "node":
            values = [compute(*arguments, shape, node) for node in shape.scope(steps)]
        else:
            values = compute(*arguments, shape, *inputs[reads])
        columns[name] = [filled_in(value, words, at) for at, value in enumerate(values)]
    if USER_FEATURES:
        features = features or TASK_FEATURES
        if features is None:
            raise ValueError(f"the rules use {USER_FEATURES}: pass the function as `features`")
        given = features(words)
        for name in USER_FEATURES:  # A role scheme gives its one list with no name.
            values = given[name.removeprefix("@")] if hasattr(given, "keys") else given
            columns[name] = plain_values(values)
    return columns
