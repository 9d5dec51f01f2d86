"""Tell quickly which of many role schemes are worth a fit, from what an earlier fit leaves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.corpus import Assignment
from ..features.parsed import Parsed
from ..schemes.scheme import RoleScheme
from ..support.arrays import Floats
from ..support.threads import in_threads
from .approximation import Approximation
from .counts import pair_counts
from .least_squares import Moments
from .regression import principal_components
from .table import PairTable

_AXES = 16
_STEPS = 4
_RIDGE = 3.0


class Promise(NamedTuple):
    """The share of the earlier fit's held-out error that a scheme removes, and its pairs."""

    gain: float
    pairs: int


def promises(
    schemes: Sequence[RoleScheme], before: Approximation, train: Parsed, validation: Parsed
) -> list[Promise]:
    """A few steps of conjugate gradients, along the leading axes of that fit's errors."""
    errors = np.concatenate([part.encodings - before.encode(part) for part in (train, validation)])
    leading: list[Floats] = np.split(principal_components(errors, _AXES), [len(train)])
    known, held = (np.ascontiguousarray(part, np.float32) for part in leading)

    def promise(roles: Sequence[Assignment]) -> Promise:
        pairs, counts = pair_counts(train, roles[0])
        counts.data = counts.data.astype(np.float32)
        moments = Moments(counts, known, steps=_STEPS)
        table = moments.solve(_RIDGE)
        left = held - PairTable(pairs, table, moments.bias(table)).predict(validation, roles[1])
        return Promise(1 - float(np.square(left).sum() / (np.square(held).sum() or 1)), len(pairs))

    return list(in_threads(promise, ([s.assign(train), s.assign(validation)] for s in schemes)))
