"""Find the simplest formula whose patches would do what a site's real ones do.

A formula is fitted to the states alone. Its loss on a validation edit is its error along that
edit's gradient, so the race among formulas runs no model.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward

from ..causal.patches import Slopes
from ..fit.least_squares import LEAST_PENALTY
from ..fit.site_fit import Fitter, Pair, SiteFit
from ..schemes.terms import Term, offered
from ..support.arrays import Floats, Ints
from .halving import Loss, Round, halve, simplest_good

MOST_TERMS, MOST_GROUPS = 3, 8
_EXTENDED = 3  # So many of the best sums get a further term.
_PENALTIES = (LEAST_PENALTY, 1.0)  # For a site that the words decide, and for a noisy one.
_WORTH = 0.01  # Of the divergence: what each further word or factor in a formula must gain.
_LOST_BY_GROUPS = 0.15  # At most, of what is gained by telling all words apart.
# A further group must leave at most so much of the spread. Cutting evenly spread words leaves a
# quarter or more, so that makes no groups.
_GAP = 0.2
_CLUSTERED = 500  # Points, about. The time grows with their square.

Sum = tuple[Term, ...]


class Found(NamedTuple):
    """`loss` is about the share that the fit would fail to recover on the validation edits."""

    fit: SiteFit
    loss: float


class _Site(NamedTuple):
    """`along` [prompts, edits] has each fitted state along each gradient."""

    states: Floats
    slopes: Slopes
    along: Floats


class SiteSearch:
    """For all layers at one position, which share designs. `pairs` are the validation edits."""

    def __init__(self, fitter: Fitter, pairs: Sequence[Pair]) -> None:
        self._fitter = fitter
        self._influences = lru_cache(1024)(self._influence)
        self._edits = lru_cache(256)(lambda term: fitter.design(term)[0].of_edits(pairs))
        distinct: dict[frozenset[int], Term] = {}
        for term in offered(fitter.prompts, fitter.position):
            if self._edits(term).any():  # No edit could test a term that none of them changes.
                columns = (column.tobytes() for column in fitter.design(term)[1].T if column.any())
                distinct.setdefault(frozenset(map(hash, columns)), term)
        self.terms = list(distinct.values())

    def _influence(self, terms: Sum) -> list[Floats]:
        rows = np.hstack([self._edits(term) for term in terms])
        return list(self._fitter.influences(terms, rows, _PENALTIES))

    def _rated(self, terms: Sum, site: _Site) -> tuple[Loss, float]:
        """The loss with the better penalty, and that penalty."""
        wanted = site.slopes.wanted
        errors = (np.square(each.T @ site.along - wanted) for each in self._influences(terms))
        # One gradient says little of an edit's error, so all the others together count as much.
        parts = (each.diagonal() + each.sum(axis=1) / np.square(wanted).sum() for each in errors)
        losses = [Loss(each / 2) for each in parts]
        return min(zip(losses, _PENALTIES, strict=True), key=lambda rated: rated[0].value)

    def best(
        self, states: Floats, slopes: Slopes, tried: Callable[[SiteFit], Loss]
    ) -> Found | None:
        """Its terms are in order of how much they do. None if no edit changes any term.

        `tried` patches a fit in for real. It guards against groups that the gradients overrate.
        """
        if not self.terms:
            return None
        states = self._fitter.centred(states) + states.mean(axis=0)
        site = _Site(states, slopes, (states - states.mean(axis=0)) @ slopes.gradients.T)
        rated: dict[Sum, Loss] = {}

        def losses(sums: Sequence[Sum]) -> Iterable[Loss]:
            for terms in set(sums) - set(rated):
                rated[terms] = self._rated(terms, site)[0].plus(_WORTH * _size(terms))
            return [rated[terms] for terms in sums]

        shorter: list[Sum] = [()]
        for length in range(1, MOST_TERMS + 1):
            longer = (sorted({*s, t}, key=self.terms.index) for s in shorter for t in self.terms)
            least = min((loss.value for loss in rated.values()), default=math.inf)
            sums = [tuple(s) for s in longer if len(s) == length and _WORTH * _size(s) < least]
            losses(sums := list(dict.fromkeys(sums)))
            # The best of each size goes on too, as two plain terms may do what a large one does.
            shorter = halve(sums, [Round(losses, _EXTENDED, math.inf)], lambda _: 0, _size)
        order = sorted(rated, key=lambda terms: (_size(terms), rated[terms].value))
        found = order[simplest_good([rated[terms] for terms in order])]
        # Several sums may say the same of these prompts. `self.terms` has the plainest first.
        alike = (
            s
            for s in order
            if _size(s) == _size(found) and rated[s].value <= rated[found].value + _WORTH
        )
        chosen = min(alike, key=lambda terms: (len(terms), *map(self.terms.index, terms)))
        if others := {term: tuple(t for t in chosen if t != term) for term in chosen if chosen[1:]}:
            chosen = tuple(sorted(chosen, key=lambda t: -self._rated(others[t], site)[0].value))
        grouped = chosen
        for number in range(len(chosen)):
            grouped = self._grouped(grouped, number, site)
        whole, merged = (
            self._fitter.fit(s, states, self._rated(s, site)[1]) for s in (chosen, grouped)
        )
        if grouped == chosen or tried(merged).clearly_exceeds(tried(whole), _LOST_BY_GROUPS):
            return Found(whole, self._rated(chosen, site)[0].value)
        return Found(merged, self._rated(grouped, site)[0].value)

    def _grouped(self, terms: Sum, number: int, site: _Site) -> Sum:
        """With one term's words in the fewest groups that lose little, if there are such.

        Words are alike if their vectors are, along the gradients. A gradient knows only its own
        edit's words well, so groups from half of the gradients must hold along the other half.
        """
        counts, (whole, penalty) = self._fitter.counts(terms[number]), self._rated(terms, site)

        def merged(groups: Iterable[Iterable[str]]) -> Sum:
            term = replace(terms[number], groups=tuple(sorted(tuple(sorted(g)) for g in groups)))
            return (*terms[:number], term, *terms[number + 1 :])

        if (most := min(MOST_GROUPS, len(counts) // 2)) < 2 or site.slopes.gradients.any(
            axis=1
        ).sum() < 2:
            return terms
        gain = self._rated(merged([counts]), site)[0].value - whole.value
        fit, words = self._fitter.fit(terms, site.along, penalty), np.array([*counts], dtype=object)
        roles = dict.fromkeys(role for _, role in fit.bindings(number))
        vectors = np.stack([fit.vectors(number, [(w, role) for w in words]) for role in roles], 1)
        # Ward's method weighs a word by how often it is repeated.
        repeats = np.ceil(
            np.array([*counts.values()]) * min(1, _CLUSTERED / counts.total())
        ).astype(int)
        vectors = vectors[:, :, site.slopes.gradients.any(axis=1)]
        halves = [vectors[:, :, n::2].reshape(len(words), -1).repeat(repeats, 0) for n in (0, 1)]
        *trees, tree = map(ward, (*halves, np.hstack(halves)))

        def spread(count: int) -> float:
            return sum(map(_spread, halves[::-1], (fcluster(t, count, "maxclust") for t in trees)))

        for count in range(2, most + 1) if gain > _LOST_BY_GROUPS else ():
            if spread(count) <= _GAP * spread(count - 1):
                labels = fcluster(tree, count, "maxclust")[np.cumsum(repeats) - 1]
                grouped = merged(words[labels == label] for label in set(labels))
                if self._rated(grouped, site)[0].value <= whole.value + _LOST_BY_GROUPS * gain:
                    return grouped
        return terms


def _spread(points: Floats, labels: Ints) -> float:
    """The sum of squares around each group's mean."""
    groups = (points[labels == label] for label in set(labels))
    return sum(float(group.var(axis=0).sum()) * len(group) for group in groups)


def _size(terms: Sequence[Term]) -> float:
    """What a reader must take in: one for each word and factor, half for a list or a binding.

    A slot in two terms is a binding that the reader must work out, so it counts once more.
    """
    parts, slots = (
        (bool(t.slots) + len(t.factors) for t in terms),
        [s for t in terms for s in t.slots],
    )
    lists, twice = sum(len(term.slots) > 1 for term in terms), len(slots) > len(set(slots))
    return sum(1.5 * count - 0.5 for count in parts) + lists / 2 + twice
