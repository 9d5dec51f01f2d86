"""Rate role schemes on validation data, for the search for a formula. No test input is used."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from ..causal.intervals import two_standard_errors
from ..causal.suite import TrialSuite
from ..causal.trials import Trials
from ..data.corpus import Assignment
from ..features.parsed import Parsed
from ..fit.approximation import Approximation
from ..fit.approximator import Approximator
from ..fit.fit import Bindings
from ..fit.screening import promises
from ..schemes.scheme import RoleScheme
from ..support.arrays import Bools, Ints, at_most, joint_codes
from .judge import Judge, Rating, S

TOLERANCE = 0.005  # A smaller gain is not worth a factor.
_ROUGH_INPUTS = 1000
_ROUGH_TRIALS = 100
_TRIALS = 2000
_RARE_KINDS = 24
_PER_KIND = 30
_HALVING = 0.004  # Without a decoder, what halving the error adds to a rating: exactness counts.
_EXACT = 1e-5  # Less error than this is rounding.
_LEAST_GROWTH = 0.25  # In doublings of the pairs.
_TIE_BREAK = 0.01  # With one, the weight of R².


class FitJudge(Judge):
    """Without a decoder, the held-out error decides."""

    ceiling = 1 - _HALVING * math.log2(_EXACT)
    charge = 0.001
    decoded: int | None = None

    def __init__(self, approximator: Approximator, sample: Parsed) -> None:
        self.approximator, self.data = approximator, approximator.data
        self.sample, method = sample, approximator.method
        self.shortlist, self.tries_sums = method.shortlist, method.bag is None
        self.screened = method.screened
        self._rough = method.rough(self.sample, self.data.splits.validation.sample(_ROUGH_INPUTS))
        self._ratings: dict[RoleScheme, Rating] = {}
        self._fits: dict[RoleScheme, float] = {}

    def has_room(self, roles: Assignment) -> bool:
        return self.approximator.method.has_room(self.sample, roles)

    def bindings(self, scheme: RoleScheme) -> Bindings:
        return self.approximator.fit(scheme).bindings

    def rate_roughly(self, schemes: Sequence[S], before: RoleScheme) -> dict[S, Rating]:
        if self.screened and len(schemes) > self.screened:
            schemes = self._most_promising(schemes, before, self.screened)
        fits = zip(schemes, Approximation.of_each(schemes, *self._rough), strict=True)
        return {s: self._rating(f, f.r_squared(self._rough[2]), is_rough=True) for s, f in fits}

    def _most_promising(self, schemes: Sequence[S], before: RoleScheme, count: int) -> list[S]:
        """In turn, those that gain most, and those that gain most for their number of pairs."""
        earlier = Approximation.of(before, *self._rough)
        gains, pairs = np.array(promises(schemes, earlier, *self._rough[1:])).T
        growth = np.log2(pairs / len(earlier.bindings.pairs)).clip(0) + _LEAST_GROWTH
        orders = [np.argsort(-score, kind="stable") for score in (gains, gains / growth)]
        in_turn = list(dict.fromkeys(np.column_stack(orders).ravel().tolist()))
        return [schemes[number] for number in sorted(in_turn[:count])]

    def rate(self, scheme: RoleScheme) -> Rating:
        if scheme not in self._ratings:
            fitted = self.approximator.fit(scheme)
            self._ratings[scheme] = self._rating(fitted, self.r_squared(scheme), is_rough=False)
        return self._ratings[scheme]

    def r_squared(self, scheme: RoleScheme) -> float:
        if scheme not in self._fits:
            self._fits[scheme] = self.approximator.fit(scheme).r_squared(
                self.data.splits.validation
            )
        return self._fits[scheme]

    def _rating(self, fitted: Approximation, r2: float, *, is_rough: bool) -> Rating:
        value = r2 - _HALVING * math.log2(max(1 - r2, _EXACT))
        return Rating({"r2": r2}, value, math.inf if is_rough else TOLERANCE, r2)

    def holds_on_rare(self, before: RoleScheme, after: RoleScheme, feature: str) -> bool:
        rare = self._rare
        old, new = (
            rare.distances(self.approximator.fit(scheme).encode(rare)) for scheme in (before, after)
        )
        # An input that a rare role has to itself is fitted too well, so allow the usual error.
        usual = float(old.mean() + 1e-3 * self.data.splits.validation.spread.mean())
        return all((new - old)[rows].mean() <= usual for rows in _slices(rare, feature))

    @cached_property
    def _rare(self) -> Parsed:
        """Training inputs, since validation has too few: some of each of the rarest kinds."""
        train, random = self.data.splits.train, np.random.default_rng(0)
        kinds = joint_codes(_outlines(train), train.lengths)
        sizes = np.bincount(kinds)
        rarest = np.lexsort((sizes, sizes < 3))[:_RARE_KINDS]
        rows = (at_most(np.flatnonzero(kinds == kind), _PER_KIND, random) for kind in rarest)
        return train.take(np.concatenate(list(rows)))


class DecoderJudge(FitJudge):
    """Substitution and surgery decide. The vectors are still fitted to the encodings alone."""

    charge = 0.004

    def __init__(
        self,
        approximator: Approximator,
        sample: Parsed,
        suite: TrialSuite,
        kinds: Mapping[str, Trials],
    ) -> None:
        super().__init__(approximator, sample)
        self._suite = suite
        self._trials = {name: trials for name, trials in kinds.items() if len(trials)}
        self._few = {name: trials.sample(_ROUGH_TRIALS) for name, trials in self._trials.items()}
        self.ceiling = float(
            np.mean([np.mean(t.ceiling == t.expected) for t in self._trials.values()])
        )

    def _rating(self, fitted: Approximation, r2: float, *, is_rough: bool) -> Rating:
        if is_rough and not self.approximator.method.rough_fits_decode:
            return super()._rating(fitted, r2, is_rough=True)
        kinds = self._few if is_rough else self._trials
        criteria = {
            name: float(np.mean(trials.outputs(fitted) == trials.expected))
            for name, trials in kinds.items()
        }
        mean = sum(criteria.values()) / len(criteria)
        return Rating(criteria, mean - _TIE_BREAK * (1 - r2), self._slack(mean, kinds), r2)

    def _slack(self, mean: float, kinds: Mapping[str, Trials]) -> float:
        """Trials on one input succeed together, and a few successes prove no perfect score."""
        count = sum(min(len(trials), len(self._suite.parsed)) for trials in kinds.values())
        return max(TOLERANCE, two_standard_errors((mean * count + 1) / (count + 2), count))

    def holds_on_rare(self, before: RoleScheme, after: RoleScheme, feature: str) -> bool:
        slices = _slices(self._rare, feature)
        for trials in self._rare_trials:
            old, new = (
                trials.outputs(self.approximator.fit(scheme)) == trials.expected
                for scheme in (before, after)
            )
            for among in (rows[trials.rows] for rows in slices):
                lost, gained = (old & ~new)[among].sum(), (new & ~old)[among].sum()
                if lost - gained > max(0.02 * among.sum(), 2 * math.sqrt(lost + gained)):
                    return False
        return True

    @cached_property
    def _rare_trials(self) -> list[Trials]:
        like = self._suite
        suite = TrialSuite(self._rare, like.train, like.answer_key, like.seed, like.avoided)
        suite.allowance = like.allowance
        return [t.sample(_TRIALS) for t in (suite.substitution, suite.swaps(1)) if len(t)]


def unbudgeted_judge(approximator: Approximator, sample: Parsed, suite: TrialSuite) -> Judge:
    kinds = {"substitution": suite.substitution, "surgery": suite.typical_chain}
    trials = {name: some.changing.sample(_TRIALS) for name, some in kinds.items() if len(some)}
    return DecoderJudge(approximator, sample, suite, trials)


def _outlines(parsed: Parsed) -> Ints:
    """For each input, a number for the phrases that it is made of."""
    numbers: dict[tuple[str, ...], int] = {}
    phrases = (tuple(n.label for n in s.nodes if n.label in s.phrases) for s in parsed.shapes)
    return np.array([numbers.setdefault(key, len(numbers)) for key in phrases])[parsed.shape_of]


def _slices(parsed: Parsed, feature: str) -> list[Bools]:
    """The inputs with each set of phrases, of each length, and with each value of the feature."""
    column = parsed.column(feature)
    slices = [
        keys == key for keys in (_outlines(parsed), parsed.lengths) for key in np.unique(keys)
    ]
    holding = (np.bincount(parsed.input_of, column.codes == n) for n in range(len(column.values)))
    return slices + [counts > 0 for counts in holding]
