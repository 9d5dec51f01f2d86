"""The equation as an exported program computes it. Only copies of these functions run."""

from __future__ import annotations

import json
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from ...data.hosts import WORD_END, Layout, counted_layout, hosts_of
from ...stats.completion import Completion
from ..schemes.exports.standalone.runtime import class_of_word, columns_of, held_roles, roles_of
from .completion import never_shown, role_in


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
        found = zip(words, roles_of(words, features, interpreter), strict=True)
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
    return {kind: Completion(pairs, table, class_of_word) for (kind, pairs), table in kinds}


@cache
def _vector(pair: tuple[str, str], kind: str) -> tuple[Any, str, bool]:
    """A pair's vector in a kind of token, what training lacks for it, and whether it was seen."""
    if "W" not in _stored()[0]:
        table = _tables()[kind]
        lacking = never_shown(pair, pair[0] in table.fillers, pair[1] in table.roles)
        return (None, lacking, False) if lacking else (table.vector(*pair), "", table.has(*pair))
    arrays, fillers, roles, seen = _weights()
    f, r = fillers.get(pair[0]), roles.get(role_in(kind, pair[1]))
    lacking = never_shown(pair, f is not None, r is not None)
    return None if lacking else arrays["W"] @ arrays["R"][r] @ arrays["F"][f], lacking, pair in seen


def _summed(words: list[str], roles: Sequence[Sequence[str]], kind: str, bias: Any) -> Any:
    """Add up a state [d]. `roles` has each held word's role, and then any summands of that."""
    state = bias.copy()
    for word, parts in zip(words, roles, strict=False):
        for pair in ((word, part) for part in parts[1:] or parts):
            vector, lacking, is_seen = _vector(pair, kind)
            _check(words, pair, lacking, is_seen)
            state += vector
    return state


def encode_by_table(
    inputs: Sequence[str | Sequence[str]], features: Any = None, interpreter: Any = None
) -> Any:
    """Give the encodings [inputs, d] of strings, or of lists of words."""
    (bias,) = _stored()[0]["b"]
    states = np.zeros((len(inputs), len(bias)))
    for row, words in enumerate(inputs):
        words = words.split() if isinstance(words, str) else list(words)
        states[row] = _summed(words, roles_of(words, features, interpreter), WORD_END, bias)
    return states


def encode_states(
    inputs: Sequence[str | Sequence[str]], features: Any = None, interpreter: Any = None
) -> list[Any]:
    """For each string or list of words, its states [words or tokens, d].

    Where a state joins several layers, they are [layers, tokens, d].
    """
    (arrays, names), found = _stored(), []
    biases, tokens = (
        dict(zip(names["kinds"], np.atleast_2d(arrays["b"]), strict=True)),
        names["tokens"],
    )
    for words in inputs:
        words = words.split() if isinstance(words, str) else list(words)
        if tokens and (unknown := set(words) - set(tokens["words"])):
            raise ValueError(f"the run does not know how many tokens these have: {sorted(unknown)}")
        layout = counted_layout(words, tokens) if tokens else Layout(0, (1,) * len(words), 0)
        columns = columns_of(words, features, interpreter)
        states = np.zeros((layout.size, arrays["b"].shape[-1]), np.float32)
        for state, (host, kind) in zip(states, hosts_of(layout, bool(tokens)), strict=True):
            if kind not in biases:
                raise ValueError(f"training never showed a token of the kind {kind!r}: {words}")
            state += _summed(words, held_roles(columns, len(words), host), kind, biases[kind])
        layers = states.reshape(len(states), names["layers"], -1).swapaxes(0, 1)
        found.append(layers if len(layers) > 1 else states)
    return found


def print_encodings(encode: Callable[[list[str]], Any]) -> None:
    """A line for each state. Where an input has several, a blank line follows them."""
    for states in encode(sys.argv[1:] or [line for line in sys.stdin if line.strip()]):
        for vector in states.reshape(-1, states.shape[-1]):
            print(*(f"{number:.6g}" for number in vector))
        print(end="\n" * (states.ndim > 1))
