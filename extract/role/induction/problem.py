"""The words to label, as bit sets that a rule search can intersect and count quickly."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.corpus import Assignment
from ...features.parsed import Parsed
from ...support.arrays import Bools, Floats, Ints, joint_codes
from .candidates import Candidate, distinct, fingerprints

Bits = NDArray[np.uint64]  # One bit per row, in blocks of 64.


@dataclass(frozen=True, eq=False)
class Problem:
    """Rows stand for words that no test tells apart. A row's label is their commonest role.

    Rows are ordered so that each block of 64 has about one weight. Counting a set's weight is
    then a population count and a dot product.
    """

    tests: Bits  # [tests, blocks]
    costs: Floats  # [tests], each a little over 1, more if awkward
    labels: Bits  # [roles, blocks]
    weights: Floats  # [64 × blocks], zero in padding
    block_weights: Floats  # [blocks]
    unavoidable: int  # Words that are not in their row's majority.

    @classmethod
    def of(
        cls, passes: Bools, costs: Floats, labels: Ints, weights: Ints, unavoidable: int = 0
    ) -> Problem:
        """`passes` is [tests, rows]."""
        levels = np.round(np.log2(weights)).astype(int)
        order = np.lexsort((*passes[:24][::-1], labels, levels))
        parts = [order[levels[order] == level] for level in np.unique(levels)]
        rows = np.concatenate(
            [np.pad(part, (0, -len(part) % 64), constant_values=-1) for part in parts]
        )
        real = rows >= 0
        padded = np.where(real, weights[rows], 0).astype(np.float32)
        return cls(
            tests=pack(passes.take(rows, axis=1)) & pack(real),
            costs=costs,
            labels=pack((labels[rows] == np.arange(labels.max() + 1)[:, None]) & real),
            weights=padded,
            block_weights=(padded.reshape(-1, 64).sum(1) / real.reshape(-1, 64).sum(1)).astype(
                np.float32
            ),
            unavoidable=unavoidable,
        )

    @cached_property
    def everything(self) -> Bits:
        return pack(self.weights > 0)

    def weigh(self, sets: Bits) -> Any:
        """About how many words each set holds. It is zero only for an empty set."""
        return np.bitwise_count(sets).astype(np.float32) @ self.block_weights

    def count(self, rows: Bits) -> int:
        """Exactly how many words a set holds."""
        return int(self.weights[unpack(rows)].sum(dtype=np.float64))

    def without(self, rows: Bits) -> Problem:
        """The problem with these rows given up as errors."""
        return replace(
            self,
            tests=self.tests & ~rows,
            labels=self.labels & ~rows,
            weights=self.weights * ~unpack(rows),
            unavoidable=self.unavoidable + self.count(rows),
        )

    def passing(self, tests: Sequence[int]) -> Bits:
        rows = self.everything
        for test in tests:
            rows = rows & self.tests[test]
        return rows


def pack(flags: Bools) -> Bits:
    return np.ascontiguousarray(np.packbits(flags, axis=-1)).view(np.uint64)


def unpack(bits: Bits) -> Bools:
    return np.unpackbits(np.ascontiguousarray(bits).view(np.uint8), axis=-1).view(np.bool_)


@dataclass(frozen=True, eq=False)
class MergedWords:
    """Some words, merged into rows. `found` holds the candidate that each test stands for."""

    found: list[Candidate]
    passes: Bools  # [tests, rows]
    labels: Ints
    row_of: Ints  # [words]
    in_majority: Bools  # [words]

    @classmethod
    def of(
        cls,
        parsed: Parsed,
        roles: Assignment,
        found: Sequence[Candidate],
        *,
        is_exact: bool = False,
    ) -> MergedWords:
        """With `is_exact`, it gives up no word that some test could tell apart."""
        merged = cls._by(parsed, roles, _relevant(parsed, roles, found))
        if is_exact and not merged.in_majority.all():
            finest = cls._by(parsed, roles, found)
            return finest if finest.in_majority.sum() > merged.in_majority.sum() else merged
        return merged

    @classmethod
    def _by(cls, parsed: Parsed, roles: Assignment, found: Sequence[Candidate]) -> MergedWords:
        _, first, row_of = np.unique(
            fingerprints(found, parsed), return_index=True, return_inverse=True
        )
        labels = majorities(row_of, roles.codes)
        return cls(*distinct(found, parsed, first), labels, row_of, labels[row_of] == roles.codes)

    @cached_property
    def firsts(self) -> Ints:
        """A word of each row."""
        return np.unique(self.row_of, return_index=True)[1]

    def among(self, rows: Bools) -> MergedWords:
        """Only these rows' words, and the most natural test for each way of dividing them."""
        passes, words = self.passes.compress(rows, axis=1), rows[self.row_of]
        divides = np.flatnonzero(passes.any(axis=1) & ~passes.all(axis=1)).tolist()
        packed = np.packbits(passes, axis=1)
        kept = sorted({packed[test].tobytes(): test for test in reversed(divides)}.values())
        return MergedWords(
            [self.found[test] for test in kept],
            passes[kept],
            self.labels[rows],
            (np.cumsum(rows) - 1)[self.row_of[words]],
            self.in_majority[words],
        )

    def problem(self, word_weights: Ints | None = None) -> Problem:
        counted = self.in_majority * (1 if word_weights is None else word_weights)
        weights = np.bincount(self.row_of, counted).astype(int)
        costs = np.array([1 + candidate.awkwardness / 10 for candidate in self.found])
        return Problem.of(self.passes, costs, self.labels, weights, int((~self.in_majority).sum()))


def majorities(group_of: Ints, labels: Ints) -> Ints:
    """For each group, its commonest label."""
    _, first, sizes = np.unique(
        joint_codes(group_of, labels), return_index=True, return_counts=True
    )
    # A tie goes to the label that is commoner overall, since a stray label is usually rare.
    order = np.lexsort((-np.bincount(labels)[labels[first]], -sizes, group_of[first]))
    best = order[np.unique(group_of[first][order], return_index=True)[1]]
    return labels[first][best]


def _relevant(parsed: Parsed, roles: Assignment, found: Sequence[Candidate]) -> list[Candidate]:
    """Leave out tests on content words that say nothing about the roles.

    They would make every word a row of its own, and give the search accidents to fit.
    """
    kept = [candidate for candidate in found if not candidate.on_content]
    waiting: dict[str, list[Candidate]] = {}
    for candidate in found:
        if candidate.on_content:
            waiting.setdefault(candidate.test.feature, []).append(candidate)
    groups: Ints = np.unique(fingerprints(kept, parsed), return_inverse=True)[1]
    while waiting and (disagreement := _disagreement(groups, roles.codes)) > 0:
        refined = {name: joint_codes(groups, parsed.column(name).codes) for name in waiting}
        left = {name: _disagreement(finer, roles.codes) for name, finer in refined.items()}
        best = min(left, key=left.__getitem__)
        if left[best] > 0.9 * disagreement:
            break
        groups = refined[best]
        kept += waiting.pop(best)
    # Features that the kept ones determine cost nothing more.
    for name, more in waiting.items():
        if joint_codes(groups, parsed.column(name).codes).max() <= 1.25 * groups.max():
            kept += more
    return sorted(kept, key=lambda candidate: candidate.awkwardness)


def _disagreement(group_of: Ints, labels: Ints) -> float:
    """The chance that a word and another from its group differ in role.

    Random errors in the labels leave this unchanged however the groups are divided.
    """
    sizes = np.bincount(group_of)[group_of]
    cells = joint_codes(group_of, labels)
    alike = np.bincount(cells)[cells]
    paired = sizes > 1
    return float(((sizes - alike)[paired] / (sizes[paired] - 1)).mean()) if paired.any() else 0.0
