"""A picture of a site's vectors: one term's, along their first two principal components."""

from math import ceil
from typing import NamedTuple

import numpy as np

from ...support.wording import visible
from ..fitting.fit import SiteFit
from ..roles.terms import Term
from ..variables import number_of

SIZE = np.array([360, 220])  # The picture's width and height.
_MARGIN = 18
_MOST_DOTS = 100
_GROUP_WORDS = 3


class Dot(NamedTuple):
    x: int
    y: int
    lines: list[str]  # Its name, or the first words of its group.
    role: str


class Scatter(NamedTuple):
    term: Term
    dots: list[Dot]  # Numbers are in rising order.
    vectors: int  # How many the term has. The dots may be a sample.
    variance: float  # The share of the dots' variance that the picture shows.


def scatter(fit: SiteFit) -> Scatter | None:
    """Draw the term with a curve, or else groups, or else roles. None if its vectors are alike."""
    terms = [part.term for part in fit.parts]
    term = max(terms, key=lambda each: (each.knots, bool(each.groups), each.binds))
    bindings = fit.bindings(terms.index(term))
    if term.knots:
        bindings.sort(key=lambda binding: number_of(str(binding[0])) or 0)
    shown = bindings[:: ceil(len(bindings) / _MOST_DOTS)]
    vectors = fit.vectors(terms.index(term), shown)
    directions, lengths, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    if len(lengths) < 2 or not lengths.any():
        return None
    places = directions[:, :2] * lengths[:2]
    places -= (places.min(axis=0) + places.max(axis=0)) / 2
    places = SIZE / 2 + places / (np.ptp(places, axis=0) / (SIZE - 2 * _MARGIN)).max()
    groups = {group[0]: [*group[:_GROUP_WORDS], "…"][: len(group)] for group in term.groups}
    dots = []
    for (word, role), (x, y) in zip(shown, places.round().astype(int).tolist(), strict=True):
        names = [role] if word is None else groups.get(word, [word])
        lines = [visible(name).strip() or "(empty)" for name in names]
        dots.append(Dot(x, y, lines, role if term.binds else ""))
    return Scatter(term, dots, len(bindings), float(sum(lengths[:2] ** 2) / sum(lengths**2)))
