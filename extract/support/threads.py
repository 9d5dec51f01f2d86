"""How many cores there are, and sharing work among them without changing its result."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from importlib import import_module
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")

_free_cores: ContextVar[Callable[[], int]] = ContextVar("free cores", default=lambda: 1)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def using_cores(free: Callable[[], int]) -> Iterator[None]:
    """Within it, `in_threads` has so many cores, and not one. The number may change."""
    token = _free_cores.set(free)
    try:
        yield
    finally:
        _free_cores.reset(token)


def in_threads(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, for NumPy work that calls none of a user's code. The caller's thread makes the items.

    It keeps only as many results as there are threads, since each may be large.
    """
    if (threads := _free_cores.get()()) <= 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[R]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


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
