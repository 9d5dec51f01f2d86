"""Predict the vector of a (filler, role) pair that training never showed, from those that it did.

Exported programs carry a copy, so this needs only NumPy.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_NEIGHBOURS = 32  # The most fillers and roles that one prediction draws on. More take longer.

_DAMPING = 1e-4  # Against the noise in nearly dependent vectors.


class Completion:
    """`table` [pairs, d] has the vectors of `pairs`.

    If a vector is W (f ⊗ r), a filler that is a mixture of others in some roles is that mixture in
    every role, and likewise for roles. Either fact gives the missing vector exactly, and each
    corrects what the other misses. Only differences between words of one class are used, since a
    fit fixes the rest only up to terms that cancel in every input.
    """

    def __init__(
        self, pairs: Sequence[Sequence[str]], table: Any, class_of: Callable[[str], str]
    ) -> None:
        self.fillers, self.roles = (
            {name: n for n, name in enumerate(dict.fromkeys(pair[side] for pair in pairs))}
            for side in (0, 1)
        )
        self.table, self.classes = table, np.array([*map(class_of, self.fillers)])
        self.rows = np.full((len(self.fillers), len(self.roles)), -1, np.int32)
        for row, (filler, role) in enumerate(pairs):
            self.rows[self.fillers[filler], self.roles[role]] = row
        self._predicted: dict[tuple[int, int], Any] = {}

    def has(self, filler: str, role: str) -> bool:
        return bool(self.rows[self.fillers[filler], self.roles[role]] >= 0)

    def vector(self, filler: str, role: str) -> Any:
        """[d], for a filler and a role that training each showed."""
        f, r = self.fillers[filler], self.roles[role]
        if self.rows[f, r] >= 0:
            return self.table[self.rows[f, r]]
        if (f, r) not in self._predicted:
            self._predicted[f, r] = self._predict(f, r).astype(np.float32)
        return self._predicted[f, r]

    def _predict(self, f: int, r: int) -> Any:
        """It needs fillers seen in r and roles seen with f, such that each was seen with each.

        More roles leave fewer such fillers, so it tries each choice, and keeps the surest.
        """
        fillers, roles = np.flatnonzero(self.rows[:, r] >= 0), np.flatnonzero(self.rows[f] >= 0)
        is_peer = self.classes[fillers] == self.classes[f]
        is_peer |= not is_peer.any()
        seen = self.rows[np.ix_(fillers, roles)] >= 0
        rows = np.lexsort((-seen.sum(axis=1), ~is_peer))[:_NEIGHBOURS]
        columns = np.flatnonzero(seen[rows[0]])  # So the best peer always stays.
        if not len(columns):
            return self.table[self.rows[fillers[is_peer], r]].mean(axis=0)
        columns = columns[np.argsort(-seen[:, columns].sum(axis=0), kind="stable")[:_NEIGHBOURS]]
        runs = np.cumprod(seen[np.ix_(rows, columns)], axis=1).sum(axis=1)
        guesses = (
            self._guess(f, r, fillers[kept], is_peer[kept], roles[columns[:count]])
            for count in np.unique(runs[runs > 0])
            for kept in [rows[runs >= count]]
        )
        return min(guesses, key=lambda guess: guess[1])[0]

    def _guess(self, f: int, r: int, fillers: Any, is_peer: Any, roles: Any) -> tuple[Any, float]:
        """The vector, and an estimate of its squared error. Peers are fillers of f's class."""
        own = self.table[self.rows[f, roles]].astype(float)  # [roles, d]
        wanted = self.table[self.rows[fillers, r]].astype(float)  # [fillers, d]
        block = self.table[self.rows[np.ix_(fillers, roles)]].astype(float)  # [fillers, roles, d]
        mean = block[is_peer].mean(axis=0)
        of_peers, rest, error = _mixture(block[is_peer] - mean, own - mean, own.size)
        guess = of_peers @ wanted[is_peer]
        classes = self.classes[fillers]
        for name in set(classes):
            for vectors in (block, wanted):
                vectors[classes == name] -= vectors[classes == name].mean(axis=0)
        numbers = (len(fillers) - len(set(classes))) * own.shape[1]
        of_roles, _, left = _mixture(block.swapaxes(0, 1), wanted, numbers)
        share = left * numbers / np.square(wanted).sum() if wanted.any() else 1.0
        return guess + of_roles @ rest, error * share


def _mixture(parts: Any, whole: Any, numbers: int) -> tuple[Any, Any, float]:
    """The weights [n] with which `parts` [n, …] come closest to `whole`, and what they leave.

    Last comes the mean squared error to expect elsewhere, given so many independent `numbers`.
    """
    flat = parts.reshape(len(parts), -1)
    gram, even = flat @ flat.T, np.full(len(flat), 1 / len(flat))  # In doubt, all count alike.
    damping = _DAMPING * np.trace(gram) / len(gram) or 1.0
    cross = flat @ whole.ravel() + damping * even
    weights = np.linalg.solve(gram + damping * np.eye(len(gram)), cross)
    rest = whole - np.tensordot(weights, parts, 1)
    return weights, rest, np.square(rest).sum() * numbers / max(1, numbers - len(flat)) ** 2
