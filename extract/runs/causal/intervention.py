"""Build the states that replace a network's own, for the audit, `surgery` and the explorer."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from ...data.corpus import Words
from ...support.arrays import Floats, Ints
from ...support.errors import RoleRulesError
from ..features.parsed import Parsed
from ..fit.fit import Fit
from ..fit.unknown import Unknown, UnknownError


@dataclass(frozen=True, eq=False)
class Intervention:
    """Input `inputs[i]` of `original` becomes input i of `edited`, at the network's site.

    Surgery takes the original's bindings out of its real states, and puts the edited input's in.
    Substitution keeps nothing of the real states: it puts in bindings alone.
    Where an input has many states, the edited input must have them in the same places.
    """

    original: Parsed
    inputs: Ints
    edited: Parsed
    is_surgery: bool = True

    @classmethod
    def on_one(cls, original: Parsed, edited: Parsed) -> Intervention:
        """Make the surgery from one input to each of `edited`."""
        if hosting := original.task.hosting:
            before = hosting.layout(original.inputs[0])
            for words in edited.inputs:
                after = hosting.layout(words)
                if after != before:
                    raise RoleRulesError(
                        "surgery edits each state in its place, but the words of "
                        f"{' '.join(words)!r} have {list(after.pieces)} states, and those of the "
                        f"first input {list(before.pieces)}"
                    )
        return cls(original, np.zeros(len(edited), dtype=np.int64), edited)

    def take(self, which: Ints) -> Intervention:
        return replace(self, inputs=self.inputs[which], edited=self.edited.take(which))

    @property
    def originals(self) -> list[Words]:
        return [self.original.inputs[number] for number in self.inputs.tolist()]

    @property
    def real(self) -> Floats:
        """The originals' real states [states, d], edit by edit."""
        return self.original.encodings[self.original.corpus.state_rows(self.inputs)]

    def start(self, fit: Fit) -> Floats:
        """Return what the bindings are added to [states, d]: the real states, or the fit's bias."""
        return self.real if self.is_surgery else fit.bindings.biases(self.edited)

    def states(self, fit: Fit) -> Floats:
        """Return the states [states, d] that the fit puts in place of the real ones."""
        states = fit.encode(self.edited)
        if self.is_surgery:
            states += fit.residual(self.original)[self.original.corpus.state_rows(self.inputs)]
        return states

    def unknown(self, fit: Fit) -> dict[int, Unknown]:
        """Return, by the number of the edit, a binding that it needs but the fit has no vector for.

        Surgery needs none for a binding that it leaves in place.
        """
        after = fit.unknown(self.edited)
        before = fit.unknown(self.original) if self.is_surgery else {}
        if before:  # Renumber from the original's states to the edited inputs' states.
            sources = self.original.corpus.state_rows(self.inputs).tolist()
            before = {state: before[old] for state, old in enumerate(sources) if old in before}
        lacking: dict[int, Unknown] = {}
        for state in sorted(before.keys() | after.keys()):
            old, new = Counter(before.get(state, ())), Counter(after.get(state, ()))
            if moved := (new - old) + (old - new):
                lacking.setdefault(int(self.edited.input_of_state[state]), next(iter(moved)))
        return lacking

    def require_known(self, fit: Fit) -> None:
        """Raise for the first edit that needs a vector which the fit lacks."""
        for number, unknown in self.unknown(fit).items():
            raise UnknownError(self.edited.inputs[number], unknown)
