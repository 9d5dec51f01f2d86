"""Score an approximation: by its fit alone, or through a decoder too. `scorer_for` decides once."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from ..data.corpus import Words
from ..data.splits import Splits
from ..features.dataset import Dataset
from ..features.parsed import Parsed
from ..fit.approximation import Approximation
from ..fit.fit import mean_squared_error, r_squared
from ..fit.methods import is_wide
from ..networks.budget import AUDIT, BudgetSpentError
from ..networks.checked import CheckedNetwork
from ..support.arrays import Floats
from .answer_key import AnswerKey
from .intervals import Figure
from .planning import plan_audit
from .suite import Allowance, TrialSuite

_FINGERPRINTED = 200
_FEW = 6  # Within a budget.
_WIDE_TRIALS = Allowance(2000, 500), Allowance(600, 600)  # On test inputs, and on validation.


class FitScores(BaseModel):
    """How well a role scheme explains one split. Substitution and surgery need a decoder.

    The last two count the inputs, and the surgery trials, that need a word or a role which
    training never showed. Those trials count as failed.
    """

    roles: int
    mse: float
    r2: Figure
    substitution: float | None = None
    surgery: float | None = None  # For chains of `Scorer.chain` swaps.
    unknown_inputs: int = 0
    unknown_edits: int = 0


class SchemeRow(FitScores):
    name: str


class Scorer:
    """Without a decoder, only the fit can be scored."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.test_suite: TrialSuite | None = None
        self.validation_suite: TrialSuite | None = None

    def auditing(self) -> AbstractContextManager[None]:
        """Within it, rows come from the part of any budget that is kept for the main scheme."""
        return nullcontext()

    @property
    def chain(self) -> int:
        """The number of swaps that stands for surgery where there is room for one figure."""
        return 0

    def scores(self, fitted: Approximation, split: str, *, surgery: bool = True) -> FitScores:
        parsed: Parsed = getattr(self.data.splits, split)
        scores = _fit_scores(parsed, fitted.encode(parsed), fitted.role_count)
        scores.unknown_inputs = len(set(parsed.input_of_state[list(fitted.unknown(parsed))]))
        return scores

    def scores_of_states(self, states: Floats, roles: int) -> FitScores:
        """For states [test inputs, d] that come from no fit of ours, such as ROLE's own."""
        return _fit_scores(self.data.splits.test, states, roles)

    def causal_criteria(self, fitted: Approximation) -> dict[str, float]:
        """Validation substitution and surgery, as far as there are any."""
        return {}

    def surgery_by_length(self, fitted: Approximation) -> dict[str, float]:
        return {}

    def own_accuracy(self) -> float | None:
        """The network's, on the test inputs, if their outputs are known."""
        return None

    def sampled(self) -> int | None:
        """How many test inputs that accuracy and substitution are of, if not all."""
        suite = self.test_suite
        count = len(suite.substitution) if suite else None
        return None if count == len(self.data.splits.test) else count

    def fingerprint(self) -> object:
        """JSON values that change if the decoder or the interpreter does."""
        return None


class DecoderScorer(Scorer):
    def __init__(self, data: Dataset, network: CheckedNetwork) -> None:
        super().__init__(data)
        known: dict[Words, Words] = {}
        for _, parsed in data.splits.items():
            known.update(zip(parsed.inputs, parsed.corpus.outputs or (), strict=False))
        self.network, key = network, AnswerKey(network, data.task, known)
        self._is_budgeted = network.budget.limit is not None
        # What the search can afford must not depend on which earlier stages ran in this process.
        tuning = AnswerKey(network, data.task, known) if self._is_budgeted else key
        train, validation, test = data.splits.train, data.splits.validation, data.splits.test
        self.suites = Splits(
            TrialSuite(train, train, key, data.seed),
            # These edits choose things, so none may lead to a test input.
            TrialSuite(validation, train, tuning, 0, avoided=set(test.inputs)),
            TrialSuite(test, train, key, data.seed),
        )
        self.validation_suite, self.test_suite = self.suites.validation, self.suites.test
        if self._is_budgeted:
            plan_audit(self.suites.test)
            self.suites.validation.allowance = self.suites.test.allowance
        elif is_wide(train.corpus):
            self.suites.test.allowance, self.suites.validation.allowance = _WIDE_TRIALS

    def auditing(self) -> AbstractContextManager[None]:
        return self.network.budget.using(AUDIT)

    @property
    def chain(self) -> int:
        return self.suites.test.typical_length

    def scores(self, fitted: Approximation, split: str, *, surgery: bool = True) -> FitScores:
        scores = super().scores(fitted, split)
        if self.network.budget.is_capping and split != "test":
            return scores  # In a run, only the search may spend rows on validation data.
        suite: TrialSuite = getattr(self.suites, split)
        scores.substitution = suite.substitution.share(fitted)
        scores.surgery = suite.typical_chain.share(fitted) if surgery else None
        if scores.surgery is not None:
            scores.unknown_edits = suite.typical_chain.unknown(fitted)
        return scores

    def scores_of_states(self, states: Floats, roles: int) -> FitScores:
        scores, trials = super().scores_of_states(states, roles), self.suites.test.substitution
        with suppress(BudgetSpentError):
            self.network.budget.claim(object(), len(trials))
            found = trials.score_of(trials.decode(states[trials.rows]))
            scores.substitution = found.value if found else None
        return scores

    def causal_criteria(self, fitted: Approximation) -> dict[str, float]:
        return {} if self._is_budgeted else self.suites.validation.shares(fitted)

    def surgery_by_length(self, fitted: Approximation) -> dict[str, float]:
        suite = self.suites.test
        shares = {str(swaps): suite.swaps(swaps).share(fitted) for swaps in suite.chain_lengths}
        return {swaps: share for swaps, share in shares.items() if share is not None}

    def own_accuracy(self) -> float | None:
        return self._own_accuracy

    @cached_property
    def _own_accuracy(self) -> float | None:
        trials = self.suites.test.substitution
        if not trials.by_correctness:
            return None
        with self.auditing():
            return float(np.mean(trials.decode(trials.intervention.real) == trials.expected))

    def fingerprint(self) -> object:
        train = self.data.splits.train.corpus
        inputs = train.inputs[:_FINGERPRINTED]
        few = train.take(range(len(inputs[:_FEW] if self._is_budgeted else inputs)))
        states = np.asarray(few.encodings)
        # Halved encodings tell apart decoders that agree wherever both are right.
        decoded = [self.network.decode(states * scale, few.inputs) for scale in (1, 0.5)]
        return [decoded, [self.data.task.interpret(words) for words in inputs]]


def scorer_for(data: Dataset, network: CheckedNetwork | None) -> Scorer:
    return DecoderScorer(data, network) if network and network.can_decode else Scorer(data)


def _fit_scores(parsed: Parsed, states: Floats, roles: int) -> FitScores:
    error = mean_squared_error(parsed.encodings, states)
    return FitScores(roles=roles, mse=error, r2=r_squared(parsed, states))
