"""What a scheme's fit shows: roles, only words that interact, or nothing."""

from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel

from ...stats.intervals import Estimate, error_removed
from ...support.wording import counted, percent
from ..features.parsed import Parsed
from ..fit.scheme_fitter import SchemeFitter
from ..schemes.hand_made import BAG
from ..schemes.scheme import RoleScheme
from .order import OrderTest, error_floor

# A scheme must explain more than this share of the difference that order makes. On real text, it
# can explain this much with no order stored, because the order is a clue to which words occur.
LITTLE = 0.05

Standing = Literal["roles", "blind to order", "untested", "no order", "no gain"]
OrderTester = Callable[..., OrderTest]  # It takes a scheme and a split.


class Evidence(BaseModel):
    """What a fit shows, with the shares of the mean's and a bag's error that the scheme removes."""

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
        """The reason for the standing, as a clause that calls the scheme "it"."""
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
        low = order.explained.low
        value = order.explained.value
        high = order.explained.high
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


def weigh(
    scheme: RoleScheme,
    split: Parsed,
    fits: SchemeFitter,
    test_order: OrderTester,
    *,
    helps_decoder: bool,
) -> Evidence:
    """Compare the scheme with the mean and a bag of words on a split, and then test order.

    Pass `helps_decoder` if a decoder clearly does better with the scheme than with a bag of words.
    That says more than R², as a decoder may read only a small part of an encoding. Reorderings then
    need only differ in the predicted direction.
    """
    error = split.distances(fits.fit(scheme).encode(split)) + error_floor(split)
    bag_error = split.distances(fits.baselines[BAG].encode(split)) + error_floor(split)
    over_mean = error_removed(error, split.spread)
    over_bag = error_removed(error, bag_error)
    evidence = Evidence(standing="untested", over_mean=over_mean, over_bag=over_bag)
    if over_mean is None or over_bag is None:
        return evidence
    if not helps_decoder and min(over_mean.low, over_bag.low) <= 0:
        return evidence.model_copy(update={"standing": "no gain"})
    order = evidence.order = test_order(scheme, split)
    if not order.is_predicted:
        evidence.standing = "blind to order"
    elif order.is_absent:
        evidence.standing = "no order"
    elif order.explained is not None:
        holds = order.is_aligned if helps_decoder else order.explained.low > LITTLE
        evidence.standing = "roles" if holds else "no order"
    return evidence
