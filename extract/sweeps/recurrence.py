"""In how many of a sweep's runs each factor and each merge of values recurs."""

from __future__ import annotations

from collections.abc import Collection

from ..schemes.formulas.formula import Factor
from ..store.finished import Run
from .results import Recurrence


def recurrences(runs: Collection[Run]) -> list[Recurrence]:
    """The commonest factor first, each followed by its merges."""
    by_feature: dict[str, list[Factor]] = {}
    for run in runs:
        formula = run.summary.fitted_rules.rule_list(run.task).formula
        for factor in formula.factors if formula else ():
            by_feature.setdefault(factor.feature, []).append(factor)
    found = []
    for name, factors in sorted(by_feature.items(), key=lambda item: -len(item[1])):
        found.append(Recurrence(factor=name, runs=len(factors), among=len(runs)))
        merges = {frozenset(v): v for f in factors for _, v in f.groups if len(v) > 1}.values()
        counts = {v: sum(len(set(map(f.label, v))) == 1 for f in factors) for v in merges}
        found += [
            Recurrence(factor=name, values=list(values), runs=count, among=len(factors))
            for values, count in sorted(counts.items(), key=lambda item: -item[1])
        ]
    return found
