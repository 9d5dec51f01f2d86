"""Predict the vector of a (filler, role) pair that training never showed, from those that it did.

Exported programs carry a copy, so this needs only NumPy.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_NEIGHBOURS = 32  # The most fillers and roles that one prediction draws on. More take longer.
_DAMPING = 1e-4  # More would quieten the noise in nearly dependent vectors, and bias the weights.


class Completion:
    """A `table` [pairs, d] of the vectors of `pairs`, which predicts those of other pairs.

    If a vector is W (f ⊗ r), a filler that is a mixture of others in some roles is that mixture in
    every role, and likewise for roles. Either fact gives the missing vector exactly, and each
    corrects what the other misses. Only differences between words of one class are used, since a
    fit fixes the rest only up to terms that cancel in every input.
    """

    def __init__(
        self, pairs: Sequence[Sequence[str]], table: Any, class_of: Callable[[str], str]
    ) -> None:
        self.fillers = {name: n for n, name in enumerate(dict.fromkeys(f for f, _ in pairs))}
        self.roles = {name: n for n, name in enumerate(dict.fromkeys(r for _, r in pairs))}
        self.table = table
        self.classes = np.array([class_of(filler) for filler in self.fillers])
        # The table's row for filler number f in role number r, or -1.
        self.rows = np.full((len(self.fillers), len(self.roles)), -1, np.int32)
        for row, (filler, role) in enumerate(pairs):
            self.rows[self.fillers[filler], self.roles[role]] = row
        self._predicted: dict[tuple[int, int], Any] = {}

    def has(self, filler: str, role: str) -> bool:
        return bool(self.rows[self.fillers[filler], self.roles[role]] >= 0)

    def vector(self, filler: str, role: str) -> Any:
        """Return the vector [d] of a filler and a role that training each showed."""
        f, r = self.fillers[filler], self.roles[role]
        if self.rows[f, r] >= 0:
            return self.table[self.rows[f, r]]
        if (f, r) not in self._predicted:
            self._predicted[f, r] = self._predict(f, r).astype(np.float32)
        return self._predicted[f, r]

    def _predict(self, f: int, r: int) -> Any:
        """Predict a pair from fillers seen in r and roles seen with f, each seen with each.

        More roles leave fewer such fillers, so it tries each choice, and keeps the surest.
        """
        fillers = np.flatnonzero(self.rows[:, r] >= 0)
        roles = np.flatnonzero(self.rows[f] >= 0)
        is_peer = self.classes[fillers] == self.classes[f]
        if not is_peer.any():
            is_peer[:] = True
        seen = self.rows[np.ix_(fillers, roles)] >= 0
        rows = np.lexsort((-seen.sum(axis=1), ~is_peer))[:_NEIGHBOURS]
        columns = np.flatnonzero(seen[rows[0]])  # So the best peer always stays.
        if not len(columns):
            return self.table[self.rows[fillers[is_peer], r]].mean(axis=0)
        columns = columns[np.argsort(-seen[:, columns].sum(axis=0), kind="stable")[:_NEIGHBOURS]]
        leading_seen = np.cumprod(seen[np.ix_(rows, columns)], axis=1).sum(axis=1)
        guesses = []
        for count in np.unique(leading_seen[leading_seen > 0]):
            kept = rows[leading_seen >= count]
            guesses.append(self._guess(f, r, fillers[kept], is_peer[kept], roles[columns[:count]]))
        vector, _ = min(guesses, key=lambda vector_and_error: vector_and_error[1])
        return vector

    def _guess(self, f: int, r: int, fillers: Any, is_peer: Any, roles: Any) -> tuple[Any, float]:
        """Return a vector [d] and its expected squared error. Peers are fillers of f's class."""
        of_f = self.table[self.rows[f, roles]].astype(float)  # [roles, d]
        in_r = self.table[self.rows[fillers, r]].astype(float)  # [fillers, d]
        block = self.table[self.rows[np.ix_(fillers, roles)]].astype(float)  # [fillers, roles, d]
        mean = block[is_peer].mean(axis=0)
        peer_weights, residual, peer_error = _mixture(block[is_peer] - mean, of_f - mean, of_f.size)
        guess = peer_weights @ in_r[is_peer]
        classes = self.classes[fillers]
        for name in set(classes):
            for vectors in (block, in_r):
                vectors[classes == name] -= vectors[classes == name].mean(axis=0)
        freedom = (len(fillers) - len(set(classes))) * of_f.shape[1]
        role_weights, _, role_error = _mixture(block.swapaxes(0, 1), in_r, freedom)
        unexplained = role_error * freedom / np.square(in_r).sum() if in_r.any() else 1.0
        return guess + role_weights @ residual, peer_error * unexplained


def _mixture(parts: Any, whole: Any, freedom: int) -> tuple[Any, Any, float]:
    """Return the weights [n] with which `parts` [n, …] come closest to `whole`, and the residual.

    Last comes the mean squared error to expect elsewhere, given `whole`'s degrees of `freedom`.
    """
    flat = parts.reshape(len(parts), -1)
    gram = flat @ flat.T
    even = np.full(len(flat), 1 / len(flat))  # In doubt, all parts count alike.
    damping = _DAMPING * np.trace(gram) / len(gram) or 1.0
    cross = flat @ whole.ravel() + damping * even
    weights = np.linalg.solve(gram + damping * np.eye(len(gram)), cross)
    residual = whole - np.tensordot(weights, parts, 1)
    return weights, residual, np.square(residual).sum() * freedom / max(1, freedom - len(flat)) ** 2
