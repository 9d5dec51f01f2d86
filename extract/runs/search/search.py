"""Grow a formula: race the factors that could be added, take the best, and drop any made idle."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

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
_OUTPUT, _NAMING, _PLAIN = "output", "naming", "plain"


class Step(NamedTuple):
    """A formula, with the features that came closest in place of its last factor.

    `by_output` is one that does better, but by too little for its need of the output.
    """

    formula: Formula
    rivals: list[str]
    by_output: Formula | None = None


class FormulaSearch:
    def __init__(self, judge: Judge) -> None:
        self.judge, self.sample, data = judge, judge.sample, judge.study.data
        own = (USER_PREFIX + name for name in data.task.schemes if name.isidentifier())
        names = feature_names(self.sample, as_factors=True)
        names += [name for name in own if not self.sample.looks_ahead(name)]
        tests = (Test(name, "=", self.sample.column(name).values) for name in names)
        self.on_content = {
            t.feature for t in tests if t.is_on_content(data.task, data.content_classes)
        }
        self.features = sorted(dict.fromkeys(names), key=self._cost)
        self.too_large: set[str] = set()  # Those that some step had no room for.
        self.untried: set[str] = set()
        self.has_undecoded = False  # Whether some race had more candidates than could be decoded.
        self._pairs = cache(lambda f: pair_total(self.sample, f.assign(self.sample)))

    def _cost(self, name: str) -> float:
        """In doublings of the pairs. Half of one is for reading content, or twice the values."""
        halves = (name in self.on_content) + math.log2(len(self.sample.column(name).values))
        return feature_named(name).cost_in(self.sample.grammar) + halves / 2

    def _charge(self, formula: Formula) -> float:
        """What a formula asks of a reader, as a loss."""
        doublings = math.log2(self._pairs(formula)) + sum(map(self._cost, formula.features))
        return self.judge.charge * (doublings + len(formula.terms))

    def _net(self, formula: Formula) -> float:
        return self.judge.loss(formula).value + self._charge(formula)

    def _gains(self, formula: Formula, before: Formula) -> bool:
        return self.judge.loss(before).clearly_exceeds(self.judge.loss(formula))

    def has_room(self, formula: Formula) -> bool:
        return self.judge.fitter.has_room(self.sample, formula.assign(self.sample))

    def steps(self, limit: int, progress: Progress) -> list[Step]:
        """The best formula found of each size, from a bag of words to one that gains too little."""
        steps, stalled = [Step(Formula(), [])], False
        self.judge.rate(steps[0].formula)
        with suppress(OutOfTrialsError):
            while len(steps) <= min(limit, MAX_FACTORS):
                progress.begin(f"Choosing factor {len(steps)} of the formula")
                if (step := self._step(last := steps[-1].formula)) is None:
                    break
                if shorter := self._better_without_one(step.formula, last):
                    steps[-1] = step._replace(formula=shorter)
                    continue
                steps.append(step)
                gains = self._gains(step.formula, last)
                is_far = bool(self.judge.trials) and self.judge.shortfall(step.formula) > _FAR
                if not gains and (stalled or not is_far):
                    break
                stalled = not gains
        return steps

    def _step(self, formula: Formula) -> Step | None:
        """With one more factor. Sums are tried where no product is enough."""
        features = [same[0] for same in self.distinct(formula)]
        self.untried.update(features[MAX_FEATURES:])
        features = features[:MAX_FEATURES]
        products = [formula.times(name) for name in features]
        products += [
            longer.with_factor(len(formula.factors), coarse)
            for longer in products
            if (coarse := in_ranges(longer.features[-1], self.sample))
        ]
        ranked = self._race(products, formula)
        best = self._preferred(ranked, formula) if ranked else formula
        # Where a product adds nothing though it had room, its part in a sum would add less.
        may_help = self._gains(best, formula) or self.too_large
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
        rivals = dict.fromkeys(
            f.features[-1] for f in ranked if f.features[-1] != best.features[-1]
        )
        is_passed_over = best is not ranked[0] and self._last_kind(ranked[0]) == _OUTPUT
        return Step(best, list(rivals), ranked[0] if is_passed_over else None)

    def _race(self, formulas: Sequence[Formula], before: Formula) -> list[Formula]:
        """The finalists, the best first."""
        fitting = [*filter(self.has_room, formulas)]
        self.too_large |= {f.features[-1] for f in formulas} - {f.features[-1] for f in fitting}
        self.has_undecoded |= bool(self.judge.trials) and len(fitting) > self.judge.entrants
        finalists = halve(fitting, self.judge.rounds(before), self._charge, self._last_kind)
        return self._in_order(finalists)

    def _in_order(self, formulas: Sequence[Formula]) -> list[Formula]:
        losses = dict(zip(formulas, self.judge.race_losses(formulas), strict=True))
        return sorted(losses, key=lambda f: losses[f].value + self._charge(f))

    def _kind(self, name: str) -> str:
        if (feature := feature_named(name)).reads_output:
            return _OUTPUT
        return _NAMING if name in self.on_content and feature.kind == "word" else _PLAIN

    def _last_kind(self, formula: Formula) -> str:
        return self._kind(formula.features[-1])

    def _preferred(self, ranked: Sequence[Formula], last: Formula) -> Formula:
        """The first factor of either kind must clearly beat a plain one.

        One of the output must also gain much, and close half the gap that the plain one leaves.
        """
        accepted = {_PLAIN, *map(self._kind, last.features)}
        plain = next((f for f in ranked if self._last_kind(f) in accepted), ranked[0])
        much = max(_FAR, self.judge.shortfall(plain) / 2)
        for formula in ranked[: ranked.index(plain)]:
            is_enough = (
                self._last_kind(formula) == _NAMING or self.judge.gain(formula, plain) > much
            )
            if is_enough and self._gains(formula, plain):
                return formula
        return plain

    def _better_without_one(self, formula: Formula, last: Formula) -> Formula | None:
        """The formula less an earlier factor, if that clearly beats the last one of that size."""
        options = [formula.without(number) for number in range(len(last.factors))]
        with suppress(OutOfTrialsError):
            # One factor alone has lost the first race already.
            best = min(options if len(options) > 1 else [], key=self._net, default=last)
            if self._gains(best, last) and self._net(best) < self._net(last):
                return best
        return None

    def same_as(self, formula: Formula, number: int) -> list[str]:
        """The features that say what this factor's does, given the others. Its own is one."""
        groups = self.distinct(formula.without(number))
        return next((group for group in groups if formula.features[number] in group), [])

    def distinct(self, formula: Formula) -> list[list[str]]:
        """The features that add something to a word and its role, grouped by what they add."""
        known = joint_codes(formula.assign(self.sample).codes, self.sample.words.codes)
        groups: dict[bytes, list[str]] = {}
        for name in self.features:
            divided = joint_codes(known, self.sample.column(name).codes)
            groups.setdefault(partition(divided), []).append(name)
        groups.pop(partition(known), None)
        return list(groups.values())
