"""Weighted set cover, solved exactly and silently."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from .arrays import Bools, Floats


def cheapest_cover(costs: Floats, covers: Bools, most_nodes: int | None = None) -> Bools | None:
    """Choose the cheapest sets [sets] that cover all items, given `covers` [items, sets].

    The result is None if no cover exists, or if a proof needs more than `most_nodes` nodes.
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
    """Silence file descriptor 1: the solver prints from C, whatever its options say."""
    real_stdout = os.dup(1)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        os.dup2(real_stdout, 1)
        os.close(real_stdout)
