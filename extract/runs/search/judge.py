"""The losses by which the search compares role schemes. They are all on validation inputs."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from ...stats.halving import Loss, Round
from ...stats.ridge import sketched
from ...support.arrays import Bools, Floats, Ints
from ..causal.results import SITE_USED
from ..causal.study import Study
from ..causal.suite import Edits, TrialSuite
from ..causal.trials import Trials
from ..features.parsed import Parsed
from ..fit.bindings import SKETCH_WIDTH, Bindings, Fitter, sketch_of, unexplained_shares
from ..fit.fit import Fit
from ..fit.table import ROUGH
from ..schemes.formula import Formula
from ..schemes.scheme import RoleScheme

FINALISTS = 4  # How many candidates of a race get a full fit and all the trials.
_MIN_TRIALS = 12  # The fewest trials for each candidate in a race's first decoded round.
_MAX_TRIALS = 48  # The most trials for each candidate in that round.
_ROUGH_INPUTS = 1000  # To save time, rough fits are scored on only so many validation inputs.
_SKETCHED = 3  # For each candidate that is decoded, so many get a rough fit. More are slower.
_KEPT_NUMBERS = 30_000_000  # In the rough fits that are kept for a race's next round.
_NEARLY_EXACT = 1e-2  # `_inexactness` is greatest from this share of unexplained variance up.
_EXACT = 1e-5  # A fit that leaves at most this share unexplained counts as exact.
_HALVING = 0.004  # The loss that each halving of the error saves, between those two shares.


class OutOfTrialsError(Exception):
    """The search has spent its allowance of decoded trials."""


class Rating(NamedTuple):
    """A scheme's scores. `criteria` has the success rate of each kind of trial, or else R²."""

    loss: Loss
    r2: float
    criteria: dict[str, float]
    fails: dict[str, Bools]  # By kind, whether each trial fails.


def partition(codes: Ints) -> bytes:
    """Make a fingerprint that is the same for any codes which divide the items alike."""
    # Each item gets an irregular weight, so each group's sum identifies its members.
    sums = np.bincount(codes, np.sin(np.arange(1, len(codes) + 1, dtype=np.float32)))
    return np.sort(sums[sums != 0]).tobytes()


class Judge:
    """Rates role schemes. A loss is the share of trials that fail, plus some of the fit's error.

    A trial edits a state and *decodes* it: the network must then give the expected output. The
    fewer the trials, the more the fit's error counts. With none, the loss is from the error alone.
    Any method that decodes may raise `OutOfTrialsError`.
    """

    def __init__(self, study: Study) -> None:
        self.study = study
        self.validation = study.data.splits.validation
        self.limit = study.allowance.search
        self.spent = 0
        self.ran_out = False
        self.trials = self._usable_trials()
        count = sum(map(len, self.trials.values()))
        # About one standard error of the trials, so that the fit decides what they cannot.
        self.error_weight = 0.6 / math.sqrt(count) if count else 1.0
        self.penalty_rate = 0.004 if count else 0.001  # The loss added per doubling of the pairs.
        # How many candidates of a race are decoded, and on how many trials each at first.
        self.entrants = max(FINALISTS, min(study.allowance.entrants, 2 * count // _MIN_TRIALS))
        self._first_trials = int(np.clip(2 * count // self.entrants, _MIN_TRIALS, _MAX_TRIALS))
        self.is_narrow = self.validation.encodings.shape[1] <= SKETCH_WIDTH  # It needs no sketch.
        self._ratings: dict[bytes, Rating] = {}
        self._keys: dict[RoleScheme, bytes] = {}
        self._rough: LRUCache[RoleScheme, Bindings] = LRUCache(
            _KEPT_NUMBERS, lambda b: b.parameters
        )

    def _usable_trials(self) -> dict[str, Trials]:
        """Draw trials of each kind, or none if even the true states mostly fail a main kind."""
        suite = self.study.validation_suite
        count = self.study.allowance.rating
        if suite is None or not count:
            return {}
        self.spend(3 * count)  # For the outputs before and after each edit, and the ceiling.
        kinds = {**suite.headline, "repeats": _edits_of_repeats(suite, count // 3)}
        drawn = {name: trials.sample(count // 3).counted for name, trials in kinds.items()}
        passed = {name: t.share_of(t.ceiling) or 0 for name, t in drawn.items() if len(t)}
        usable = {name: drawn[name] for name, share in passed.items() if share >= SITE_USED}
        return usable if all(name in usable for name in passed if name != "repeats") else {}

    def spend(self, trials: int) -> None:
        """Count so many decoded trials against the limit, or raise if they would pass it."""
        if self.spent + trials > self.limit:
            self.ran_out = True
            raise OutOfTrialsError
        self.spent += trials

    def rate(self, scheme: RoleScheme) -> Rating:
        """Fit a scheme and run all the trials. Schemes that divide words alike share a rating."""
        if scheme not in self._keys:
            _, bound = scheme.assign(self.study.data.splits.train).by_summand
            self._keys[scheme] = partition(bound.codes)
        key = self._keys[scheme]
        if key not in self._ratings:
            self.spend(sum(map(len, self.trials.values())))
            fit = self.study.scheme_fitter.fit(scheme)
            fails = {name: trials.fails(fit) for name, trials in self.trials.items()}
            errors = self.errors(fit)
            r2 = 1 - float(errors.sum())
            criteria = {name: 1 - float(failed.mean()) for name, failed in fails.items()}
            by_input = self._failures(self.trials, fails) + self.error_weight * errors
            loss = Loss(by_input, _inexactness(1 - r2))
            self._ratings[key] = Rating(loss, r2, criteria or {"r2": r2}, fails)
        return self._ratings[key]

    def loss(self, scheme: RoleScheme) -> Loss:
        return self.rate(scheme).loss

    def errors(self, fit: Fit) -> Floats:
        """Return each validation input's part [inputs] of the variance that is unexplained."""
        return unexplained_shares(self.validation, fit.encode(self.validation))

    def shortfall(self, scheme: RoleScheme) -> float:
        """Return how far the scheme's mean score lies below that of the true states."""
        criteria = self.rate(scheme).criteria
        ceilings = {name: t.share_of(t.ceiling) or 0 for name, t in self.trials.items()}
        return float(np.mean([ceilings.get(name, 1) - share for name, share in criteria.items()]))

    def gain(self, scheme: RoleScheme, before: RoleScheme) -> float:
        """Return how far the scheme's mean score lies above that of `before`."""
        return self.shortfall(before) - self.shortfall(scheme)

    def rounds(self, before: Formula) -> list[Round[Formula]]:
        """Plan the rounds that narrow the extensions of `before` down to the finalists."""
        failed = self.rate(before).fails
        hard = {}  # Trials that the true states pass and `before` fails: the most telling ones.
        for name, trials in self.trials.items():
            rows = np.flatnonzero(failed[name] & (trials.ceiling == trials.expected))
            if len(rows):
                hard[name] = trials.take(rows)
        if not hard:
            return [Round(partial(self._sketch_losses, {}), FINALISTS)]
        semifinalists = int(np.clip(self.entrants // 4, FINALISTS, 4 * FINALISTS))
        # Where each word has a state, a fit falls into small blocks, and is as quick as a glance.
        glance = Round(partial(self._glance_losses, before), _SKETCHED * self.entrants, math.inf)
        return [
            *([] if self.validation.hosting else [glance]),
            # A sketch's error only hints at the decoder's output, so here rank alone drops any.
            Round(partial(self._sketch_losses, hard), self.entrants, math.inf),
            Round(partial(self._decoded_losses, hard, self._first_trials), semifinalists),
            Round(partial(self._decoded_losses, hard, 4 * self._first_trials), FINALISTS),
        ]

    def _glance_losses(self, before: Formula, schemes: Sequence[Formula]) -> Iterator[Loss]:
        """Score two steps of each fit, taken from where the rough fit of `before` ends."""
        start = Fit.of(before, self._sketch_fitter, *self._sketches)
        train, validation = (
            split.with_encodings(start.residual(split)) for split in self._sketches
        )
        variance = self._sketches[1].spread.sum() or 1
        fitter = replace(ROUGH, direct_columns=0, steps=2)
        for fit in Fit.of_each(schemes, fitter, train, validation):
            yield Loss(validation.distances(fit.encode(validation)) / variance)

    def _sketch_losses(self, hard: dict[str, Trials], schemes: Sequence[Formula]) -> Iterator[Loss]:
        """Score rough fits by their error on sketched states: unedited, and after `hard` edits."""
        train, validation = self._sketches
        edits = []  # Each has an edit, the true states after it, and the scale of its error.
        for trials in hard.values():
            trials = trials.sample(4 * self._first_trials)
            original = sketch_of(self.validation.take(trials.inputs))
            true = sketched(trials.answer_key.true_states(trials.edited.inputs), SKETCH_WIDTH)
            edit = replace(trials.intervention, original=original, inputs=np.arange(len(trials)))
            edits.append((edit, true, validation.spread.mean() * len(trials)))
        for fit in Fit.of_each(schemes, self._sketch_fitter, train, validation):
            errors = unexplained_shares(validation, fit.encode(validation))
            missed = [np.square(edit.states(fit) - true).sum() / size for edit, true, size in edits]
            edit_error = float(np.mean(missed)) if edits else 0
            yield Loss(errors, _inexactness(errors.sum()) + edit_error)

    @cached_property
    def _sketches(self) -> tuple[Parsed, Parsed]:
        return sketch_of(self.study.sample), sketch_of(self._validation_sample)

    @cached_property
    def _sketch_fitter(self) -> Fitter:
        return self.study.scheme_fitter.fitter.rough(*self._sketches)

    @cached_property
    def _rough_fitter(self) -> Fitter:
        return self.study.scheme_fitter.fitter.rough(self.study.sample, self._validation_sample)

    def _rough_fits(self, schemes: Sequence[Formula]) -> Iterator[Fit]:
        """Fit each scheme roughly at full width, unless an earlier round has."""
        kept = {scheme: self._rough[scheme] for scheme in schemes if scheme in self._rough}
        others = (scheme for scheme in schemes if scheme not in kept)
        new = Fit.of_each(others, self._rough_fitter, self.study.sample, self._validation_sample)
        for scheme in schemes:
            fit = Fit(scheme, kept[scheme]) if scheme in kept else next(new)
            with suppress(ValueError):  # It is too large to keep.
                self._rough[scheme] = fit.bindings
            yield fit

    @cached_property
    def _validation_sample(self) -> Parsed:
        return self.validation.sample(_ROUGH_INPUTS)

    def _decoded_losses(
        self, hard: Mapping[str, Trials], count: int, schemes: Sequence[Formula]
    ) -> list[Loss]:
        """Score rough fits on about `count` hard trials, supposing that the easy ones succeed."""
        shares = {name: len(trials) / len(self.trials[name]) for name, trials in hard.items()}
        sizes = {name: math.ceil(count * s / sum(shares.values())) for name, s in shares.items()}
        drawn = {name: trials.sample(sizes[name]) for name, trials in hard.items()}
        self.spend(len(schemes) * sum(map(len, drawn.values())))
        validation = self._validation_sample
        rated = []
        for fit in self._rough_fits(schemes):
            fails = {name: np.where(t.fails(fit), shares[name], 0.0) for name, t in drawn.items()}
            error = float(unexplained_shares(validation, fit.encode(validation)).sum())
            rated.append((self._failures(drawn, fails), error))
        return self._weighed(rated)

    def race_losses(self, schemes: Sequence[Formula]) -> list[Loss]:
        """Score the finalists as the rounds do, but with full fits and all the trials."""
        ratings = map(self.rate, schemes)
        return self._weighed([(self._failures(self.trials, r.fails), 1 - r.r2) for r in ratings])

    def _weighed(self, rated: Sequence[tuple[Floats, float]]) -> list[Loss]:
        """Turn each candidate's failures [inputs] and its 1 − R² into its loss in a race."""
        # A formula that fails often will get more factors, and a closer fit is a better start for
        # those. So failures weigh more, by the fourth root of the error's ratio to the least.
        least = max(_EXACT, min((error for _, error in rated), default=1))
        losses = []
        for failures, error in rated:
            weight = max(1, error / least) ** 0.25
            losses.append(Loss(failures * weight, self.error_weight * error + _inexactness(error)))
        return losses

    def _failures(self, kinds: Mapping[str, Trials], fails: Mapping[str, Floats | Bools]) -> Floats:
        """Return each input's part [inputs] of the share that fails. Every kind counts alike."""
        parts = np.zeros(len(self.validation))
        for name, trials in kinds.items():
            parts += np.bincount(trials.inputs, fails[name], len(parts)) / len(trials)
        return parts / max(1, len(self.trials))


def _inexactness(error: float) -> float:
    """Penalise an inexact fit, so that a factor that makes it exact pays even if no trial does."""
    return _HALVING * math.log2(np.clip(error, _EXACT, _NEARLY_EXACT) / _EXACT)


def _edits_of_repeats(suite: TrialSuite, count: int) -> Trials:
    """Draw about `count` of the suite's `repeat_edits`, equally many of each kind."""
    kinds = [edits for edits in suite.repeat_edits if edits.changes]
    chooser = random.Random(suite.seed)
    changes = []
    for edits in kinds:
        changes += chooser.sample(edits.changes, min(count // len(kinds), len(edits.changes)))
    return suite.trials(Edits("repeats", changes, all(edits.by_correctness for edits in kinds)))
