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

from ....data.hosts import Layout, counted_layout, hosts_of
from ....features.table import plain_values
from ....fit.completion import Completion, never_shown
from ....tasks.grammars.parser import Production, WordParser
from ....tasks.grammars.shape import Shape, Steps, Value, settled
from ....tasks.tracing import Trace, trace_of, with_each_swapped
from ...formulas.labels import ANY, TIMES, plain_label, summand_labels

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


@cache
def _parser() -> WordParser:
    return WordParser([Production(*fields) for fields in PRODUCTIONS], TERMINALS, START)


def formula_roles(x: Mapping[str, Value]) -> list[str]:
    labels = [
        ANY if classes and x["class"] not in classes else names.get(x[name]) or plain_label(x[name])
        for name, names, classes in FACTORS
    ]
    return [TIMES.join(labels), *summand_labels(labels, TERMS)]


def assign(words: str | Sequence[str], features: Any = None, interpreter: Any = None) -> list[str]:
    """The role of each word of one input. The others are a user's functions, if rules need them."""
    words = words.split() if isinstance(words, str) else list(words)
    return [parts[0] for parts in _roles(words, features, interpreter)]


def _traced(words: list[str], classes: Sequence[str], interpreter: Any) -> Trace:
    def answer(some: Sequence[str]) -> list[str] | None:
        output = interpreter(list(some))
        if output is None:
            return None
        return output.split() if isinstance(output, str) else [*map(str, output)]

    if interpreter is None:
        raise ValueError("the rules need each input's output: pass a function as `interpreter`")
    swapped = with_each_swapped(words, classes, STAND_INS or {})
    return trace_of(len(words), answer(words), {at: answer(new) for at, new in swapped.items()})


def assign_by_host(
    words: str | Sequence[str], features: Any = None, interpreter: Any = None
) -> list[list[str]]:
    """For each word of one input, the roles of the words that its state holds."""
    words = words.split() if isinstance(words, str) else list(words)
    columns = _columns(words, features, interpreter)
    return [[r[0] for r in _held(columns, len(words), host)] for host in range(len(words))]


def _held(columns: dict[str, list[Value]], length: int, host: int) -> list[list[str]]:
    return [
        role(
            {name: column[i] for name, column in columns.items()}
            | {name: relate(columns[base], i, host) for name, (relate, base) in OF_HOSTS.items()}
        )
        for i in range(min(length, host + 1) if CAUSAL else length)
    ]


def _roles(words: list[str], features: Any, interpreter: Any) -> list[list[str]]:
    return _held(_columns(words, features, interpreter), len(words), -1)


def _class_of(word: str) -> str:
    names = _parser().matches(word)
    return CLASSES.get(names) or "_".join(names)


def _columns(words: list[str], features: Any, interpreter: Any) -> dict[str, list[Value]]:
    terminals = tuple(map(_parser().matches, words))
    if terminals not in _SHAPES:
        classes = [*map(_class_of, words)]
        _SHAPES[terminals] = Shape(_parser().parse(words)[0], classes, PHRASES, FUNCTION_CLASSES)
    shape, columns = _SHAPES[terminals], {}
    read: dict[str, list[Any]] = {"shape": [], "words": [words]}
    if STAND_INS is not None:
        read["output"] = [_traced(words, shape.classes, interpreter or TASK_INTERPRETER)]
    for name, (compute, arguments, reads, steps) in FEATURES.items():
        if reads == "node":
            values = [compute(*arguments, shape, node) for node in shape.scope(steps)]
        else:
            values = compute(*arguments, shape, *read[reads])
        columns[name] = [settled(value, words, at) for at, value in enumerate(values)]
    if USER_FEATURES:
        features = features or TASK_FEATURES
        if features is None:
            raise ValueError(f"the rules use {USER_FEATURES}: pass the function as `features`")
        given = features(words)
        for name in USER_FEATURES:  # A role scheme gives its one list with no name.
            columns[name] = plain_values(given[name[1:]] if hasattr(given, "keys") else given)
    return columns


@cache
def _stored() -> tuple[dict[str, Any], dict[str, Any]]:
    arrays = load_file(Path(__file__).with_suffix(".safetensors"))
    return arrays, json.loads(arrays["names"].tobytes())


@cache
def _weights() -> tuple[dict[str, Any], dict[str, int], dict[str, int], set[tuple[str, ...]]]:
    arrays, names = _stored()
    numbers = [{name: n for n, name in enumerate(names[k])} for k in ("fillers", "roles")]
    for side, known in enumerate(numbers):
        # A low-rank fit has U and g, and under "" what training's rare fillers or roles share.
        if all(pair[side] in known for pair in names["seen"]):
            known.pop("", None)
    return arrays, numbers[0], numbers[1], set(map(tuple, names["seen"]))


def _check(words: list[str], pair: tuple[str, str], lacking: str, is_seen: bool) -> None:
    if lacking:
        raise ValueError(f"training never showed {lacking}, so {' '.join(words)!r} has no vector")
    if not is_seen:
        warnings.warn(f"training never showed the pair {pair}, so it is predicted", stacklevel=3)


def encode(
    inputs: Sequence[str | Sequence[str]], features: Any = None, interpreter: Any = None
) -> Any:
    """The encodings [inputs, d] of strings, or of lists of words."""
    arrays, fillers, roles, seen = _weights()
    W, F, R, b = (arrays[key] for key in "WFRb")
    bound = np.zeros((len(inputs), F.shape[1], R.shape[1]))
    shared = np.zeros((len(inputs), len(b)))
    for row, words in enumerate(inputs):
        words = words.split() if isinstance(words, str) else list(words)
        found = zip(words, _roles(words, features, interpreter), strict=True)
        for pair in ((word, part) for word, parts in found for part in parts[1:] or parts):
            f, r = fillers.get(pair[0], fillers.get("")), roles.get(pair[1], roles.get(""))
            _check(words, pair, never_shown(pair, f is not None, r is not None), pair in seen)
            bound[row] += np.outer(F[f], R[r])
            shared[row] += arrays["g"][r] * arrays["U"][f] if "U" in arrays else 0
    return bound.reshape(len(inputs), -1) @ W.reshape(len(W), -1).T + shared + b


@cache
def _tables() -> dict[str, Completion]:
    """For each kind of token."""
    arrays, names = _stored()
    tables = np.split(arrays["table"], np.cumsum([*map(len, names["kinds"].values())])[:-1])
    kinds = zip(names["kinds"].items(), tables, strict=True)
    return {kind: Completion(pairs, table, _class_of) for (kind, pairs), table in kinds}


def encode_states(
    inputs: Sequence[str | Sequence[str]], features: Any = None, interpreter: Any = None
) -> list[Any]:
    """For each string or list of words, its states [words or tokens, d].

    Where a state joins several layers, they are [layers, tokens, d].
    """
    (arrays, names), found = _stored(), []
    biases, tokens = dict(zip(names["kinds"], arrays["b"], strict=True)), names["tokens"]
    for words in inputs:
        words = words.split() if isinstance(words, str) else list(words)
        if tokens and (unknown := set(words) - set(tokens["words"])):
            raise ValueError(f"the run does not know how many tokens these have: {sorted(unknown)}")
        layout = counted_layout(words, tokens) if tokens else Layout(0, (1,) * len(words), 0)
        columns = _columns(words, features, interpreter)
        states = np.zeros((layout.size, arrays["b"].shape[1]), np.float32)
        for state, (host, kind) in zip(states, hosts_of(layout, bool(tokens)), strict=True):
            if (table := _tables().get(kind)) is None:
                raise ValueError(f"training never showed a token of the kind {kind!r}: {words}")
            state += biases[kind]
            for word, parts in zip(words, _held(columns, len(words), host), strict=False):
                for pair in ((word, part) for part in parts[1:] or parts):
                    lacking = never_shown(pair, word in table.fillers, pair[1] in table.roles)
                    _check(words, pair, lacking, not lacking and table.has(*pair))
                    state += table.vector(*pair)
        layers = states.reshape(len(states), names["layers"], -1).swapaxes(0, 1)
        found.append(layers if len(layers) > 1 else states)
    return found


def print_encodings(encode: Callable[[list[str]], Any]) -> None:
    """A line for each state. Where an input has several, a blank line follows them."""
    for states in encode(sys.argv[1:] or [line for line in sys.stdin if line.strip()]):
        for vector in states.reshape(-1, states.shape[-1]):
            print(*(f"{number:.6g}" for number in vector))
        print(end="\n" * (states.ndim > 1))
