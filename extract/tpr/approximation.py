"""A role scheme with its bindings: an encoder for any input."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..support.arrays import Bools, Floats
from ..syntax.parsed import Parsed
from .counts import pair_counts
from .fit import AssignedStates, Bindings, Fitter, r_squared
from .schemes import RoleScheme


@dataclass(eq=False)
class Approximation:
    scheme: RoleScheme
    bindings: Bindings
    _residual: tuple[Parsed, Floats] | None = field(default=None, init=False, repr=False)

    @classmethod
    def of(
        cls, scheme: RoleScheme, fitter: Fitter[Bindings], train: Parsed, validation: Parsed
    ) -> Approximation:
        assigned = AssignedStates(train, scheme), AssignedStates(validation, scheme)
        return cls(scheme, fitter.fit(*assigned))

    @property
    def role_count(self) -> int:
        return len({role for _, role in self.bindings.pairs})

    def encode(self, parsed: Parsed) -> Floats:
        return self.bindings.predict(parsed, self.scheme.assign(parsed))

    def r_squared(self, parsed: Parsed) -> float:
        return r_squared(parsed.encodings, self.encode(parsed))

    def residual(self, parsed: Parsed) -> Floats:
        """What the bindings leave of the real encodings. Many edits in a row ask for the same."""
        if self._residual is None or self._residual[0] is not parsed:
            self._residual = parsed, parsed.encodings - self.encode(parsed)
        return self._residual[1]

    def has_unseen(self, parsed: Parsed) -> Bools:
        """For each input, whether it holds a pair that training never showed."""
        pairs, counts = pair_counts(parsed, self.scheme.assign(parsed))
        unseen: Bools = counts @ np.array([not self.bindings.knows(pair) for pair in pairs]) > 0
        return unseen
