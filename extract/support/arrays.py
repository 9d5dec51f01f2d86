"""Names for the array types, and small array helpers that several packages share."""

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
    """Return the distinct keys, sorted, and each key's index among them, as `np.unique` does.

    All keys are below `bound`. If that is small, a look-up table saves the sorting.
    """
    if bound > 20 * len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.zeros(bound, dtype=bool)
    present[keys] = True
    used = np.flatnonzero(present)
    numbers = np.empty(bound, dtype=np.int64)
    numbers[used] = np.arange(len(used))
    return used, numbers.take(keys)


def spans(starts: Ints, lengths: Ints) -> Ints:
    """Concatenate ranges: starts [0, 10] with lengths [2, 3] give [0, 1, 10, 11, 12]."""
    ends = np.cumsum(lengths)
    ranges: Ints = np.repeat(starts - ends + lengths, lengths) + np.arange(int(lengths.sum()))
    return ranges


def at_most(rows: Ints, limit: int | None, random: np.random.Generator) -> Ints:
    """Return all of `rows`, or a sorted random sample if there are more than `limit`."""
    if limit is None or len(rows) <= limit:
        return rows
    return np.sort(random.choice(rows, limit, replace=False))


def is_torch(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def as_numpy(values: Any) -> NDArray[Any]:
    """Convert to an array. A torch tensor becomes float32, since NumPy lacks bfloat16."""
    return np.asarray(values.detach().cpu().float().numpy() if is_torch(values) else values)


def common_prefix_length(*sequences: Sequence[object]) -> int:
    """Return the length of the sequences' longest common prefix."""
    for index, items in enumerate(zip(*sequences, strict=False)):
        if len(set(items)) > 1:
            return index
    return min(map(len, sequences))
