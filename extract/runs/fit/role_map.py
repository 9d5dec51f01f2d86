"""Which fillers each role takes, and which roles are alike."""

from __future__ import annotations

from collections import Counter
from itertools import combinations_with_replacement

import numpy as np
from pydantic import BaseModel

from ...support.arrays import Floats, Ints
from ..features.parsed import Parsed
from .counts import pairs_of
from .fit import Fit

_FILLERS = 30  # How many of the commonest fillers are kept, so that the stored map stays small.
_ROLES = 48  # The same for roles.
_DRAWN = 14  # A figure with more labels on a side cannot be read.


class RoleMap(BaseModel):
    """The `counts` [roles, fillers] and `similarity` [roles, roles] of the commonest of each."""

    roles: list[str]
    fillers: list[str]
    counts: list[list[int]]
    similarity: list[list[float | None]]
    totals: list[int]  # Each filler's uses in all roles, shown or not.

    @property
    def shares(self) -> Floats:
        """Each role's share of a filler's uses [roles, fillers], or NaN where it has none."""
        counts = np.array(self.counts, dtype=float)
        return np.where(counts > 0, counts, np.nan) / np.maximum(1, self.totals)

    def commonest(self) -> RoleMap:
        """Keep only as many roles and fillers as a figure can show."""
        counts = np.array(self.counts)
        roles = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_DRAWN])
        fillers = np.sort(np.argsort(-counts[roles].sum(axis=0), kind="stable")[:_DRAWN])
        return RoleMap(
            roles=[self.roles[n] for n in roles],
            fillers=[self.fillers[n] for n in fillers],
            counts=counts[np.ix_(roles, fillers)].tolist(),
            similarity=[[self.similarity[a][b] for b in roles] for a in roles],
            totals=[self.totals[n] for n in fillers],
        )


def role_map(fit: Fit, train: Parsed) -> RoleMap:
    """Count the commonest fillers in the commonest roles, and compare those roles' vectors."""
    class_of = train.grammar.class_of
    pairs, numbers = pairs_of(train, fit.scheme.assign(train))
    uses = dict(zip(pairs, np.bincount(numbers).tolist(), strict=True))
    commonest = np.argsort(-np.bincount(train.words.codes), kind="stable")[:_FILLERS]
    fillers = [str(train.words.values[code]) for code in commonest]
    fillers.sort(key=lambda word: (class_of(word), word))
    by_filler: Counter[str] = Counter()
    by_role: Counter[str] = Counter()
    for (filler, role), count in uses.items():
        by_filler[filler] += count
        by_role[role] += count
    roles = sorted(dict(by_role.most_common(_ROLES)), key=lambda role: (len(role), role))
    counts = np.array([[uses.get((filler, role), 0) for filler in fillers] for role in roles])
    shown = [(filler, role) for role in roles for filler in fillers if (filler, role) in uses]
    table = fit.bindings.vectors(shown)
    rows = np.full(counts.shape, -1)  # Each pair's row in `table`.
    rows[counts > 0] = np.arange(len(shown))
    return RoleMap(
        roles=roles,
        fillers=fillers,
        counts=counts.tolist(),
        similarity=_similarity(table, rows, [class_of(filler) for filler in fillers]),
        totals=[by_filler[filler] for filler in fillers],
    )


def _similarity(table: Floats, rows: Ints, filler_classes: list[str]) -> list[list[float | None]]:
    """Give, for each two roles, the cosine between what the same swaps of words do in them.

    `rows` [roles, fillers] has each pair's row in `table` [pairs, d], or -1. Only swaps within a
    class are compared, because a fit fixes a pair's own vector only up to terms that cancel in
    every input. Roles that share no two words of a class get None.
    """
    classes = np.array(filler_classes)
    similarity: list[list[float | None]] = [[None] * len(rows) for _ in rows]
    for a, b in combinations_with_replacement(range(len(rows)), 2):
        shared = (rows[a] >= 0) & (rows[b] >= 0)
        products = np.zeros((2, 2))
        for name in np.unique(classes[shared]):
            vectors = table[rows[[a, b]][:, shared & (classes == name)]]  # [2, words, d]
            contrasts = (vectors - vectors.mean(axis=1, keepdims=True)).reshape(2, -1)
            products += contrasts @ contrasts.T
        if norm := np.sqrt(products[0, 0] * products[1, 1]):
            similarity[a][b] = similarity[b][a] = round(float(products[0, 1] / norm), 3)
    return similarity
