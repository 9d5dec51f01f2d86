"""Curves through the vectors of words that are numbers. They are straight between their knots."""

from collections.abc import Sequence

import numpy as np

from ...support.arrays import Floats
from ..variables import number_of
from .fit import SiteFit


def _numbers(words: Sequence[str | None]) -> Floats:
    return np.array([number_of(word or "") for word in words], float)


def _weights(wanted: Floats, seen: Floats, knots: int) -> Floats:
    """[wanted, seen]: the weight of each seen number's vector in the curve at each wanted one."""
    places = np.unique(np.quantile(seen, np.linspace(0, 1, knots)))

    def basis(numbers: Floats) -> Floats:
        return np.column_stack([np.interp(numbers, places, hat) for hat in np.eye(len(places))])

    return np.asarray(basis(wanted) @ np.linalg.pinv(basis(seen)), np.float32)


def without_own_vectors(fit: SiteFit, term: int, knots: int, folds: int) -> SiteFit:
    """Give the fit in which each number's vector is on a curve that was fitted without it."""
    numbers = _numbers(fit.words(term))
    table = fit.table(term)
    _, ranks = np.unique(numbers, return_inverse=True)
    predicted = np.empty_like(table)
    for fold in set(ranks % folds):
        is_out = ranks % folds == fold
        weights = _weights(numbers[is_out], numbers[~is_out], knots)
        predicted[is_out] = np.tensordot(weights, table[~is_out], 1)
    return fit.with_table(term, predicted)


def on_unseen_numbers(fit: SiteFit, folds: int) -> SiteFit | None:
    """Do the same for each of a formula's curves, or give None if it has none."""
    curves = {n: part.term.knots for n, part in enumerate(fit.parts) if part.term.knots}
    for term, knots in curves.items():
        fit = without_own_vectors(fit, term, knots, folds)
    return fit if curves else None


def with_numbers(fit: SiteFit, term: int, words: Sequence[str]) -> SiteFit:
    """Add vectors for some new numbers from a term's curve. The others keep their own."""
    seen = fit.words(term)
    table = fit.table(term)
    weights = _weights(_numbers(words), _numbers(seen), fit.parts[term].term.knots)
    return fit.with_table(term, np.vstack([table, np.tensordot(weights, table, 1)]), words)
