"""The tests that a search may use, the most natural first."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ....data.corpus import Assignment
from ....support.arrays import Bools, Ints, joint_codes
from ...features.catalogue import feature_named
from ...features.parsed import Column, Parsed, feature_names
from ...schemes.language import Test

_COMMONEST = 40  # So many values of a feature are always tested. See `telling_values` for more.
_MOST_THRESHOLDS = 1024  # The most for one feature. More would slow the search.
_CONTENT = 2.0  # Added to the awkwardness of a test that tells content words apart.
_NEGATION = 0.35  # Added to the awkwardness of a negated test.


class RareValues(NamedTuple):
    """The codes of a feature's values that are worth testing, besides its commonest."""

    values: list[int]  # For = and !=.
    thresholds: list[int]  # For <= and >=.
    left_out: int  # How many more a limit kept out.


@dataclass(frozen=True)
class Candidate:
    test: Test
    awkwardness: float  # How hard the test is to read. The search prefers easier ones.
    on_content: bool  # Whether it tells the words of a content class apart.


def candidates(
    parsed: Parsed,
    content_classes: Collection[str],
    rare: Mapping[str, RareValues] | None = None,
    also: Collection[str] = (),
) -> list[Candidate]:
    """List the tests of each feature's commonest and `rare` values, the least awkward first.

    `also` names features to test besides the usual ones.
    """
    offered = []
    for name in feature_names(parsed, also=also):
        column = parsed.column(name)
        more = (rare or {}).get(name, RareValues([], [], 0))
        commonest = _commonest(column).tolist()
        values = [column.values[code] for code in sorted({*commonest, *more.values})]
        bounds = (column.values[code] for code in sorted({*commonest, *more.thresholds}))
        numbers = [value for value in bounds if isinstance(value, int)]
        # Each test comes with what it adds to the feature's own cost.
        tests = [(Test(name, "=", (v,)), 0.0 if v is not None else 0.25) for v in values]
        tests += [(Test(name, "!=", (v,)), _NEGATION if v is not None else 0.2) for v in values]
        if feature_named(name).kind in ("number", "user"):
            tests += [(Test(name, op, (v,)), 0.3) for v in numbers for op in ("<=", ">=")]
        feature_cost = feature_named(name).cost_in(parsed.grammar)
        for test, test_cost in tests:
            on_content = test.is_on_content(parsed.task, content_classes)
            awkwardness = feature_cost + test_cost + (_CONTENT if on_content else 0.0)
            offered.append(Candidate(test, awkwardness, on_content))
    return sorted(offered, key=lambda candidate: candidate.awkwardness)


def _commonest(column: Column) -> Ints:
    """Return the codes of the values that the most words have."""
    return np.argsort(-np.bincount(column.codes), kind="stable")[:_COMMONEST]


def telling_values(
    parsed: Parsed, roles: Assignment, content_classes: Collection[str], max_rules: int
) -> dict[str, RareValues]:
    """Find each feature's rare values that predict a word's role better than structural tests."""
    most = max(120, 2 * max_rules)
    columns = {name: parsed.column(name) for name in feature_names(parsed)}
    columns = {name: column for name, column in columns.items() if len(column.values) > _COMMONEST}
    if not columns:
        return {}
    structure = [c for c in candidates(parsed, content_classes) if not c.on_content]
    _, groups = grouped(structure, parsed)
    same_role = group_sizes(joint_codes(groups, roles.codes))
    sizes = group_sizes(groups)
    # How likely each word's role is, given its group, or if it is alone there, among all words.
    chance = np.where(sizes > 1, same_role / sizes, group_sizes(roles.codes) / parsed.word_count)
    telling = {}
    for name, column in columns.items():
        by_value = group_sizes(joint_codes(column.codes, roles.codes)) / group_sizes(column.codes)
        gains = np.bincount(column.codes, np.log(by_value / chance).clip(0))  # In log likelihood.
        gains[_commonest(column)] = 0
        order = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains)].tolist()
        bounds = _boundaries(column, roles)
        step = 1 + (len(bounds) - 1) // _MOST_THRESHOLDS if bounds else 1
        left_out = max(0, len(order) - most) + len(bounds) - len(bounds[::step])
        telling[name] = RareValues(order[:most], bounds[::step], left_out)
    return telling


def _boundaries(column: Column, roles: Assignment) -> list[int]:
    """Return the codes of the neighbouring numbers between which the role may change."""
    numbers = sorted((v, code) for code, v in enumerate(column.values) if isinstance(v, int))
    lowest = np.full(len(column.values), len(roles.roles))  # Of the roles that each value has.
    highest = np.full(len(column.values), -1)
    np.minimum.at(lowest, column.codes, roles.codes)
    np.maximum.at(highest, column.codes, roles.codes)
    sides = []
    for below, above in pairwise(code for _, code in numbers):
        if not lowest[below] == highest[below] == lowest[above] == highest[above]:
            sides += [below, above]
    return list(dict.fromkeys(sides))


def distinct(
    tests: Iterable[Candidate], parsed: Parsed, words: Ints
) -> tuple[list[Candidate], Bools]:
    """Keep the first test for each way of dividing these words, with outcomes [tests, words]."""
    kept: dict[bytes, tuple[Candidate, Bools]] = {}
    codes_of = cache(lambda name: parsed.column(name).codes[words])
    for candidate in tests:
        test = candidate.test
        passing = [test.passes(value) for value in parsed.column(test.feature).values]
        passed = np.take(passing, codes_of(test.feature))
        if passed.any() and not passed.all():
            kept.setdefault(np.packbits(passed).tobytes(), (candidate, passed))
    matrix = np.array([passed for _, passed in kept.values()], dtype=bool)
    return [candidate for candidate, _ in kept.values()], matrix.reshape(len(kept), len(words))


def grouped(offered: Sequence[Candidate], parsed: Parsed) -> tuple[Ints, Ints]:
    """Group the words that pass the same tests. Return each group's first word, and `group_of`."""
    random = np.random.default_rng(0)
    by_feature: dict[str, list[Test]] = {}
    for candidate in offered:
        by_feature.setdefault(candidate.test.feature, []).append(candidate.test)
    hashes = np.zeros(parsed.word_count, dtype=np.uint64)  # Sums of the passed tests' random keys.
    for name, tests in by_feature.items():
        column = parsed.column(name)
        passed = np.array([[test.passes(value) for test in tests] for value in column.values])
        keys = random.integers(0, 2**64, len(tests), dtype=np.uint64)
        hashes += np.where(passed, keys, 0).sum(axis=1, dtype=np.uint64).take(column.codes)
    _, first_words, group_of = np.unique(hashes, return_index=True, return_inverse=True)
    return first_words, group_of


def group_sizes(group_of: Ints) -> Ints:
    """Return the size of each word's group [words]."""
    return np.bincount(group_of)[group_of]
