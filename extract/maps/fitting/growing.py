"""Grow the simplest formula whose patches would do what a site's real ones do."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise

from ...stats.halving import TOLERANCE, Loss, simplest_good
from ...support.arrays import Bools
from ..roles.proposals import Proposals
from ..roles.terms import Sum, Term, size_of
from ..settings import MapSettings
from ..variables import Variable
from .fit import Sparse
from .rating import Rater, Target

_OF_ONE_WORD = ("word", "group", "label")


class Grower:
    """Grows formulas at one position, for any layer."""

    def __init__(self, rater: Rater, proposals: Proposals, settings: MapSettings) -> None:
        self._rater = rater
        self._proposals = proposals
        self._settings = settings
        self._by_columns: dict[frozenset[int], Term] = {}
        self._changing: dict[Term, Bools] = {}  # The edits that change each term, in order found.
        self._order: dict[Term, int] = {}
        self._usual = cache(self._usual_form)
        self.seeds = self._distinct(proposals.seeds())

    def _usual_form(self, term: Term) -> Term | None:
        """Give the simplest known term that is equivalent, or None if no edit could test it."""
        changing = abs(self._rater.edits(term)).sum(axis=1) > 0
        if not changing.any():
            return None
        key = _column_digests(self._rater.fitter.design(term)[1])
        known = self._by_columns.get(key)
        if known is None or size_of([term]) < size_of([known]):
            self._by_columns[key] = term
            self._changing[term] = changing
            self._order[term] = len(self._order)
        return self._by_columns[key]

    def _distinct(self, terms: Sequence[Term]) -> list[Term]:
        return [term for term in dict.fromkeys(map(self._usual, terms)) if term]

    def _steps(self, terms: Sum, loss: Loss, found: Sequence[Variable]) -> Iterator[Sum]:
        """Give the formulas that are one step away, unless the step cannot be worth its size."""
        changes = [(terms, seed) for seed in self.seeds]
        for term in terms:
            others = tuple(other for other in terms if other != term)
            if others:
                yield others
            for variant in self._distinct(list(self._proposals.variants(term, found))):
                changes.append((others, variant))
        for others, new in changes:
            covered = [Term((), (factor,)) for factor in new.factors]
            covered += [Term(factor.of) for factor in new.factors if factor.kind in _OF_ONE_WORD]
            kept = {new, *(other for other in others if other not in covered)}
            longer = tuple(sorted(kept, key=self._order.__getitem__))
            price = self._settings.size_cost * (size_of(longer) - size_of(terms))
            if loss.parts[self._changing[new]].sum() > price:
                yield longer

    def grow(
        self, target: Target, rated: dict[Sum, Loss], found: Sequence[Variable] = ()
    ) -> dict[Sum, Loss]:
        """Add to the `rated` formulas in a beam search. Each loss includes a cost for size."""
        settings = self._settings

        def best(sums: Sequence[Sum]) -> list[Sum]:
            """Take the best few, and each that no smaller one beats: small ones may add up."""
            ranked = sorted(sums, key=lambda terms: rated[terms].value)
            kept = ranked[: settings.beam]
            for terms in ranked:
                if size_of(terms) < min(map(size_of, kept)):
                    kept.append(terms)
            return kept

        beam = best(list(rated)) or [()]
        for _ in range(settings.most_steps):
            before = min((loss.value for loss in rated.values()), default=math.inf)
            least = before
            new = []
            for terms in beam:
                loss = rated[terms] if terms else target.nothing
                for longer in self._steps(terms, loss, found):
                    price = settings.size_cost * size_of(longer)
                    if longer not in rated and price < least:
                        rated[longer] = self._rater.rated(longer, target).loss.plus(price)
                        least = min(least, rated[longer].value)
                        new.append(longer)
            beam = best(new)
            if least >= before:
                break
        return rated

    def plainest(self, rated: Mapping[Sum, Loss]) -> Sum:
        """Take the simplest good formula, or a smaller one without a binding that is close."""
        simplest = self._simplest(rated)
        unbound = {terms: loss for terms, loss in rated.items() if not any(t.joins for t in terms)}
        if not unbound:
            return simplest
        plain = self._simplest(unbound)
        allowed = rated[simplest].parts.sum() + self._settings.close_loss
        is_close = rated[plain].parts.sum() <= allowed
        return plain if is_close and size_of(plain) < size_of(simplest) else simplest

    def _simplest(self, rated: Mapping[Sum, Loss]) -> Sum:
        """Take the simplest formula that is not clearly worse than the best."""
        sizes = {terms: size_of(terms) for terms in rated}
        by_size = sorted(rated, key=lambda terms: (sizes[terms], rated[terms].value))
        best = min(rated.values(), key=lambda loss: loss.value)
        close = [terms for terms in by_size if not _mostly_worse(rated[terms], best)]
        simplest = close[simplest_good([rated[terms] for terms in close])]
        # Of those of that size that fit about as well, prefer few terms, then simple ones.
        allowed = rated[simplest].value + self._settings.size_cost
        alike = (s for s in by_size if sizes[s] == sizes[simplest] and rated[s].value <= allowed)
        return min(alike, key=lambda terms: (len(terms), [self._order[t] for t in terms]))


def _column_digests(design: Sparse) -> frozenset[int]:
    """Hash a design's columns. Terms with equal hashes are equivalent on the fitted prompts."""
    columns = design.tocsc()
    columns.eliminate_zeros()
    return frozenset(
        hash((columns.indices[start:end].tobytes(), columns.data[start:end].tobytes()))
        for start, end in pairwise(columns.indptr)
        if start < end
    )


def _mostly_worse(loss: Loss, best: Loss) -> bool:
    """Whether a loss is clearly worse by its errors themselves, and not only by their squares.

    A few edits make most of a squared error, and can hide a gap on all the others.
    """
    if loss.value <= best.value + TOLERANCE:
        return False
    return Loss(loss.parts**0.5).clearly_exceeds(Loss(best.parts**0.5), 0)
