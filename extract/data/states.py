"""Stack hidden states that come as one matrix for each input, and tell whether they are causal."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ..support.arrays import Floats, as_numpy, common_prefix_length
from ..support.errors import RoleRulesError
from .corpus import Corpus
from .hosts import Hosting

_PAIRS = 200  # `looks_causal` compares at most this many pairs of inputs, to save time.
_SAME = 0.002  # Two states count as equal within this share of the usual distance between states.


def is_per_word(values: Any) -> bool:
    """Tell whether each input's entry is a matrix [words, d], not one vector."""
    try:
        first = values[0]
        return bool((first.ndim if hasattr(first, "ndim") else np.ndim(first)) == 2)
    except (TypeError, LookupError, ValueError, RuntimeError):
        return False


def stack_states(
    values: Any, corpus: Corpus, rows: range, sizes: Sequence[int], source: object
) -> Floats:
    """Stack a matrix for each of `rows` as [states, d], cutting padding of zeros or NaN off."""
    if len(values) != len(rows):
        shape = f", in the shape {list(values.shape)}" if hasattr(values, "shape") else ""
        raise RoleRulesError(
            f"{source}: there are {len(rows):,} inputs, but states for {len(values):,}{shape}"
        )
    parts: list[Floats] = []
    for row, value, size in zip(rows, values, sizes, strict=True):
        part = as_numpy(value)
        if part.ndim == 2 and len(part) > size and part.dtype.kind == "f":
            used = np.nan_to_num(part).any(axis=1)
            if not used[size:].any():
                part = part[:size]
            elif not used[:-size].any():
                part = part[-size:]
        width = parts[0].shape[1] if parts else "width"
        if part.ndim != 2 or len(part) != size or (parts and part.shape[1] != width):
            raise RoleRulesError(
                f"{source}: the states of {' '.join(corpus.inputs[row])!r} ({corpus.where(row)}) "
                f"have the shape {list(part.shape)}, not [{size}, {width}]. Give one state for "
                "each word: leave out special tokens, and cut padding off or set it to zero."
            )
        parts.append(part)
    return np.concatenate(parts)


def looks_causal(corpus: Corpus, hosting: Hosting, *, is_half: bool = False) -> bool:
    """Tell whether inputs with a common prefix have equal states over it. False if none has one."""
    assert corpus.encodings is not None
    order = sorted(range(len(corpus)), key=corpus.inputs.__getitem__)
    pairs = [  # Neighbours in sorted order have the longest common prefixes.
        (a, b)
        for a, b in pairwise(order)
        if corpus.inputs[a] != corpus.inputs[b] and corpus.inputs[a][0] == corpus.inputs[b][0]
    ]
    gaps = []
    for a, b in pairs[:: 1 + len(pairs) // _PAIRS]:
        shared = common_prefix_length(corpus.inputs[a], corpus.inputs[b])
        layout = hosting.layout(corpus.inputs[a])
        count = layout.before + sum(layout.pieces[:shared])
        first, second = (corpus.encodings[corpus.state_rows([row])[:count]] for row in (a, b))
        gaps.append(np.linalg.norm(first - second, axis=1).max(initial=0))
    usual = np.median(np.linalg.norm(np.diff(corpus.encodings[:1000], axis=0), axis=1))
    tolerance = _SAME * 10 if is_half else _SAME  # Half precision rounds ten times as much.
    return bool(gaps) and bool(max(gaps) <= tolerance * usual)
