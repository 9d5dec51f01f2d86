"""Choose how a search rates schemes, and rate them frugally where decoded rows are limited."""

from __future__ import annotations

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from ..causal.results import SITE_USED
from ..causal.scorer import Scorer
from ..causal.suite import Allowance, Edits, TrialSuite
from ..causal.trials import Trials
from ..features.parsed import Parsed
from ..fit.approximation import Approximation
from ..fit.approximator import Approximator
from ..fit.fit import mean_squared_error
from ..fit.host_table import sketched
from ..networks.budget import SEARCH
from ..schemes.scheme import RoleScheme
from .judge import EXACT_R2, Judge, Rating, S
from .validation import DecoderJudge, FitJudge, unbudgeted_judge

_RATINGS = 36  # The search's rows should last for about so many full ratings,
_ROUGH_SHARE = 0.06  # beside this share for each step's rough ones.
_MOST_TRIALS = 600
_PLENTY = 300  # With so many, chains of swaps get twice the trials: they tell good formulas apart.
_HARD_TRIALS = (12, 30)  # The least and the most in a rough rating.
_FIT_WEIGHT = 0.1  # With few trials, the fit must break more ties.
_EXACT_BONUS = 0.02  # A formula that gives the states exactly is worth one more factor.
_MANY = 32  # The most candidates that a step decodes. With so many, sums are tried too.
_CHARGED_TRIALS = 0.75
_SKETCH = 32


class BudgetedJudge(DecoderJudge):
    """It has only trials that the true states pass, and the worst kind counts for half.

    A step decodes only the trials that the formula so far fails, and only for the candidates that
    come closest to the true states there, or that fit best.
    """

    def __init__(
        self,
        approximator: Approximator,
        sample: Parsed,
        suite: TrialSuite,
        kinds: dict[str, Trials],
    ) -> None:
        super().__init__(approximator, sample, suite, kinds)
        rows = int(_ROUGH_SHARE * suite.answer_key.network.budget.caps[SEARCH])
        self._hard = int(np.clip(rows // _MANY, *_HARD_TRIALS))
        self.decoded = decoded = max(2, min(rows // self._hard, _MANY))
        self.screened = None
        self.shortlist, self.tries_sums = 4, decoded >= _MANY
        if not approximator.method.rough_fits_decode:
            self.decoded, self.shortlist, self.tries_sums = 2, 2, False
        # A formula that asks more of a reader must win by more than a few lucky trials.
        self.charge = max(self.charge, _CHARGED_TRIALS / max(map(len, kinds.values())))
        self._first_with: dict[int, RoleScheme] = {}

    def rate(self, scheme: RoleScheme) -> Rating:
        """Schemes that divide the words alike share a rating, so naming roles costs no rows."""
        if scheme not in self._ratings:
            codes = scheme.assign(self.data.splits.train).bound[1].codes
            _, firsts, numbers = np.unique(codes, return_index=True, return_inverse=True)
            first = self._first_with.setdefault(hash(firsts[numbers].tobytes()), scheme)
            self._ratings[scheme] = super().rate(first)
        return self._ratings[scheme]

    def rate_roughly(self, schemes: Sequence[S], before: RoleScheme) -> dict[S, Rating]:
        """It supposes that what succeeded before still does."""
        if not self.approximator.method.rough_fits_decode:
            return super().rate_roughly(schemes, before)
        fit, shares = self.approximator.fit(before), self.rate(before).criteria
        failed = {
            name: trials.take(np.flatnonzero(trials.outputs(fit) != trials.expected))
            for name, trials in self._trials.items()
            if shares[name] < 1
        }
        missing = sum(1 - share for share in shares.values())
        if self._summed(shares, 1).value - _EXACT_BONUS >= 1 - self.rate(before).slack:
            # The trials can show no clear gain, so only a step towards an exact fit is worth rows.
            fits, least = (
                self._promising(schemes, ()),
                min(EXACT_R2, (4 + self.rate(before).r2) / 5),
            )
            return {s: self._summed(shares, r2) for s, r2 in fits.items() if r2 > least}
        hard = {
            name: trials.sample(math.ceil(self._hard * (1 - shares[name]) / missing))
            for name, trials in failed.items()
        }
        ratings = {}
        for scheme, r2 in self._promising(schemes, failed.values()).items():
            fit, mended = (
                Approximation.of(scheme, self._rough[0], self.sample, self.sample),
                dict(shares),
            )
            for name, trials in hard.items():
                mended[name] += (1 - shares[name]) * np.mean(trials.outputs(fit) == trials.expected)
            ratings[scheme] = self._summed(mended, r2)
        return ratings

    def holds_on_rare(self, before: RoleScheme, after: RoleScheme, feature: str) -> bool:
        return FitJudge.holds_on_rare(self, before, after, feature)

    def _promising(self, schemes: Sequence[S], failed: Iterable[Trials]) -> dict[S, float]:
        """With their R². A sketch of the states is enough to tell, and nothing is decoded."""
        fitter = self._rough[0]
        train, validation = self._sketches
        targets = [
            (
                replace(trials.intervention, original=validation),
                sketched(self._suite.answer_key.true_states(trials.targets.inputs), _SKETCH),
            )
            for trials in failed
        ]
        fits, errors = [], []
        for scheme in schemes:
            fit = Approximation.of(scheme, fitter, train, validation)
            fits.append(fit.r_squared(validation))
            errors.append([mean_squared_error(true, edit.states(fit)) for edit, true in targets])
        orders = [*np.argsort(errors, axis=0, kind="stable").T, np.argsort(np.negative(fits))]
        in_turn = dict.fromkeys(np.column_stack(orders).ravel().tolist())
        return {schemes[number]: fits[number] for number in sorted(islice(in_turn, self.decoded))}

    @cached_property
    def _sketches(self) -> list[Parsed]:
        parts = (self.sample, self.data.splits.validation)
        return [part.with_encodings(sketched(part.encodings, _SKETCH)) for part in parts]

    def _rating(self, fitted: Approximation, r2: float, *, is_rough: bool) -> Rating:
        rating = super()._rating(fitted, r2, is_rough=is_rough)
        return rating if is_rough else self._summed(rating.criteria, r2)

    def _summed(self, criteria: dict[str, float], r2: float) -> Rating:
        mean = sum(criteria.values()) / len(criteria)
        value = (mean + min(criteria.values())) / 2 - _FIT_WEIGHT * (1 - r2)
        value += _EXACT_BONUS * (r2 > EXACT_R2)
        return Rating(criteria, value, self._slack(mean, self._trials), r2)


def judge_for(approximator: Approximator, sample: Parsed, scorer: Scorer) -> Judge:
    """Where even the true states mostly fail, the decoder can tell nothing, so the fit decides."""
    suite = scorer.validation_suite
    if suite is None:
        return FitJudge(approximator, sample)
    if not suite.is_budgeted:
        return unbudgeted_judge(approximator, sample, suite)
    rows = suite.answer_key.network.budget.caps[SEARCH]
    count = int(np.clip(rows // _RATINGS // 3, 3, _MOST_TRIALS))
    chains = count * (1 + (count >= _PLENTY))
    suite.allowance = Allowance(chains, chains)
    kinds = {
        "substitution": suite.substitution.sample(count),
        "surgery": suite.typical_chain.changing,
        "repeats": _edits_of_repeats(suite, count).changing,
    }
    possible = {
        name: trials.take(np.flatnonzero(trials.ceiling == trials.expected))
        for name, trials in kinds.items()
        if len(trials)
    }
    usable = {name: t for name, t in possible.items() if len(t) >= SITE_USED * len(kinds[name])}
    if possible.keys() - usable.keys() - {"repeats"}:
        return FitJudge(approximator, sample)
    return BudgetedJudge(approximator, sample, suite, usable)


def _edits_of_repeats(suite: TrialSuite, count: int) -> Trials:
    """Equally many of each kind."""
    kinds = [edits for edits in suite.repeat_edits.values() if edits.changes]
    chooser, each = random.Random(suite.seed), count // max(1, len(kinds))
    changes = [c for e in kinds for c in chooser.sample(e.changes, min(each, len(e.changes)))]
    return suite.trials(Edits(changes, all(edits.by_correctness for edits in kinds), 0, 0))
