"""Successive halving: give all candidates a few trials, drop the losers, give the rest more."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..support.arrays import Floats

TOLERANCE = 0.005  # A smaller difference in the mean loss is not worth a reader's attention.

Candidate = TypeVar("Candidate", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Loss:
    """A candidate's mean loss over some trials, from any source: a decoder, logits or a fit.

    `parts` [inputs] has what the trials of each input add to the mean. Trials on one input succeed
    together, so an input counts as one draw. `extra` is added to the mean, and has no such noise.
    """

    parts: Floats
    extra: float = 0.0

    @property
    def value(self) -> float:
        return float(self.parts.sum()) + self.extra

    def plus(self, charge: float) -> Loss:
        return Loss(self.parts, self.extra + charge)

    def clearly_exceeds(self, other: Loss, margin: float = TOLERANCE) -> bool:
        """Tell whether this is larger by both the margin and two standard errors of the gap."""
        gaps = self.parts - other.parts
        noise = math.sqrt(len(gaps)) * float(gaps.std(ddof=1)) if len(gaps) > 1 else 0.0
        return self.value - other.value > max(margin, 2 * noise)


@dataclass(frozen=True)
class Round(Generic[Candidate]):
    """One round: the best `keep` by `losses` go on, less any clearly behind by `margin`."""

    losses: Callable[[Sequence[Candidate]], Iterable[Loss]]
    keep: int
    margin: float = TOLERANCE


def halve(
    candidates: Sequence[Candidate],
    rounds: Sequence[Round[Candidate]],
    charge: Callable[[Candidate], float],
    group: Callable[[Candidate], Hashable],
) -> list[Candidate]:
    """Return the candidates that survive the rounds. `charge` gives each a penalty for its size.

    The best of each `group` always goes on. A round is skipped if at most `keep` are left.
    """
    for stage in rounds:
        if len(candidates) > stage.keep:
            rated = zip(candidates, stage.losses(candidates), strict=True)
            charged = {candidate: loss.plus(charge(candidate)) for candidate, loss in rated}
            ranked = sorted(charged, key=lambda candidate: charged[candidate].value)
            least = charged[ranked[0]]
            close = [c for c in ranked if not charged[c].clearly_exceeds(least, stage.margin)]
            best_of_group = {group(candidate): candidate for candidate in reversed(ranked)}
            candidates = list(dict.fromkeys([*close[: stage.keep], *best_of_group.values()]))
    return list(candidates)


def simplest_good(losses: Sequence[Loss]) -> int:
    """Return the index of the first loss not clearly above the least. Give the simplest first."""
    best = min(losses, key=lambda loss: loss.value)
    return next(index for index, loss in enumerate(losses) if not loss.clearly_exceeds(best))
