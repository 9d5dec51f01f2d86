"""A formula gives a word's role as a product of factors, or as a sum of such products."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...data.corpus import Assignment
from ...support.arrays import Ints, renumber
from ...tasks.grammars.shape import Value
from ..features.parsed import Column, Parsed
from .labels import ANY, TIMES, plain_label, summand_labels
from .scheme import RoleScheme, SchemePart

Terms = tuple[tuple[int, ...], ...]  # For each product of a sum, the numbers of its factors.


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
        return {value: name for name, values in self.groups for value in values}

    @property
    def heading(self) -> str:
        """Its first line in a rules file."""
        return f"factor {self.feature}" + f" for {', '.join(self.classes)}" * bool(self.classes)

    def label(self, value: Value) -> str:
        return self.names.get(value) or plain_label(value)

    def values_of(self, label: str, parsed: Parsed) -> tuple[Value, ...]:
        """Those that it lists under this label, and any others with it among these inputs."""
        values = dict.fromkeys([*self.names, *parsed.column(self.feature).values])
        return tuple(value for value in values if self.label(value) == label)

    def column(self, parsed: Parsed) -> Column:
        """Each word's label."""
        values = parsed.column(self.feature)
        labels, codes = [*map(self.label, values.values), ANY], values.codes
        if not self.classes:  # Every value occurs, so only the labels need to be put in order.
            ordered = Column.of(labels, np.arange(len(values.values)))
            return Column(ordered.values, ordered.codes.take(codes))
        classes = parsed.column("class")
        applies = np.array([name in self.classes for name in classes.values])[classes.codes]
        return Column.of(labels, np.where(applies, codes, len(labels) - 1))


@dataclass(frozen=True)
class Formula(RoleScheme):
    """With no factors it is a bag of words."""

    factors: tuple[Factor, ...] = ()
    terms: Terms = ((),)

    @property
    def features(self) -> list[str]:
        return [factor.feature for factor in self.factors]

    def expression(self, times: str = " * ") -> str:
        """Such as: position * length."""
        return " + ".join(times.join(self.features[n] for n in term) for term in self.terms)

    def size(self, parsed: Parsed) -> int:
        return len(self.factors)

    def parts(self) -> list[SchemePart]:
        return [SchemePart(f.heading, self.without(n), 0) for n, f in enumerate(self.factors)]

    def fired(self, parsed: Parsed) -> Ints:
        return np.zeros(parsed.word_count, dtype=np.int32)

    def assign(self, parsed: Parsed) -> Assignment:
        return product(parsed, [factor.column(parsed) for factor in self.factors], self.terms)

    def times(self, feature: str, terms: Iterable[int] | None = None) -> Formula:
        """With one more factor, in some of its products or in all."""
        chosen, new = set(range(len(self.terms)) if terms is None else terms), len(self.factors)
        longer = tuple((*term, new) if n in chosen else term for n, term in enumerate(self.terms))
        return Formula((*self.factors, Factor(feature)), longer)

    def plus(self, feature: str, others: tuple[int, ...]) -> Formula:
        """With one more product: of a new factor and some of the others."""
        terms = _reduced((*self.terms, (*others, len(self.factors))))
        return Formula((*self.factors, Factor(feature)), terms)

    def with_factor(self, number: int, factor: Factor) -> Formula:
        return replace(self, factors=(*self.factors[:number], factor, *self.factors[number + 1 :]))

    def without(self, number: int) -> Formula:
        terms = [tuple(n - (n > number) for n in term if n != number) for term in self.terms]
        return Formula((*self.factors[:number], *self.factors[number + 1 :]), _reduced(terms))


def _reduced(terms: Sequence[tuple[int, ...]]) -> Terms:
    """A product adds nothing to another that has all of its factors."""
    distinct = dict.fromkeys(terms)
    return tuple(term for term in distinct if not any(set(term) < set(t) for t in distinct))


def product(parsed: Parsed, columns: Sequence[Column], terms: Terms) -> Assignment:
    """The roles that are named by a word's label in each column."""
    codes = np.zeros(parsed.word_count, dtype=np.int64)
    rows: list[tuple[str, ...]] = [()]
    for column in columns:
        size = len(column.values)
        used, codes = renumber(codes * size + column.codes, len(rows) * size)  # type: ignore[assignment]
        rows = [(*rows[key // size], str(column.values[key % size])) for key in used.tolist()]
    summands = tuple(summand_labels(row, terms) for row in rows) if len(terms) > 1 else ()
    return Assignment(tuple(map(TIMES.join, rows)), codes, parsed.offsets, summands)
