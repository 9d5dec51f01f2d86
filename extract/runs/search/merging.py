"""Make a formula simpler where the network does not care: merge values, and exempt word classes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from ...support.arrays import Floats, joint_codes
from ...tasks.grammars.shape import Value
from ..features.catalogue import feature_named
from ..features.parsed import Parsed
from ..schemes.formula import Factor, Formula
from ..schemes.labels import TIMES
from ..schemes.naming import with_groups
from .judge import Judge, OutOfTrialsError
from .rare import RareInputs

# Distances between the vectors of two values: 0 where they are equal, and 1 where unrelated.
_ALIKE = 0.3  # Closer values are tried as one.
_SAME = 0.01  # A factor is lifted from a class whose values are all so close.
_LOSS = 0.002  # All merges together may raise the loss by so much,
_MORE_ERROR = 4.0  # and multiply the error by so much, which keeps an exact fit exact.
_SINGLE_MERGES = 12  # So many are tried one by one, if all at once do not hold.
_RANGES = 6
_FILLERS = 40  # The commonest words are compared.


def simplified(formula: Formula, judge: Judge, rare: RareInputs) -> Formula:
    """With as many merges as the judge's trials last for."""
    start = judge.rate(formula)
    error = 1 - start.r2

    def holds(before: Formula, after: Formula, feature: str) -> bool:
        more = judge.errors(judge.study.approximator.fit(after)).sum() - error
        return bool(
            more <= (_MORE_ERROR - 1) * error + 1e-4
            and judge.error_weight * more <= _LOSS  # If not, no trials need be spent on it.
            and judge.loss(after).value <= start.loss.value + _LOSS
            and rare.are_unharmed(before, after, feature)
        )

    with suppress(OutOfTrialsError):
        for step in _merged(formula, judge, holds):
            formula = step
    return formula


def _merged(
    formula: Formula, judge: Judge, holds: Callable[[Formula, Formula, str], bool]
) -> Iterator[Formula]:
    """The formula after each change that holds."""
    for number, factor in enumerate(formula.factors):
        if factor.groups:
            continue  # It was chosen in ranges.
        values = judge.sample.column(factor.feature).values
        by_class = _differences(formula, number, judge)
        needed = [name for name, sums in by_class.items() if _distances(sums, 0).max() > _SAME]
        if 0 < len(needed) < len(by_class):
            # A class of one word has no swaps to compare, so nothing shows that it is exempt.
            classes = map(str, judge.sample.column("class").values)
            kept = tuple(name for name in classes if name in needed or name not in by_class)
            limited = formula.with_factor(number, replace(factor, classes=kept))
            if holds(formula, limited, factor.feature):
                formula, by_class = limited, {name: by_class[name] for name in needed}
                yield formula
        if not by_class:
            continue
        distances = _distances(np.sum(list(by_class.values()), axis=0), 1)
        if judge.sample.task.hosting and feature_named(factor.feature).kind == "number":
            # Far words all add little, so they look alike. Only runs of numbers mean something.
            distances = np.triu(np.tril(distances - 1, 1), -1) + 1
        merges = _merges(distances)
        whole, groups = formula, list(range(len(values)))
        # All at once usually holds. Otherwise each is tried, the closest first.
        for tried in (merges, *([merge] for merge in merges[:_SINGLE_MERGES])):
            joined = _joined(groups, tried)
            merged = formula.with_factor(number, _grouped(formula.factors[number], values, joined))
            if joined != groups and len(set(joined)) > 1 and holds(whole, merged, factor.feature):
                formula, groups = merged, joined
                yield formula


def in_ranges(feature: str, parsed: Parsed) -> Factor | None:
    """A number with many values, cut into a few ranges that hold about as many words each."""
    column = parsed.column(feature)
    if feature_named(feature).kind != "number" or len(column.values) <= 2 * _RANGES:
        return None
    numbers = np.array([-1 if v is None else v for v in column.values])[column.codes]
    numbers = numbers[numbers >= 0]
    cuts = np.quantile(numbers, np.linspace(0, 1, _RANGES + 1), method="lower")
    starts = sorted({*cuts[:-1].tolist(), int(cuts[-1]) + 1})
    return with_groups(Factor(feature), [tuple(range(a, b)) for a, b in pairwise(starts)])


def _differences(formula: Formula, number: int, judge: Judge) -> dict[str, Floats]:
    """By word class, [2, values, values]: how far two values' swaps differ, and their size.

    A swap is the difference between two words' vectors in one role. Only swaps are compared,
    because a fit fixes a pair's own vector only up to terms that cancel in every input.
    """
    sample, factor = judge.sample, formula.factors[number]
    bindings = judge.study.approximator.fit(formula).bindings
    roles, values, words = formula.assign(sample), sample.column(factor.feature), sample.words
    common = np.isin(words.codes, np.argsort(-np.bincount(words.codes), kind="stable")[:_FILLERS])
    _, firsts, uses = np.unique(
        joint_codes(roles.codes, words.codes)[common], return_index=True, return_counts=True
    )
    # By class and by the other factors' labels: for each value, each word's role and its uses.
    cells: dict[tuple[str, ...], dict[int, dict[str, Counter[str]]]] = {}
    for word, count in zip(np.flatnonzero(common)[firsts].tolist(), uses.tolist(), strict=True):
        filler, code = str(words.values[words.codes[word]]), roles.codes[word]
        summands = roles.summands[code] if roles.summands else (roles.roles[code],)
        for term, role in zip(formula.terms, summands, strict=True):
            if number in term and bindings.knows((filler, role)):
                labels = role.split(TIMES)
                key = (sample.grammar.class_of(filler), *labels[:number], *labels[number + 1 :])
                cell = cells.setdefault(key, {}).setdefault(int(values.codes[word]), {})
                cell.setdefault(role, Counter())[filler] += count
    sums: dict[str, Floats] = {}
    for (name, *_), by_value in cells.items():
        held = {
            value: (dict(zip(seen, bindings.vectors([(w, role) for w in seen]), strict=True)), seen)
            for value, cell in by_value.items()
            for role, seen in cell.items()
        }
        for (a, first), (b, second) in combinations(held.items(), 2):
            if len(shared := sorted(first[0].keys() & second[0].keys())) > 1:
                one, other = (np.array([side[0][w] for w in shared]) for side in (first, second))
                weights = np.array([min(first[1][w], second[1][w]) for w in shared], dtype=float)
                one, other = (v - np.average(v, axis=0, weights=weights) for v in (one, other))
                parts = (np.square(one - other), np.square(one) + np.square(other))
                total = sums.setdefault(name, np.zeros((2, *[len(values.values)] * 2)))
                total[:, a, b] = total[:, b, a] = total[:, a, b] + [
                    weights @ p.sum(axis=1) for p in parts
                ]
    return sums


def _distances(sums: Floats, unknown: float) -> Floats:
    """Values that no two words share cannot be compared, and are `unknown` apart."""
    distances: Floats = np.divide(
        sums[0], sums[1], out=np.full_like(sums[0], unknown), where=sums[1] > 0
    )
    return distances


def _merges(distances: Floats) -> list[tuple[int, int]]:
    """Pairs of values that link up all those that are alike, the closest first."""
    tree = minimum_spanning_tree(np.triu(distances + 1, 1)).tocoo()  # To it, 0 is no edge.
    edges = sorted(
        zip(tree.data.round(6).tolist(), tree.row.tolist(), tree.col.tolist(), strict=True)
    )
    return [(a, b) for distance, a, b in edges if distance - 1 < _ALIKE]


def _joined(groups: list[int], merges: Sequence[tuple[int, int]]) -> list[int]:
    for a, b in merges:
        kept, gone = sorted((groups[a], groups[b]))
        groups = [kept if group == gone else group for group in groups]
    return groups


def _grouped(factor: Factor, values: Sequence[Value], groups: Sequence[int]) -> Factor:
    members = {
        g: tuple(v for v, own in zip(values, groups, strict=True) if own == g) for g in groups
    }
    return with_groups(factor, list(members.values()))
