"""Find the simplest formula whose patches would do what a site's real ones do.

A formula is fitted to the states alone. Its loss on a validation edit is its error along that
edit's gradient, so comparing formulas needs no run of the model.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from ...stats.halving import TOLERANCE, Loss, Round, halve, simplest_good
from ...stats.ridge import LEAST_PENALTY
from ...support.arrays import Floats
from ..patching.patches import Slopes
from ..prompts.prompt import Pair
from ..roles.offered import offered
from ..roles.terms import Term
from ..settings import MapSettings
from .bilinear import Product, smallest_products
from .fit import Fitter, SiteFit, Sparse
from .groups import groupings
from .unseen import Withheld, withhold_pairs

_CACHED_BYTES = 2**27  # For the solved regressions, which all layers of a position share.
_CACHED_TERMS = 256

Sum = tuple[Term, ...]  # A candidate formula.


class Chosen(NamedTuple):
    """The formula that a search chose for a site, fitted."""

    fit: SiteFit
    loss: float  # About the share that it would fail to recover on the validation edits.
    without: Sequence[SiteFit | None]  # For each term, a fit of the others, if there are any.
    unbound: Mapping[int, SiteFit]  # For each term that binds: the best that does not bind those.
    # The fields below are set only if the formula binds words to roles.
    compact: SiteFit | None = None  # The fit as the tensor `products` give it.
    products: Sequence[Product] = ()
    withheld: Withheld | None = None


class _Target(NamedTuple):
    """What a formula must explain at one site."""

    states: Floats  # [prompts, width]
    slopes: Slopes
    along: Floats  # [prompts, gradients]: each centred state along each gradient.


class _Rating(NamedTuple):
    """A formula's loss, under the ridge penalty that suits it best."""

    loss: Loss
    penalty: float


class SiteSearch:
    """Searches for the formula of each layer at one position. `pairs` are the validation edits."""

    def __init__(
        self,
        fitter: Fitter,
        pairs: Sequence[Pair],
        settings: MapSettings,
        *,
        is_retokenised: bool = False,
    ) -> None:
        self._fitter = fitter
        self._pairs = pairs
        self._settings = settings
        self._penalties = (LEAST_PENALTY, settings.noisy_penalty)
        bytes_per_sum = 4 * len(self._penalties) * len(fitter.prompts) * max(1, len(pairs))
        self._influences = lru_cache(_CACHED_BYTES // bytes_per_sum)(self._solve_influences)
        self._edits = lru_cache(_CACHED_TERMS)(lambda term: fitter.design(term)[0].of_edits(pairs))
        distinct: dict[frozenset[int], Term] = {}
        for term in offered(
            fitter.prompts, fitter.position, settings, is_retokenised=is_retokenised
        ):
            if self._edits(term).any():  # No edit could test a term that none of them changes.
                distinct.setdefault(_column_digests(fitter.design(term)[1]), term)
        self.terms = list(distinct.values())  # The simplest come first.

    def best(
        self, states: Floats, slopes: Slopes, real_loss: Callable[[SiteFit], float]
    ) -> Chosen | None:
        """Choose a formula for one layer's states, or None if no edit changes any term.

        `real_loss` rates a fit by real patches. It guards against groups that gradients overrate.
        """
        if not self.terms:
            return None
        # Remove what differs between families, but keep the overall mean for the fit's bias.
        states = self._fitter.centred(states) + states.mean(axis=0)
        target = _Target(states, slopes, (states - states.mean(axis=0)) @ slopes.gradients.T)
        rated = self._rate_sums(target)
        terms = self._by_importance(self._plainest(rated), target)
        fit = self._fitted(terms, target)
        grouped = terms
        for number in range(len(terms)):
            grouped = self._with_term_grouped(grouped, number, target)
        if grouped != terms:
            grouped_fit = self._fitted(grouped, target)
            if real_loss(grouped_fit) <= real_loss(fit) + self._settings.lost_by_groups:
                terms = grouped
                fit = grouped_fit
        loss, penalty = self._rated(terms, target)
        others = [(*terms[:number], *terms[number + 1 :]) for number in range(len(terms))]
        without = [self._fitted(rest, target) if rest else None for rest in others]
        unbound = {
            number: self._best_unbound(term, others[number], rated, target)
            for number, term in enumerate(terms)
            if term.binds
        }
        if not unbound:
            return Chosen(fit, loss.value, without, unbound)

        def loss_along(projected: SiteFit) -> float:
            return _loss(projected.change(self._pairs), slopes).value

        allowed = self._settings.lost_by_products
        compact, products = smallest_products(fit, slopes.gradients, loss_along, allowed)
        withheld = withhold_pairs(fit, self._fitter, states, penalty, self._settings)
        return Chosen(fit, loss.value, without, unbound, compact, products, withheld)

    def _best_unbound(
        self, term: Term, others: Sum, rated: dict[Sum, Loss], target: _Target
    ) -> SiteFit:
        """Fit the best formula that binds none of a term's words to a role, however long it is."""

        def is_unbound(other: Term) -> bool:
            return not other.binds or other.slots_read.isdisjoint(term.slots)

        # This has every word and every role, but each by itself.
        apart = [Term((slot,)) for slot in sorted(term.slots_read)]
        apart += [t for t in self.terms if not t.binds and len(t.slots) < 2]
        longest = tuple(dict.fromkeys([*filter(is_unbound, others), *apart]))
        losses = {terms: loss for terms, loss in rated.items() if all(map(is_unbound, terms))}
        losses[longest] = self._rated(longest, target).loss
        return self._fitted(min(losses, key=lambda terms: losses[terms].parts.sum()), target)

    def _solve_influences(self, terms: Sum) -> list[Floats]:
        """For each penalty, weigh each state in each edit's fitted change: [prompts, edits].

        Ridge regression is linear in the states, so these weights serve every layer.
        """
        edits = np.hstack([self._edits(term) for term in terms])
        ridge = self._fitter.ridge(terms)
        return [ridge.influence(edits, penalty).astype(np.float32) for penalty in self._penalties]

    def _rated(self, terms: Sum, target: _Target) -> _Rating:
        ratings = (
            _Rating(_loss(influence.T @ target.along, target.slopes), penalty)
            for influence, penalty in zip(self._influences(terms), self._penalties, strict=True)
        )
        return min(ratings, key=lambda rating: rating.loss.value)

    def _fitted(self, terms: Sum, target: _Target) -> SiteFit:
        return self._fitter.fit(terms, target.states, self._rated(terms, target).penalty)

    def _rate_sums(self, target: _Target) -> dict[Sum, Loss]:
        """Rate ever longer sums of terms in a beam search. Each loss includes a cost for size."""
        size_cost = self._settings.size_cost
        rated: dict[Sum, Loss] = {}

        def losses(sums: Sequence[Sum]) -> Iterable[Loss]:
            return [rated[terms] for terms in sums]

        shorter: list[Sum] = [()]
        for _ in range(self._settings.most_terms):
            least = min((loss.value for loss in rated.values()), default=math.inf)
            longer = (
                tuple(sorted((*terms, term), key=self.terms.index))
                for terms, term in product(shorter, self.terms)
                if term not in terms
            )
            sums = [terms for terms in dict.fromkeys(longer) if size_cost * _size(terms) < least]
            for terms in sums:
                rated[terms] = self._rated(terms, target).loss.plus(size_cost * _size(terms))
            # Extend the best sums, and the best of each size: two small terms may match a big one.
            one_round = Round(losses, self._settings.extended_sums, math.inf)
            shorter = halve(sums, [one_round], charge=lambda _: 0, group=_size)
        return rated

    def _plainest(self, rated: dict[Sum, Loss]) -> Sum:
        """Take the simplest good sum, or a smaller one without a binding that is close."""
        simplest = self._simplest(rated)
        unbound = {terms: loss for terms, loss in rated.items() if not any(t.binds for t in terms)}
        if not unbound:
            return simplest
        plain = self._simplest(unbound)
        is_close = (
            rated[plain].parts.sum() <= rated[simplest].parts.sum() + self._settings.close_loss
        )
        return plain if is_close and _size(plain) < _size(simplest) else simplest

    def _simplest(self, rated: dict[Sum, Loss]) -> Sum:
        """Take the simplest sum that is not clearly worse than the best."""
        by_size = sorted(rated, key=lambda terms: (_size(terms), rated[terms].value))
        best = min(rated.values(), key=lambda loss: loss.value)
        close = [terms for terms in by_size if not _mostly_worse(rated[terms], best)]
        simplest = close[simplest_good([rated[terms] for terms in close])]
        # Of the sums of that size that fit about as well, prefer few terms, then simple ones.
        allowed = rated[simplest].value + self._settings.size_cost
        alike = (s for s in by_size if _size(s) == _size(simplest) and rated[s].value <= allowed)
        return min(alike, key=lambda terms: (len(terms), [self.terms.index(t) for t in terms]))

    def _by_importance(self, terms: Sum, target: _Target) -> Sum:
        """Put first the term that the formula could least do without."""
        if len(terms) == 1:
            return terms

        def loss_without(term: Term) -> float:
            return self._rated(tuple(t for t in terms if t != term), target).loss.value

        return tuple(sorted(terms, key=loss_without, reverse=True))

    def _with_term_grouped(self, terms: Sum, number: int, target: _Target) -> Sum:
        """Put one term's words into the fewest groups that lose little, if there are such."""
        sightings = self._fitter.sightings(terms[number])
        if not sightings:
            return terms

        def with_groups(groups: Iterable[Iterable[str]]) -> Sum:
            ordered = tuple(sorted(tuple(sorted(group)) for group in groups))
            return (*terms[:number], replace(terms[number], groups=ordered), *terms[number + 1 :])

        loss, penalty = self._rated(terms, target)
        all_in_one_group = with_groups([sightings])
        gain = self._rated(all_in_one_group, target).loss.value - loss.value
        if gain <= self._settings.lost_by_groups:  # Telling the words apart hardly helps.
            return terms
        along = target.along[:, target.slopes.gradients.any(axis=1)]
        vectors = self._fitter.fit(terms, along, penalty).table(number)
        allowed = loss.value + self._settings.lost_by_groups * gain
        for groups in groupings(sightings, vectors, self._settings):
            if self._rated(with_groups(groups), target).loss.value <= allowed:
                return with_groups(groups)
        return terms


def _column_digests(design: Sparse) -> frozenset[int]:
    """Hash a design's columns. Terms with equal hashes are equivalent on the fitted prompts."""
    columns = design.tocsc()
    columns.eliminate_zeros()
    return frozenset(
        hash((columns.indices[start:end].tobytes(), columns.data[start:end].tobytes()))
        for start, end in pairwise(columns.indptr)
        if start < end
    )


def _loss(changes: Floats, slopes: Slopes) -> Loss:
    """Rate the changes that a formula makes along the gradients [edits, gradients].

    One direction samples an edit's error poorly. So the loss averages the squared error along the
    edit's own gradient (the diagonal) with that along all gradients, each as a share of the whole.
    """
    errors = np.square(changes - slopes.wanted)
    whole = slopes.weights @ np.square(slopes.wanted).sum(axis=1)
    return Loss((errors.diagonal() + slopes.weights * errors.sum(axis=1) / whole) / 2)


def _mostly_worse(loss: Loss, best: Loss) -> bool:
    """Whether a loss is clearly worse by its errors themselves, and not only by their squares.

    A few edits make most of a squared error, and can hide a gap on all the others.
    """
    is_worse = Loss(np.sqrt(loss.parts)).clearly_exceeds(Loss(np.sqrt(best.parts)), 0)
    return loss.value > best.value + TOLERANCE and is_worse


def _size(terms: Sequence[Term]) -> float:
    """Measure a formula's complexity: word(a) is 1, word(a, b) is 1.5, word(a, b) * count is 3.

    Each word() and each factor counts 1, and each * and each list of slots counts a half. If any
    slot is in two terms, the formula counts 1 more, since the reader must relate those terms.
    """
    size = 0.0
    for term in terms:
        parts = len(term.factors) + 1 if term.slots else len(term.factors)
        size += parts + (parts - 1) / 2
        if len(term.slots) > 1:
            size += 0.5
    slots = [slot for term in terms for slot in term.slots]
    return size + 1 if len(slots) > len(set(slots)) else size
