"""Grow a formula greedily. Each step holds a race (successive halving) among possible factors."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Literal, NamedTuple

from ...stats.halving import halve
from ...support.arrays import joint_codes
from ...support.progress import Progress
from ..features.catalogue import feature_named
from ..features.parsed import USER_PREFIX, feature_names
from ..fit.counts import pair_total
from ..schemes.formula import Formula
from ..schemes.language import Test
from .judge import Judge, OutOfTrialsError, partition
from .merging import in_ranges

MAX_FACTORS = 8
MAX_FEATURES = 160  # If there are more, each step tries only the cheapest, by `_feature_cost`.
_NEAR = 0.02  # Sums of products are tried only while `Judge.shortfall` is above this.
_FAR = 0.05  # Above this shortfall, the search goes on past one factor that gains nothing.

# Two kinds of factor help with any network, so `_preferred` is wary of them. An "output" factor
# holds part of the answer. A "naming" one is a content word, and word pairs mimic any structure.
_Kind = Literal["output", "naming", "ordinary"]


class Step(NamedTuple):
    """The formula that one step chose. `rivals` are the new features of the other finalists."""

    formula: Formula
    rivals: list[str]
    by_output: Formula | None = None  # The race's winner, if refused because it reads the output.


def _sums(formula: Formula, features: Sequence[str]) -> list[Formula]:
    """Extend a formula by each feature: in a new term, or in the last of several terms."""
    # A new term shares the first factor, which mostly says where a word stands.
    shared = (0,) if len(formula.factors) > 1 else ()
    sums = [formula.plus(name, shared) for name in features]
    if len(formula.terms) > 1:
        sums += [formula.times(name, [len(formula.terms) - 1]) for name in features]
    return sums


class FormulaSearch:
    """A greedy search for a formula, among `features`, which are sorted from the cheapest."""

    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.sample = judge.study.sample
        data = judge.study.data
        user_schemes = (USER_PREFIX + name for name in data.task.schemes if name.isidentifier())
        names = feature_names(self.sample, as_factors=True)
        names += [name for name in user_schemes if not self.sample.looks_ahead(name)]
        tests = (Test(name, "=", self.sample.column(name).values) for name in names)
        self.on_content = {  # The features whose values tell content words apart.
            test.feature for test in tests if test.is_on_content(data.task, data.content_classes)
        }
        self.features = sorted(dict.fromkeys(names), key=self._feature_cost)
        self.too_large: set[str] = set()  # Features that made too many roles to fit, at some step.
        self.untried: set[str] = set()  # Features that some step left out as past MAX_FEATURES.
        self.hit_decoding_limit = False  # Whether a race had over `judge.entrants` candidates.
        self._size = cache(self._pairs_and_room)

    def _feature_cost(self, name: str) -> float:
        """Rate how hard a feature is to read. Each bit of its values adds 0.5, as does content."""
        bits = math.log2(len(self.sample.column(name).values))
        if name in self.on_content:
            bits += 1
        return feature_named(name).cost_in(self.sample.grammar) + bits / 2

    def _penalty(self, formula: Formula) -> float:
        """Return the loss added for a formula's (word, role) pairs, its features and its terms."""
        feature_costs = sum(map(self._feature_cost, formula.features))
        pairs, _ = self._size(formula)
        size = math.log2(pairs) + feature_costs + len(formula.terms)
        return self.judge.penalty_rate * size

    def _penalised_loss(self, formula: Formula) -> float:
        return self.judge.loss(formula).value + self._penalty(formula)

    def _clearly_beats(self, formula: Formula, other: Formula) -> bool:
        return self.judge.loss(other).clearly_exceeds(self.judge.loss(formula))

    def _pairs_and_room(self, formula: Formula) -> tuple[int, bool]:
        roles = formula.assign(self.sample)
        fitter = self.judge.study.scheme_fitter.fitter
        return pair_total(self.sample, roles), fitter.has_room(self.sample, roles)

    def has_room(self, formula: Formula) -> bool:
        """Tell whether the formula makes few enough roles to fit."""
        _, has_room = self._size(formula)
        return has_room

    def steps(self, limit: int, progress: Progress) -> list[Step]:
        """Find the best formula of each size, from a bag of words to one that gains too little."""
        steps = [Step(Formula(), [])]
        stalled = False  # Whether the previous factor gained nothing.
        self.judge.rate(steps[0].formula)  # Cache the baseline's rating before trials can run out.
        with suppress(OutOfTrialsError):
            while len(steps) <= min(limit, MAX_FACTORS):
                progress.begin(f"Choosing factor {len(steps)} of the formula")
                last = steps[-1].formula
                step = self._step(last)
                if step is None:
                    break
                if replaced := self._with_factor_replaced(step.formula, last):
                    steps[-1] = step._replace(formula=replaced)
                    continue
                steps.append(step)
                gains = self._clearly_beats(step.formula, last)
                is_far = bool(self.judge.trials) and self.judge.shortfall(step.formula) > _FAR
                if not gains and (stalled or not is_far):
                    break
                stalled = not gains
        return steps

    def _step(self, formula: Formula) -> Step | None:
        """Add the best further factor, if any fits. Sums are tried where no product is enough."""
        features = [cheapest for cheapest, *_ in self.distinct(formula)]
        self.untried.update(features[MAX_FEATURES:])
        features = features[:MAX_FEATURES]
        products = [formula.times(name) for name in features]
        for name in features:
            if coarse := in_ranges(name, self.sample):
                products.append(formula.times(name).with_factor(len(formula.factors), coarse))
        ranked = self._race(products, formula)
        best = self._preferred(ranked, formula) if ranked else formula
        # Sums are worth trying only if some product helped, or some was too large to be tried.
        may_help = self._clearly_beats(best, formula) or bool(self.too_large)
        if formula.factors and may_help and self.judge.shortfall(best) > _NEAR:
            sums = _sums(formula, features)
            with suppress(OutOfTrialsError):
                ranked = self._in_order(ranked + self._race(sums, formula))
        if not ranked:
            return None
        best = self._preferred(ranked, formula)
        rivals = [f.features[-1] for f in ranked if f.features[-1] != best.features[-1]]
        is_passed_over = best is not ranked[0] and self._last_kind(ranked[0]) == "output"
        return Step(best, list(dict.fromkeys(rivals)), ranked[0] if is_passed_over else None)

    def _race(self, formulas: Sequence[Formula], before: Formula) -> list[Formula]:
        """Narrow down some extensions of `before`, and return the finalists, the best first."""
        feasible = [formula for formula in formulas if self.has_room(formula)]
        self.too_large |= {f.features[-1] for f in formulas} - {f.features[-1] for f in feasible}
        self.hit_decoding_limit |= bool(self.judge.trials) and len(feasible) > self.judge.entrants
        finalists = halve(feasible, self.judge.rounds(before), self._penalty, self._last_kind)
        return self._in_order(finalists)

    def _in_order(self, formulas: Sequence[Formula]) -> list[Formula]:
        losses = dict(zip(formulas, self.judge.race_losses(formulas), strict=True))
        return sorted(losses, key=lambda f: losses[f].value + self._penalty(f))

    def _kind(self, name: str) -> _Kind:
        feature = feature_named(name)
        if feature.reads_output:
            return "output"
        return "naming" if name in self.on_content and feature.kind == "word" else "ordinary"

    def _last_kind(self, formula: Formula) -> _Kind:
        return self._kind(formula.features[-1])

    def _preferred(self, ranked: Sequence[Formula], last: Formula) -> Formula:
        """Pick the best, but an output or naming factor must clearly win if `last` has none yet."""
        trusted = {"ordinary", *map(self._kind, last.features)}
        base = next((f for f in ranked if self._last_kind(f) in trusted), ranked[0])
        # An output factor must also gain more than _FAR, and over half of the base's shortfall.
        needed = max(_FAR, self.judge.shortfall(base) / 2)
        for rival in ranked[: ranked.index(base)]:
            suffices = self._last_kind(rival) == "naming" or self.judge.gain(rival, base) > needed
            if suffices and self._clearly_beats(rival, base):
                return rival
        return base

    def _with_factor_replaced(self, formula: Formula, last: Formula) -> Formula | None:
        """Try the new factor in place of an older one. Return that if it clearly beats `last`."""
        if len(last.factors) < 2:
            return None  # The new factor alone has lost the first race already.
        options = [formula.without(number) for number in range(len(last.factors))]
        with suppress(OutOfTrialsError):
            best = min(options, key=self._penalised_loss)
            is_cheaper = self._penalised_loss(best) < self._penalised_loss(last)
            if is_cheaper and self._clearly_beats(best, last):
                return best
        return None

    def same_as(self, formula: Formula, number: int) -> list[str]:
        """List the features equivalent to factor `number`, given the rest. Its own is included."""
        groups = self.distinct(formula.without(number))
        return next((group for group in groups if formula.features[number] in group), [])

    def distinct(self, formula: Formula) -> list[list[str]]:
        """Group the features by how they split the (word, role) pairs. Omit any that split none."""
        known = joint_codes(formula.assign(self.sample).codes, self.sample.words.codes)
        groups: dict[bytes, list[str]] = {}
        for name in self.features:
            divided = joint_codes(known, self.sample.column(name).codes)
            groups.setdefault(partition(divided), []).append(name)
        groups.pop(partition(known), None)
        return list(groups.values())
