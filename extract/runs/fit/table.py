"""The best tensor-product encoder for fixed roles, which is a linear regression.

W (f ⊗ r) is one vector for each (filler, role) pair. With dimensions large enough those vectors
are free, so ridge least squares on the counts of the pairs finds them, with no seed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...data.corpus import Assignment, Pair
from ...data.hosts import WORD_END
from ...stats.completion import Completion
from ...stats.ridge import DIRECT_COLUMNS, LEAST_PENALTY, Ridge, blocks_of
from ...support import limits
from ...support.arrays import Floats
from ...support.errors import RoleRulesError
from ..features.parsed import Parsed
from .bindings import AssignedStates
from .counts import Counts, count_matrix, counts_by_kind, pair_total
from .unknown import never_shown, with_token_kind

_STATES_PER_PAIR = 5  # With fewer, a fit would memorise them, so validation chooses a penalty.
_PENALTIES = (LEAST_PENALTY, 0.1, 1.0, 10.0)
_BLOCK_PAIRS = 2000  # To keep a search fast: the most pairs in one block of the regression.
_MOST_PAIRS = 30_000  # The most pairs in all the blocks together.
_PAIRS_PER_WORD = 16  # A large vocabulary raises both limits to this many pairs for each word.


class TooManyPairsError(RoleRulesError):
    """The table of pairs would take too much memory."""


@dataclass(frozen=True, eq=False)
class PairVectors:
    """A state is `bias` [d] plus the rows of `table` [pairs, d] for the pairs that it holds."""

    pairs: Sequence[Pair]
    table: Floats
    bias: Floats
    # With the words' classes, a pair that training never showed is predicted from the others.
    # Without, it adds nothing: that is for rough fits, and for the control that cannot generalise.
    class_of: Callable[[str], str] | None = None

    @cached_property
    def row_of(self) -> dict[Pair, int]:
        return {pair: row for row, pair in enumerate(self.pairs)}

    @cached_property
    def _fillers(self) -> set[str]:
        return {filler for filler, _ in self.pairs}

    @cached_property
    def _roles(self) -> set[str]:
        return {role for _, role in self.pairs}

    @cached_property
    def _completion(self) -> Completion:
        assert self.class_of is not None
        return Completion(self.pairs, self.table, self.class_of)

    def lacks(self, pair: Pair) -> str:
        filler, role = pair
        return never_shown(pair, filler in self._fillers, role in self._roles)

    def summed(self, pairs: Sequence[Pair], counts: Counts) -> Floats:
        """Add up the states [states, d] that hold these pairs `counts` [states, pairs] times."""
        states = np.zeros((counts.shape[0], len(self.bias)), np.float32)
        if self.pairs:
            states = _recounted(self.row_of, pairs, counts).astype(np.float32) @ self.table
        if self.class_of:
            unseen = (n for n, pair in enumerate(pairs) if pair not in self.row_of)
            if predictable := [n for n in unseen if not self.lacks(pairs[n])]:
                predicted = np.array([self._completion.vector(*pairs[n]) for n in predictable])
                states += counts[:, predictable] @ predicted
        states += self.bias
        return states


def _recounted(column_of: dict[Pair, int], pairs: Sequence[Pair], counts: Counts) -> Counts:
    """Move each pair's counts to its column in `column_of`, or drop them if it has none."""
    columns = np.array([column_of.get(pair, -1) for pair in pairs], dtype=np.int64)
    return count_matrix(columns[counts.indices], counts.indptr, len(column_of))


@dataclass(frozen=True, eq=False)
class PairTable:
    """`Bindings` with a free vector for each pair in each kind of token, the commonest first."""

    kinds: dict[str, PairVectors]

    @classmethod
    def of(cls, pairs: Sequence[Pair], table: Floats, bias: Floats) -> PairTable:
        """Make a table with one kind of token, as where each input has one state."""
        return cls({WORD_END: PairVectors(pairs, table.astype(np.float32), bias)})

    @cached_property
    def _owners(self) -> dict[Pair, PairVectors]:
        """For each pair, the vectors of the commonest kind of token that has it."""
        return {pair: kind for kind in reversed(self.kinds.values()) for pair in kind.pairs}

    @property
    def pairs(self) -> Sequence[Pair]:
        return list(self._owners)

    seen = pairs  # Unlike compact factors, a table lists only the pairs that training showed.

    @property
    def bias(self) -> Floats:
        return next(iter(self.kinds.values())).bias

    @property
    def parameters(self) -> int:
        return sum(kind.table.size + kind.bias.size for kind in self.kinds.values())

    def knows(self, pair: Pair) -> bool:
        return pair in self._owners

    def lacks(self, pair: Pair, kind: str) -> str:
        return with_token_kind(kind, self.kinds[kind].lacks(pair) if kind in self.kinds else None)

    def vectors(self, pairs: Sequence[Pair]) -> Floats:
        rows = [self._owners[pair].table[self._owners[pair].row_of[pair]] for pair in pairs]
        return np.reshape(rows, (len(pairs), len(self.bias)))

    def biases(self, parsed: Parsed) -> Floats:
        kinds = (self.kinds.get(str(name)) for name in parsed.kinds.values)
        biases = [kind.bias if kind else np.zeros_like(self.bias) for kind in kinds]
        return np.array(biases)[parsed.kinds.codes]

    def predict(self, parsed: Parsed, roles: Assignment) -> Floats:
        states = np.zeros((len(roles), len(self.bias)), np.float32)
        for kind, rows, pairs, counts in counts_by_kind(parsed, roles):
            if kind in self.kinds:
                states[rows] = self.kinds[kind].summed(pairs, counts)
        return states


def _best_penalty(
    ridge: Ridge, states: Floats, pairs: Sequence[Pair], kind: str, validation: AssignedStates
) -> float:
    """Choose the ridge penalty that best predicts the validation states of one kind of token."""
    for held in counts_by_kind(validation.parsed, validation.assignment):
        if held.kind == kind:
            design = _recounted({pair: n for n, pair in enumerate(pairs)}, held.pairs, held.counts)
            return ridge.best_penalty(states, design, validation.states[held.rows], _PENALTIES)
    return LEAST_PENALTY


@dataclass(frozen=True)
class TableFitter:
    """The `Fitter` of a free vector for each pair. Without a `penalty`, the states choose one."""

    penalty: float | None = None
    predicts_unseen: bool = True
    direct_columns: int = DIRECT_COLUMNS  # A block with more pairs is solved by iteration.
    steps: int = 60  # The most steps of that iteration.
    precision: type[np.floating[Any]] = np.float64

    def fit(self, train: AssignedStates, validation: AssignedStates) -> PairTable:
        parts = list(counts_by_kind(train.parsed, train.assignment))
        total = sum(len(part.pairs) for part in parts)
        width = train.states.shape[1]
        if total * width > limits.TABLE_NUMBERS:
            raise TooManyPairsError(
                f"the roles make {total:,} (filler, role) pairs of width {width:,}; "
                f"the limit is {limits.TABLE_NUMBERS:,} numbers in all"
            )
        class_of = train.parsed.grammar.class_of if self.predicts_unseen else None
        kinds = {}
        for kind, rows, pairs, counts in parts:
            counts.data = counts.data.astype(self.precision)  # The array's astype would sort it.
            ridge = Ridge(counts, self.direct_columns, self.steps)
            states = train.states[rows]
            penalty = self.penalty or LEAST_PENALTY
            if not self.penalty and len(states) < _STATES_PER_PAIR * len(pairs):
                penalty = _best_penalty(ridge, states, pairs, kind, validation)
            kinds[kind] = PairVectors(pairs, *ridge.solve(states, penalty), class_of)
        return PairTable(kinds)

    def rough(self, train: Parsed, validation: Parsed) -> TableFitter:
        # Iterating is cheap for narrow states, while a factorisation costs the same at any width.
        direct_columns = min(DIRECT_COLUMNS, 16 * train.encodings.shape[1])
        return replace(ROUGH, direct_columns=direct_columns)

    def has_room(self, parsed: Parsed, roles: Assignment) -> bool:
        for_words = _PAIRS_PER_WORD * len(parsed.words.values)
        block_limit = max(_BLOCK_PAIRS, for_words)
        total_limit = max(_MOST_PAIRS, for_words)
        # It is halved, as the whole training split may hold more pairs than these inputs do.
        memory_limit = limits.TABLE_NUMBERS // parsed.encodings.shape[1] // 2
        if pair_total(parsed, roles) * len(parsed.kinds.values) <= min(memory_limit, block_limit):
            return True
        kinds = [part.counts for part in counts_by_kind(parsed, roles) if part.counts.nnz]
        if sum(counts.shape[1] for counts in kinds) > min(memory_limit, total_limit):
            return False
        # Factorising a block takes time in proportion to the cube of its size.
        work = sum((np.bincount(blocks_of(counts)).astype(float) ** 3).sum() for counts in kinds)
        return bool(work <= len(kinds) * block_limit**3)


ROUGH = TableFitter(0.1, predicts_unseen=False, steps=12, precision=np.float32)
