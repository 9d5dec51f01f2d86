"""A formula gives a word's role as a product of factors, or as a sum of such products."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from ...data.corpus import Assignment
from ...support.arrays import renumber
from ...tasks.grammars.shape import Value
from ..features.parsed import Column, Parsed
from .labels import ANY, TIMES, plain_label, summand_labels
from .scheme import RoleScheme

Terms = tuple[tuple[int, ...], ...]  # For each product of a sum, the numbers of its factors.
_summands = lru_cache(2**14)(summand_labels)  # A search names the same roles on several splits.


@dataclass(frozen=True)
class Factor:
    """A feature, with a name for each group of its values that count as one.

    With `classes`, it applies only to words of those classes.
    """

    feature: str
    groups: tuple[tuple[str, tuple[Value, ...]], ...] = ()
    classes: tuple[str, ...] = ()

    @cached_property
    def names(self) -> dict[Value, str]:
        """The name of each grouped value's group."""
        return {value: name for name, values in self.groups for value in values}

    @property
    def heading(self) -> str:
        """The factor's first line in a rules file."""
        only = f" for {', '.join(self.classes)}" if self.classes else ""
        return f"factor {self.feature}{only}"

    def label(self, value: Value) -> str:
        return self.names.get(value) or plain_label(value)

    def value_labels(self, parsed: Parsed) -> list[str]:
        """Label each value that the feature has in these inputs, in order, with None last."""
        values = sorted(parsed.column(self.feature).values, key=lambda value: value is None)
        return [self.label(value) for value in values]

    def values_of(self, label: str, parsed: Parsed) -> tuple[Value, ...]:
        """Return the values with this label, whether a group lists them or the inputs have them."""
        values = dict.fromkeys([*self.names, *parsed.column(self.feature).values])
        return tuple(value for value in values if self.label(value) == label)

    def column(self, parsed: Parsed) -> Column:
        """Return each word's label, which is ANY where the factor does not apply."""
        feature = parsed.column(self.feature)
        labels = [self.label(value) for value in feature.values]
        if not self.classes:  # A short cut: renumber the few values, and not every word.
            ordered = Column.of(labels, np.arange(len(labels)))
            return Column(ordered.values, ordered.codes.take(feature.codes))
        classes = parsed.column("class")
        applies = np.array([name in self.classes for name in classes.values])[classes.codes]
        return Column.of([*labels, ANY], np.where(applies, feature.codes, len(labels)))


@dataclass(frozen=True)
class Formula(RoleScheme):
    """A scheme in which a word's role joins its label for each factor, as in "first·around".

    `terms` ((0, 1), (2,)) means factor 0 * factor 1 + factor 2. No factors make a bag of words.
    """

    factors: tuple[Factor, ...] = ()
    terms: Terms = ((),)

    @property
    def features(self) -> list[str]:
        return [factor.feature for factor in self.factors]

    def expression(self, times: str = " * ") -> str:
        """Spell the formula, such as "position * length"."""
        return " + ".join(times.join(self.features[n] for n in term) for term in self.terms)

    def assign(self, parsed: Parsed) -> Assignment:
        return product(parsed, [factor.column(parsed) for factor in self.factors], self.terms)

    def times(self, feature: str, terms: Iterable[int] | None = None) -> Formula:
        """Multiply the products numbered in `terms`, or else all, by a new factor."""
        chosen = set(range(len(self.terms)) if terms is None else terms)
        new = len(self.factors)
        longer = tuple((*term, new) if n in chosen else term for n, term in enumerate(self.terms))
        return Formula((*self.factors, Factor(feature)), longer)

    def plus(self, feature: str, others: tuple[int, ...]) -> Formula:
        """Add the product of a new factor and those numbered in `others`."""
        terms = _reduced((*self.terms, (*others, len(self.factors))))
        return Formula((*self.factors, Factor(feature)), terms)

    def with_factor(self, number: int, factor: Factor) -> Formula:
        return replace(self, factors=(*self.factors[:number], factor, *self.factors[number + 1 :]))

    def without(self, number: int) -> Formula:
        """Drop one factor, and renumber the later ones."""
        terms = [tuple(n - 1 if n > number else n for n in t if n != number) for t in self.terms]
        return Formula((*self.factors[:number], *self.factors[number + 1 :]), _reduced(terms))


def _reduced(terms: Sequence[tuple[int, ...]]) -> Terms:
    """Drop each product whose factors are all in another, since it adds nothing."""
    distinct = dict.fromkeys(terms)
    return tuple(term for term in distinct if not any(set(term) < set(t) for t in distinct))


def product(parsed: Parsed, columns: Sequence[Column], terms: Terms) -> Assignment:
    """Give each word the role that joins its labels in all the columns."""
    codes = np.zeros(parsed.word_count, dtype=np.int64)
    rows: list[tuple[str, ...]] = [()]  # For each code, its labels in the columns so far.
    for column in columns:
        size = len(column.values)  # The key `code * size + label` stands for that pair.
        used, codes = renumber(codes * size + column.codes, len(rows) * size)  # type: ignore[assignment]
        rows = [(*rows[key // size], str(column.values[key % size])) for key in used.tolist()]
    summands = tuple(_summands(row, terms) for row in rows) if len(terms) > 1 else ()
    return Assignment(tuple(map(TIMES.join, rows)), codes, parsed.offsets, summands)
