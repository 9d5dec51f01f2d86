"""Grow rules straight from the encodings: split whichever role best reduces the fit's error.

The decoder plays no part. A split is first ranked by how much of the residual it would explain
alone; the best few are then scored exactly, allowing for all that the fit would readjust.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..features.parsed import Parsed
from ..fit.approximator import Approximator
from ..fit.counts import count_matrix
from ..fit.least_squares import DENSE_COLUMNS
from ..fit.regression import Regression, principal_components
from ..fit.word_terms import POOLED_FROM, WordTerm
from ..role.induction.candidates import Candidate, candidates, distinct, fingerprints
from ..schemes.language import Rule, Test
from ..schemes.rule_list import RuleList
from ..support.arrays import Bools, Floats, Ints, at_most, joint_codes, renumber
from ..tasks.task import Task

MAX_INPUTS = 16_000  # The search uses a sample of so many; the final fit uses all.
_MAX_TESTS = 800  # On structure, and as many on content.
_DIMENSIONS = 48
_SHORTLIST = 16
_NARROWED = 3
# For readable rules, a second test and each unit of awkwardness must add this much to a gain.
_SECOND_TEST = 0.05
_AWKWARD = 0.04

_Move = tuple[int, tuple[int, ...]]  # A role, and the numbers of the tests that divide it.


@dataclass(frozen=True)
class Refinement:
    """The words of `role` that pass every test move to a new role."""

    role: int
    tests: tuple[Test, ...]


@dataclass(frozen=True)
class _Round:
    """The fit for the roles so far, and what it asks of each group of words."""

    regression: Regression
    word_term: WordTerm
    groups_of: list[Ints]  # By role, in the order of their fillers.
    residual_sums: Floats  # [groups, dimensions + 1]
    gain_sums: Floats  # [groups, 2]


def _largest(scores: Floats, count: int) -> list[tuple[int, int]]:
    order = np.argsort(-scores, axis=None, kind="stable")[:count]
    return [divmod(flat, scores.shape[1]) for flat in order.tolist()]


def _explained(passes: Bools, residual_sums: Floats, total: float) -> Floats:
    """[2, tests]: for the groups that pass and that fail. The last column of the sums is weight."""
    sums = passes.astype(np.float32).T @ residual_sums
    sums = np.stack([sums, residual_sums.sum(axis=0) - sums])
    spread = sums[..., -1] * (total - sums[..., -1]) / total
    along = np.einsum("std,std->st", sums[..., :-1], sums[..., :-1])
    scores: Floats = along * (spread > 0.01) / (np.abs(spread) + 0.1)
    return scores


def rules_of(splits: Sequence[Refinement], task: Task) -> RuleList:
    """Each split adds one rule, just above the rule that it takes words from."""
    order = [0]
    tests: list[tuple[Test, ...]] = [()]
    for new, split in enumerate(splits, start=1):
        order.insert(order.index(split.role), new)
        tests.append(tests[split.role] + split.tests)
    return RuleList(tuple(Rule(f"{role + 1}", tests[role]) for role in order), task)


def _pooled_fillers(parsed: Parsed) -> Ints:
    """Each word's filler. In a large vocabulary, the search treats a class's rarer words as one."""
    codes = parsed.words.codes.astype(np.int64)
    ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    pooled = np.where(
        ranks[codes] < POOLED_FROM,
        codes,
        len(ranks) + parsed.column("class").codes.astype(np.int64),
    )
    return np.unique(pooled, return_inverse=True)[1]


def _within_limit(found: Sequence[Candidate], outcomes: Bools) -> list[int]:
    """Of too many tests, each feature keeps those that divide the words most evenly."""
    passing = outcomes.sum(axis=1)
    turns: Counter[tuple[bool, str]] = Counter()
    queues: dict[bool, list[tuple[int, int]]] = {False: [], True: []}
    for number in np.argsort(np.abs(2 * passing - outcomes.shape[1]), kind="stable").tolist():
        key = (found[number].on_content, found[number].test.feature)
        turns[key] += 1
        queues[key[0]].append((turns[key], number))
    return sorted(number for queue in queues.values() for _, number in sorted(queue)[:_MAX_TESTS])


class RuleGrower:
    """The tests that may divide some inputs' words, and ways to choose a sequence of splits."""

    def __init__(
        self,
        approximator: Approximator,
        *,
        content: bool,
        features: Collection[str] | None = None,
    ) -> None:
        """Without `content` it tests structure only. `features` limits the tests further."""
        data, self._method = approximator.data, approximator.method
        parsed, self.task, self.seed = data.splits.train, data.task, data.seed
        rows = at_most(np.arange(len(parsed)), MAX_INPUTS, np.random.default_rng(self.seed))
        self.parsed = parsed = parsed if len(rows) == len(parsed) else parsed.take(rows)
        found = [
            c
            for c in candidates(parsed, data.task, data.hidden)
            if (content or not c.on_content) and (features is None or c.test.feature in features)
        ]
        _, first, kinds = np.unique(
            fingerprints(found, parsed), return_index=True, return_inverse=True
        )
        found, matrix = distinct(found, parsed, first)
        kept = _within_limit(found, matrix)
        found, matrix = [found[number] for number in kept], matrix[kept]
        self.tests = [candidate.test for candidate in found]
        self._awkwardness = np.array([candidate.awkwardness for candidate in found])
        self.fillers = _pooled_fillers(parsed)
        self._outcomes, self._kinds = matrix, kinds
        # A test and its negation make the same split, so only the more natural one is screened.
        number = {np.packbits(row).tobytes(): n for n, row in enumerate(matrix)}
        self._negation = [number.get(np.packbits(~row).tobytes()) for row in matrix]
        self._screened = [n for n, other in enumerate(self._negation) if other is None or n < other]
        # Screening works on groups of words that have one filler and pass the same tests.
        self._group_of = joint_codes(self.fillers, kinds)
        self._leaders = np.unique(self._group_of, return_index=True)[1]
        self._passes: Bools = np.ascontiguousarray(matrix[self._screened].T)[kinds[self._leaders]]
        self._in_inputs = count_matrix(self._group_of, parsed.offsets, len(self._leaders)).T.tocsr()

    def at_random(self, roles: int, start: Ints | None = None) -> Iterator[Refinement]:
        """Splits of a random role on a random test: the control for a fitted list.

        Large roles and even splits are the likelier, so that few rules are wasted on rare words.
        """
        random = np.random.default_rng([self.seed, 1])
        role_of = np.zeros(len(self.fillers), dtype=np.int64) if start is None else start.copy()
        divisible = np.ones(len(role_of), dtype=bool)
        count = int(role_of.max()) + 1
        while count < roles and divisible.any():
            role = int(role_of[random.choice(np.flatnonzero(divisible))])
            words = np.flatnonzero(role_of == role)
            groups, sizes = np.unique(self._group_of[words], return_counts=True)
            passing = np.einsum("g,gt->t", sizes, self._passes[groups])
            evenness = passing * (len(words) - passing)
            if not evenness.any():
                divisible[words] = False
                continue
            test = self._screened[random.choice(len(evenness), p=evenness / evenness.sum())]
            role_of[self._passing(words, (test,))] = count
            count += 1
            yield Refinement(role, (self.tests[test],))

    def random_rules(self, size: int) -> RuleList:
        return rules_of(list(self.at_random(size)), self.task)

    def by_fit(self, emphasis: float, start: Ints | None = None) -> Iterator[Refinement]:
        """Splits until none improves the fit, from one role or from the roles `start` of `parsed`.

        An input weighs as its squared error to the power `emphasis`. A decoder forgives small
        errors and fails on large ones, which a plain sum of squares would leave to rare inputs.
        """
        leading = principal_components(self.parsed.encodings, _DIMENSIONS)
        word_term = self._method.word_term(self.parsed, leading)
        negligible = 1e-6 * float(np.square(word_term.targets).sum())
        role_of = np.zeros(len(self.fillers), dtype=np.int64) if start is None else start.copy()
        earlier: dict[_Move, float] = {}
        vocabulary = int(self.fillers.max()) + 1
        while self.tests:
            count = int(role_of.max()) + 1
            pairs, numbers = renumber(role_of * vocabulary + self.fillers, count * vocabulary)
            if len(pairs) + vocabulary > 2 * DENSE_COLUMNS:
                return
            counts = count_matrix(numbers, self.parsed.offsets, len(pairs))
            left = word_term.residual(role_of)
            fit = self._prepared(Regression(counts, left, emphasis), word_term, role_of)
            words_of = [np.flatnonzero(role_of == role) for role in range(count)]
            gains = self._gains(self._shortlist(words_of, fit, earlier), words_of, fit)
            earlier.update(gains)
            gains.update(self._narrowed(gains, words_of, fit))
            if fit.regression.error < negligible or max(gains.values(), default=0) < negligible:
                return
            # Gains that differ only by rounding go to the more natural test, which comes first.
            top = max(gains.values())
            role, tests = next(
                move for move, gain in gains.items() if gain >= top - 1e-4 * abs(top)
            )
            earlier.pop((role, tests), None)
            role_of[self._passing(words_of[role], tests)] = count
            yield Refinement(role, tuple(self.tests[test] for test in tests))

    def _prepared(self, regression: Regression, word_term: WordTerm, role_of: Ints) -> _Round:
        of_role = role_of[self._leaders]
        by_word = word_term.gain_sums(regression.residual).T
        gain_sums: Any = np.column_stack([np.bincount(self._group_of, part) for part in by_word])
        return _Round(
            regression,
            word_term,
            groups_of=[np.flatnonzero(of_role == role) for role in range(int(of_role.max()) + 1)],
            residual_sums=(self._in_inputs @ regression.residual_sums).astype(np.float32),
            gain_sums=gain_sums,
        )

    def _passing(self, words: Ints, tests: Sequence[int]) -> Ints:
        for test in tests:
            words = words[self._outcomes[test, self._kinds[words]]]
        return words

    def _gains(
        self, moves: Collection[_Move], words_of: Sequence[Ints], fit: _Round
    ) -> dict[_Move, float]:
        gains = {}
        for role, tests in sorted(set(moves), key=lambda move: move[::-1]):
            moved = self._passing(words_of[role], tests)
            divides = 0 < len(moved) < len(words_of[role])
            gain = -np.inf
            if divides:
                gain = fit.regression.gain(self.parsed.input_of[moved], self.fillers[moved])
                gain += fit.word_term.gain(moved, words_of[role], fit.regression.residual)
            burden = (
                _SECOND_TEST * (len(tests) - 1) + _AWKWARD * self._awkwardness[list(tests)].sum()
            )
            gains[role, tests] = gain / (1 + burden)
        return gains

    def _shortlist(
        self, words_of: Sequence[Ints], fit: _Round, earlier: dict[_Move, float]
    ) -> list[_Move]:
        """The best by screening, the best for the newest role, and the best of earlier rounds."""
        rough = np.stack([self._screen(role, fit)[0] for role in range(len(words_of))])
        best = _largest(rough, _SHORTLIST)
        best.append((len(rough) - 1, int(rough[-1].argmax())))
        remembered = sorted(earlier, key=earlier.__getitem__, reverse=True)[: _SHORTLIST // 2]
        return [(role, (self._screened[test],)) for role, test in best] + remembered

    def _narrowed(
        self, gains: dict[_Move, float], words_of: Sequence[Ints], fit: _Round
    ) -> dict[_Move, float]:
        """Either side of the best splits, cut by a second test. That is still one rule."""
        moves = []
        for role, (test,) in sorted(gains, key=gains.__getitem__, reverse=True)[:_NARROWED]:
            for side in (test, self._negation[test]):
                if side is None:
                    continue
                passing, failing = self._screen(role, fit, side)
                for scores, seconds in (
                    (passing, self._screened),
                    (failing, [self._negation[n] for n in self._screened]),
                ):
                    for index in np.argsort(-scores, kind="stable")[:2]:
                        if (second := seconds[index]) is not None:
                            moves.append((role, (min(side, second), max(side, second))))
        return self._gains(moves, words_of, fit)

    def _screen(self, role: int, fit: _Round, within: int | None = None) -> tuple[Floats, Floats]:
        """How much residual a role of its own would explain for the words that pass each test,
        and for those that fail it. With `within`, only words that pass that test are moved."""
        groups = fit.groups_of[role]
        leaders = self._leaders[groups]
        is_moved = np.ones(len(groups), bool)
        if within is not None:
            is_moved = self._outcomes[within, self._kinds[leaders]]
        scores = np.zeros((2, len(self._screened)))
        cuts = np.flatnonzero(np.diff(self.fillers[leaders])) + 1
        for alike, moves in zip(np.split(groups, cuts), np.split(is_moved, cuts), strict=True):
            if len(alike) > 1 and len(moved := alike[moves]):
                total = float(fit.residual_sums[alike, -1].sum())
                scores += _explained(self._passes[moved], fit.residual_sums[moved], total)
        scores += self._screen_gains(role, fit, is_moved)
        return scores[0], scores[1]

    def _screen_gains(self, role: int, fit: _Round, is_moved: Bools) -> Floats:
        """The same for a gain of their own, in a low-rank fit."""
        groups = fit.groups_of[role]
        if not (total := float(fit.gain_sums[groups, 1].sum())):
            return np.zeros((2, len(self._screened)))
        along, sizes = fit.gain_sums[groups].T
        along = along - sizes * along.sum() / total  # What the whole role asks is no split's.
        unit = total / len(groups)  # For a mean weight of 1, as `_explained` expects.
        residual_sums = np.column_stack([along / np.sqrt(unit), sizes / unit])[is_moved].astype("f")
        return _explained(self._passes[groups[is_moved]], residual_sums, len(groups))
