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
_LETTER = (6.5, 13)  # The room that a label's letter takes.


class Dot(NamedTuple):
    x: int
    y: int
    name: str
    role: str
    is_labelled: bool  # If not, its name would cover another's.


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
    groups = {group[0]: ", ".join([*group[:3], "…"][: len(group)]) for group in term.groups}
    dots = []
    taken: list[tuple[float, float, int]] = []  # Each label's left, right and y.
    for (word, role), (x, y) in zip(shown, places.round().astype(int).tolist(), strict=True):
        name = visible(role if word is None else groups.get(word, word)).strip() or "(empty)"
        width = _LETTER[0] * (len(name) + 1)
        left = x - width if x > SIZE[0] / 2 else x
        is_free = all(left > b or left + width < a or abs(y - c) > _LETTER[1] for a, b, c in taken)
        if is_free:
            taken.append((left, left + width, y))
        dots.append(Dot(x, y, name, role if term.binds else "", is_free))
    return Scatter(term, dots, len(bindings), float(sum(lengths[:2] ** 2) / sum(lengths**2)))
