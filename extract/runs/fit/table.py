"""The best tensor-product encoder for fixed roles, which is a linear regression.

W (f ⊗ r) is one vector for each (filler, role) pair. With dimensions large enough those vectors
are free, so ridge least squares on the counts of the pairs finds them, with no seed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...data.corpus import Assignment, Pair
from ...data.hosts import WORD_END
from ...stats.completion import Completion
from ...stats.ridge import DIRECT_COLUMNS, LEAST_PENALTY, Ridge, blocks_of
from ...support import limits
from ...support.arrays import Floats, Ints, renumber, spans
from ...support.errors import RoleRulesError
from ..features.parsed import Parsed
from .bindings import AssignedStates
from .completion import never_shown
from .counts import Counts, count_matrix, pair_counts, pair_total

_STATES_PER_PAIR = 5  # With fewer, a fit would memorise them, so validation chooses a penalty.
_PENALTIES = (LEAST_PENALTY, 0.1, 1.0, 10.0)
# A search keeps its fits fast: a block may have so many pairs, or so many for each word,
_BLOCK_PAIRS, _PAIRS_PER_WORD = 2000, 16
_MOST_PAIRS = 30_000  # and many small blocks may have so many in all.


class TooManyPairsError(RoleRulesError):
    pass


@dataclass(frozen=True, eq=False)
class PairVectors:
    """A state is `bias` [d] plus the rows of `table` [pairs, d] for the pairs that it holds.

    With `class_of`, a pair that training never showed is predicted from the others. Without, it
    adds nothing: that is for rough fits, and for the control that cannot generalise.
    """

    pairs: Sequence[Pair]
    table: Floats
    bias: Floats
    class_of: Callable[[str], str] | None = None

    @cached_property
    def row_of(self) -> dict[Pair, int]:
        return {pair: row for row, pair in enumerate(self.pairs)}

    @cached_property
    def _names(self) -> list[set[str]]:
        return [{pair[side] for pair in self.pairs} for side in (0, 1)]

    @cached_property
    def _completion(self) -> Completion:
        assert self.class_of is not None
        return Completion(self.pairs, self.table, self.class_of)

    def lacks(self, pair: Pair) -> str:
        return never_shown(pair, pair[0] in self._names[0], pair[1] in self._names[1])

    def summed(self, pairs: Sequence[Pair], counts: Counts) -> Floats:
        """[states, d], from how often each state holds each of these pairs."""
        states = np.zeros((counts.shape[0], len(self.bias)), np.float32)
        if self.pairs:
            states = _recounted(self.row_of, pairs, counts).astype(np.float32) @ self.table
        unseen = (n for n, pair in enumerate(pairs) if pair not in self.row_of)
        if self.class_of and (new := [n for n in unseen if not self.lacks(pairs[n])]):
            states += counts[:, new] @ np.array([self._completion.vector(*pairs[n]) for n in new])
        states += self.bias
        return states


def _recounted(column_of: dict[Pair, int], pairs: Sequence[Pair], counts: Counts) -> Counts:
    """The counts with other columns. A pair that has none there is left out."""
    columns = np.array([column_of.get(pair, -1) for pair in pairs], dtype=np.int64)
    return count_matrix(columns[counts.indices], counts.indptr, len(column_of))


@dataclass(frozen=True, eq=False)
class PairTable:
    """Vectors for each kind of token, the commonest first. With a state an input, there is one."""

    kinds: dict[str, PairVectors]

    @classmethod
    def of(cls, pairs: Sequence[Pair], table: Floats, bias: Floats) -> PairTable:
        return cls({WORD_END: PairVectors(pairs, table.astype(np.float32), bias)})

    @cached_property
    def _owners(self) -> dict[Pair, PairVectors]:
        return {pair: own for own in reversed(self.kinds.values()) for pair in own.pairs}

    @property
    def pairs(self) -> Sequence[Pair]:
        return list(self._owners)

    seen = pairs

    @property
    def bias(self) -> Floats:
        return next(iter(self.kinds.values())).bias

    @property
    def parameters(self) -> int:
        return sum(own.table.size + own.bias.size for own in self.kinds.values())

    def knows(self, pair: Pair) -> bool:
        return pair in self._owners

    def lacks(self, pair: Pair, kind: str) -> str:
        return lacking_in(kind, self.kinds[kind].lacks(pair) if kind in self.kinds else None)

    def vectors(self, pairs: Sequence[Pair]) -> Floats:
        found = [own.table[own.row_of[pair]] for pair in pairs for own in [self._owners[pair]]]
        return np.reshape(found, (len(pairs), len(self.bias)))

    def biases(self, parsed: Parsed) -> Floats:
        own = (self.kinds.get(str(kind)) for kind in parsed.kinds.values)
        return np.array([v.bias if v else 0 * self.bias for v in own])[parsed.kinds.codes]

    def predict(self, parsed: Parsed, roles: Assignment) -> Floats:
        states = np.zeros((len(roles), len(self.bias)), np.float32)
        for kind, among, pairs, counts in by_kind(parsed, roles):
            if own := self.kinds.get(kind):
                states[among] = own.summed(pairs, counts)
        return states


def lacking_in(kind: str, lacking: str | None) -> str:
    """What training never showed in tokens of one kind. None stands for the kind itself."""
    if lacking is None:
        return f"a token of the kind {kind!r}"
    return lacking and lacking + f" (in tokens of the kind {kind!r})" * (kind != WORD_END)


def by_kind(
    parsed: Parsed, roles: Assignment
) -> Iterator[tuple[str, Ints | slice, list[Pair], Counts]]:
    """Each kind of token, the commonest first, with its states, its pairs and their counts."""
    (pairs, counts), kinds = pair_counts(parsed, roles), parsed.kinds
    if len(kinds.values) == 1:
        yield str(kinds.values[0]), slice(None), pairs, counts
        return
    for code in np.argsort(-np.bincount(kinds.codes), kind="stable").tolist():
        states = np.flatnonzero(kinds.codes == code)
        sizes = np.diff(counts.indptr)[states]
        used, columns = renumber(counts.indices[spans(counts.indptr[states], sizes)], len(pairs))
        own = count_matrix(columns, np.concatenate([[0], np.cumsum(sizes)]), len(used))
        yield str(kinds.values[code]), states, [pairs[number] for number in used.tolist()], own


def _best_penalty(
    ridge: Ridge, states: Floats, pairs: Sequence[Pair], kind: str, validation: AssignedStates
) -> float:
    for own, among, held, counts in by_kind(validation.parsed, validation.assignment):
        if own == kind:
            design = _recounted({pair: n for n, pair in enumerate(pairs)}, held, counts)
            return ridge.best_penalty(states, design, validation.states[among], _PENALTIES)
    return LEAST_PENALTY


@dataclass(frozen=True)
class TableFitter:
    """One free vector for each pair. Without a `penalty`, the states choose one."""

    penalty: float | None = None
    predicts_unseen: bool = True
    solving: tuple[int, int] = (DIRECT_COLUMNS, 60)  # The `direct` and `steps` of `Ridge`.

    def fit(self, train: AssignedStates, validation: AssignedStates) -> PairTable:
        parts, width = list(by_kind(train.parsed, train.assignment)), train.states.shape[1]
        if (total := sum(len(part[2]) for part in parts)) * width > limits.TABLE_NUMBERS:
            raise TooManyPairsError(
                f"the roles make {total:,} (filler, role) pairs of width {width:,}; "
                f"the limit is {limits.TABLE_NUMBERS:,} numbers in all"
            )
        class_of = train.parsed.grammar.class_of if self.predicts_unseen else None
        kinds = {}
        for kind, among, pairs, counts in parts:
            ridge, states = Ridge(counts, *self.solving), train.states[among]
            penalty = self.penalty or LEAST_PENALTY
            if not self.penalty and len(states) < _STATES_PER_PAIR * len(pairs):
                penalty = _best_penalty(ridge, states, pairs, kind, validation)
            kinds[kind] = PairVectors(pairs, *ridge.solve(states, penalty), class_of)
        return PairTable(kinds)

    def rough(self, train: Parsed, validation: Parsed) -> TableFitter:
        """An iteration takes time by the states' width, and a factorisation hardly does."""
        direct = min(DIRECT_COLUMNS, 16 * train.encodings.shape[1])
        return TableFitter(0.1, predicts_unseen=False, solving=(direct, 12))

    def has_room(self, parsed: Parsed, roles: Assignment) -> bool:
        pairs, for_words = pair_total(parsed, roles), _PAIRS_PER_WORD * len(parsed.words.values)
        # The whole training split may hold more pairs than these inputs do.
        memory = limits.TABLE_NUMBERS // parsed.encodings.shape[1] // 2
        if pairs * len(parsed.kinds.values) <= min(memory, block := max(_BLOCK_PAIRS, for_words)):
            return True
        kinds = [counts for *_, counts in by_kind(parsed, roles) if counts.nnz]
        if sum(counts.shape[1] for counts in kinds) > min(memory, max(_MOST_PAIRS, for_words)):
            return False
        # A block takes time by the cube of its size.
        work = sum((np.bincount(blocks_of(counts)).astype(float) ** 3).sum() for counts in kinds)
        return bool(work <= len(kinds) * block**3)
