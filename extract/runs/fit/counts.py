"""Count the (filler, role) pairs of inputs: the columns of every regression here."""

from __future__ import annotations  # The lowest SciPy has no generic sparse arrays.

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from ...data.corpus import Assignment, Pair
from ...support.arrays import Ints, renumber, spans
from ..features.parsed import Parsed

Counts: TypeAlias = "sparse.csr_array[np.float64]"


class KindCounts(NamedTuple):
    """The `rows` of the states of one kind of token, their pairs, and `counts` [rows, pairs]."""

    kind: str
    rows: Ints | slice
    pairs: list[Pair]
    counts: Counts


def pairs_of(parsed: Parsed, roles: Assignment) -> tuple[list[Pair], Ints]:
    """Return the distinct (filler, role) pairs, and each binding's index among them."""
    _, bound = roles.by_summand
    keys, indices = _distinct_keys(parsed, roles)
    fillers, codes = np.divmod(keys, len(bound.roles))
    words = np.array(parsed.words.values, object)[fillers]
    return list(zip(words, np.array(bound.roles, object)[codes], strict=True)), indices


def pair_total(parsed: Parsed, roles: Assignment) -> int:
    """Count the distinct pairs."""
    keys, _ = _distinct_keys(parsed, roles)
    return len(keys)


def _distinct_keys(parsed: Parsed, roles: Assignment) -> tuple[Ints, Ints]:
    """Code pairs as filler × roles + role. Return the keys in use, and each binding's index."""
    word_of, bound = roles.by_summand
    keys = parsed.words.codes[word_of].astype(np.int64) * len(bound.roles) + bound.codes
    return renumber(keys, len(parsed.words.values) * len(bound.roles))


def pair_counts(parsed: Parsed, roles: Assignment) -> tuple[list[Pair], Counts]:
    """Return the distinct pairs, and how often each state holds each [states, pairs]."""
    _, bound = roles.by_summand
    pairs, indices = pairs_of(parsed, roles)
    return pairs, count_matrix(indices, bound.offsets, len(pairs))


def counts_by_kind(parsed: Parsed, roles: Assignment) -> Iterator[KindCounts]:
    """Count the pairs apart for each kind of token, the commonest kind first."""
    pairs, counts = pair_counts(parsed, roles)
    kinds = parsed.kinds
    if len(kinds.values) == 1:
        yield KindCounts(str(kinds.values[0]), slice(None), pairs, counts)
        return
    for code in np.argsort(-np.bincount(kinds.codes), kind="stable").tolist():
        rows = np.flatnonzero(kinds.codes == code)
        sizes = np.diff(counts.indptr)[rows]
        used, columns = renumber(counts.indices[spans(counts.indptr[rows], sizes)], len(pairs))
        matrix = count_matrix(columns, np.concatenate([[0], np.cumsum(sizes)]), len(used))
        yield KindCounts(str(kinds.values[code]), rows, [pairs[n] for n in used.tolist()], matrix)


def count_matrix(columns: Ints, offsets: Ints, width: int) -> Counts:
    """Count [rows, width]: row i holds `columns[offsets[i]:offsets[i + 1]]`, less any -1."""
    return sparse.csr_array(
        ((columns >= 0).astype(np.float64), np.maximum(columns, 0), offsets),
        shape=(len(offsets) - 1, width),
    )
