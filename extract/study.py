"""What every stage works on: a task, its parsed splits with their encodings, and the network."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

from pydantic import BaseModel

from .audit.bench import Bench, Oracle
from .corpus.corpus import Words
from .corpus.splits import Splits
from .networks.probe import Probe
from .syntax.parsed import Parsed
from .tasks.task import Task
from .tpr.fit import Approximation, TooManyPairsError, mean_squared_error, r_squared
from .tpr.schemes import RoleScheme, hand_made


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

    @cached_property
    def benches(self) -> Splits[Bench] | None:
        """None if nothing can be decoded."""
        if self.network is None or not self.network.can_decode:
            return None
        known: dict[Words, Words] = {}
        for _, parsed in self.splits.items():
            known.update(zip(parsed.inputs, parsed.corpus.outputs or (), strict=False))
        oracle = Oracle(self.network, self.task, known)
        return self.splits.map(lambda parsed: Bench(parsed, self.splits.train, oracle, self.seed))

    def fit(self, scheme: RoleScheme) -> Approximation:
        """The latest few are kept, so that their decoded outputs are too."""
        return self._fit(scheme)

    @cached_property
    def _fit(self) -> Callable[..., Approximation]:
        return lru_cache(maxsize=4)(partial(Approximation.of, train=self.splits.train))

    @cached_property
    def baselines(self) -> dict[str, Approximation]:
        """The hand-made schemes, less any with too many (filler, role) pairs to fit."""
        fitted = {}
        for name, scheme in hand_made(self.task.grammar.is_flat, self.hidden).items():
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
