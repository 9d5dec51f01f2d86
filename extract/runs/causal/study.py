"""Score role schemes on a dataset and a network. The fits and trials are made on demand."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

import numpy as np
from pydantic import BaseModel

from ...data.corpus import Words
from ...data.word_vectors import WordVectors
from ...networks.checked import CheckedNetwork
from ...stats.intervals import Figure
from ...support.arrays import Floats
from ..features.dataset import Dataset
from ..features.parsed import Parsed
from ..fit.bindings import mean_squared_error, r_squared
from ..fit.fit import Fit
from ..fit.scheme_fitter import SchemeFitter
from ..schemes.scheme import RoleScheme
from .allowance import Allowance, usual_allowance
from .answer_key import AnswerKey
from .evidence import Evidence, OrderTester, weigh
from .order import order_test
from .planning import planned
from .suite import TrialSuite
from .trials import NO_VECTOR, Trials

_SAMPLE_WORDS = 45_000  # Words in `Study.sample`. More would show rarer cases, and take longer.
_SAMPLE_HOSTED = 160_000  # The same, where a word counts once for each state that holds it.
_FINGERPRINTED = 200  # Inputs by which a changed decoder or interpreter is noticed.
_FINGERPRINTED_ON_BUDGET = 6  # Under a budget, only so many of those are decoded.


class FitScores(BaseModel):
    """How well a role scheme explains one split. Substitution and surgery need a decoder."""

    roles: int
    mse: float
    r2: Figure
    substitution: float | None = None
    surgery: float | None = None  # For chains of `Study.chain` swaps.
    unknown_inputs: int = 0  # Inputs that need a word or a role which training never showed.
    unknown_edits: int = 0  # Surgery trials that need one, and so count as failed.


class SchemeRow(FitScores):
    """A named scheme's scores, as a row in a comparison."""

    name: str


@dataclass(eq=False)
class Study:
    """A dataset and perhaps a network, with the fits and the trials that score schemes on them."""

    data: Dataset
    network: CheckedNetwork | None = None
    word_vectors: WordVectors | None = None
    # During a comparison: the schemes that may be decoded, and how many there may be.
    _granted: set[Hashable] | None = field(default=None, init=False)
    _most_granted: int = field(default=0, init=False)

    @property
    def budget(self) -> int | None:
        """The most inputs that a run may decode."""
        return self.network.budget.limit if self.network else None

    @cached_property
    def scheme_fitter(self) -> SchemeFitter:
        return SchemeFitter(self.data, self.word_vectors)

    @cached_property
    def sample(self) -> Parsed:
        """Some training inputs, for work that would be slow on all."""
        train = self.data.splits.train
        words = _SAMPLE_HOSTED if train.task.hosting else _SAMPLE_WORDS
        return train.sample(max(1, words * len(train) // train.word_count))

    @cached_property
    def test_suite(self) -> TrialSuite | None:
        """The trials on the test split, sized to any budget. It is None without a decoder."""
        if self.network is None or not self.network.can_decode:
            return None
        data = self.data
        train = self.data.splits.train
        known: dict[Words, Words] = {}
        for _, parsed in data.splits.items():
            known.update(zip(parsed.inputs, parsed.corpus.outputs or (), strict=False))
        key = AnswerKey(self.network, data.task, known)
        suite = TrialSuite(data.splits.test, train, key, data.seed, usual_allowance(train.corpus))
        if self.budget is not None:
            suite.allowance = planned(suite, self.budget, len(self.scheme_fitter.hand_made))
        return suite

    @cached_property
    def validation_suite(self) -> TrialSuite | None:
        """The trials on the validation split. They guide choices, so none leads to a test input."""
        test = self.test_suite
        if test is None:
            return None
        # The test suite's own numbers may depend on the test inputs.
        allowance = Allowance(main=test.allowance.validation, minor=test.allowance.validation)
        validation = self.data.splits.validation
        avoided = set(test.parsed.inputs)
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
        """Within the block, let `may_decode` grant `paid_for` and `allowance.compared` more."""
        self._granted = set(paid_for)
        self._most_granted = len(self._granted) + self.allowance.compared
        try:
            yield
        finally:
            self._granted = None

    def may_decode(self, what: Hashable) -> bool:
        """Tell whether the trials named by `what`, such as a fit's key, may be decoded.

        Inside `comparing`, a new name uses up one of the limited places. It does so even if its
        outputs are cached, so that a resumed run makes the same choices.
        """
        if self.test_suite is None:
            return False
        if self._granted is not None and len(self._granted) < self._most_granted:
            self._granted.add(what)
        return self._granted is None or what in self._granted

    def scores(self, fit: Fit, split: str = "test", *, surgery: bool = True) -> FitScores:
        """Score a fit on the "test" or "validation" split, by the decoder too if it may be used."""
        parsed: Parsed = getattr(self.data.splits, split)
        scores = _fit_scores(parsed, fit.encode(parsed), fit.role_count)
        scores.unknown_inputs = len(set(parsed.input_of_state[list(fit.unknown(parsed))]))
        suite = self.test_suite if split == "test" else self.validation_suite
        if suite and self.may_decode(fit.key):
            scores.substitution = suite.substitution.share(fit)
            chains = suite.headline["surgery"]
            scores.surgery = chains.share(fit) if surgery else None
            if scores.surgery is not None:
                scores.unknown_edits = int(
                    (chains.outputs(fit) == NO_VECTOR)[chains.is_scored].sum()
                )
        return scores

    def scores_of_states(self, states: Floats, roles: int) -> FitScores:
        """Score states [test inputs, d] that come from no fit of ours, such as ROLE's own."""
        scores = _fit_scores(self.data.splits.test, states, roles)
        if self.test_suite and self.may_decode(object()):  # A new name, so it takes a place.
            trials = self.test_suite.substitution
            scores.substitution = trials.share_of(trials.decode(states[trials.inputs]))
        return scores

    def surgery_by_length(self, fit: Fit) -> dict[str, float]:
        """Return surgery's share of successes for each number of swaps that may be decoded."""
        if self.test_suite is None:
            return {}
        shares = {}
        for swaps in self.test_suite.chain_lengths:
            if self.may_decode(fit.key if swaps == self.chain else (fit.key, swaps)):
                shares[str(swaps)] = self.test_suite.swaps(swaps).share(fit)
        return {swaps: share for swaps, share in shares.items() if share is not None}

    @cached_property
    def tuning(self) -> dict[str, Trials]:
        """The validation trials for choices outside the search, by kind, if there are any."""
        suite = self.validation_suite
        if suite is None or not self.allowance.tuning:
            return {}
        kinds = {name: t.sample(self.allowance.tuning) for name, t in suite.headline.items()}
        return {name: trials for name, trials in kinds.items() if trials.is_scored.any()}

    @cached_property
    def baseline(self) -> str:
        """The hand-made scheme, ours or a user's, with the best validation substitution or R²."""
        fits = self.scheme_fitter.baselines
        trials = self.tuning.get("substitution")

        def merit(name: str) -> tuple[float, ...]:
            r2 = np.nan_to_num(fits[name].r_squared(self.data.splits.validation))
            substitution = trials.share(fits[name]) if trials else None
            return substitution or 0, round(r2, 3), -fits[name].role_count

        return max(fits, key=merit)

    @cached_property
    def own_accuracy(self) -> float | None:
        """The network's accuracy on the test inputs, if their correct outputs are known."""
        trials = self.test_suite.substitution if self.test_suite else None
        if trials is None or not trials.by_correctness:
            return None
        return trials.share_of(trials.decode(trials.intervention.real))

    @property
    def sampled(self) -> int | None:
        """How many test inputs `own_accuracy` and substitution are measured on, or None if all."""
        count = len(self.test_suite.substitution) if self.test_suite else None
        return None if count == len(self.data.splits.test) else count

    @cached_property
    def _test_order(self) -> OrderTester:
        """The test of order, cached, since the search, the finding and the audit all ask for it."""
        return cache(partial(order_test, scheme_fitter=self.scheme_fitter, network=self.network))

    def weigh(self, scheme: RoleScheme, split: str, *, helps_decoder: bool = False) -> Evidence:
        """Weigh whether the scheme's fit shows roles on a split. See `evidence.weigh`."""
        parsed = getattr(self.data.splits, split)
        return weigh(
            scheme, parsed, self.scheme_fitter, self._test_order, helps_decoder=helps_decoder
        )

    def fingerprint(self) -> object:
        """Return JSON values that change if the decoder or the interpreter does."""
        if self.network is None or not self.network.can_decode:
            return None
        train = self.data.splits.train.corpus
        inputs = train.inputs[:_FINGERPRINTED]
        few = train.take(range(len(inputs[:_FINGERPRINTED_ON_BUDGET] if self.budget else inputs)))
        states = np.asarray(few.encodings)
        # Halved encodings tell apart decoders that agree wherever both are right.
        decoded = [self.network.decode(states * scale, few.inputs) for scale in (1, 0.5)]
        return [decoded, [self.data.task.interpret(words) for words in inputs]]


def _fit_scores(parsed: Parsed, states: Floats, roles: int) -> FitScores:
    error = mean_squared_error(parsed.encodings, states)
    return FitScores(roles=roles, mse=error, r2=r_squared(parsed, states))
