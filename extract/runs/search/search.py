"""Grow a formula: race the factors that could be added, take the best, and drop any made idle."""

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
MAX_FEATURES = 160  # Of more, each step tries only the plainest.
_NEAR = 0.02  # So near to the true states' score, no sum of products is tried.
_FAR = 0.05  # Further than this, a factor that gains nothing may still prepare for one that does.

# Two kinds of factor help with any network. One holds part of the answer. The other names a second
# content word, and pairs of words can stand in for any structure.
_Kind = Literal["output", "naming", "plain"]


class Step(NamedTuple):
    """A formula, with the features that came closest in place of its last factor."""

    formula: Formula
    rivals: list[str]
    by_output: Formula | None = None  # It does better, but by too little for needing the output.


class FormulaSearch:
    """A greedy search over `features`, the plainest first. Those `on_content` read hidden words."""

    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.sample = judge.study.sample
        data = judge.study.data
        user_schemes = (USER_PREFIX + name for name in data.task.schemes if name.isidentifier())
        names = feature_names(self.sample, as_factors=True)
        names += [name for name in user_schemes if not self.sample.looks_ahead(name)]
        tests = (Test(name, "=", self.sample.column(name).values) for name in names)
        self.on_content = {
            test.feature for test in tests if test.is_on_content(data.task, data.content_classes)
        }
        self.features = sorted(dict.fromkeys(names), key=self._cost)
        self.too_large: set[str] = set()  # Features that some step had no room for.
        self.untried: set[str] = set()  # Features that some step left out as past MAX_FEATURES.
        self.has_undecoded = False  # Whether some race had more candidates than could be decoded.
        self._pair_total = cache(lambda f: pair_total(self.sample, f.assign(self.sample)))

    def _cost(self, name: str) -> float:
        """Price a feature in doublings of the pairs. Content, or twice the values, costs half."""
        halves = math.log2(len(self.sample.column(name).values))
        if name in self.on_content:
            halves += 1
        return feature_named(name).cost_in(self.sample.grammar) + halves / 2

    def _charge(self, formula: Formula) -> float:
        """Return what a formula asks of a reader, as a loss."""
        doublings = math.log2(self._pair_total(formula)) + sum(map(self._cost, formula.features))
        return self.judge.charge * (doublings + len(formula.terms))

    def _charged_loss(self, formula: Formula) -> float:
        return self.judge.loss(formula).value + self._charge(formula)

    def _clearly_beats(self, formula: Formula, other: Formula) -> bool:
        return self.judge.loss(other).clearly_exceeds(self.judge.loss(formula))

    def has_room(self, formula: Formula) -> bool:
        """Tell whether the formula makes few enough roles to fit."""
        fitter = self.judge.study.scheme_fitter.fitter
        return fitter.has_room(self.sample, formula.assign(self.sample))

    def steps(self, limit: int, progress: Progress) -> list[Step]:
        """Find the best formula of each size, from a bag of words to one that gains too little."""
        steps = [Step(Formula(), [])]
        stalled = False
        self.judge.rate(steps[0].formula)
        with suppress(OutOfTrialsError):
            while len(steps) <= min(limit, MAX_FACTORS):
                progress.begin(f"Choosing factor {len(steps)} of the formula")
                last = steps[-1].formula
                step = self._step(last)
                if step is None:
                    break
                if shorter := self._better_without_one(step.formula, last):
                    steps[-1] = step._replace(formula=shorter)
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
        features = [group[0] for group in self.distinct(formula)]
        self.untried.update(features[MAX_FEATURES:])
        features = features[:MAX_FEATURES]
        products = [formula.times(name) for name in features]
        for name in features:
            if coarse := in_ranges(name, self.sample):
                products.append(formula.times(name).with_factor(len(formula.factors), coarse))
        ranked = self._race(products, formula)
        best = self._preferred(ranked, formula) if ranked else formula
        # Where a product adds nothing though it had room, its part in a sum would add less.
        may_help = self._clearly_beats(best, formula) or self.too_large
        if formula.factors and may_help and self.judge.shortfall(best) > _NEAR:
            # A new product keeps the first factor, which mostly says where a word stands.
            shared = (0,) if len(formula.factors) > 1 else ()
            sums = [formula.plus(name, shared) for name in features]
            if len(formula.terms) > 1:
                sums += [formula.times(name, [len(formula.terms) - 1]) for name in features]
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
        fitting = [formula for formula in formulas if self.has_room(formula)]
        self.too_large |= {f.features[-1] for f in formulas} - {f.features[-1] for f in fitting}
        self.has_undecoded |= bool(self.judge.trials) and len(fitting) > self.judge.entrants
        finalists = halve(fitting, self.judge.rounds(before), self._charge, self._last_kind)
        return self._in_order(finalists)

    def _in_order(self, formulas: Sequence[Formula]) -> list[Formula]:
        losses = dict(zip(formulas, self.judge.race_losses(formulas), strict=True))
        return sorted(losses, key=lambda f: losses[f].value + self._charge(f))

    def _kind(self, name: str) -> _Kind:
        feature = feature_named(name)
        if feature.reads_output:
            return "output"
        return "naming" if name in self.on_content and feature.kind == "word" else "plain"

    def _last_kind(self, formula: Formula) -> _Kind:
        return self._kind(formula.features[-1])

    def _preferred(self, ranked: Sequence[Formula], last: Formula) -> Formula:
        """Pick the best, but a first output or naming factor must clearly beat a plain one."""
        accepted = {"plain", *map(self._kind, last.features)}
        plain = next((f for f in ranked if self._last_kind(f) in accepted), ranked[0])
        # One of the output must also gain much, and close half the gap that the plain one leaves.
        needed = max(_FAR, self.judge.shortfall(plain) / 2)
        for rival in ranked[: ranked.index(plain)]:
            is_enough = self._last_kind(rival) == "naming" or self.judge.gain(rival, plain) > needed
            if is_enough and self._clearly_beats(rival, plain):
                return rival
        return plain

    def _better_without_one(self, formula: Formula, last: Formula) -> Formula | None:
        """Return the formula less an earlier factor, if that clearly beats `last`, of that size."""
        if len(last.factors) < 2:
            return None  # The new factor alone has lost the first race already.
        options = [formula.without(number) for number in range(len(last.factors))]
        with suppress(OutOfTrialsError):
            best = min(options, key=self._charged_loss)
            is_cheaper = self._charged_loss(best) < self._charged_loss(last)
            if is_cheaper and self._clearly_beats(best, last):
                return best
        return None

    def same_as(self, formula: Formula, number: int) -> list[str]:
        """List the features that say what one factor does, given the others. Its own is one."""
        groups = self.distinct(formula.without(number))
        return next((group for group in groups if formula.features[number] in group), [])

    def distinct(self, formula: Formula) -> list[list[str]]:
        """List the features that add something to a word and its role, grouped by what they add."""
        known = joint_codes(formula.assign(self.sample).codes, self.sample.words.codes)
        groups: dict[bytes, list[str]] = {}
        for name in self.features:
            divided = joint_codes(known, self.sample.column(name).codes)
            groups.setdefault(partition(divided), []).append(name)
        groups.pop(partition(known), None)
        return list(groups.values())
