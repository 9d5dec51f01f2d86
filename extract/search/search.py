"""Search for formulas: add the factor that helps most, and drop any that it makes idle."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import numpy as np

from ..features.catalogue import feature_named
from ..features.parsed import USER_PREFIX, feature_names
from ..fit.counts import pair_total
from ..networks.budget import BudgetSpentError
from ..schemes.formulas.formula import Formula
from ..schemes.language import Test
from ..support.arrays import joint_codes, renumber
from ..support.progress import Progress
from ..tasks.task import Task
from .judge import EXACT_R2, Judge, Rating
from .merging import in_ranges

MAX_FACTORS = 8
MAX_FEATURES = 160  # Of more, each step tries only the plainest.
# In doublings of the (filler, role) pairs: what a reader pays for a further product in a sum, for
# a factor that looks at content words, and for twice the values. A feature's cost has that unit.
_PRODUCT = 1.0
_CONTENT = 0.5
_VALUES = 0.5
_NAMING = 4.0  # Within a budget: twice the values of a factor that names another content word.
_OUTPUT = 0.05  # The least that makes it worth needing the output.
_PLATEAU = 0.05  # A factor that helps the decoder nothing is built on if it adds so much to R².
_HOPELESS = 1.5  # So many slacks behind the best rough rating, a formula gets no full one.
_AT_CEILING = 2  # The shortlist, where no factor can gain clearly.


class Extension(NamedTuple):
    """A formula, with the features that came closest in place of its last factor.

    `by_output` is one that does better, but by too little for its need of the output.
    """

    formula: Formula
    rivals: list[str]
    by_output: Formula | None = None


def _reads_output(formula: Formula) -> bool:
    return any(feature_named(name).reads_output for name in formula.features)


class FormulaSearch:
    def __init__(self, judge: Judge, task: Task, hidden: Collection[str]) -> None:
        self.judge, self.sample = judge, judge.sample
        names = [
            *feature_names(self.sample, as_factors=True),
            *(
                USER_PREFIX + n
                for n in task.schemes
                if n.isidentifier() and not self.sample.looks_ahead(USER_PREFIX + n)
            ),
        ]
        self.on_content = {name for name in names if self._is_content(name, task, hidden)}
        self.features = sorted(dict.fromkeys(names), key=self._cost)
        self.too_large: set[str] = set()  # Those that some step had no room for.
        self.untried: set[str] = set()
        self.ran_out = False  # Of rows to decode.
        self._weights = np.random.default_rng(0).integers(2**30, size=self.sample.word_count)
        self._pairs = cache(lambda f: pair_total(self.sample, f.assign(self.sample)))

    def _is_content(self, name: str, task: Task, hidden: Collection[str]) -> bool:
        return Test(name, "=", self.sample.column(name).values).is_on_content(task, hidden)

    def _is_naming(self, name: str) -> bool:
        """Pairs of words can stand in for any structure, and few trials cannot tell them apart."""
        return name in self.on_content and feature_named(name).kind == "word"

    def _cost(self, name: str) -> float:
        weight = _NAMING if self.judge.decoded and self._is_naming(name) else _VALUES
        own = feature_named(name).cost_in(self.sample.grammar) + _CONTENT * (
            name in self.on_content
        )
        return own + weight * math.log2(len(self.sample.column(name).values))

    def net(self, formula: Formula, rating: Rating) -> float:
        """The rating's value, less what the formula asks of a reader."""
        burden = math.log2(self._pairs(formula)) + sum(map(self._cost, formula.features))
        return rating.value - self.judge.charge * (burden + _PRODUCT * len(formula.terms))

    def steps(self, limit: int, progress: Progress) -> list[Extension]:
        """The best formula found of each size, from a bag of words to one that gains too little."""
        steps = [Extension(Formula(), [])]
        self.judge.rate(steps[0].formula)
        with self.while_rows_last():
            self._extend(steps, limit, progress)
        return steps

    @contextmanager
    def while_rows_last(self) -> Iterator[None]:
        try:
            yield
        except BudgetSpentError:
            self.ran_out = True

    def _extend(self, steps: list[Extension], limit: int, progress: Progress) -> None:
        rate, stalled = self.judge.rate, False
        while len(steps) <= min(limit, MAX_FACTORS):
            progress.begin(f"Choosing factor {len(steps)} of the formula")
            last = steps[-1].formula
            ranked = self._extensions(last)
            if not ranked:
                break
            if self.judge.decoded and not last.factors:
                ranked.sort(key=self._best_start(ranked).__ne__)
            best = self._preferred(ranked, last)
            rivals = [f.features[-1] for f in ranked if f.features[-1] != best.features[-1]]
            step = Extension(
                best, list(dict.fromkeys(rivals)), None if best is ranked[0] else ranked[0]
            )
            if shorter := self._better_without_one(best, last):
                steps[-1] = step._replace(formula=shorter)
                continue
            steps.append(step)
            now, before = rate(best), rate(last)
            gains = now.value - before.value > now.slack
            is_far = now.value < self.judge.ceiling / 2 and now.r2 - before.r2 > _PLATEAU
            if self.judge.decoded:  # Few trials can hide a gain, so it looks further more readily.
                is_short = min(now.criteria.values()) < self.judge.ceiling - 2 * now.slack
                is_far = is_short or now.r2 - before.r2 > _PLATEAU
            if not gains and (stalled or not is_far):
                break
            stalled = not gains

    def _best_start(self, ranked: Sequence[Formula]) -> Formula:
        """Where more factors must follow and few trials cannot choose the first, the fit does."""
        rate, top = self.judge.rate, self.judge.rate(ranked[0])
        if top.value >= self.judge.ceiling - 2 * top.slack:
            return ranked[0]
        plain = (f for f in ranked if not self._is_naming(f.features[0]))
        tied = (f for f in plain if rate(f).value >= top.value - top.slack)
        return max([ranked[0], *tied], key=lambda formula: round(rate(formula).r2, 2))

    def _preferred(self, ranked: Sequence[Formula], last: Formula) -> Formula:
        """A first feature of the output must close half the gap that the best other one leaves.

        Such features tell much about any network, since they hold part of the answer.
        """
        plain = next((f for f in ranked if not _reads_output(f)), None)
        if plain is None or _reads_output(last):
            return ranked[0]
        own, other = (self.judge.rate(formula).value for formula in (ranked[0], plain))
        return ranked[0] if own - other > max(_OUTPUT, (self.judge.ceiling - other) / 2) else plain

    def _better_without_one(self, formula: Formula, last: Formula) -> Formula | None:
        """The formula less an earlier factor, if that clearly beats the last one of that size."""
        rate = self.judge.rate
        options = [formula.without(number) for number in range(1, len(last.factors))]
        options += [formula.without(0)] if len(last.factors) > 1 else []
        best = max(options, key=lambda option: self.net(option, rate(option)), default=None)
        if best is None or rate(best).value - rate(last).value <= rate(best).slack:
            return None
        return best if self.net(best, rate(best)) > self.net(last, rate(last)) else None

    def _extensions(self, formula: Formula) -> list[Formula]:
        """With one more factor, the best first. Sums are tried where no product is enough."""
        features = [same[0] for same in self.distinct(formula)]
        self.untried.update(features[MAX_FEATURES:])
        features = features[:MAX_FEATURES]
        products = [formula.times(name) for name in features]
        products += [
            longer.with_factor(len(formula.factors), coarse)
            for longer in products
            if (coarse := in_ranges(longer.features[-1], self.sample))
        ]
        ranked = self._ranked(products, formula)
        best = self.judge.rate(self._preferred(ranked, formula) if ranked else formula)
        before = self.judge.rate(formula)
        is_enough = best.value >= self.judge.ceiling - 4 * best.slack or best.r2 > EXACT_R2
        # Where a product adds nothing though it had room, its part in a sum would add less.
        is_spent = best.value - before.value <= best.slack and not self.too_large
        if formula.factors and not (is_enough or is_spent) and self.judge.tries_sums:
            shared = (0,) if len(formula.factors) > 1 else ()
            sums = [formula.plus(name, shared) for name in features]
            if len(formula.terms) > 1:
                sums += [formula.times(name, [len(formula.terms) - 1]) for name in features]
            ranked += self._ranked(sums, formula)
        return sorted(ranked, key=lambda f: -self.net(f, self.judge.rate(f)))

    def _ranked(self, formulas: Sequence[Formula], before: Formula) -> list[Formula]:
        """The best by a rough rating, and by its R² alone, in the order of their full ratings."""
        judge = self.judge
        fitting = [f for f in formulas if judge.has_room(f.assign(self.sample))]
        self.too_large |= {f.features[-1] for f in formulas} - {f.features[-1] for f in fitting}
        rough = judge.rate_roughly(fitting, before)
        order = sorted(rough, key=lambda f: -self.net(f, rough[f]))
        most = judge.shortlist
        if order and not judge.decoded:
            top, had = rough[order[0]], judge.rate(before)
            if had.value >= judge.ceiling - had.slack:  # Then it only says how little is left.
                most = min(most, _AT_CEILING)
            bar = self.net(order[0], top) - _HOPELESS * top.slack
            most = min(most, sum(self.net(f, rough[f]) >= bar for f in order))
        by_value = order[:most] + [f for f in order if not _reads_output(f)][:1]
        by_fit = sorted(rough, key=lambda f: -rough[f].r2)[: judge.shortlist // 4]
        return sorted(dict.fromkeys(by_value + by_fit), key=lambda f: -self.net(f, judge.rate(f)))

    def same_as(self, formula: Formula, number: int) -> list[str]:
        """The features that say what this factor's does, given the others. Its own is one."""
        groups = self.distinct(formula.without(number))
        return next((group for group in groups if formula.features[number] in group), [])

    def distinct(self, formula: Formula) -> list[list[str]]:
        """The features that add something to a word and its role, grouped by what they add."""
        roles, words = formula.assign(self.sample), self.sample.words
        known = joint_codes(roles.codes, words.codes)

        def division(name: str) -> bytes:
            column = self.sample.column(name)
            size = len(column.values)
            codes = renumber(known * size + column.codes, (int(known.max()) + 1) * size)[1]
            return np.sort(np.bincount(codes, self._weights)).tobytes()

        groups: dict[bytes, list[str]] = {}
        for name in self.features:
            groups.setdefault(division(name), []).append(name)
        groups.pop(division("word"), None)
        return list(groups.values())
