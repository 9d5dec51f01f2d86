"""The table of pairs where an input has many states: one regression for each kind of token.

Where a role names a feature of the host, that regression falls apart into small independent ones.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from ..data.corpus import Assignment, Pair
from ..data.hosts import WORD_END
from ..features.parsed import Parsed
from ..support.arrays import Floats, Ints, renumber, spans
from .counts import Counts, count_matrix, pairs_of
from .fit import AssignedStates, mean_squared_error
from .least_squares import RIDGE, Moments
from .table import PairTable, require_room

_DENSE = 6000  # A larger block is solved iteratively.
_TOGETHER = 128  # Blocks are solved in groups of about so many pairs, to save calls.
_COLUMNS = 1024  # Of the states at a time, so that memory does not grow with their width.
_RIDGES = (RIDGE, 0.1, 1.0, 10.0)
_SKETCH = 16


@dataclass(frozen=True, eq=False)
class HostTable:
    """A table and a bias for each kind of token."""

    tables: dict[str, PairTable]  # The commonest kind first.

    @cached_property
    def _owners(self) -> dict[Pair, PairTable]:
        return {pair: table for table in reversed(self.tables.values()) for pair in table.pairs}

    @property
    def pairs(self) -> Sequence[Pair]:
        return list(self._owners)

    @property
    def bias(self) -> Floats:
        return next(iter(self.tables.values())).bias

    @property
    def parameters(self) -> int:
        return sum(table.table.size + table.bias.size for table in self.tables.values())

    def knows(self, pair: Pair) -> bool:
        return pair in self._owners

    def lacks(self, pair: Pair, kind: str) -> str:
        if kind not in self.tables:
            return f"a token of the kind {kind!r}"
        lacking = self.tables[kind].lacks(pair)
        return lacking and lacking + f" (in tokens of the kind {kind!r})" * (kind != WORD_END)

    def vectors(self, pairs: Sequence[Pair]) -> Floats:
        found = [self._owners[pair].vectors([pair]) for pair in pairs]
        return np.concatenate([np.empty((0, len(self.bias)), np.float32), *found])

    def predict(self, parsed: Parsed, roles: Assignment) -> Floats:
        states = np.zeros((len(roles), len(self.bias)), np.float32)
        for kind, rows, pairs, counts in by_kind(parsed, roles):
            if table := self.tables.get(kind):
                states[rows] = table.summed(pairs, counts)
        return states


def by_kind(parsed: Parsed, roles: Assignment) -> Iterator[tuple[str, Ints, list[Pair], Counts]]:
    """Each kind of token, the commonest first, with its states, its pairs and their counts."""
    (pairs, numbers), offsets, kinds = pairs_of(parsed, roles), roles.bound[1].offsets, parsed.kinds
    for code in np.argsort(-np.bincount(kinds.codes), kind="stable").tolist():
        rows = np.flatnonzero(kinds.codes == code)
        sizes = np.diff(offsets)[rows]
        used, columns = renumber(numbers[spans(offsets[rows], sizes)], len(pairs))
        counts = count_matrix(columns, np.concatenate([[0], np.cumsum(sizes)]), len(used))
        yield str(kinds.values[code]), rows, [pairs[number] for number in used.tolist()], counts


def blocks_of(counts: Counts) -> Ints:
    """For each pair, a number that it shares with all the pairs that some state links it to."""
    firsts = np.repeat(
        counts.indices[counts.indptr[:-1].clip(max=counts.nnz - 1)], np.diff(counts.indptr)
    )
    links = sparse.coo_array((counts.data, (firsts, counts.indices)), (counts.shape[1],) * 2)
    return connected_components(links, directed=False)[1]


@dataclass(frozen=True)
class HostFitter:
    """Without a `ridge`, the validation states choose one."""

    ridge: float | None = None
    predicts_unseen: bool = True

    def fit(self, train: AssignedStates, validation: AssignedStates) -> HostTable:
        parts = list(by_kind(train.parsed, train.assignment))
        require_room(sum(len(pairs) for _, _, pairs, _ in parts), train.states.shape[1])
        regressions = [(kind, rows, pairs, _Regression(c)) for kind, rows, pairs, c in parts]
        class_of = train.parsed.grammar.class_of if self.predicts_unseen else None

        def fitted(states: Floats, ridge: float) -> HostTable:
            return HostTable(
                {
                    k: PairTable(p, *each.solve(states, rows, ridge), class_of)
                    for k, rows, p, each in regressions
                }
            )

        def error(ridge: float) -> float:
            predicted = fitted(known, ridge).predict(validation.parsed, validation.assignment)
            return mean_squared_error(wanted, predicted)

        best = self.ridge
        if best is None:
            known, wanted = (sketched(part.states, _SKETCH) for part in (train, validation))
            best, least = _RIDGES[0], error(_RIDGES[0])
            for ridge in _RIDGES[1:]:
                if (found := error(ridge)) > 0.99 * least:
                    break
                best, least = ridge, found
        return fitted(train.states, best)


def sketched(states: Floats, width: int) -> Floats:
    """Random projections, the same on every call. They keep squared errors in proportion."""
    if states.shape[1] <= width:
        return states
    return np.asarray(
        states @ np.random.default_rng(0).normal(size=(states.shape[1], width)).astype("f")
    )


class _Regression:
    """Ridge regression with a bias that is not penalised, block by block."""

    def __init__(self, counts: Counts) -> None:
        self.counts, self.totals = counts, np.bincount(counts.indices, minlength=counts.shape[1])
        self.groups: list[tuple[Ints, Floats]] | None = []
        if counts.nnz:
            blocks = blocks_of(counts)
            sizes, order = np.bincount(blocks), np.argsort(blocks, kind="stable")
            ends = np.cumsum(sizes)
            cuts = ends[:-1][(np.diff(ends // _TOGETHER, prepend=0) > 0)[:-1]]
            if sizes.max() > _DENSE:
                self.groups = None
            else:
                ordered = counts[:, order]
                gram = sparse.csr_array(ordered.T @ ordered)
                spanned = pairwise([0, *cuts.tolist(), len(order)])
                self.groups = [(order[a:b], gram[a:b, a:b].toarray()) for a, b in spanned]

    def solve(self, states: Floats, rows: Ints, ridge: float) -> tuple[Floats, Floats]:
        """The table [pairs, d] and the bias [d], for some rows of the states."""
        factors = [
            (columns, linalg.cho_factor(gram + ridge * np.eye(len(gram)), check_finite=False))
            for columns, gram in self.groups or ()
        ]

        def solved(cross: Floats) -> Floats:
            for columns, factor in factors:
                cross[columns] = linalg.cho_solve(factor, cross[columns], check_finite=False)
            return cross

        table = np.empty((len(self.totals), states.shape[1]), np.float32)
        bias = np.empty(states.shape[1], np.float32)
        constant = solved(self.totals.astype(np.float64))  # The table that is most like a bias.
        for start in range(0, states.shape[1], _COLUMNS):
            some = slice(start, start + _COLUMNS)
            targets = states[rows, some].astype(np.float64)
            if self.groups is None:
                moments = Moments(self.counts, targets)
                table[:, some] = weights = moments.solve(ridge)
                bias[some] = moments.bias(weights)
                continue
            mean = targets.mean(axis=0)
            weights = solved(self.counts.T @ (targets - mean))
            shift = self.totals @ weights / (self.totals @ constant - len(rows))
            table[:, some], bias[some] = weights - np.outer(constant, shift), mean + shift
        return table, bias
