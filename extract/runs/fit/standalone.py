"""The equation as an exported program computes it. Only copies of these functions run."""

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
from .compact import role_in
from .unknown import never_shown
from .weights import tables_by_kind

_Inputs = Sequence[str | Sequence[str]]


@cache
def _stored() -> tuple[dict[str, Any], dict[str, Any]]:
    """Read the weights file beside this program: its arrays, and the names of their rows."""
    arrays = load_file(Path(__file__).with_suffix(".safetensors"))
    return arrays, json.loads(arrays["names"].tobytes())


@cache
def _factor_rows() -> tuple[dict[str, int], dict[str, int], set[tuple[str, ...]]]:
    """Return each filler's row of F, each role's row of R, and the pairs that training showed."""
    _, names = _stored()
    filler_rows = {filler: row for row, filler in enumerate(names["fillers"])}
    role_rows = {role: row for row, role in enumerate(names["roles"])}
    # In a low-rank fit, rare fillers or roles share the row "". If there were none, it is unfitted.
    if all(filler in filler_rows for filler, _ in names["seen"]):
        filler_rows.pop("", None)
    if all(role in role_rows for _, role in names["seen"]):
        role_rows.pop("", None)
    return filler_rows, role_rows, set(map(tuple, names["seen"]))


@cache
def _completion(kind: str) -> Completion:
    """Return one kind of token's table of pairs, which also predicts the pairs that it lacks."""
    arrays, names = _stored()
    return Completion(names["kinds"][kind], tables_by_kind(arrays, names)[kind], class_of_word)


@cache
def _vector(pair: tuple[str, str], kind: str) -> tuple[Any, str, bool]:
    """Return a pair's vector [d] or None, what training lacks for it, and whether it was seen."""
    arrays, _ = _stored()
    word, role_name = pair
    if "W" not in arrays:
        table = _completion(kind)
        lacking = never_shown(pair, word in table.fillers, role_name in table.roles)
        return (None, lacking, False) if lacking else (table.vector(*pair), "", table.has(*pair))
    filler_rows, role_rows, seen = _factor_rows()
    f = filler_rows.get(word, filler_rows.get(""))
    r = role_rows.get(role_in(kind, role_name), role_rows.get(""))
    if lacking := never_shown(pair, f is not None, r is not None):
        return None, lacking, False
    vector = arrays["W"] @ arrays["R"][r] @ arrays["F"][f]
    if "U" in arrays:  # Only a low-rank fit has this term.
        vector += arrays["g"][r] * arrays["U"][f]
    return vector, "", pair in seen


def _summed(words: list[str], roles: Sequence[Sequence[str]], kind: str, bias: Any) -> Any:
    """Add up a state [d]. `roles` has each held word's role, and then any summands of that."""
    state = bias.copy()
    for word, (whole_role, *summands) in zip(words, roles, strict=False):
        for pair in ((word, part) for part in summands or [whole_role]):
            vector, lacking, is_seen = _vector(pair, kind)
            if lacking:
                text = " ".join(words)
                raise ValueError(f"training never showed {lacking}, so {text!r} has no vector")
            if not is_seen:
                warning = f"training never showed the pair {pair}, so it is predicted"
                warnings.warn(warning, stacklevel=3)
            state += vector
    return state


def encode(inputs: _Inputs, features: Any = None, interpreter: Any = None) -> Any:
    """Give the encodings [inputs, d] of strings, or of lists of words."""
    arrays, _ = _stored()
    (bias,) = np.atleast_2d(arrays["b"])
    states = np.zeros((len(inputs), len(bias)))
    for row, words in enumerate(inputs):
        words = words.split() if isinstance(words, str) else list(words)
        states[row] = _summed(words, roles_of(words, features, interpreter), WORD_END, bias)
    return states


def encode_states(inputs: _Inputs, features: Any = None, interpreter: Any = None) -> list[Any]:
    """Give each input's states [words or tokens, d], or [layers, tokens, d] for several layers."""
    arrays, names = _stored()
    biases = dict(zip(names["kinds"], np.atleast_2d(arrays["b"]), strict=True))
    tokens = names["tokens"]  # How many tokens each word has. With None, a word has one state.
    encoded = []
    for words in inputs:
        words = words.split() if isinstance(words, str) else list(words)
        layout = Layout(0, (1,) * len(words), 0)
        if tokens:
            if unknown := sorted(set(words) - set(tokens["words"])):
                raise ValueError(f"the run does not know how many tokens these have: {unknown}")
            layout = counted_layout(words, tokens)
        columns = columns_of(words, features, interpreter)
        states = np.zeros((layout.size, arrays["b"].shape[-1]), np.float32)
        for state, (host, kind) in zip(states, hosts_of(layout, bool(tokens)), strict=True):
            if kind not in biases:
                raise ValueError(f"training never showed a token of the kind {kind!r}: {words}")
            state += _summed(words, held_roles(columns, len(words), host), kind, biases[kind])
        layers = states.reshape(len(states), names["layers"], -1).swapaxes(0, 1)
        encoded.append(layers if len(layers) > 1 else states)
    return encoded


def print_encodings(encode: Callable[[list[str]], Any]) -> None:
    """Encode each argument, or else each line of standard input, and print a line per state."""
    for states in encode(sys.argv[1:] or [line for line in sys.stdin if line.strip()]):
        for vector in states.reshape(-1, states.shape[-1]):
            print(*(f"{number:.6g}" for number in vector))
        if states.ndim > 1:
            print()
