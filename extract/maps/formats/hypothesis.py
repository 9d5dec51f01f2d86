"""What `fit` gives for a user's formula."""

from pydantic import BaseModel

from ...stats.intervals import Estimate


class Scored(BaseModel):
    """What a formula of some `size` recovers, with its 95% interval."""

    formula: str
    english: str
    size: float
    recovered: float
    low: float
    high: float
    recovered_by_kind: dict[str, Estimate]


class Hypothesis(Scored):
    """A user's formula. `difference` is how much more it recovers than the map's `own`."""

    site: str
    test_edits: int
    on_unseen_numbers: Estimate | None  # If it has a curve.
    own: Scored | None
    difference: Estimate | None
