"""How many cores there are, and sharing work among them without changing its result."""

import gc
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
    """Let `in_threads` use `free()` cores within the block. Each use calls `free` again."""
    token = _free_cores.set(free)
    try:
        yield
    finally:
        _free_cores.reset(token)


def in_threads(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Map `work` over the items in threads, in order. `work` must not call a user's code.

    The caller's thread makes the items. Few results wait at a time, since each may be large.
    """
    count_free_cores = _free_cores.get()
    if (threads := count_free_cores()) <= 1:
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


def collect_seldom() -> None:
    """At Python's default, seconds go into scanning imported modules and stored outputs."""
    gc.set_threshold(50_000)


def at_full_speed(function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a function so that BLAS has one thread while it runs, and garbage is seldom sought.

    Our matrices are small, and the spinning threads of NumPy, SciPy and torch make a run on two
    cores twice as slow. One thread also makes the rounding independent of the number of cores.
    Torch keeps its own threads.
    """

    @wraps(function)
    def limited(*arguments: P.args, **options: P.kwargs) -> T:
        from threadpoolctl import threadpool_limits

        import_module("scipy.linalg")  # Only libraries that are already loaded can be limited.
        before = gc.get_threshold()
        collect_seldom()
        try:
            with threadpool_limits(limits=1, user_api="blas"):
                return function(*arguments, **options)
        finally:
            gc.set_threshold(*before)

    return limited


@contextmanager
def torch_threads(count: Callable[[int], int]) -> Iterator[None]:
    """Within the block, set torch's threads to `count(the present number)`, at least one."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(max(1, count(before)))
    try:
        yield
    finally:
        torch.set_num_threads(before)
