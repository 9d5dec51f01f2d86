"""Count the (filler, role) pairs of inputs: the columns of every regression here."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
from scipy import sparse

from ...data.corpus import Assignment, Pair
from ...support.arrays import Ints, renumber
from ..features.parsed import Parsed

Counts: TypeAlias = "sparse.csr_array[np.float64]"


def pairs_of(parsed: Parsed, roles: Assignment) -> tuple[list[Pair], Ints]:
    """The distinct (filler, role) pairs, and each binding's place among them."""
    words, bound = parsed.words, roles.bound[1]
    used, numbers = renumber(_keys(parsed, roles), len(words.values) * len(bound.roles))
    fillers, codes = np.divmod(used, len(bound.roles))
    places = zip(fillers.tolist(), codes.tolist(), strict=True)
    return [(str(words.values[f]), bound.roles[r]) for f, r in places], numbers


def pair_total(parsed: Parsed, roles: Assignment) -> int:
    """How many distinct pairs there are."""
    bound = len(parsed.words.values) * len(roles.bound[1].roles)
    return len(renumber(_keys(parsed, roles), bound)[0])


def _keys(parsed: Parsed, roles: Assignment) -> Ints:
    word_of, bound = roles.bound
    keys: Ints = parsed.words.codes[word_of].astype(np.int64) * len(bound.roles) + bound.codes
    return keys


def pair_counts(
    parsed: Parsed, roles: Assignment
) -> tuple[list[Pair], sparse.csr_array[np.float64]]:
    """The distinct pairs, and how often each input holds each [inputs, pairs]."""
    pairs, numbers = pairs_of(parsed, roles)
    return pairs, count_matrix(numbers, roles.bound[1].offsets, len(pairs))


def count_matrix(columns: Ints, offsets: Ints, width: int) -> sparse.csr_array[np.float64]:
    """How often each input holds each column [inputs, width]. Column -1 is not counted."""
    return sparse.csr_array(
        ((columns >= 0).astype(np.float64), np.maximum(columns, 0), offsets),
        shape=(len(offsets) - 1, width),
    )
