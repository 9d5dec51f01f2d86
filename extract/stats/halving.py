"""Successive halving: give all candidates a few trials, drop the losers, give the rest more."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..support.arrays import Floats

TOLERANCE = 0.005  # A smaller difference in the mean loss is not worth a reader's attention.

C = TypeVar("C", bound=Hashable)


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
        """By the margin, and by two standard errors of the difference on the same trials."""
        gaps = self.parts - other.parts
        noise = math.sqrt(len(gaps)) * float(gaps.std(ddof=1)) if len(gaps) > 1 else 0.0
        return self.value - other.value > max(margin, 2 * noise)


@dataclass(frozen=True)
class Round(Generic[C]):
    """Up to `keep` candidates go on, less any that is clearly behind by `margin`."""

    losses: Callable[[Sequence[C]], Iterable[Loss]]
    keep: int
    margin: float = TOLERANCE


def halve(
    candidates: Sequence[C],
    rounds: Sequence[Round[C]],
    charge: Callable[[C], float],
    group: Callable[[C], Hashable],
) -> list[C]:
    """Those that survive the rounds. `charge` is what a candidate's size adds to its loss.

    The best of each `group` always goes on. A round that need drop none is skipped.
    """
    for each in rounds:
        if len(candidates) > each.keep:
            rated = zip(candidates, each.losses(candidates), strict=True)
            net = {candidate: loss.plus(charge(candidate)) for candidate, loss in rated}
            order = sorted(net, key=lambda candidate: net[candidate].value)
            close = [c for c in order if not net[c].clearly_exceeds(net[order[0]], each.margin)]
            leaders = {group(candidate): candidate for candidate in reversed(order)}
            candidates = list(dict.fromkeys([*close[: each.keep], *leaders.values()]))
    return list(candidates)


def simplest_good(losses: Sequence[Loss]) -> int:
    """The place of the first that is not clearly worse than the best."""
    best = min(losses, key=lambda loss: loss.value)
    return next(n for n, loss in enumerate(losses) if not loss.clearly_exceeds(best))
