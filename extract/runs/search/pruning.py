"""Prune a list of rules to the distinctions that the network needs. No test input is scored.

Each pass tries to merge every role into the one most like it, and then to drop every rule. A change
stays unless it makes the list clearly worse, on any kind of input, than it was or than the whole.
Nor may substitution or surgery lose over half a point in all.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...stats.halving import TOLERANCE, Loss
from ...support.arrays import Bools, Floats, Ints
from ...support.wording import counted
from ..causal.results import SITE_USED
from ..causal.slices import kinds_of_input
from ..causal.study import Study
from ..causal.trials import Trials
from ..features.parsed import Parsed
from ..fit.bindings import sketch_of
from ..fit.fit import Fit
from ..fit.role_map import role_map
from ..schemes.rule_list import RuleList
from .rare import rare_inputs

_FIRST_LOOK = 100  # Of each pool's trials. Most harmful changes are refused after so few.


class Pruned(NamedTuple):
    """The pruned list. `dropped` says what each other rule was worth, by its number from 1."""

    rules: RuleList
    dropped: dict[int, str]
    by_fit_alone: bool


class _Pool(NamedTuple):
    """Trials, or else inputs that the fit's error is measured on. `kinds` has masks of them."""

    parsed: Parsed
    inputs: Ints
    kinds: list[Bools]
    trials: Trials | None
    most_lost: float  # On all its inputs together, since noise can hide even a large loss.

    @classmethod
    def of(cls, parsed: Parsed, trials: Trials | None = None, most_lost: float = 1) -> _Pool:
        inputs = np.arange(len(parsed)) if trials is None else trials.inputs
        kinds = [np.ones(len(parsed), bool), *kinds_of_input(parsed).values()]
        masks = [kind[inputs] for kind in kinds if kind[inputs].any()]
        return cls(parsed, inputs, masks, trials, most_lost)

    def losses(self, fit: Fit, among: Bools | None = None) -> Floats:
        """Give 1 for each trial that fails, or else each input's error over the mean variance."""
        if self.trials is None:
            return self.parsed.distances(fit.encode(self.parsed)) / (self.parsed.spread.mean() or 1)
        return np.not_equal(self.trials.outputs(fit, among), self.trials.expected).astype(float)

    def using(self, rules: RuleList, number: int) -> Bools:
        """Mark the trials in which a rule gives some word its role, before or after the edit."""
        before, after = (
            np.bincount(parsed.input_of, rules.fired(parsed) == number) > 0
            for parsed in (self.parsed, self.trials.edited if self.trials else self.parsed)
        )
        return before[self.inputs] | after

    def is_harmed(self, before: Floats, after: Floats) -> bool:
        """Tell whether some kind of input is clearly worse off, or all lose too much."""
        margin = TOLERANCE if self.trials is None else 0  # Any change of the error is clear.
        for kind in self.kinds:
            inputs = self.inputs[kind]
            gaps = np.bincount(inputs, (after - before)[kind])[np.bincount(inputs) > 0]
            if Loss(gaps / len(inputs)).clearly_exceeds(Loss(np.zeros_like(gaps)), margin):
                return True
        return bool(np.mean(after - before) > self.most_lost)


def _trial_pools(study: Study) -> list[_Pool]:
    """Draw substitutions and swaps, unless there is a budget or the true states mostly fail."""
    suite = study.validation_suite
    if suite is None or study.budget:
        return []
    main = [t.sample(study.allowance.rating).counted for t in suite.headline.values() if len(t)]
    if any((trials.share_of(trials.ceiling) or 0) < SITE_USED for trials in main):
        return []
    rare = suite.like(rare_inputs(study.data.splits.train))
    swaps = rare.trials(rare.swap_edits(1), study.allowance.rating // 3).counted
    pools = [_Pool.of(suite.parsed, trials, TOLERANCE) for trials in main]
    return pools + [_Pool.of(rare.parsed, t) for t in (rare.substitution, swaps) if len(t)]


class _Pruner:
    """Holds the list so far: its `rules`, their indices in the whole list, and their `losses`."""

    def __init__(self, whole: RuleList, study: Study) -> None:
        self.train = study.data.splits.train
        self.fit = study.scheme_fitter.fit
        self.pools = _trial_pools(study)
        self.by_fit_alone = not self.pools
        if self.by_fit_alone:  # Fit a sketch roughly, since a full fit may take seconds.
            self.train, validation = map(sketch_of, (study.sample, study.data.splits.validation))
            fitter = study.scheme_fitter.fitter.rough(self.train, validation)
            self.fit = lambda rules: Fit.of(rules, fitter, self.train, validation)
            self.pools = [_Pool.of(validation)]
        self.rules = whole
        self.kept = list(range(len(whole)))
        self.dropped: dict[int, str] = {}
        self.losses = self.of_whole = self._losses(self.fit(whole))
        # A first look is at a few trials at random, and at those that some list has failed.
        random = np.random.default_rng(0)
        self.telling = [random.permutation(len(each)) < _FIRST_LOOK for each in self.losses]

    def _losses(self, fit: Fit) -> list[Floats]:
        return [pool.losses(fit) for pool in self.pools]

    def _adopts(self, rules: RuleList) -> bool:
        """Take these rules in place of the present ones, if that does no harm."""
        fit = self.fit(rules)
        for looks in (self.telling, [np.ones_like(among) for among in self.telling]):
            losses = []
            for n, (pool, among) in enumerate(zip(self.pools, looks, strict=True)):
                losses.append(np.where(among, pool.losses(fit, among), self.losses[n]))
                if looks is not self.telling:
                    self.telling[n] |= losses[n] > 0
                if any(pool.is_harmed(old[n], losses[n]) for old in (self.losses, self.of_whole)):
                    return False
        self.rules = rules
        self.losses = losses
        return True

    def merge_roles(self) -> None:
        """Try to merge each role into the one in which the same swaps do the most alike."""
        alike = role_map(self.fit(self.rules), self.train)
        cosines = np.nan_to_num(np.array(alike.similarity, float)) - 2 * np.eye(len(alike.roles))
        uses = dict(zip(alike.roles, map(sum, alike.counts), strict=True))
        merged = list(alike.roles)  # What each role has become.
        pairs = {(min(pair), max(pair)) for pair in enumerate(cosines.argmax(axis=1).tolist())}
        for a, b in sorted(pairs, key=lambda pair: (-cosines[pair], pair)):
            old, new = sorted((merged[a], merged[b]), key=uses.__getitem__)
            if cosines[a, b] > 0 and self._adopts(self.rules.renamed(old, new)):
                merged = [new if role == old else role for role in merged]

    def drop_rules(self) -> None:
        """Try to drop each rule but the default, beginning with those that add least to R².

        Several go at once: twice as many after a success, and half as many after a failure.
        """
        shorter = (self.fit(self.rules.without(n)) for n in range(len(self.kept) - 1))
        errors = [-fit.r_squared(self.pools[0].parsed) for fit in shorter]
        waiting = [self.kept[n] for n in np.argsort(errors, kind="stable")]
        count = 1
        while batch := waiting[:count]:
            is_dropped = self._drops(batch)
            if is_dropped or len(batch) == 1:
                waiting = waiting[len(batch) :]
            count = 2 * count if is_dropped else max(1, len(batch) // 2)

    def _drops(self, batch: list[int]) -> bool:
        """Drop these rules if that does no harm, and note what each was worth."""
        rules = self.rules
        before = np.concatenate(self.losses)
        rest = [n for n, index in enumerate(self.kept) if index not in batch]
        if not self._adopts(replace(rules, rules=tuple(rules.rules[n] for n in rest))):
            return False
        lost = np.concatenate(self.losses) - before
        for index in batch:
            using = np.concatenate([p.using(rules, self.kept.index(index)) for p in self.pools])
            cost = lost[using].sum()
            trials = counted(int(using.sum()), "trial")
            self.dropped[index + 1] = (
                f"{cost / len(lost):z.4f} of R²"
                if self.by_fit_alone
                else f"{cost:z.0f} of {trials}"
            )
        self.kept = [self.kept[n] for n in rest]
        return True


def pruned(whole: RuleList, study: Study) -> Pruned:
    """Merge roles and drop rules, pass after pass, until a pass leaves as many rules."""
    pruner = _Pruner(whole, study)
    size = len(whole) + 1
    while len(pruner.rules) < size:
        size = len(pruner.rules)
        pruner.merge_roles()
        pruner.drop_rules()
    return Pruned(pruner.rules, pruner.dropped, pruner.by_fit_alone)
