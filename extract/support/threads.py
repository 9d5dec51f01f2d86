"""How many cores there are, and keeping linear algebra on one while the library works."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from importlib import import_module
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def with_one_blas_thread(function: Callable[P, T]) -> Callable[P, T]:
    """NumPy, SciPy and torch each keep threads spinning, and our matrices are small.

    Left to compete, they make a run on two cores twice as slow. One thread also makes the
    rounding independent of the number of cores. Torch's own threads are left alone.
    """

    @wraps(function)
    def limited(*arguments: P.args, **options: P.kwargs) -> T:
        from threadpoolctl import threadpool_limits

        import_module("scipy.linalg")  # Only libraries that are already loaded can be limited.
        with threadpool_limits(limits=1, user_api="blas"):
            return function(*arguments, **options)

    return limited


@contextmanager
def torch_threads(count: Callable[[int], int]) -> Iterator[None]:
    """For a while, give torch `count(now)` threads, and at least one."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(max(1, count(before)))
    try:
        yield
    finally:
        torch.set_num_threads(before)
