"""The words to label, as bit sets that a rule search can intersect and count quickly."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....data.corpus import Assignment
from ....support.arrays import Bools, Floats, Ints, joint_codes
from ...features.parsed import Parsed
from .candidates import Candidate, distinct, group_sizes, grouped

Bits = NDArray[np.uint64]  # A set of groups: one bit for each, in blocks of 64.


@dataclass(frozen=True, eq=False)
class Problem:
    """The groups of words to label, with the set of them that passes each test or has each role.

    A group stands for words that no test tells apart. Its label is their commonest role, and its
    weight counts those with that role. The groups in a block of 64 have about the same weight,
    so that counting a set's words is a population count and a dot product.
    """

    tests: Bits  # [tests, blocks]
    costs: Floats  # [tests], each a little over 1, more if awkward
    labels: Bits  # [roles, blocks]
    weights: Floats  # [64 × blocks], zero in padding
    block_weights: Floats  # [blocks]
    unavoidable: int  # Words that are not in their group's majority.

    @classmethod
    def of(
        cls, passes: Bools, costs: Floats, labels: Ints, weights: Ints, unavoidable: int = 0
    ) -> Problem:
        """Sort the groups into blocks of like weight, and pack `passes` [tests, groups] as bits."""
        levels = np.round(np.log2(weights)).astype(int)
        # Groups with one label and the same first tests lie together, so a rule fills few blocks.
        order = np.lexsort((*passes[:24][::-1], labels, levels))
        parts = [order[levels[order] == level] for level in np.unique(levels)]
        order = np.concatenate([np.pad(p, (0, -len(p) % 64), constant_values=-1) for p in parts])
        real = order >= 0
        padded = np.where(real, weights[order], 0).astype(np.float32)
        means = padded.reshape(-1, 64).mean(axis=1, where=real.reshape(-1, 64))
        tests = pack(passes.take(order, axis=1)) & pack(real)
        by_role = pack((labels[order] == np.arange(labels.max() + 1)[:, None]) & real)
        return cls(tests, costs, by_role, padded, means, unavoidable)

    @cached_property
    def everything(self) -> Bits:
        """The set of all the groups."""
        return pack(self.weights > 0)

    @cached_property
    def by_block(self) -> Bits:
        """`tests` as [blocks, tests], from which a few blocks are quick to take."""
        return np.ascontiguousarray(self.tests.T)

    def role_of(self, groups: Ints) -> Ints:
        """Return the label of each of these groups, which are given by number."""
        return np.asarray(unpack(self.labels)[:, groups].argmax(axis=0))

    def weigh(self, sets: Bits) -> Any:
        """Estimate how many words each set [..., blocks] holds. Only an empty set gives zero."""
        return np.bitwise_count(sets).astype(np.float32) @ self.block_weights

    def count(self, groups: Bits) -> int:
        """Count exactly how many words a set holds."""
        return int(self.weights[unpack(groups)].sum(dtype=np.float64))

    def without(self, groups: Bits) -> Problem:
        """Return the problem with these groups given up as errors."""
        return replace(
            self,
            tests=self.tests & ~groups,
            labels=self.labels & ~groups,
            weights=np.where(unpack(groups), 0, self.weights),
            unavoidable=self.unavoidable + self.count(groups),
        )

    def passing(self, tests: Sequence[int]) -> Bits:
        """Return the set of groups that pass all these tests."""
        groups = self.everything
        for test in tests:
            groups = groups & self.tests[test]
        return groups


def pack(flags: Bools) -> Bits:
    return np.ascontiguousarray(np.packbits(flags, axis=-1)).view(np.uint64)


def unpack(bits: Bits) -> Bools:
    return np.unpackbits(np.ascontiguousarray(bits).view(np.uint8), axis=-1).view(np.bool_)


@dataclass(frozen=True, eq=False)
class WordGroups:
    """Some words, in the groups that tests tell apart."""

    candidates: list[Candidate]  # What each test stands for.
    passes: Bools  # [tests, groups]
    labels: Ints  # [groups]
    group_of: Ints  # [words]
    in_majority: Bools  # [words]: whether the word's role is its group's label.

    @classmethod
    def of(
        cls, parsed: Parsed, roles: Assignment, offered: Sequence[Candidate], *, is_exact: bool
    ) -> WordGroups:
        """Group the words by the relevant tests, or with `is_exact` by all if that errs less."""

        def by(tests: Sequence[Candidate]) -> WordGroups:
            firsts, group_of = grouped(tests, parsed)
            labels = majorities(group_of, roles.codes)
            in_majority = labels[group_of] == roles.codes
            return cls(*distinct(tests, parsed, firsts), labels, group_of, in_majority)

        groups = by(_relevant(parsed, roles, offered))
        if is_exact and not groups.in_majority.all():
            return max(groups, by(offered), key=lambda option: option.in_majority.sum())
        return groups

    def among(self, groups: Bools) -> WordGroups:
        """Keep only these groups' words, and the most natural test for each way to divide them."""
        passes = self.passes.compress(groups, axis=1)
        words = groups[self.group_of]
        divides = np.flatnonzero(passes.any(axis=1) & ~passes.all(axis=1)).tolist()
        packed = np.packbits(passes, axis=1)
        earliest = {packed[test].tobytes(): test for test in reversed(divides)}
        kept = sorted(earliest.values())
        return WordGroups(
            [self.candidates[test] for test in kept],
            passes[kept],
            self.labels[groups],
            (np.cumsum(groups) - 1)[self.group_of[words]],
            self.in_majority[words],
        )

    def problem(self, word_weights: Ints | int = 1) -> Problem:
        """Pack the groups for a search. A word counts only if it has its group's label."""
        counted = np.where(self.in_majority, word_weights, 0)
        weights = np.bincount(self.group_of, counted).astype(int)
        costs = np.array([1 + candidate.awkwardness / 10 for candidate in self.candidates])
        return Problem.of(self.passes, costs, self.labels, weights, int((~self.in_majority).sum()))


def majorities(group_of: Ints, labels: Ints) -> Ints:
    """Return each group's commonest label [groups], given each word's group and label [words]."""
    pairs = joint_codes(group_of, labels)
    _, first, sizes = np.unique(pairs, return_index=True, return_counts=True)
    # A tie goes to the label that is commoner overall, since a stray label is usually rare.
    order = np.lexsort((-np.bincount(labels)[labels[first]], -sizes, group_of[first]))
    best = order[np.unique(group_of[first][order], return_index=True)[1]]
    return labels[first][best]


def _relevant(parsed: Parsed, roles: Assignment, tests: Sequence[Candidate]) -> list[Candidate]:
    """Leave out tests on content words that say nothing about the roles.

    They would make every word a group of its own, and give the search accidents to fit.
    """
    _, groups = grouped([candidate for candidate in tests if not candidate.on_content], parsed)
    left_out = dict.fromkeys(candidate.test.feature for candidate in tests if candidate.on_content)

    def finer(name: str) -> Ints:
        return joint_codes(groups, parsed.column(name).codes)

    while left_out:  # Take in the best content feature while it cuts disagreement by a tenth.
        disagreement = _disagreement(groups, roles.codes)
        if disagreement == 0:
            break
        best = min(left_out, key=lambda name: _disagreement(finer(name), roles.codes))
        if _disagreement(finer(best), roles.codes) > 0.9 * disagreement:
            break
        groups = finer(best)
        del left_out[best]
    # Keep the other features too if they would add at most a quarter more groups.
    costly = {name for name in left_out if finer(name).max() > 1.25 * groups.max()}
    kept = (c for c in tests if not (c.on_content and c.test.feature in costly))
    return sorted(kept, key=lambda candidate: candidate.awkwardness)


def _disagreement(group_of: Ints, labels: Ints) -> float:
    """Return the chance that a word and another from its group differ in role.

    Random errors in the labels leave this unchanged however the groups are divided.
    """
    sizes = group_sizes(group_of)
    alike = group_sizes(joint_codes(group_of, labels))
    paired = sizes > 1
    return float(((sizes - alike)[paired] / (sizes[paired] - 1)).mean()) if paired.any() else 0.0
