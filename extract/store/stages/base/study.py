"""A dataset and a network, with the tools that work on them. Each is made when first needed."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ....causal.evidence import Evidence, weigh
from ....causal.scorer import Scorer, scorer_for
from ....data.word_vectors import WordVectors
from ....features.dataset import Dataset
from ....features.parsed import Parsed
from ....fit.approximator import Approximator
from ....networks.budget import COMPARISON, Budget
from ....networks.checked import CheckedNetwork
from ....schemes.scheme import RoleScheme
from ....search.growth import RuleGrower

_SAMPLE_WORDS = 45_000
_SAMPLE_HOSTED = 160_000  # A word counts once for each state that holds it.


@dataclass(frozen=True, eq=False)
class Study:
    data: Dataset
    network: CheckedNetwork | None = None
    word_vectors: WordVectors | None = None

    @property
    def budget(self) -> Budget:
        return self.network.budget if self.network else Budget()

    @cached_property
    def approximator(self) -> Approximator:
        return Approximator(self.data, self.word_vectors)

    @cached_property
    def scorer(self) -> Scorer:
        return scorer_for(self.data, self.network)

    @cached_property
    def baseline(self) -> str:
        """The hand-made scheme, ours or a user's, with the best validation substitution or R²."""
        with self.budget.using(COMPARISON):  # So a budget decides alike in a run and after it.
            scores = {
                name: self.scorer.scores(fit, "validation", surgery=False)
                for name, fit in self.approximator.baselines.items()
            }
        return max(
            scores,
            key=lambda name: (
                scores[name].substitution,
                round(scores[name].r2 or 0, 3),
                -scores[name].roles,
            ),
        )

    def weigh(self, scheme: RoleScheme, split: str, *, steers: bool = False) -> Evidence:
        parsed = getattr(self.data.splits, split)
        return weigh(scheme, parsed, self.approximator, self.network, steers=steers)

    @cached_property
    def sample(self) -> Parsed:
        """Some training inputs, for work that would be slow on all."""
        train = self.data.splits.train
        words = _SAMPLE_WORDS if train.plain is train else _SAMPLE_HOSTED
        return train.sample(max(1, words * len(train) // train.word_count))

    @cached_property
    def grower(self) -> RuleGrower:
        """It tests structure only."""
        return RuleGrower(self.approximator, content=False)
