"""A role scheme with its bindings: an encoder for any input."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from ...support.arrays import Bools, Floats
from ...support.threads import in_threads
from ..features.parsed import Parsed
from ..schemes.scheme import RoleScheme
from .bindings import AssignedStates, Bindings, Fitter, r_squared
from .counts import pair_counts
from .unknown import Unknown, unknown_bindings

_SIDE_BY_SIDE = 5_000_000  # If the states have more numbers, fit one at a time, to save memory.


@dataclass(eq=False)
class Fit:
    """A role scheme with its fitted vectors. Fits with the same `key` share decoded outputs."""

    scheme: RoleScheme
    bindings: Bindings
    key: object = field(default_factory=object)
    _residual: tuple[Parsed, Floats] | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        # Two assignments are kept: an edit needs the roles before it and after it.
        self.roles = lru_cache(2)(self.scheme.assign)

    @classmethod
    def of(cls, scheme: RoleScheme, fitter: Fitter, train: Parsed, validation: Parsed) -> Fit:
        bindings = fitter.fit(AssignedStates(train, scheme), AssignedStates(validation, scheme))
        return cls(scheme, bindings)

    @classmethod
    def of_each(
        cls, schemes: Iterable[RoleScheme], fitter: Fitter, train: Parsed, validation: Parsed
    ) -> Iterator[Fit]:
        """Fit each scheme, on all free cores."""

        def assigned(scheme: RoleScheme) -> list[AssignedStates]:
            splits = [AssignedStates(train, scheme), AssignedStates(validation, scheme)]
            for split in splits:  # Cache the roles in this thread, as that may run a user's code.
                split.assignment  # noqa: B018
            return splits

        def fitted(splits: list[AssignedStates]) -> Fit:
            return cls(splits[0].scheme, fitter.fit(*splits))

        mapper = in_threads if train.encodings.size <= _SIDE_BY_SIDE else map
        return mapper(fitted, map(assigned, schemes))

    @property
    def role_count(self) -> int:
        return len({role for _, role in self.bindings.pairs})

    def encode(self, parsed: Parsed) -> Floats:
        return self.bindings.predict(parsed, self.roles(parsed))

    def unknown(self, parsed: Parsed) -> dict[int, list[Unknown]]:
        return unknown_bindings(self.bindings, parsed, self.roles(parsed))

    def r_squared(self, parsed: Parsed) -> float:
        return r_squared(parsed, self.encode(parsed))

    def residual(self, parsed: Parsed) -> Floats:
        """Return the real states less the predicted ones [states, d]. The last result is kept."""
        if self._residual is None or self._residual[0] is not parsed:
            self._residual = parsed, parsed.encodings - self.encode(parsed)
        return self._residual[1]

    def has_unseen(self, parsed: Parsed) -> Bools:
        """Tell for each input whether it holds a pair that training never showed."""
        pairs, counts = pair_counts(parsed, self.roles(parsed))
        is_new = np.array([not self.bindings.knows(pair) for pair in pairs])
        return parsed.by_input(counts @ is_new) > 0
