"""Replace a network's states: the one way, for the audit, `surgery` and the explorer."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..corpus.corpus import Words
from ..networks.checked import CheckedNetwork
from ..support.arrays import Floats, Ints
from ..syntax.parsed import Parsed
from ..tpr.approximation import Approximation


@dataclass(frozen=True, eq=False)
class Intervention:
    """Input `rows[i]` of `original` becomes input i of `edited`, at the network's site.

    Surgery takes the original's bindings out of its real states, and puts the edited input's in.
    Substitution keeps nothing of the real states: it puts in bindings alone.
    """

    original: Parsed
    rows: Ints
    edited: Parsed
    is_surgery: bool = True

    @classmethod
    def on_one(cls, original: Parsed, edited: Parsed) -> Intervention:
        """Surgery from one input to each of `edited`."""
        return cls(original, np.zeros(len(edited), dtype=np.int64), edited)

    def take(self, which: Ints) -> Intervention:
        return replace(self, rows=self.rows[which], edited=self.edited.take(which))

    def start(self, approximation: Approximation) -> Floats:
        """[edits, d]: what the bindings are added to. The real states, or else the fit's bias."""
        if self.is_surgery:
            return self.original.encodings[self.rows]
        return np.tile(approximation.bindings.bias.astype(np.float32), (len(self.rows), 1))

    def states(self, approximation: Approximation) -> Floats:
        """[edits, d]: the states to put in place."""
        states = approximation.encode(self.edited)
        if self.is_surgery:
            states += approximation.residual(self.original)[self.rows]
        return states

    def outputs(self, network: CheckedNetwork, states: Floats) -> list[Words]:
        """What the network gives with these states in place."""
        return network.decode(states, self.edited.inputs)
