"""Check a change of formula on the rarest kinds of input, which a mean loss would not notice."""

from functools import cached_property

import numpy as np

from ...support.arrays import Bools, Ints, at_most, joint_codes
from ..causal.trials import Trials
from ..features.parsed import Parsed
from ..features.table import numbered
from ..schemes.scheme import RoleScheme
from .judge import Judge

_KINDS = 24  # How many of the rarest kinds of input (same phrases and length) are checked.
_PER_KIND = 30  # The most inputs of each kind. More of either would cost more trials.
_HARM = 0.02  # The share of a kind's trials that a change may cost.


def rare_inputs(train: Parsed) -> Parsed:
    """Sample the rarest shapes and lengths. They come from training, as validation has too few."""
    random = np.random.default_rng(0)
    kinds = joint_codes(_outlines(train), train.lengths)
    sizes = np.bincount(kinds)
    rarest = np.lexsort((sizes, sizes < 3))[:_KINDS]  # Kinds of one or two inputs come last.
    drawn = [at_most(np.flatnonzero(kinds == kind), _PER_KIND, random) for kind in rarest]
    return train.take(np.concatenate(drawn))


class RareInputs:
    """Compares two formulas on `rare_inputs`, at the judge's expense."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._paid: set[RoleScheme] = set()  # Schemes whose trials here the judge has counted.
        self._parsed = rare_inputs(judge.study.data.splits.train)

    def are_unharmed(self, before: RoleScheme, after: RoleScheme, feature: str) -> bool:
        """Tell whether `after` does as well on each shape, length and value of a feature."""
        kinds = self._kinds(feature)
        fits = [self._judge.study.scheme_fitter.fit(scheme) for scheme in (before, after)]
        if not self._trials:
            old, new = (self._parsed.distances(fit.encode(self._parsed)) for fit in fits)
            # An input that a rare role has to itself is fitted too well, so allow the usual error.
            usual = old.mean() + 1e-3 * self._judge.validation.spread.mean()
            return all((new - old)[among].mean() <= usual for among in kinds)
        self._judge.spend(len({before, after} - self._paid) * sum(map(len, self._trials)))
        self._paid |= {before, after}
        for trials in self._trials:
            failed_before, fails_now = (trials.fails(fit) for fit in fits)
            for among in (kind[trials.inputs] for kind in kinds):
                lost = (fails_now & ~failed_before)[among].sum()
                gained = (failed_before & ~fails_now)[among].sum()
                if lost - gained > max(_HARM * among.sum(), 2 * np.sqrt(lost + gained)):
                    return False
        return True

    @cached_property
    def _trials(self) -> list[Trials]:
        """Substitutions and swaps of one word on these inputs, if the judge uses trials at all."""
        study = self._judge.study
        if not self._judge.trials or study.validation_suite is None:
            return []
        suite = study.validation_suite.like(self._parsed)
        count = study.allowance.rating // 3
        drawn = [suite.substitution.sample(count), suite.trials(suite.swap_edits(1), count)]
        self._judge.spend(sum(len(trials) for trials in drawn if not trials.by_correctness))
        return [trials for trials in drawn if len(trials)]

    def _kinds(self, feature: str) -> list[Bools]:
        """Make a mask [inputs] for each set of phrases, each length and each value of a feature."""
        rare = self._parsed
        masks = []
        for keys in (_outlines(rare), rare.lengths):
            masks += [keys == key for key in np.unique(keys)]
        column = rare.column(feature)
        holding = (np.bincount(rare.input_of, column.codes == n) for n in range(len(column.values)))
        return masks + [counts > 0 for counts in holding]


def _outlines(parsed: Parsed) -> Ints:
    """Number the inputs, so that those made of the same phrases have the same number."""
    phrases = (tuple(n.label for n in s.nodes if n.label in s.phrases) for s in parsed.shapes)
    return numbered(phrases)[1][parsed.shape_of]
