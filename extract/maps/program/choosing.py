"""Choose a few rules. Decision trees propose their conditions, and a fit decides among those."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from ...support.arrays import Bools, Floats
from ..settings import MapSettings
from .definition import SPELT_OUT, Expression
from .weights import Feature, Objective

Condition = tuple[Expression, ...]  # All must hold.

_TRIED = 3  # This many of the most promising rules of each sort are fitted in full.
_TREE_ROWS = 30_000


def _both_ways(test: Expression) -> list[Expression]:
    return [test, test.model_copy(update={"is_negated": True})]


def _proposed(
    truths: Mapping[Expression, Bools], errors: tuple[Floats, Floats], rules: Sequence[Condition]
) -> Iterator[Condition]:
    """Give pairs of tests, from trees that are fitted to the errors: anew, and below each rule."""
    slope, curvature = (each[0].ravel() for each in errors)
    rows = np.argsort(-np.abs(slope), kind="stable")[:_TREE_ROWS]
    rows = rows[curvature[rows] > 0]
    tests = list(truths)
    if len(tests) < 2 or not len(rows):
        return
    columns = np.column_stack([truths[test].ravel()[rows] for test in tests])

    def split(kept: Any) -> Expression | None:
        tree = DecisionTreeRegressor(max_depth=1, random_state=0)
        tree.fit(columns[kept], (slope / curvature.clip(1e-9))[rows][kept], curvature[rows][kept])
        return tests[tree.tree_.feature[0]] if tree.tree_.node_count > 1 else None

    roots = [split(slice(None)), *(rule[0] for rule in rules if rule[0] in truths)]
    for root in filter(None, dict.fromkeys(roots)):
        for first in _both_ways(root):
            branch = columns[:, tests.index(root)] != first.is_negated
            second = split(branch) if branch.any() else None
            for other in _both_ways(second) if second else ():
                if not (first.is_negated and other.is_negated):
                    yield tuple(sorted((first, other), key=lambda test: test.is_negated))


class Chooser:
    """Chooses among conditions, whose `feature` is None if they never vary without a patch.

    `truths` has each yes-or-no test [trials, answers]. Weights are fitted on two thirds of the
    trials. The others judge, since a table can fit noise.
    """

    def __init__(
        self,
        feature: Callable[[Condition], Feature | None],
        truths: Mapping[Expression, Bools],
        objective: Callable[[Bools], Objective],
        trials: int,
        settings: MapSettings,
    ) -> None:
        self._feature = feature
        self._truths = truths
        self._settings = settings
        is_judge = np.arange(trials) % 3 == 0
        self._fitting = objective(~is_judge)
        self._judging = objective(is_judge)
        self._fits: dict[frozenset[Condition], tuple[float, Floats]] = {}

    def _fitted(self, rules: Sequence[Condition]) -> tuple[float, Floats]:
        """Give the loss with some rules, and the scores."""
        if frozenset(rules) not in self._fits:
            _, scores = self._fitting.fit(list(filter(None, map(self._feature, rules))))
            self._fits[frozenset(rules)] = self._judging.loss(scores), scores
        return self._fits[frozenset(rules)]

    def _size(self, rule: Condition) -> float:
        """A rule counts 1, a second test or a negation a half, and a table 2 and 1 for each row."""
        feature = self._feature(rule)
        if feature and feature.keys:
            return 2 + len(feature.keys)
        return (1 + len(rule) + sum(test.is_negated for test in rule)) / 2

    def _worth(self, rule: Condition, rules: Sequence[Condition]) -> float:
        """Give what a rule gains beside the others, as a share of the loss with none, by size."""
        others = [other for other in rules if other != rule]
        gain = self._fitted(others)[0] - self._fitted([*others, rule])[0]
        return gain / (self._fitted([])[0] or 1) / self._size(rule)

    def _promising(self, singles: Sequence[Expression], rules: list[Condition]) -> list[Condition]:
        errors = self._fitting.errors(self._fitted(rules)[1])
        # One step promises too little for a rule that overlaps the others, so this is lenient.
        least = self._settings.rule_cost * self._fitted([])[0] / 10
        tried = []
        for sort in (
            [(test,) for test in singles if test.operation != "table"],
            _proposed(self._truths, errors, rules),
            [(test,) for test in singles if test.operation == "table"],
        ):
            promise = {
                rule: self._fitting.promise(feature, errors) / self._size(rule)
                for rule in sort
                if rule not in rules and (feature := self._feature(rule))
            }
            best = sorted(promise, key=lambda rule: -promise[rule])[:_TRIED]
            tried += [rule for rule in best if promise[rule] > least]
        return tried

    def choose(self, singles: Sequence[Expression], given: Sequence[Condition]) -> list[Condition]:
        """Add to the `given` rules the one that is worth most, while any is. Then prune."""
        settings = self._settings
        rules = list(given)
        while len(rules) <= settings.most_rules:
            worths = {rule: self._worth(rule, rules) for rule in self._promising(singles, rules)}
            if max(worths.values(), default=0) < settings.rule_cost:
                break
            rules.append(max(worths, key=worths.__getitem__))
        while rules:
            # A rule is not dropped for a long table that covers it, since it can be read.
            short = [rule for rule in rules if self._size(rule) <= 2 + SPELT_OUT]
            worths = {rule: self._worth(rule, short if rule in short else rules) for rule in rules}
            if len(rules) <= settings.most_rules and min(worths.values()) >= settings.rule_cost:
                break
            rules.remove(min(worths, key=worths.__getitem__))
        return rules
