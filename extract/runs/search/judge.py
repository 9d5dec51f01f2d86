"""The losses by which the search compares role schemes. They are all on validation inputs."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ...stats.halving import Loss, Round
from ...stats.ridge import sketched
from ...support.arrays import Bools, Floats, Ints
from ..causal.results import SITE_USED
from ..causal.study import Study
from ..causal.suite import Edits, TrialSuite
from ..causal.trials import Trials
from ..features.parsed import Parsed
from ..fit.fit import Fit
from ..schemes.formula import Formula
from ..schemes.scheme import RoleScheme

FINALISTS = 4  # So many candidates of a race get a full fit and all the trials.
_FIRST_TRIALS = (12, 48)  # The least and the most for each candidate, in the first decoded round.
_SKETCH = 32
_SKETCHED_INPUTS = 1000
# Between these shares of unexplained variance, each halving counts for so much. A formula that
# gives the states exactly is worth a factor, even if the decoder is content without it.
_NEARLY_EXACT, _EXACT, _HALVING = 1e-2, 1e-5, 0.004


class OutOfTrialsError(Exception):
    pass


class Rating(NamedTuple):
    """`criteria` has the share of each kind of trial that succeeds, or else R²."""

    loss: Loss
    r2: float
    criteria: dict[str, float]
    fails: dict[str, Bools]


def partition(codes: Ints) -> bytes:
    """A fingerprint that is the same for any codes which divide the items alike.

    Each item gets an irregular weight, so each group's sum identifies its members.
    """
    sums = np.bincount(codes, np.sin(np.arange(1, len(codes) + 1, dtype=np.float32)))
    return np.sort(sums[sums != 0]).tobytes()


class Judge:
    """A scheme's loss is the share of trials that fail, plus a little of the fit's error.

    The fewer the trials, the more the error counts. With none, as without a decoder, it is all.
    Any method that decodes may raise `OutOfTrialsError`.
    """

    def __init__(self, study: Study) -> None:
        self.study, self.sample = study, study.sample
        self.validation, self.fitter = study.data.splits.validation, study.approximator.fitter
        self.limit, self.spent, self.ran_out = study.allowance.search, 0, False
        self.trials = self._usable_trials()
        count = sum(map(len, self.trials.values()))
        # About one standard error of the trials, so that the fit decides what they cannot.
        self.error_weight = 0.6 / math.sqrt(count) if count else 1.0
        self.charge = 0.004 if count else 0.001  # What a doubling of the pairs must gain.
        self.entrants = max(FINALISTS, min(study.allowance.entrants, 2 * count // _FIRST_TRIALS[0]))
        self._first_trials = int(np.clip(2 * count // self.entrants, *_FIRST_TRIALS))
        self.is_narrow = self.validation.encodings.shape[1] <= _SKETCH  # Then it is its own sketch.
        self._ratings: dict[bytes, Rating] = {}
        self._keys: dict[RoleScheme, bytes] = {}

    def _usable_trials(self) -> dict[str, Trials]:
        """None where the allowance has none, or even the true states mostly fail."""
        suite, count = self.study.validation_suite, self.study.allowance.rating
        if suite is None or not count:
            return {}
        self.spend(3 * count)  # For the outputs before and after each edit, and the ceiling.
        kinds = {**suite.headline, "repeats": _edits_of_repeats(suite, count // 3)}
        drawn = {name: trials.sample(count // 3).counted for name, trials in kinds.items()}
        passed = {name: t.share_of(t.ceiling) or 0 for name, t in drawn.items() if len(t)}
        usable = {name: drawn[name] for name, share in passed.items() if share >= SITE_USED}
        return {} if passed.keys() - usable.keys() - {"repeats"} else usable

    def spend(self, trials: int) -> None:
        if self.spent + trials > self.limit:
            self.ran_out = True
            raise OutOfTrialsError
        self.spent += trials

    def rate(self, scheme: RoleScheme) -> Rating:
        """Schemes that divide the words alike share a rating, so naming roles costs nothing."""
        if scheme not in self._keys:
            self._keys[scheme] = partition(
                scheme.assign(self.study.data.splits.train).bound[1].codes
            )
        if (key := self._keys[scheme]) not in self._ratings:
            self.spend(sum(map(len, self.trials.values())))
            fit = self.study.approximator.fit(scheme)
            fails = {name: trials.fails(fit) for name, trials in self.trials.items()}
            errors = self.errors(fit)
            r2, failures = 1 - float(errors.sum()), self._failures(self.trials, fails)
            criteria = {name: 1 - float(failed.mean()) for name, failed in fails.items()}
            loss = Loss(failures + self.error_weight * errors, _exactness(1 - r2))
            self._ratings[key] = Rating(loss, r2, criteria or {"r2": r2}, fails)
        return self._ratings[key]

    def loss(self, scheme: RoleScheme) -> Loss:
        return self.rate(scheme).loss

    def errors(self, fit: Fit) -> Floats:
        """[inputs]: each one's part of the variance that is left unexplained."""
        return _errors(self.validation, fit.encode(self.validation))

    def shortfall(self, scheme: RoleScheme) -> float:
        """How far the scheme's score lies below that of the true states."""
        criteria = self.rate(scheme).criteria
        ceilings = {name: t.share_of(t.ceiling) or 0 for name, t in self.trials.items()}
        return float(np.mean([ceilings.get(name, 1) - share for name, share in criteria.items()]))

    def gain(self, scheme: RoleScheme, before: RoleScheme) -> float:
        """In the mean of the criteria."""
        return self.shortfall(before) - self.shortfall(scheme)

    def rounds(self, before: Formula) -> list[Round[Formula]]:
        """For formulas that each add something to `before`. Only the finalists are left.

        Few trials tell most where `before` fails, so the rounds use only those `hard` ones.
        """
        failed = self.rate(before).fails
        hard = {
            name: trials.take(np.flatnonzero(failed[name] & (trials.ceiling == trials.expected)))
            for name, trials in self.trials.items()
        }
        if not (hard := {name: trials for name, trials in hard.items() if len(trials)}):
            return [Round(partial(self._sketched, {}), FINALISTS)]
        semifinalists = int(np.clip(self.entrants // 4, FINALISTS, 4 * FINALISTS))
        return [
            # A sketch's error only hints at what the decoder does, so it shows no clear loser.
            Round(partial(self._sketched, hard), self.entrants, math.inf),
            Round(partial(self._decoded, hard, self._first_trials), semifinalists),
            Round(partial(self._decoded, hard, 4 * self._first_trials), FINALISTS),
        ]

    def _sketched(self, hard: Mapping[str, Trials], schemes: Sequence[Formula]) -> Iterator[Loss]:
        """The error on a sketch of the states: of validation inputs, and of those trials."""
        train, validation = self._sketches
        edits = []
        for trials in (trials.sample(4 * self._first_trials) for trials in hard.values()):
            original = _sketch(self.validation.take(trials.inputs))
            true = sketched(trials.answer_key.true_states(trials.edited.inputs), _SKETCH)
            edit = replace(trials.intervention, original=original, inputs=np.arange(len(trials)))
            edits.append((edit, true, validation.spread.mean() * len(trials)))
        fitter = self.fitter.rough(train, validation)
        for fit in Fit.of_each(schemes, fitter, train, validation):
            errors = _errors(validation, fit.encode(validation))
            missed = [np.square(edit.states(fit) - true).sum() / size for edit, true, size in edits]
            yield Loss(errors, _exactness(errors.sum()) + (float(np.mean(missed)) if edits else 0))

    @cached_property
    def _sketches(self) -> tuple[Parsed, Parsed]:
        return _sketch(self.sample), _sketch(self._some_validation)

    @cached_property
    def _some_validation(self) -> Parsed:
        return self.validation.sample(_SKETCHED_INPUTS)

    def _decoded(
        self, hard: Mapping[str, Trials], count: int, schemes: Sequence[Formula]
    ) -> list[Loss]:
        """By rough fits, on about `count` trials. It supposes that all the other trials succeed."""
        shares = {name: len(trials) / len(self.trials[name]) for name, trials in hard.items()}
        each = {name: math.ceil(count * s / sum(shares.values())) for name, s in shares.items()}
        few = {name: trials.sample(each[name]) for name, trials in hard.items()}
        self.spend(len(schemes) * sum(map(len, few.values())))
        held = self._some_validation
        fitter = self.fitter.rough(self.sample, held)
        rated = [
            (
                self._failures(few, {name: t.fails(fit) * shares[name] for name, t in few.items()}),
                float(_errors(held, fit.encode(held)).sum()),
            )
            for fit in Fit.of_each(schemes, fitter, self.sample, held)
        ]
        return self._in_race(rated)

    def race_losses(self, schemes: Sequence[Formula]) -> list[Loss]:
        """As in the rounds, but with full fits and all the trials."""
        ratings = map(self.rate, schemes)
        return self._in_race([(self._failures(self.trials, r.fails), 1 - r.r2) for r in ratings])

    def _in_race(self, rated: Sequence[tuple[Floats, float]]) -> list[Loss]:
        """From each candidate's failures and error.

        A formula that fails often will get more factors, and a closer fit is a better start for
        those. So failures weigh more, by the fourth root of the error's ratio to the least.
        """
        least = max(_EXACT, min((error for _, error in rated), default=1))
        return [
            Loss(
                failures * max(1, error / least) ** 0.25,
                self.error_weight * error + _exactness(error),
            )
            for failures, error in rated
        ]

    def _failures(self, kinds: Mapping[str, Trials], fails: Mapping[str, Floats | Bools]) -> Floats:
        """[inputs]: each one's part of the share that fails. Every kind counts alike."""
        parts = np.zeros(len(self.validation))
        for name, trials in kinds.items():
            parts += np.bincount(trials.inputs, fails[name], len(parts)) / len(trials)
        return parts / max(1, len(self.trials))


def _errors(parsed: Parsed, states: Floats) -> Floats:
    return parsed.distances(states) / (parsed.spread.sum() or 1)


def _exactness(error: float) -> float:
    return _HALVING * math.log2(np.clip(error, _EXACT, _NEARLY_EXACT) / _EXACT)


def _sketch(parsed: Parsed) -> Parsed:
    return parsed.with_encodings(sketched(parsed.encodings, _SKETCH))


def _edits_of_repeats(suite: TrialSuite, count: int) -> Trials:
    """Equally many of each kind."""
    kinds = [edits for edits in suite.repeat_edits if edits.changes]
    chooser, each = random.Random(suite.seed), count // max(1, len(kinds))
    changes = [c for e in kinds for c in chooser.sample(e.changes, min(each, len(e.changes)))]
    return suite.trials(Edits("repeats", changes, all(edits.by_correctness for edits in kinds)))
