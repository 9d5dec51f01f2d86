"""Fit a site's formula to its states, and work out what it adds for an edit.

The prompts come in families that differ only in the words under study. Each family's mean is
subtracted first, so whatever else a site holds adds no noise to the fit.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Sequence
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
Sparse = Any  # A `csr_array`, since a prompt has only a few of what may be thousands of words.
CACHED_TERMS = 512


def _columns(binding: Binding) -> list[Column]:
    """List the columns whose vectors add up to a binding's: its role's, its word's and its own.

    These are two main effects and their interaction, so a rare pair borrows from the common ones.
    """
    word, role = binding
    columns: list[Column] = [(None, role)]
    if word and role:
        columns.append((word, None))
    if word is not None:
        columns.append((word, role))
    return columns


@dataclass(frozen=True, eq=False)
class TermColumns:
    """The columns that one term has in a regression, for the states at one position."""

    term: Term
    position: str
    columns: Sequence[Column]

    @classmethod
    def seen(cls, term: Term, position: str, rows: Sequence[Sequence[Binding]]) -> TermColumns:
        """Give a term the columns that some prompts' bindings show."""
        bindings = dict.fromkeys(binding for row in rows for binding in row)
        columns = dict.fromkeys(column for binding in bindings for column in _columns(binding))
        return cls(term, position, list(columns))

    @cached_property
    def numbers(self) -> dict[Column, int]:
        return {column: number for number, column in enumerate(self.columns)}

    def of_bindings(self, rows: Sequence[Sequence[Binding]]) -> Sparse:
        """[rows, columns]: how often each column occurs among each row's bindings."""
        numbers: list[int] = []
        ends = [0]
        for bindings in rows:
            columns = (column for binding in bindings for column in _columns(binding))
            numbers += [self.numbers[column] for column in columns if column in self.numbers]
            ends.append(len(numbers))
        ones = np.ones(len(numbers))
        return sparse.csr_array((ones, numbers, ends), shape=(len(rows), len(self.columns)))

    def of_prompts(self, prompts: Sequence[Prompt]) -> Sparse:
        """[prompts, columns]: how often each column occurs in each prompt."""
        return self.of_bindings([self.term.bindings(prompt, self.position) for prompt in prompts])

    def of_edits(self, pairs: Sequence[Pair]) -> Floats:
        """[edits, columns]: how each edit changes those counts."""
        before = self.of_prompts([prompt for prompt, _ in pairs])
        after = self.of_prompts([edited for _, edited in pairs])
        return np.asarray((after - before).toarray())

    def changed(self, pair: Pair) -> set[Binding]:
        """Find the bindings that differ between a prompt and its edit."""
        before, after = (Counter(self.term.bindings(prompt, self.position)) for prompt in pair)
        return set((before - after) + (after - before))


@dataclass(frozen=True, eq=False)
class SiteFit:
    """A fitted formula, with one of the `parts` for each term. A `term` argument is its index."""

    parts: Sequence[TermColumns]
    weights: Floats  # [columns, width], with the columns of each of the parts in turn.
    bias: Floats

    def change(self, pairs: Sequence[Pair]) -> Floats:
        """[edits, width]: what the formula adds to the state for each edit."""
        counts = np.hstack([part.of_edits(pairs) for part in self.parts]).astype(np.float32)
        return np.asarray(counts @ self.weights)

    def vectors(self, term: int, bindings: Sequence[Binding]) -> Floats:
        """[bindings, width]: the vectors of some of a term's bindings."""
        counts = self.parts[term].of_bindings([[binding] for binding in bindings])
        return np.asarray(counts @ self.weights[self._rows(term)], np.float32)

    def bindings(self, term: int) -> list[Binding]:
        """List the bindings of a term that the fit has seen."""
        part = self.parts[term]
        with_role = [(word, role) for word, role in part.columns if role is not None]
        if part.term.slots:
            return [(word, role) for word, role in with_role if word is not None]
        return with_role

    def words(self, term: int) -> list[str | None]:
        return list(dict.fromkeys(word for word, _ in self.bindings(term)))

    def roles(self, term: int) -> list[str]:
        return list(dict.fromkeys(role for _, role in self.bindings(term)))

    def table(self, term: int) -> Floats:
        """[words, roles, width]: the vector of each of a term's words in each of its roles."""
        words = self.words(term)
        roles = self.roles(term)
        return self.vectors(term, list(product(words, roles))).reshape(len(words), len(roles), -1)

    def with_table(self, term: int, table: Floats, new_words: Sequence[str] = ()) -> SiteFit:
        """Give the fit with another `table` for a term. An unseen word gets its role's mean."""
        means = table.mean(axis=0)
        columns: list[Column] = [(None, role) for role in self.roles(term)]
        vectors = [means]
        if self.parts[term].term.slots:
            columns += product([*self.words(term), *new_words], self.roles(term))
            vectors += list(table - means)
        parts = list(self.parts)
        parts[term] = replace(parts[term], columns=columns)
        rows = self._rows(term)
        weights = np.vstack([self.weights[: rows.start], *vectors, self.weights[rows.stop :]])
        return SiteFit(parts, weights, self.bias)

    def only(self, term: int) -> SiteFit:
        return SiteFit([self.parts[term]], self.weights[self._rows(term)], self.bias)

    def without_roles(self, term: int, roles: Container[str]) -> SiteFit:
        """Give the fit in which a term's words all have one vector in each of some roles."""
        table = self.table(term)
        columns = [role in roles for role in self.roles(term)]
        table[:, columns] = table[:, columns].mean(axis=0)
        return self.with_table(term, table)

    def _rows(self, term: int) -> slice:
        """Find a term's rows of the weights."""
        start = sum(len(part.columns) for part in self.parts[:term])
        return slice(start, start + len(self.parts[term].columns))


class Fitter:
    """Fits formulas at one position, for any layer. `families` has a number for each prompt."""

    def __init__(self, prompts: Sequence[Prompt], families: Ints, position: str) -> None:
        self.prompts = prompts
        self.position = position
        _, self._families = np.unique(families, return_inverse=True)
        one_hot = sparse.eye_array(self._families.max() + 1, format="csr")
        self._members: Sparse = one_hot[self._families]  # [prompts, families]
        self.design = lru_cache(CACHED_TERMS)(self._design)

    def centred(self, values: Any) -> Any:
        """Subtract each family's mean from an array [prompts, columns], which may be sparse."""
        sizes = sparse.diags_array(np.bincount(self._families)[self._families], dtype=float)
        sums = self._members @ (self._members.T @ values)
        # Dividing last leaves an exact 0 where a family's values are all alike.
        return sizes.power(-1) @ (sizes @ values - sums)

    def _design(self, term: Term) -> tuple[TermColumns, Sparse]:
        """Give a term's columns, and their centred counts [prompts, columns]."""
        rows = [term.bindings(prompt, self.position) for prompt in self.prompts]
        part = TermColumns.seen(term, self.position, rows)
        return part, self.centred(part.of_bindings(rows))

    def restricted(self, rows: Ints) -> Fitter:
        """Make a fitter for some of the prompts."""
        return Fitter([self.prompts[row] for row in rows], self._families[rows], self.position)

    def sightings(self, term: Term) -> Counter[str]:
        """Count how often each of a term's words occurs in the prompts."""
        words = (word for p in self.prompts for word, _ in term.bindings(p, self.position))
        return Counter(word for word in words if word is not None)

    def ridge(self, terms: Sequence[Term]) -> Ridge:
        return Ridge(sparse.hstack([self.design(term)[1] for term in terms], format="csr"))

    def fit(self, terms: Sequence[Term], states: Floats, penalty: float) -> SiteFit:
        """Fit a formula to the prompts' states [prompts, width]."""
        parts = [self.design(term)[0] for term in terms]
        weights, _ = self.ridge(terms).solve(states, penalty)
        means = np.concatenate([part.of_prompts(self.prompts).mean(axis=0) for part in parts])
        return SiteFit(parts, weights, (states.mean(axis=0) - means @ weights).astype(np.float32))
