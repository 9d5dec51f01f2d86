"""Make a formula simpler where the network does not care: merge values, and exempt word classes."""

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
from ..fit.bindings import Bindings
from ..schemes.formula import Factor, Formula
from ..schemes.labels import TIMES
from ..schemes.naming import with_groups
from .judge import Judge, OutOfTrialsError
from .rare import RareInputs

# Distances between the vectors of two values: 0 where they are equal, and 1 where unrelated.
_ALIKE = 0.3  # Closer values are tried as one.
_SAME = 0.01  # A word class is exempt from a factor if all its values are this close there.
_LOSS = 0.002  # The most that all the merges together may add to the loss.
_MORE_ERROR = 4.0  # The most that they may multiply the error by. This keeps an exact fit exact.
_SINGLE_MERGES = 12  # How many merges are tried one by one, if making all at once does harm.
_RANGES = 6  # A numeric feature with many values is also offered cut into this many ranges.
_FILLERS = 40  # How many of the commonest words are compared.

_Check = Callable[[Formula, Formula, str], bool]  # (before, after, feature): is it harmless?
_Uses = dict[int, dict[str, Counter[str]]]  # By a factor's value and by role, each word's uses.


def simplified(formula: Formula, judge: Judge, rare: RareInputs) -> Formula:
    """Make every simplification that does no harm, for as long as the judge's trials last."""
    start = judge.rate(formula)
    error = 1 - start.r2

    def is_safe(before: Formula, after: Formula, feature: str) -> bool:
        added = judge.errors(judge.study.scheme_fitter.fit(after)).sum() - error
        return bool(
            added <= (_MORE_ERROR - 1) * error + 1e-4
            and judge.error_weight * added <= _LOSS  # If not, no trials need be spent on it.
            and judge.loss(after).value <= start.loss.value + _LOSS
            and rare.are_unharmed(before, after, feature)
        )

    with suppress(OutOfTrialsError):
        for number in range(len(formula.factors)):
            for simpler in _simpler_forms(formula, number, judge, is_safe):
                formula = simpler  # Each builds on the last, and is kept if the trials run out.
    return formula


def _simpler_forms(formula: Formula, number: int, judge: Judge, safe: _Check) -> Iterator[Formula]:
    """Exempt classes from one factor, then merge its values. Yield after each safe change."""
    factor = formula.factors[number]
    if factor.groups:
        return  # The search chose this factor with its values grouped into ranges already.
    sample = judge.study.sample
    by_class = _differences(formula, number, judge)
    needed = [name for name, sums in by_class.items() if _distances(sums, 0).max() > _SAME]
    if 0 < len(needed) < len(by_class):
        # A class of one word has no swaps to compare, so nothing shows that it is exempt.
        classes = map(str, sample.column("class").values)
        kept = tuple(name for name in classes if name in needed or name not in by_class)
        limited = formula.with_factor(number, replace(factor, classes=kept))
        if safe(formula, limited, factor.feature):
            formula = limited
            by_class = {name: by_class[name] for name in needed}
            yield formula
    if not by_class:
        return
    distances = _distances(np.sum(list(by_class.values()), axis=0), 1)
    if sample.task.hosting and feature_named(factor.feature).kind == "number":
        # Distant words all add little, so they look alike. Let only adjacent numbers merge.
        distances = np.triu(np.tril(distances - 1, 1), -1) + 1
    merges = _merges(distances)
    values = sample.column(factor.feature).values
    groups = list(range(len(values)))
    # Making all the merges at once is usually safe. Otherwise try each, the closest first.
    for tried in (merges, *([merge] for merge in merges[:_SINGLE_MERGES])):
        joined = _joined(groups, tried)
        merged = formula.with_factor(number, _grouped(formula.factors[number], values, joined))
        if joined != groups and len(set(joined)) > 1 and safe(formula, merged, factor.feature):
            groups = joined
            yield merged


def in_ranges(feature: str, parsed: Parsed) -> Factor | None:
    """Cut a number with many values into ranges of about as many words each, or else give None."""
    column = parsed.column(feature)
    if feature_named(feature).kind != "number" or len(column.values) <= 2 * _RANGES:
        return None
    numbers = np.array([-1 if v is None else v for v in column.values])[column.codes]
    numbers = numbers[numbers >= 0]
    cuts = np.quantile(numbers, np.linspace(0, 1, _RANGES + 1), method="lower")
    starts = sorted({*cuts[:-1].tolist(), int(cuts[-1]) + 1})
    return with_groups(Factor(feature), [tuple(range(a, b)) for a, b in pairwise(starts)])


def _differences(formula: Formula, number: int, judge: Judge) -> dict[str, Floats]:
    """Compare what swaps do under each two values of a factor: [2, values, values] by word class.

    The first matrix sums the swaps' squared differences, and the second their squared lengths.
    A swap is the difference between two words' vectors in one role. Only swaps are compared,
    because a fit fixes a pair's own vector only up to terms that cancel in every input.
    """
    bindings = judge.study.scheme_fitter.fit(formula).bindings
    size = len(judge.study.sample.column(formula.features[number]).values)
    sums: dict[str, Floats] = {}
    for (word_class, *_), by_value in _uses(formula, number, judge.study.sample, bindings).items():
        uses = {}
        vectors = {}
        for value, by_role in by_value.items():
            role, uses[value] = by_role.popitem()  # The other labels are fixed, so there is one.
            rows = bindings.vectors([(word, role) for word in uses[value]])
            vectors[value] = dict(zip(uses[value], rows, strict=True))
        for a, b in combinations(by_value, 2):
            if len(shared := sorted(uses[a].keys() & uses[b].keys())) > 1:
                weights = np.array([min(uses[a][w], uses[b][w]) for w in shared], dtype=float)
                sides = (np.array([vectors[value][w] for w in shared]) for value in (a, b))
                first, second = (side - np.average(side, axis=0, weights=weights) for side in sides)
                squares = (np.square(first - second), np.square(first) + np.square(second))
                total = sums.setdefault(word_class, np.zeros((2, size, size)))
                total[:, a, b] += [weights @ square.sum(axis=1) for square in squares]
                total[:, b, a] = total[:, a, b]
    return sums


def _uses(
    formula: Formula, number: int, sample: Parsed, bindings: Bindings
) -> dict[tuple[str, ...], _Uses]:
    """Count the commonest words' fitted pairs, by their class and the other factors' labels."""
    roles = formula.assign(sample)
    values = sample.column(formula.features[number])
    words = sample.words
    common = np.isin(words.codes, np.argsort(-np.bincount(words.codes), kind="stable")[:_FILLERS])
    pairs = joint_codes(roles.codes, words.codes)[common]
    _, firsts, counts = np.unique(pairs, return_index=True, return_counts=True)
    uses: dict[tuple[str, ...], _Uses] = {}
    for word, count in zip(np.flatnonzero(common)[firsts].tolist(), counts.tolist(), strict=True):
        filler = str(words.values[words.codes[word]])
        code = roles.codes[word]
        summands = roles.summands[code] if roles.summands else (roles.roles[code],)
        for term, role in zip(formula.terms, summands, strict=True):
            if number in term and bindings.knows((filler, role)):
                labels = role.split(TIMES)
                key = (sample.grammar.class_of(filler), *labels[:number], *labels[number + 1 :])
                by_role = uses.setdefault(key, {}).setdefault(int(values.codes[word]), {})
                by_role.setdefault(role, Counter())[filler] += count
    return uses


def _distances(sums: Floats, unknown: float) -> Floats:
    """Divide `_differences` by their sizes. Values that share no two words are `unknown` apart."""
    gaps, sizes = sums
    return np.asarray(np.divide(gaps, sizes, out=np.full_like(gaps, unknown), where=sizes > 0))


def _merges(distances: Floats) -> list[tuple[int, int]]:
    """List pairs of values that link up all those that are alike, the closest first."""
    tree = minimum_spanning_tree(np.triu(distances + 1, 1)).tocoo()  # +1, as 0 means no edge.
    edges = zip(tree.data.round(6).tolist(), tree.row.tolist(), tree.col.tolist(), strict=True)
    return [(a, b) for distance, a, b in sorted(edges) if distance - 1 < _ALIKE]


def _joined(groups: list[int], merges: Sequence[tuple[int, int]]) -> list[int]:
    """Update each value's group number, so that the two values of every merge share one."""
    for a, b in merges:
        kept, gone = sorted((groups[a], groups[b]))
        groups = [kept if group == gone else group for group in groups]
    return groups


def _grouped(factor: Factor, values: Sequence[Value], groups: Sequence[int]) -> Factor:
    """Give the factor one label for all the values that have the same group number."""
    members: dict[int, list[Value]] = {}
    for value, group in zip(values, groups, strict=True):
        members.setdefault(group, []).append(value)
    return with_groups(factor, [tuple(group) for group in members.values()])
