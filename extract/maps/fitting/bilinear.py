"""A site's tables of pairs as tensor products: W Σ f ⊗ r for each term, with f and r small."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ...support.arrays import Floats
from .fit import SiteFit

_ABOUT_AS_WELL = 0.02  # Of the divergence, for all of a formula's terms together.


class Product(NamedTuple):
    """`f` [words, m] and `r` [roles, n] have a row for each, and `w` is [m, n, width]."""

    f: Floats
    r: Floats
    w: Floats

    @property
    def table(self) -> Floats:
        return np.asarray(np.einsum("am,bn,mnd->abd", *self, optimize=True))


def _axes(table: Floats, axis: int) -> Floats:
    """The principal directions among the words, or among the roles, as columns."""
    rows = np.moveaxis(table, axis, 0).reshape(table.shape[axis], -1).astype(np.float64)
    return np.asarray(np.linalg.svd(rows, full_matrices=False)[0], np.float32)


def _product(table: Floats, f: Floats, r: Floats) -> Product:
    return Product(f, r, np.einsum("abd,am,bn->mnd", table, f, r, optimize=True))


def smallest_products(
    fit: SiteFit, along: Floats, loss: Callable[[SiteFit], float]
) -> tuple[SiteFit, list[Product]]:
    """The fit with each table cut down by a higher-order SVD, as far as that does about as well.

    `loss` rates a fit whose vectors are projected on the gradients `along` [gradients, width].
    """
    products, projected = [], SiteFit(fit.parts, fit.weights @ along.T, fit.bias @ along.T)
    allowed = loss(projected) + _ABOUT_AS_WELL
    for number in range(len(fit.parts)):
        table, small = fit.table(number), projected.table(number)
        f, r = _axes(table, 0), _axes(table, 1)

        def will_do(n: int, m: int) -> bool:
            cut = _product(small, f[:, :m], r[:, :n]).table  # noqa: B023
            return loss(projected.with_table(number, cut)) <= allowed  # noqa: B023

        counts = range(1, f.shape[1] + 1)
        sizes = [
            (bisect_left(counts, True, key=partial(will_do, n)) + 1, n)
            for n in range(1, r.shape[1] + 1)
        ]
        m, n = min(
            (s for s in sizes if s[0] <= f.shape[1]),
            key=lambda s: s[0] * s[1],
            default=(f.shape[1], r.shape[1]),
        )
        products.append(_product(table, f[:, :m], r[:, :n]))
        fit = fit.with_table(number, products[-1].table)
        projected = projected.with_table(number, _product(small, f[:, :m], r[:, :n]).table)
    return fit, products
