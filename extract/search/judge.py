"""What the search for a formula is handed: a way to score role schemes on validation data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeVar

from ..data.corpus import Assignment
from ..features.parsed import Parsed
from ..fit.fit import Bindings
from ..schemes.scheme import RoleScheme

EXACT_R2 = 0.999  # A better fit leaves nothing to explain.

S = TypeVar("S", bound=RoleScheme)


class Rating(NamedTuple):
    """`value` sums up the criteria, as a share. A gain below `slack` is too small to count."""

    criteria: dict[str, float]
    value: float
    slack: float
    r2: float


class Judge(Protocol):
    """`sample` has some training inputs. No scheme can rate much above `ceiling`.

    `charge` is what a doubling of the (filler, role) pairs must add to a rating's value, and
    `shortlist` the number of schemes that are worth a full rating at each step. Within a budget,
    only `decoded` schemes get a rough one, and a rating may raise `BudgetSpentError`.
    Without one, `screened` may limit their number too.
    """

    sample: Parsed
    ceiling: float
    charge: float
    shortlist: int
    tries_sums: bool
    decoded: int | None
    screened: int | None

    def has_room(self, roles: Assignment, /) -> bool:
        """Whether these roles of `sample` are few enough to fit."""

    def rate_roughly(self, schemes: Sequence[S], before: RoleScheme, /) -> dict[S, Rating]:
        """Of schemes that each add something to `before`. It may leave out unpromising ones."""

    def rate(self, scheme: RoleScheme, /) -> Rating: ...

    def r_squared(self, scheme: RoleScheme, /) -> float: ...

    def bindings(self, scheme: RoleScheme, /) -> Bindings: ...

    def holds_on_rare(self, before: RoleScheme, after: RoleScheme, feature: str, /) -> bool:
        """Whether `after` does as well on each rare shape of input, and each value of a feature."""
