"""What a scheme's fit shows: roles, only words that interact, or nothing."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Literal

from pydantic import BaseModel

from ...networks.checked import CheckedNetwork
from ...stats.intervals import Estimate, error_removed
from ...support.wording import counted, percent
from ..features.parsed import Parsed
from ..fit.approximator import Approximator
from ..schemes.hand_made import BAG
from ..schemes.scheme import RoleScheme
from .order import OrderTest, error_floor, order_test

# Of the difference that order makes. A scheme that explains less does not describe it, and on real
# text, so little can come from the order's being a clue to the words.
LITTLE = 0.05

Standing = Literal["roles", "blind to order", "untested", "no order", "no gain"]


class Evidence(BaseModel):
    """The gains are the shares of the mean's and the bag's error that the scheme removes."""

    standing: Standing
    over_mean: Estimate | None = None
    over_bag: Estimate | None = None
    order: OrderTest | None = None

    @property
    def is_refuted(self) -> bool:
        return self.standing in ("no order", "no gain")

    @property
    def is_undecided(self) -> bool:
        """Whether more inputs could yet show that it explains more than a little of order."""
        explained = self.order.explained if self.order else None
        return self.standing == "no order" and explained is not None and explained.high > LITTLE

    @property
    def reason(self) -> str:
        """A clause on the scheme, which it calls "it"."""
        order = self.order
        if self.standing == "no gain":
            beats_mean = self.over_mean is not None and self.over_mean.low > 0
            rival = "a bag of words" if beats_mean else "their mean"
            return f"it does not predict the encodings clearly better than {rival}"
        if order and order.is_absent:
            return "inputs with the same words in another order have the same encoding"
        if self.standing == "blind to order":
            return "it predicts the same encoding for the same words in another order"
        if order is None or order.explained is None:
            return order.obstacle if order and order.obstacle else "there are too few inputs"
        low, value, high = order.explained.low, order.explained.value, order.explained.high
        share = f"{percent(value)} [{percent(low)}, {percent(high)}]" if value > 0 else "none"
        if order.by == "sorting":
            return (
                "few inputs have the same words in another order, so it was also fitted to sorted "
                f"words, and the true order removes {share} of the error that is left then"
            )
        return (
            f"it explains {share} of the difference between inputs with the same words in another "
            f"order ({counted(order.inputs, 'pair')})"
        )


class Weighing:
    """It keeps each test of order, which the search, the finding and the audit all ask for."""

    def __init__(self, approximator: Approximator, network: CheckedNetwork | None) -> None:
        self._approximator = approximator
        test = partial(order_test, approximator=approximator, network=network)
        self._order_test: Callable[..., OrderTest] = cache(test)

    def weigh(self, scheme: RoleScheme, split: Parsed, *, steers: bool) -> Evidence:
        """`steers` if a decoder clearly does better with the scheme than with a bag of words.

        That says more than R², as a decoder may read only a small part of an encoding. Reorderings
        then need only differ in the predicted direction.
        """
        fits = self._approximator.fit(scheme), self._approximator.baselines[BAG]
        own, bag = (split.distances(fit.encode(split)) + error_floor(split) for fit in fits)
        gains = error_removed(own, split.spread), error_removed(own, bag)
        found = Evidence(standing="untested", over_mean=gains[0], over_bag=gains[1])
        if gains[0] is None or gains[1] is None:
            return found
        if not steers and min(gains[0].low, gains[1].low) <= 0:
            return found.model_copy(update={"standing": "no gain"})
        order = found.order = self._order_test(scheme, split)
        if not order.is_predicted:
            found.standing = "blind to order"
        elif order.is_absent:
            found.standing = "no order"
        elif order.explained is not None:
            holds = order.is_aligned if steers else order.explained.low > LITTLE
            found.standing = "roles" if holds else "no order"
        return found
