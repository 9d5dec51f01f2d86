"""What every stage works on: a task, its parsed splits with their encodings, and the network."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from pydantic import BaseModel

from .audit.bench import Bench, Oracle
from .corpus.corpus import Corpus, Words
from .corpus.splits import Splits
from .corpus.word_vectors import WordVectors
from .errors import RoleRulesError
from .networks.probe import Probe
from .rules.growth import Grower
from .syntax.parsed import Parsed
from .tasks.task import Task
from .tpr.fit import Approximation, TooManyPairsError, mean_squared_error, r_squared
from .tpr.lexicon import MAX_TABLE_WORDS, Lexicon
from .tpr.low_rank import LowRankFitter
from .tpr.schemes import WICKEL, RoleScheme, hand_made


class Figures(BaseModel):
    """How well a role scheme explains one split. Without a decoder, the last two are None."""

    roles: int
    mse: float
    r2: float
    substitution: float | None = None
    surgery: float | None = None  # For chains of `Bench.typical_length` swaps.


@dataclass(frozen=True, eq=False)
class Study:
    task: Task
    splits: Splits[Parsed]
    network: Probe | None
    hidden: tuple[str, ...]
    seed: int
    word_vectors: WordVectors | None = None

    @cached_property
    def benches(self) -> Splits[Bench] | None:
        """None if nothing can be decoded."""
        if self.network is None or not self.network.can_decode:
            return None
        known: dict[Words, Words] = {}
        for _, parsed in self.splits.items():
            known.update(zip(parsed.inputs, parsed.corpus.outputs or (), strict=False))
        oracle = Oracle(self.network, self.task, known)
        train, validation, test = self.splits.train, self.splits.validation, self.splits.test
        return Splits(
            Bench(train, train, oracle, self.seed),
            # These edits choose things, so none may lead to a test input.
            Bench(validation, train, oracle, 0, avoided=set(test.inputs) - set(train.inputs)),
            Bench(test, train, oracle, self.seed),
        )

    @cached_property
    def low_rank(self) -> LowRankFitter | None:
        """None if each (filler, role) pair gets a vector of its own."""
        train = self.splits.train
        if self.word_vectors is None and len(train.words.values) <= MAX_TABLE_WORDS:
            return None
        return LowRankFitter(Lexicon(train, self.word_vectors), train, self.splits.validation)

    @cached_property
    def grower(self) -> Grower:
        """It tests structure only."""
        return self.grower_for(content=False)

    def grower_for(self, *, content: bool, features: Collection[str] | None = None) -> Grower:
        return Grower(
            self.splits.train,
            self.task,
            self.hidden,
            content=content,
            seed=self.seed,
            low_rank=self.low_rank,
            features=features,
        )

    def parse(self, chain: Sequence[Words]) -> Parsed:
        """An input and its edits. From a treebank, the first must be a stored sentence."""
        corpus = Corpus(chain).checked()
        if self.splits.train.corpus.word_features is None:
            return self.task.parse(corpus)
        for _, parsed in self.splits.items():
            if chain[0] in parsed.inputs:
                rows = [parsed.inputs.index(chain[0])] * len(chain)
                return parsed.like(parsed.corpus.edited(rows, chain))
        raise RoleRulesError(f"the run's treebank has no parse of {' '.join(chain[0])!r}")

    def fit(self, scheme: RoleScheme) -> Approximation:
        """The latest few are kept, so that their decoded outputs are too."""
        return self._fit(scheme)

    @cached_property
    def _fit(self) -> Callable[..., Approximation]:
        def fit(scheme: RoleScheme) -> Approximation:
            if self.low_rank is None:
                return Approximation.of(scheme, self.splits.train)
            return Approximation(
                scheme, self.low_rank.fit(*map(scheme.assign, self.low_rank.parts))
            )

        return lru_cache(maxsize=4)(fit)

    @cached_property
    def schemes(self) -> dict[str, RoleScheme]:
        """The hand-made ones."""
        schemes = hand_made(self.task.grammar.is_flat, self.hidden, self.splits.train.user_columns)
        if self.low_rank is not None:
            del schemes[WICKEL]  # Nearly every one of its roles would be too rare to fit.
        return schemes

    @cached_property
    def baselines(self) -> dict[str, Approximation]:
        """The hand-made schemes, less any with too many (filler, role) pairs to fit."""
        fitted = {}
        for name, scheme in self.schemes.items():
            try:
                fitted[name] = self.fit(scheme)
            except TooManyPairsError:
                continue
        return fitted

    def figures(self, approximation: Approximation, split: str, *, surgery: bool = True) -> Figures:
        parsed: Parsed = getattr(self.splits, split)
        predicted = approximation.encode(parsed)
        figures = Figures(
            roles=len({role for _, role in approximation.fit.pairs}),
            mse=mean_squared_error(parsed.encodings, predicted),
            r2=r_squared(parsed.encodings, predicted),
        )
        if self.benches is not None:
            bench: Bench = getattr(self.benches, split)
            figures.substitution = bench.substitution.share(approximation)
            figures.surgery = bench.typical_chain.share(approximation) if surgery else None
        return figures

    def merits(self, approximation: Approximation) -> dict[str, float]:
        """The validation figures by which a size is chosen: the causal ones, if there are any."""
        figures = self.figures(approximation, "validation")
        causal = {"substitution": figures.substitution, "surgery": figures.surgery}
        return {name: share for name, share in causal.items() if share is not None} or {
            "r2": figures.r2
        }
