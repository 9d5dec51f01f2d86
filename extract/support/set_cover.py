"""Weighted set cover, solved exactly and silently."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from .arrays import Bools, Floats


def cheapest_cover(costs: Floats, covers: Bools, most_nodes: int | None = None) -> Bools | None:
    """The columns to take, so that each row of `covers` is true in one.

    None if there are none, or if the search needs more nodes to be sure.
    """
    with _without_output():
        solution = milp(
            costs,
            constraints=LinearConstraint(covers.astype(float), lb=1),
            integrality=np.ones(len(costs), dtype=int),
            bounds=Bounds(0, 1),
            options={} if most_nodes is None else {"node_limit": most_nodes},
        )
    return solution.x > 0.5 if solution.success and solution.x is not None else None


@contextmanager
def _without_output() -> Iterator[None]:
    """The solver prints debugging lines from C, past `sys.stdout` and whatever its options say."""
    kept = os.dup(1)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
