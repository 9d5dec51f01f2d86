"""Find the simplest formula whose patches would do what a site's real ones do.

A formula is fitted to the states alone. Its loss on a validation edit is its error along that
edit's gradient, so the race among formulas runs no model.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...stats.halving import TOLERANCE, Loss, Round, halve, simplest_good
from ...stats.ridge import LEAST_PENALTY
from ...support.arrays import Floats
from ..patching.patches import Slopes
from ..prompts.prompt import Pair
from ..roles.terms import Term, offered
from .bilinear import Product, smallest_products
from .fit import Fitter, SiteFit, Sparse
from .groups import groupings
from .unseen import Withheld, withheld

MOST_TERMS = 3
_EXTENDED = 3  # So many of the best sums get a further term.
_PENALTIES = (LEAST_PENALTY, 1.0)  # For a site that the words decide, and for a noisy one.
_WORTH = 0.01  # Of the divergence: what each further word or factor in a formula must gain.
_LOST_BY_GROUPS = 0.15  # At most, of what is gained by telling all words apart.
_CACHED_BYTES = 2**27  # Of what the layers share. A sum that was dropped is solved again.

Sum = tuple[Term, ...]


class Found(NamedTuple):
    """`loss` is about the share that the fit would fail to recover on the validation edits.

    If the formula binds words to roles, `compact` is the fit as the tensor `products`.
    """

    fit: SiteFit
    loss: float
    compact: SiteFit | None = None
    products: Sequence[Product] = ()
    withheld: Withheld | None = None


class _Site(NamedTuple):
    """`along` [prompts, edits] has each fitted state along each gradient."""

    states: Floats
    slopes: Slopes
    along: Floats


class SiteSearch:
    """For all layers at one position, which share designs. `pairs` are the validation edits."""

    def __init__(self, fitter: Fitter, pairs: Sequence[Pair], seed: int) -> None:
        self._fitter, self._pairs, self._seed = fitter, pairs, seed
        each_sum = 4 * len(_PENALTIES) * len(fitter.prompts) * max(1, len(pairs))
        self._influences = lru_cache(_CACHED_BYTES // each_sum)(self._influence)
        self._edits = lru_cache(256)(lambda term: fitter.design(term)[0].of_edits(pairs))
        distinct: dict[frozenset[int], Term] = {}
        for term in offered(fitter.prompts, fitter.position):
            if self._edits(term).any():  # No edit could test a term that none of them changes.
                distinct.setdefault(_column_digests(fitter.design(term)[1]), term)
        self.terms = list(distinct.values())

    def _influence(self, terms: Sum) -> list[Floats]:
        rows = np.hstack([self._edits(term) for term in terms])
        return list(self._fitter.influences(terms, rows, _PENALTIES))

    def _rated(self, terms: Sum, site: _Site) -> tuple[Loss, float]:
        """The loss with the better penalty, and that penalty."""
        losses = [_loss(each.T @ site.along, site.slopes) for each in self._influences(terms)]
        return min(zip(losses, _PENALTIES, strict=True), key=lambda rated: rated[0].value)

    def best(
        self, states: Floats, slopes: Slopes, tried: Callable[[SiteFit], float]
    ) -> Found | None:
        """Its terms are in order of how much they do. None if no edit changes any term.

        `tried` is a fit's loss by real patches. It guards against groups that gradients overrate.
        """
        if not self.terms:
            return None
        states = self._fitter.centred(states) + states.mean(axis=0)
        site = _Site(states, slopes, (states - states.mean(axis=0)) @ slopes.gradients.T)
        chosen = self._simplest(site)
        grouped = chosen
        for number in range(len(chosen)):
            grouped = self._grouped(grouped, number, site)
        fits = {s: self._fitter.fit(s, states, self._rated(s, site)[1]) for s in {chosen, grouped}}
        if grouped != chosen and tried(fits[grouped]) <= tried(fits[chosen]) + _LOST_BY_GROUPS:
            chosen = grouped
        fit, (loss, penalty) = fits[chosen], self._rated(chosen, site)
        if not any(term.binds for term in chosen):
            return Found(fit, loss.value)
        compact = smallest_products(
            fit, slopes.gradients, lambda f: _loss(f.change(self._pairs), slopes).value
        )
        return Found(
            fit, loss.value, *compact, withheld(fit, self._fitter, states, penalty, self._seed)
        )

    def _simplest(self, site: _Site) -> Sum:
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
        best = min(rated.values(), key=lambda loss: loss.value)
        close = [terms for terms in order if not _mostly_worse(rated[terms], best)]
        found = close[simplest_good([rated[terms] for terms in close])]
        # Several sums may say the same of these prompts. `self.terms` has the plainest first.
        alike = (
            s
            for s in order
            if _size(s) == _size(found) and rated[s].value <= rated[found].value + _WORTH
        )
        chosen = min(alike, key=lambda terms: (len(terms), *map(self.terms.index, terms)))
        if others := {term: tuple(t for t in chosen if t != term) for term in chosen if chosen[1:]}:
            chosen = tuple(sorted(chosen, key=lambda t: -self._rated(others[t], site)[0].value))
        return chosen

    def _grouped(self, terms: Sum, number: int, site: _Site) -> Sum:
        """With one term's words in the fewest groups that lose little, if there are such."""
        counts, (whole, penalty) = self._fitter.counts(terms[number]), self._rated(terms, site)

        def merged(groups: Iterable[Iterable[str]]) -> Sum:
            ordered = tuple(sorted(tuple(sorted(group)) for group in groups))
            return _with(terms, number, replace(terms[number], groups=ordered))

        gain = self._rated(merged([counts]), site)[0].value - whole.value if counts else 0
        if gain <= _LOST_BY_GROUPS:
            return terms
        along = site.along[:, site.slopes.gradients.any(axis=1)]
        options = map(
            merged, groupings(counts, self._fitter.fit(terms, along, penalty).table(number))
        )
        allowed = whole.value + _LOST_BY_GROUPS * gain
        return next(
            (each for each in options if self._rated(each, site)[0].value <= allowed), terms
        )


def _column_digests(design: Sparse) -> frozenset[int]:
    """Two terms that have the same ones say the same of the fitted prompts."""
    columns = design.tocsc()
    columns.eliminate_zeros()
    return frozenset(
        hash((columns.indices[start:end].tobytes(), columns.data[start:end].tobytes()))
        for start, end in pairwise(columns.indptr)
        if start < end
    )


def _with(terms: Sum, number: int, term: Term) -> Sum:
    return (*terms[:number], term, *terms[number + 1 :])


def _loss(changes: Floats, slopes: Slopes) -> Loss:
    """Of changes along the gradients [edits, gradients].

    An edit's own gradient says little of its error, so all the others together count as much.
    """
    errors = np.square(changes - slopes.wanted)
    return Loss((errors.diagonal() + errors.sum(axis=1) / np.square(slopes.wanted).sum()) / 2)


def _mostly_worse(loss: Loss, best: Loss) -> bool:
    """A few edits make most of a squared error, and hide a gap that the errors themselves show."""
    own, other = (Loss(np.sqrt(each.parts)) for each in (loss, best))
    return loss.value > best.value + TOLERANCE and own.clearly_exceeds(other, 0)


def _size(terms: Sequence[Term]) -> float:
    """What a reader must take in: one for each word and factor, half for a list or a binding.

    A slot in two terms is a binding that the reader must work out, so it counts once more.
    """
    slots = [slot for term in terms for slot in term.slots]
    parts = (bool(term.slots) + len(term.factors) for term in terms)
    lists = sum(len(term.slots) > 1 for term in terms)
    twice = len(slots) > len(set(slots))
    return sum(1.5 * count - 0.5 for count in parts) + lists / 2 + twice
