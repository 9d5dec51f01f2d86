"""The tests that a search may use, the most natural first."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ....data.corpus import Assignment
from ....support.arrays import Bools, Ints, joint_codes
from ....tasks.task import Task
from ...features.catalogue import feature_named
from ...features.parsed import Column, Parsed, feature_names
from ...schemes.language import Test

_COMMONEST = 40  # Of a feature's values. Others are tested only if they tell about given roles.
_THRESHOLDS = 1024  # For one feature.
_CONTENT = 2.0  # These add to a test's awkwardness.
_NEGATION = 0.35


class Further(NamedTuple):
    """Codes of a feature's values, and how many more a limit kept out."""

    values: list[int]
    thresholds: list[int]
    left_out: int


@dataclass(frozen=True)
class Candidate:
    test: Test
    awkwardness: float
    on_content: bool


def candidates(
    parsed: Parsed,
    task: Task,
    content_classes: Collection[str],
    further: Mapping[str, Further] | None = None,
    also: Collection[str] = (),
) -> list[Candidate]:
    """The single-valued tests of every feature: of its commonest values, and of `further` ones."""
    found = []
    for name in feature_names(parsed, also=also):
        column, more = parsed.column(name), (further or {}).get(name, Further([], [], 0))
        commonest = _commonest(column).tolist()
        values = [column.values[code] for code in sorted({*commonest, *more.values})]
        bounds = (column.values[code] for code in sorted({*commonest, *more.thresholds}))
        numbers = [value for value in bounds if isinstance(value, int)]
        tests = [(Test(name, "=", (v,)), 0.0 if v is not None else 0.25) for v in values]
        tests += [(Test(name, "!=", (v,)), _NEGATION if v is not None else 0.2) for v in values]
        if feature_named(name).kind in ("number", "user"):
            tests += [(Test(name, op, (v,)), 0.3) for v in numbers for op in ("<=", ">=")]
        base = feature_named(name).cost_in(parsed.grammar)
        for test, extra in tests:
            on_content = test.is_on_content(task, content_classes)
            found.append(Candidate(test, base + extra + _CONTENT * on_content, on_content))
    return sorted(found, key=lambda candidate: candidate.awkwardness)


def _commonest(column: Column) -> Ints:
    return np.argsort(-np.bincount(column.codes), kind="stable")[:_COMMONEST]


def telling_values(
    parsed: Parsed, roles: Assignment, content_classes: Collection[str], max_rules: int
) -> dict[str, Further]:
    """For each feature of many values, those that tell more about the roles than structure does."""
    most = max(120, 2 * max_rules)
    columns = {name: parsed.column(name) for name in feature_names(parsed)}
    columns = {name: column for name, column in columns.items() if len(column.values) > _COMMONEST}
    if not columns:
        return {}
    structure = [c for c in candidates(parsed, parsed.task, content_classes) if not c.on_content]
    groups = grouped(structure, parsed)[1]
    alike, sizes = group_sizes(joint_codes(groups, roles.codes)), group_sizes(groups)
    # A word that is alone in its group is judged by its role's rarity among all the words.
    chance = np.where(sizes > 1, alike / sizes, group_sizes(roles.codes) / parsed.word_count)
    found = {}
    for name, column in columns.items():
        own = group_sizes(joint_codes(column.codes, roles.codes)) / group_sizes(column.codes)
        gains = np.bincount(column.codes, np.log(own / chance).clip(0))
        gains[_commonest(column)] = 0
        order = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains)].tolist()
        bounds = _boundaries(column, roles)
        step = 1 + (len(bounds) - 1) // _THRESHOLDS if bounds else 1
        left_out = max(0, len(order) - most) + len(bounds) - len(bounds[::step])
        found[name] = Further(order[:most], bounds[::step], left_out)
    return found


def _boundaries(column: Column, roles: Assignment) -> list[int]:
    """The numbers on either side of each step, but for those within a run of one role."""
    numbers = sorted((v, code) for code, v in enumerate(column.values) if isinstance(v, int))
    low, high = np.full(len(column.values), len(roles.roles)), np.full(len(column.values), -1)
    np.minimum.at(low, column.codes, roles.codes)
    np.maximum.at(high, column.codes, roles.codes)
    steps = pairwise(code for _, code in numbers)
    sides = (s for a, b in steps if not low[a] == high[a] == low[b] == high[b] for s in (a, b))
    return list(dict.fromkeys(sides))


def distinct(
    found: Iterable[Candidate], parsed: Parsed, words: Ints
) -> tuple[list[Candidate], Bools]:
    """One candidate for each way of dividing these words, and its outcomes [tests, words]."""
    kept: dict[bytes, tuple[Candidate, Bools]] = {}
    for candidate in found:
        column = parsed.column(candidate.test.feature)
        passed = np.array([*map(candidate.test.passes, column.values)])[column.codes[words]]
        if passed.any() and not passed.all():
            kept.setdefault(np.packbits(passed).tobytes(), (candidate, passed))
    matrix = np.array([passed for _, passed in kept.values()], dtype=bool)
    return [candidate for candidate, _ in kept.values()], matrix.reshape(len(kept), len(words))


def grouped(found: Sequence[Candidate], parsed: Parsed) -> tuple[Ints, Ints]:
    """Of the groups of words that pass the same tests: a word of each, and each word's group."""
    random = np.random.default_rng(0)
    by_feature: dict[str, list[Test]] = {}
    for candidate in found:
        by_feature.setdefault(candidate.test.feature, []).append(candidate.test)
    hashes = np.zeros(parsed.word_count, dtype=np.uint64)
    for name, tests in by_feature.items():
        column = parsed.column(name)
        passed = np.array([[test.passes(value) for test in tests] for value in column.values])
        keys = random.integers(0, 2**64, len(tests), dtype=np.uint64)
        hashes += (passed * keys).sum(axis=1, dtype=np.uint64)[column.codes]
    return np.unique(hashes, return_index=True, return_inverse=True)[1:]


def group_sizes(group_of: Ints) -> Ints:
    """For each word, the size of its group."""
    return np.bincount(group_of)[group_of]
