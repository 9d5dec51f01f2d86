"""Check a change of formula on the rarest kinds of input, which a mean loss would not notice."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ...support.arrays import Bools, Ints, at_most, joint_codes
from ..causal.trials import Trials
from ..features.parsed import Parsed
from ..schemes.scheme import RoleScheme
from .judge import Judge

_KINDS = 24
_PER_KIND = 30
_HARM = 0.02  # The share of a kind's trials that a change may cost.


class RareInputs:
    """They are training inputs, since validation has too few."""

    def __init__(self, judge: Judge) -> None:
        self._judge, self._paid = judge, set[RoleScheme]()
        train, random = judge.study.data.splits.train, np.random.default_rng(0)
        kinds = joint_codes(_outlines(train), train.lengths)
        sizes = np.bincount(kinds)
        rarest = np.lexsort((sizes, sizes < 3))[:_KINDS]
        drawn = (at_most(np.flatnonzero(kinds == kind), _PER_KIND, random) for kind in rarest)
        self._parsed = train.take(np.concatenate(list(drawn)))

    def are_unharmed(self, before: RoleScheme, after: RoleScheme, feature: str) -> bool:
        """Whether `after` does as well on each shape and length, and each value of a feature."""
        rare, judge = self._parsed, self._judge
        kinds, fits = self._kinds(feature), [*map(judge.study.approximator.fit, (before, after))]
        if not self._trials:
            old, new = (rare.distances(fit.encode(rare)) for fit in fits)
            # An input that a rare role has to itself is fitted too well, so allow the usual error.
            usual = old.mean() + 1e-3 * judge.validation.spread.mean()
            return all((new - old)[among].mean() <= usual for among in kinds)
        judge.spend(len({before, after} - self._paid) * sum(map(len, self._trials)))
        self._paid |= {before, after}
        for trials in self._trials:
            was, now = (trials.fails(fit) for fit in fits)
            for among in (kind[trials.inputs] for kind in kinds):
                lost, gained = (now & ~was)[among].sum(), (was & ~now)[among].sum()
                if lost - gained > max(_HARM * among.sum(), 2 * np.sqrt(lost + gained)):
                    return False
        return True

    @cached_property
    def _trials(self) -> list[Trials]:
        study = self._judge.study
        if not self._judge.trials or study.validation_suite is None:
            return []
        suite, count = study.validation_suite.like(self._parsed), study.allowance.rating // 3
        drawn = [suite.substitution.sample(count), suite.trials(suite.swap_edits(1), count)]
        self._judge.spend(sum(len(trials) for trials in drawn if not trials.by_correctness))
        return [trials for trials in drawn if len(trials)]

    def _kinds(self, feature: str) -> list[Bools]:
        """The inputs with each set of phrases, of each length, and with each value of a feature."""
        rare, column = self._parsed, self._parsed.column(feature)
        kinds = [keys == key for keys in (_outlines(rare), rare.lengths) for key in np.unique(keys)]
        holding = (np.bincount(rare.input_of, column.codes == n) for n in range(len(column.values)))
        return kinds + [counts > 0 for counts in holding]


def _outlines(parsed: Parsed) -> Ints:
    """For each input, a number for the phrases that it is made of."""
    numbers: dict[tuple[str, ...], int] = {}
    phrases = (tuple(n.label for n in s.nodes if n.label in s.phrases) for s in parsed.shapes)
    return np.array([numbers.setdefault(key, len(numbers)) for key in phrases])[parsed.shape_of]
