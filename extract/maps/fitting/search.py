"""Choose a site's formula: grow it, simplify its words to groups or curves, and fit its rivals."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...stats.halving import Loss, simplest_good
from ..roles.proposals import Proposals
from ..roles.terms import Sum, Term
from ..settings import MapSettings
from ..variables import Groups, Variable
from .bilinear import Product, smallest_products
from .curves import without_own_vectors
from .fit import SiteFit
from .groups import groupings
from .growing import Grower
from .rating import Rater, Target
from .unseen import Withheld, withhold_pairs


class Chosen(NamedTuple):
    """The formula that a search chose for a site, fitted."""

    fit: SiteFit
    loss: float  # About the share that it would fail to recover on the validation edits.
    without: Sequence[SiteFit | None]  # For each term, a fit of the others, if there are any.
    unbound: Mapping[int, SiteFit]  # For each term that joins: the best that does not join those.
    # The fields below are set only if the formula binds words to roles.
    compact: SiteFit | None = None  # The fit as the tensor `products` give it.
    products: Sequence[Product] = ()
    withheld: Withheld | None = None


def _with_term(terms: Sum, number: int, term: Term) -> Sum:
    return (*terms[:number], term, *terms[number + 1 :])


def _in_order(groups: Iterable[Iterable[str]]) -> Groups:
    return tuple(sorted(tuple(sorted(group)) for group in groups))


class SiteSearch:
    """Searches for the formula of each layer at one position."""

    def __init__(self, rater: Rater, proposals: Proposals, settings: MapSettings) -> None:
        self._rater = rater
        self._proposals = proposals
        self._settings = settings
        self._grower = Grower(rater, proposals, settings)

    def best(self, target: Target, real_loss: Callable[[SiteFit], float]) -> Chosen | None:
        """Choose a formula for one layer, or None if no edit changes any term.

        `real_loss` rates a fit by real patches. It guards against groups that gradients overrate.
        """
        rater = self._rater
        rated = self._grower.grow(target, {})
        if not rated:
            return None
        terms = self._grower.plainest(rated)
        if found := list(self._groups_as_roles(terms, target)):
            terms = self._grower.plainest(self._grower.grow(target, rated, found))
        grouped = self._grouped(terms, target)
        if grouped != terms:
            loss, grouped_loss = (real_loss(rater.fitted(t, target)) for t in (terms, grouped))
            if grouped_loss <= loss + self._settings.lost_by_groups:
                terms = grouped
        for number, term in enumerate(terms):
            if term.slots and not term.groups and self._proposals.are_numbers(term.slots):
                knots = self._knots(terms, number, target)
                terms = _with_term(terms, number, replace(term, knots=knots))
        return self._with_rivals(self._by_importance(terms, target), rated, target)

    def _with_rivals(self, terms: Sum, rated: dict[Sum, Loss], target: Target) -> Chosen:
        rater = self._rater
        fit = rater.fitted(terms, target)
        loss, penalty = rater.rated(terms, target)
        others = [(*terms[:number], *terms[number + 1 :]) for number in range(len(terms))]
        without = [rater.fitted(rest, target) if rest else None for rest in others]
        unbound = {
            number: self._best_unbound(term, others[number], rated, target)
            for number, term in enumerate(terms)
            if term.joins
        }
        if not any(term.binds for term in terms):
            return Chosen(fit, loss.value, without, unbound)

        def loss_along(projected: SiteFit) -> float:
            return target.loss(projected.change(rater.pairs)).value

        allowed = self._settings.lost_by_products
        compact, products = smallest_products(fit, target.slopes.gradients, loss_along, allowed)
        withheld = withhold_pairs(fit, rater.fitter, target.states, penalty, self._settings)
        return Chosen(fit, loss.value, without, unbound, compact, products, withheld)

    def _best_unbound(
        self, term: Term, others: Sum, rated: dict[Sum, Loss], target: Target
    ) -> SiteFit:
        """Fit the best formula that lacks a term's binding, however long it is."""
        joined = term.slots or term.slots_read

        def is_unbound(other: Term) -> bool:
            """word(a) * label(b) is no rival of word(b) * label(a), as it joins the same two."""
            return not other.joins or set(other.slots_tested).isdisjoint(joined)

        # This has every word and every role, but each by itself.
        apart = [Term((slot,)) for slot in sorted(term.slots_read)]
        apart += [t for t in self._grower.seeds if not t.joins and len(t.slots) < 2]
        rival = list(filter(is_unbound, [*others, *apart]))
        if term.rules:  # Only the first rule is claimed, so the rival keeps the other roles.
            rival.append(replace(term, rules=term.rules[1:]))
        longest = tuple(dict.fromkeys(rival))
        losses = {terms: loss for terms, loss in rated.items() if all(map(is_unbound, terms))}
        losses[longest] = self._rater.rated(longest, target).loss
        return self._rater.fitted(min(losses, key=lambda terms: losses[terms].parts.sum()), target)

    def _by_importance(self, terms: Sum, target: Target) -> Sum:
        """Put first the term that the formula could least do without."""
        if len(terms) == 1:
            return terms

        def loss_without(term: Term) -> float:
            return self._rater.rated(tuple(t for t in terms if t != term), target).loss.value

        return tuple(sorted(terms, key=loss_without, reverse=True))

    def _groups_as_roles(self, terms: Sum, target: Target) -> Iterator[Variable]:
        """Group the words that are too many to be roles, so that another may be bound to those."""
        held = [number for number, term in enumerate(terms) if term.slots]
        for number in held if len(held) > 1 else ():
            slots = terms[number].slots
            words = self._rater.fitter.sightings(terms[number])
            if len(slots) == 1 and len(words) > self._settings.most_roles:
                most = self._settings.role_groups
                for groups in self.candidate_groups(terms, number, target, anyway=most):
                    yield Variable("group", slots, groups=groups)

    def candidate_groups(
        self, terms: Sum, number: int, target: Target, anyway: int = 0
    ) -> Iterator[Groups]:
        """Give the groups into which a term's words fall, and then those that the user gave."""
        term = terms[number]
        vectors = self._rater.projected(terms, target).table(number)
        with_gradient = vectors[:, :, target.slopes.gradients.any(axis=1)]
        sightings = self._rater.fitter.sightings(term)
        yield from map(_in_order, groupings(sightings, with_gradient, self._settings, anyway))
        tables = self._rater.fitter.prompts[0].given.values()
        for groups in sorted((table.groups_of(term.slots) for table in tables), key=len):
            if 1 < len(groups) <= min(self._settings.most_groups, len(sightings) / 2):
                yield _in_order(groups.values())

    def _grouped(self, terms: Sum, target: Target) -> Sum:
        """Put each term's words into the fewest groups that lose little, if there are such."""
        lost = self._settings.lost_by_groups
        for number, term in enumerate(terms):
            words = tuple(self._rater.fitter.sightings(term))
            if not words:
                continue
            loss = self._rater.rated(terms, target).loss.value
            all_in_one = _with_term(terms, number, replace(term, groups=(words,)))
            gain = self._rater.rated(all_in_one, target).loss.value - loss
            if gain <= lost:  # Telling the words apart hardly helps.
                continue
            for groups in self.candidate_groups(terms, number, target):
                grouped = _with_term(terms, number, replace(term, groups=groups))
                if self._rater.rated(grouped, target).loss.value <= loss + lost * gain:
                    terms = grouped
                    break
        return terms

    def _knots(self, terms: Sum, number: int, target: Target) -> int:
        """Find the fewest knots with which a curve predicts unseen numbers well, or else 0."""
        settings = self._settings
        fit = self._rater.projected(terms, target)
        counts = [n for n in settings.knot_counts if 3 * n <= len(fit.words(number))]
        if not counts:
            return 0

        def loss_of(other: SiteFit) -> Loss:
            return target.loss(other.change(self._rater.pairs))

        losses = [loss_of(without_own_vectors(fit, number, n, settings.folds)) for n in counts]
        best = simplest_good(losses)
        own = loss_of(fit).value
        gain = loss_of(fit.without_roles(number, fit.roles(number))).value - own
        return counts[best] if losses[best].value - own < (1 - settings.good) * gain else 0
