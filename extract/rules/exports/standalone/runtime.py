"""What an exported program does. Only its copies run, since an export defines the first names."""

from __future__ import annotations

import json
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from ....syntax.parser import Production, WordParser
from ....syntax.shape import Shape, Value, settled

role: Callable[[Mapping[str, Value]], str]
FEATURES: dict[str, tuple[Callable[..., Any], tuple[Any, ...], bool]]
USER_FEATURES: list[str]
TASK_FEATURES: Any
START: str
PRODUCTIONS: list[tuple[Any, ...]]
TERMINALS: dict[str, str]
CLASSES: dict[tuple[str, ...], str]

_SHAPES: dict[tuple[tuple[str, ...], ...], Shape] = {}


@cache
def _parser() -> WordParser:
    return WordParser([Production(*fields) for fields in PRODUCTIONS], TERMINALS, START)


def _plain(value: Any) -> Value:
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if value is None or isinstance(value, int) else str(value)


def assign(words: str | Sequence[str], features: Any = None) -> list[str]:
    """The role of each word of one input. `features` is the user's function, if rules use one."""
    words = words.split() if isinstance(words, str) else list(words)
    terminals = tuple(map(_parser().matches, words))
    if terminals not in _SHAPES:
        classes = [CLASSES.get(names) or "_".join(names) for names in terminals]
        _SHAPES[terminals] = Shape(_parser().parse(words)[0], classes)
    columns = {}
    for name, (compute, arguments, reads_words) in FEATURES.items():
        values = compute(*arguments, _SHAPES[terminals], *([words] if reads_words else []))
        columns[name] = [settled(value, words) for value in values]
    if USER_FEATURES:
        features = features or TASK_FEATURES
        if features is None:
            raise ValueError(f"the rules use {USER_FEATURES}: pass the function as `features`")
        given = features(words)
        columns.update({name: list(map(_plain, given[name[1:]])) for name in USER_FEATURES})
    return [role({name: column[i] for name, column in columns.items()}) for i in range(len(words))]


@cache
def _weights() -> tuple[dict[str, Any], dict[str, int], dict[str, int], set[tuple[str, ...]]]:
    arrays = load_file(Path(__file__).with_suffix(".safetensors"))
    names = json.loads(arrays["names"].tobytes())
    fillers, roles = ({name: n for n, name in enumerate(names[k])} for k in ("fillers", "roles"))
    return arrays, fillers, roles, set(map(tuple, names["seen"]))


def encode(inputs: Sequence[str | Sequence[str]], features: Any = None) -> Any:
    """The encodings [inputs, d] of strings, or of lists of words."""
    arrays, fillers, roles, seen = _weights()
    W, F, R, b = (arrays[key] for key in "WFRb")
    bound = np.zeros((len(inputs), F.shape[1], R.shape[1]))
    shared = np.zeros((len(inputs), len(b)))
    for row, words in enumerate(inputs):
        words = words.split() if isinstance(words, str) else list(words)
        for pair in zip(words, assign(words, features), strict=True):
            if pair not in seen:
                warnings.warn(f"training never showed the (filler, role) pair {pair}", stacklevel=2)
            # A low-rank fit has U and g, and under "" a filler and a role for all that it lacks.
            f, r = fillers.get(pair[0], fillers.get("")), roles.get(pair[1], roles.get(""))
            if f is not None and r is not None:
                bound[row] += np.outer(F[f], R[r])
                shared[row] += arrays["g"][r] * arrays["U"][f] if "U" in arrays else 0
    return bound.reshape(len(inputs), -1) @ W.reshape(len(W), -1).T + shared + b


def print_encodings() -> None:
    for vector in encode(sys.argv[1:] or [line for line in sys.stdin if line.strip()]):
        print(*(f"{number:.6g}" for number in vector))
