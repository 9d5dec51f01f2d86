"""The tests that a search may use, the most natural first."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..support.arrays import Bools, Ints
from ..syntax.features.catalogue import feature_named, feature_names
from ..syntax.parsed import Parsed
from ..tasks.task import Task
from .language import Test

MAX_VALUES = 40  # Of a feature with more values, only the commonest are tested.
_CONTENT = 2.0
_NEGATION = 0.35


@dataclass(frozen=True)
class Candidate:
    test: Test
    awkwardness: float
    on_content: bool


def candidates(parsed: Parsed, task: Task, hidden: Collection[str]) -> list[Candidate]:
    """Every single-valued test of every feature."""
    found = []
    for name in feature_names(parsed):
        column = parsed.column(name)
        commonest = np.argsort(-np.bincount(column.codes), kind="stable")[:MAX_VALUES]
        values = [column.values[code] for code in sorted(commonest)]
        numbers = [value for value in values if isinstance(value, int)]
        tests = [(Test(name, "=", (v,)), 0.0 if v is not None else 0.25) for v in values]
        tests += [(Test(name, "!=", (v,)), _NEGATION if v is not None else 0.2) for v in values]
        if feature_named(name).kind in ("number", "user"):
            tests += [(Test(name, op, (v,)), 0.3) for v in numbers for op in ("<=", ">=")]
        base = feature_named(name).cost_in(parsed.grammar)
        for test, extra in tests:
            on_content = test.is_on_content(task, hidden)
            found.append(Candidate(test, base + extra + _CONTENT * on_content, on_content))
    return sorted(found, key=lambda candidate: candidate.awkwardness)


def outcomes(test: Test, parsed: Parsed, words: Ints) -> Bools:
    """Whether each of some words passes."""
    column = parsed.column(test.feature)
    return np.array([test.passes(value) for value in column.values])[column.codes[words]]


def distinct(
    found: Iterable[Candidate], parsed: Parsed, words: Ints
) -> tuple[list[Candidate], Bools]:
    """One candidate for each way of dividing these words, and its outcomes [tests, words]."""
    kept: dict[bytes, tuple[Candidate, Bools]] = {}
    for candidate in found:
        passed = outcomes(candidate.test, parsed, words)
        if passed.any() and not passed.all():
            kept.setdefault(np.packbits(passed).tobytes(), (candidate, passed))
    matrix = np.array([passed for _, passed in kept.values()], dtype=bool)
    return [candidate for candidate, _ in kept.values()], matrix.reshape(len(kept), len(words))


def fingerprints(found: Sequence[Candidate], parsed: Parsed) -> Ints:
    """A 64-bit number per word, equal for words that pass the same tests."""
    random = np.random.default_rng(0)
    by_feature: dict[str, list[Test]] = {}
    for candidate in found:
        by_feature.setdefault(candidate.test.feature, []).append(candidate.test)
    total = np.zeros(parsed.word_count, dtype=np.uint64)
    for name, tests in by_feature.items():
        column = parsed.column(name)
        passed = np.array([[test.passes(value) for test in tests] for value in column.values])
        keys = random.integers(0, 2**64, len(tests), dtype=np.uint64)
        total += (passed * keys).sum(axis=1, dtype=np.uint64)[column.codes]
    return total
