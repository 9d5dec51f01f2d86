"""A dataset and a network, with what scores a role scheme on them. Each part is made on demand."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from ...data.corpus import Words
from ...data.word_vectors import WordVectors
from ...networks.checked import CheckedNetwork
from ...stats.intervals import Figure
from ...support.arrays import Floats
from ..features.dataset import Dataset
from ..features.parsed import Parsed
from ..fit.approximator import Approximator
from ..fit.bindings import mean_squared_error, r_squared
from ..fit.fit import Fit
from ..schemes.scheme import RoleScheme
from .allowance import Allowance, usual_allowance
from .answer_key import AnswerKey
from .evidence import Evidence, Weighing
from .planning import planned
from .suite import TrialSuite
from .trials import NO_VECTOR, Trials

_SAMPLE_WORDS = 45_000
_SAMPLE_HOSTED = 160_000  # A word counts once for each state that holds it.
_FINGERPRINTED = 200


class FitScores(BaseModel):
    """How well a role scheme explains one split. Substitution and surgery need a decoder.

    The last two count the inputs, and the surgery trials, that need a word or a role which
    training never showed. Those trials count as failed.
    """

    roles: int
    mse: float
    r2: Figure
    substitution: float | None = None
    surgery: float | None = None  # For chains of `Study.chain` swaps.
    unknown_inputs: int = 0
    unknown_edits: int = 0


class SchemeRow(FitScores):
    name: str


@dataclass(eq=False)
class Study:
    data: Dataset
    network: CheckedNetwork | None = None
    word_vectors: WordVectors | None = None
    _decodable: tuple[set[Hashable], int] | None = field(default=None, init=False)

    @property
    def budget(self) -> int | None:
        """The most inputs that a run may decode."""
        return self.network.budget.limit if self.network else None

    @cached_property
    def approximator(self) -> Approximator:
        return Approximator(self.data, self.word_vectors)

    @cached_property
    def sample(self) -> Parsed:
        """Some training inputs, for work that would be slow on all."""
        train = self.data.splits.train
        words = _SAMPLE_HOSTED if train.task.hosting else _SAMPLE_WORDS
        return train.sample(max(1, words * len(train) // train.word_count))

    @cached_property
    def test_suite(self) -> TrialSuite | None:
        """None without a decoder."""
        if self.network is None or not self.network.can_decode:
            return None
        data, known = self.data, dict[Words, Words]()
        for _, parsed in data.splits.items():
            known.update(zip(parsed.inputs, parsed.corpus.outputs or (), strict=False))
        key, train = AnswerKey(self.network, data.task, known), data.splits.train
        suite = TrialSuite(data.splits.test, train, key, data.seed, usual_allowance(train.corpus))
        if self.budget is not None:
            suite.allowance = planned(suite, self.budget, len(self.approximator.hand_made))
        return suite

    @cached_property
    def validation_suite(self) -> TrialSuite | None:
        """Its edits choose things, so none may lead to a test input."""
        if (test := self.test_suite) is None:
            return None
        validation, avoided = self.data.splits.validation, set(test.parsed.inputs)
        # The test suite's own numbers may depend on the test inputs.
        allowance = Allowance(test.allowance.validation, test.allowance.validation)
        return TrialSuite(validation, test.train, test.answer_key, 0, allowance, avoided)

    @property
    def allowance(self) -> Allowance:
        return self.test_suite.allowance if self.test_suite else Allowance()

    @property
    def chain(self) -> int:
        """The number of swaps that stands for surgery where there is room for one figure."""
        return self.test_suite.typical_length if self.test_suite else 0

    @contextmanager
    def comparing(self, *paid_for: Hashable) -> Iterator[None]:
        """Within it, only as many schemes as the allowance says are decoded, besides these."""
        self._decodable = {*paid_for}, len({*paid_for}) + self.allowance.compared
        try:
            yield
        finally:
            self._decodable = None

    def may_decode(self, what: Hashable) -> bool:
        """`what` names a scheme's trials. Whether they are already decoded makes no difference."""
        if self._decodable is None:
            return self.test_suite is not None
        granted, most = self._decodable
        if self.test_suite and len(granted) < most:
            granted.add(what)
        return self.test_suite is not None and what in granted

    def scores(self, fit: Fit, split: str = "test", *, surgery: bool = True) -> FitScores:
        parsed: Parsed = getattr(self.data.splits, split)
        scores = _fit_scores(parsed, fit.encode(parsed), fit.role_count)
        scores.unknown_inputs = len(set(parsed.input_of_state[list(fit.unknown(parsed))]))
        suite = self.test_suite if split == "test" else self.validation_suite
        if suite and self.may_decode(fit.key):
            scores.substitution, chains = suite.substitution.share(fit), suite.headline["surgery"]
            scores.surgery = chains.share(fit) if surgery else None
            if scores.surgery is not None:
                scores.unknown_edits = int((chains.outputs(fit) == NO_VECTOR)[chains.counts].sum())
        return scores

    def scores_of_states(self, states: Floats, roles: int) -> FitScores:
        """For states [test inputs, d] that come from no fit of ours, such as ROLE's own."""
        scores = _fit_scores(self.data.splits.test, states, roles)
        if self.test_suite and self.may_decode(object()):
            trials = self.test_suite.substitution
            scores.substitution = trials.share_of(trials.decode(states[trials.inputs]))
        return scores

    def surgery_by_length(self, fit: Fit) -> dict[str, float]:
        suite = self.test_suite
        return {
            str(swaps): share
            for swaps in (suite.chain_lengths if suite else ())
            if suite and self.may_decode(fit.key if swaps == self.chain else (fit.key, swaps))
            if (share := suite.swaps(swaps).share(fit)) is not None
        }

    @cached_property
    def tuning(self) -> dict[str, Trials]:
        """The validation trials for choices outside the search, by kind, if there are any."""
        suite, count = self.validation_suite, self.allowance.tuning
        kinds = {n: t.sample(count) for n, t in suite.headline.items()} if suite and count else {}
        return {name: trials for name, trials in kinds.items() if trials.counts.any()}

    @cached_property
    def baseline(self) -> str:
        """The hand-made scheme, ours or a user's, with the best validation substitution or R²."""
        fits, trials = self.approximator.baselines, self.tuning.get("substitution")

        def merit(name: str) -> tuple[float, ...]:
            r2 = np.nan_to_num(fits[name].r_squared(self.data.splits.validation))
            return (trials and trials.share(fits[name])) or 0, round(r2, 3), -fits[name].role_count

        return max(fits, key=merit)

    @cached_property
    def own_accuracy(self) -> float | None:
        """The network's, on the test inputs, if their outputs are known."""
        if self.test_suite is None or not (trials := self.test_suite.substitution).by_correctness:
            return None
        return trials.share_of(trials.decode(trials.intervention.real))

    @property
    def sampled(self) -> int | None:
        """How many test inputs that accuracy and substitution are of, if not all."""
        count = len(self.test_suite.substitution) if self.test_suite else None
        return None if count == len(self.data.splits.test) else count

    @cached_property
    def _weighing(self) -> Weighing:
        return Weighing(self.approximator, self.network)

    def weigh(self, scheme: RoleScheme, split: str, *, steers: bool = False) -> Evidence:
        return self._weighing.weigh(scheme, getattr(self.data.splits, split), steers=steers)

    def fingerprint(self) -> object:
        """JSON values that change if the decoder or the interpreter does."""
        if self.network is None or not self.network.can_decode:
            return None
        train = self.data.splits.train.corpus
        inputs = train.inputs[:_FINGERPRINTED]
        few = train.take(range(len(inputs[:6] if self.budget else inputs)))
        states = np.asarray(few.encodings)
        # Halved encodings tell apart decoders that agree wherever both are right.
        decoded = [self.network.decode(states * scale, few.inputs) for scale in (1, 0.5)]
        return [decoded, [self.data.task.interpret(words) for words in inputs]]


def _fit_scores(parsed: Parsed, states: Floats, roles: int) -> FitScores:
    error = mean_squared_error(parsed.encodings, states)
    return FitScores(roles=roles, mse=error, r2=r_squared(parsed, states))
