"""A site's tables of pairs as tensor products: W Σ f ⊗ r for each term, with f and r small."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ...support.arrays import Floats
from .fit import SiteFit


class Product(NamedTuple):
    """One term's table as a tensor product."""

    f: Floats  # [words, m]
    r: Floats  # [roles, n]
    w: Floats  # [m, n, width]

    @property
    def table(self) -> Floats:
        return np.asarray(np.einsum("am,bn,mnd->abd", self.f, self.r, self.w, optimize=True))


def smallest_products(
    fit: SiteFit, gradients: Floats, loss: Callable[[SiteFit], float], most_lost: float
) -> tuple[SiteFit, list[Product]]:
    """Cut each term's table down by a higher-order SVD, while the loss grows by under `most_lost`.

    `loss` rates a fit whose vectors are projected on the `gradients` [gradients, width].
    """
    projected = SiteFit(fit.parts, fit.weights @ gradients.T, fit.bias @ gradients.T)
    allowed = loss(projected) + most_lost
    products = []
    for term in range(len(fit.parts)):
        table = fit.table(term)
        f, r = _fewest_axes(table, projected, term, lambda cut: loss(cut) <= allowed)
        products.append(_product(table, f, r))
        fit = fit.with_table(term, products[-1].table)
        projected = projected.with_table(term, _product(projected.table(term), f, r).table)
    return fit, products


def _fewest_axes(
    table: Floats, projected: SiteFit, term: int, is_accurate: Callable[[SiteFit], bool]
) -> tuple[Floats, Floats]:
    """Find the f [words, m] and r [roles, n] with the smallest m × n that is accurate enough."""
    f = _principal_axes(table, 0)
    r = _principal_axes(table, 1)
    projected_table = projected.table(term)

    def is_enough(n: int, m: int) -> bool:
        cut = _product(projected_table, f[:, :m], r[:, :n]).table
        return is_accurate(projected.with_table(term, cut))

    word_sizes = range(1, f.shape[1] + 1)
    sizes = []
    for n in range(1, r.shape[1] + 1):  # For each n, bisect for the smallest m that is enough.
        first = bisect_left(word_sizes, True, key=partial(is_enough, n))
        if first < len(word_sizes):
            sizes.append((word_sizes[first], n))
    m, n = min(sizes, key=lambda size: size[0] * size[1], default=(f.shape[1], r.shape[1]))
    return f[:, :m], r[:, :n]


def _principal_axes(table: Floats, axis: int) -> Floats:
    """Give the principal directions among a table's words (axis 0) or roles (1), as columns."""
    rows = np.moveaxis(table, axis, 0).reshape(table.shape[axis], -1).astype(np.float64)
    return np.asarray(np.linalg.svd(rows, full_matrices=False).U, np.float32)


def _product(table: Floats, f: Floats, r: Floats) -> Product:
    return Product(f, r, np.einsum("abd,am,bn->mnd", table, f, r, optimize=True))
