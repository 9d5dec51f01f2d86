"""Names for the array types, and small array helpers that several packages share."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]


def joint_codes(first: Ints, second: Ints) -> Ints:
    """Number the distinct pairs (first[i], second[i]) from 0."""
    size = int(second.max(initial=0)) + 1
    keys = first.astype(np.int64) * size + second
    return renumber(keys, (int(first.max(initial=0)) + 1) * size)[1]


def renumber(keys: Ints, bound: int) -> tuple[Ints, Ints]:
    """Like `np.unique` with the inverse, but without sorting when keys are below a small bound."""
    if bound > 20 * len(keys):
        return np.unique(keys, return_inverse=True)
    present, numbers = np.zeros(bound, dtype=bool), np.empty(bound, dtype=np.int64)
    present[keys] = True
    used = np.flatnonzero(present)
    numbers[used] = np.arange(len(used))
    return used, numbers.take(keys)


def spans(starts: Ints, lengths: Ints) -> Ints:
    """Concatenate the ranges that begin at `starts`."""
    ends = np.cumsum(lengths)
    ranges: Ints = np.repeat(starts - ends + lengths, lengths) + np.arange(int(lengths.sum()))
    return ranges


def at_most(rows: Ints, limit: int | None, random: np.random.Generator) -> Ints:
    """All of `rows`, or a sorted random sample if there are more than `limit`."""
    if limit is None or len(rows) <= limit:
        return rows
    return np.sort(random.choice(rows, limit, replace=False))


def is_torch(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def as_numpy(values: Any) -> NDArray[Any]:
    """Also for torch tensors on any device, and of types that NumPy lacks, such as bfloat16."""
    return np.asarray(values.detach().cpu().float().numpy() if is_torch(values) else values)


def shared_start(*sequences: Sequence[object]) -> int:
    """How many items they all begin with."""
    columns = enumerate(zip(*sequences, strict=False))
    return next((n for n, items in columns if len(set(items)) > 1), min(map(len, sequences)))
