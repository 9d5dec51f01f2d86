"""Fit a site's formula to its states, and work out what it adds for an edit.

The prompts come in families that differ only in the words under study. Each family's mean is taken
from its states first, so whatever else a site holds adds no noise to the fit.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from ...stats.ridge import Ridge
from ...support.arrays import Floats, Ints
from ..prompts.prompt import Pair, Prompt
from ..roles.terms import Binding, Term

Column = tuple[str | None, str | None]  # A word and a role. None stands for any.
Sparse = Any  # A `csr_array`. A prompt has a few of the words, of which there may be thousands.
_CACHED_TERMS = 64


def _columns(binding: Binding) -> list[Column]:
    """A pair adds its own vector to its role's and its word's, so a rare one leans on those."""
    word, role = binding
    return [*dict.fromkeys([(None, role), *[(word, None)] * bool(role and word), (word, role)])]


@dataclass(frozen=True, eq=False)
class TermColumns:
    term: Term
    position: str
    columns: Sequence[Column]

    @classmethod
    def seen(cls, term: Term, position: str, prompts: Sequence[Prompt]) -> TermColumns:
        met = dict.fromkeys(binding for p in prompts for binding in term.bindings(p, position))
        return cls(term, position, [*dict.fromkeys(c for each in met for c in _columns(each))])

    @cached_property
    def numbers(self) -> dict[Column, int]:
        return {column: n for n, column in enumerate(self.columns)}

    def of_bindings(self, rows: Sequence[Sequence[Binding]]) -> Sparse:
        """[rows, columns]"""
        numbers: list[int] = []
        ends = [0]
        for bindings in rows:
            columns = (column for binding in bindings for column in _columns(binding))
            numbers += [self.numbers[column] for column in columns if column in self.numbers]
            ends.append(len(numbers))
        ones = np.ones(len(numbers))
        return sparse.csr_array((ones, numbers, ends), shape=(len(rows), len(self.columns)))

    def of(self, prompts: Sequence[Prompt]) -> Sparse:
        return self.of_bindings([self.term.bindings(prompt, self.position) for prompt in prompts])

    def changed(self, pair: Pair) -> set[Binding]:
        """The bindings that differ between a prompt and its edit."""
        one, other = (Counter(self.term.bindings(prompt, self.position)) for prompt in pair)
        return set((one - other) + (other - one))

    def of_edits(self, pairs: Sequence[Pair]) -> Floats:
        after = self.of([edited for _, edited in pairs])
        return np.asarray((after - self.of([prompt for prompt, _ in pairs])).toarray())


@dataclass(frozen=True, eq=False)
class SiteFit:
    """`weights` [columns, width] has the columns of each of the `parts` in turn."""

    parts: Sequence[TermColumns]
    weights: Floats
    bias: Floats

    def change(self, pairs: Sequence[Pair]) -> Floats:
        rows = np.hstack([part.of_edits(pairs) for part in self.parts]).astype(np.float32)
        return np.asarray(rows @ self.weights)

    def vectors(self, number: int, bindings: Sequence[Binding]) -> Floats:
        """[bindings, width], in one of the terms."""
        start = sum(len(part.columns) for part in self.parts[:number])
        rows = self.parts[number].of_bindings([[binding] for binding in bindings])
        return np.asarray(rows @ self.weights[start : start + rows.shape[1]], np.float32)

    def bindings(self, number: int) -> list[Binding]:
        """Those that the fit has seen."""
        part = self.parts[number]
        has_words = bool(part.term.slots)
        return [(w, r) for w, r in part.columns if r is not None and (w is not None) == has_words]

    def keys(self, number: int) -> tuple[list[str | None], list[str]]:
        """A term's words and its roles."""
        seen = self.bindings(number)
        return [*dict.fromkeys(word for word, _ in seen)], [
            *dict.fromkeys(role for _, role in seen)
        ]

    def table(self, number: int) -> Floats:
        """[words, roles, width]"""
        words, roles = self.keys(number)
        return self.vectors(number, [*product(words, roles)]).reshape(len(words), len(roles), -1)

    def with_table(self, number: int, table: Floats) -> SiteFit:
        """With other vectors for a term's pairs. An unseen word gets its role's mean."""
        part, (words, roles), means = self.parts[number], self.keys(number), table.mean(axis=0)
        columns: list[Column] = [(None, role) for role in roles]
        rows = [means]
        if part.term.slots:
            columns, rows = [*columns, *product(words, roles)], [means, *(table - means)]
        start = sum(len(each.columns) for each in self.parts[:number])
        weights = [self.weights[:start], *rows, self.weights[start + len(part.columns) :]]
        parts = [*self.parts[:number], replace(part, columns=columns), *self.parts[number + 1 :]]
        return SiteFit(parts, np.vstack(weights), self.bias)


class Fitter:
    """For all layers at one position. `families` has a number for each prompt."""

    def __init__(self, prompts: Sequence[Prompt], families: Ints, position: str) -> None:
        self.prompts, self.position = prompts, position
        self._families = np.unique(families, return_inverse=True)[1]
        members = sparse.eye_array(self._families.max() + 1, format="csr")[self._families]
        self._members: Sparse = members  # [prompts, families]
        self.design = lru_cache(_CACHED_TERMS)(self._design)

    def centred(self, values: Any) -> Any:
        """An array [prompts, columns], dense or sparse, less each family's mean."""
        sizes = sparse.diags_array(np.bincount(self._families)[self._families], dtype=float)
        sums = self._members @ (self._members.T @ values)
        # Dividing last leaves an exact 0 where a family's values are all alike.
        return sizes.power(-1) @ (sizes @ values - sums)

    def _design(self, term: Term) -> tuple[TermColumns, Sparse]:
        part = TermColumns.seen(term, self.position, self.prompts)
        return part, self.centred(part.of(self.prompts))

    def of(self, rows: Ints) -> Fitter:
        return Fitter([self.prompts[row] for row in rows], self._families[rows], self.position)

    def counts(self, term: Term) -> Counter[str]:
        """How often each word was met."""
        found = (word for p in self.prompts for word, _ in term.bindings(p, self.position))
        return Counter(word for word in found if word is not None)

    def _ridge(self, terms: Sequence[Term]) -> Ridge:
        return Ridge(sparse.hstack([self.design(term)[1] for term in terms], format="csr"))

    def influences(
        self, terms: Sequence[Term], rows: Floats, penalties: Sequence[float]
    ) -> Iterator[Floats]:
        """For each penalty, [prompts, edits]: each state's weight in the change for each edit."""
        ridge = self._ridge(terms)
        return (ridge.influence(rows, penalty).astype(np.float32) for penalty in penalties)

    def fit(self, terms: Sequence[Term], states: Floats, penalty: float) -> SiteFit:
        parts = [self.design(term)[0] for term in terms]
        weights, _ = self._ridge(terms).solve(states, penalty)
        means = np.concatenate([part.of(self.prompts).mean(axis=0) for part in parts])
        return SiteFit(parts, weights, (states.mean(axis=0) - means @ weights).astype(np.float32))
