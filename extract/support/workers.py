"""Do work in other processes while the caller goes on."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from multiprocessing.connection import Connection
from types import ModuleType
from typing import ParamSpec, TypeVar

from .errors import RoleRulesError, log

P = ParamSpec("P")
T = TypeVar("T")


class Worker:
    """A process. It is not forked: a fork loses the thread pools of OpenMP and of `milp`."""

    def __init__(self, modules: Sequence[str]) -> None:
        """It imports `modules` at once, so that it is ready when the work comes."""
        context = multiprocessing.get_context("spawn")
        self._heard, self._stop = context.Pipe(duplex=False)
        with _running_no_user_code():
            self._pool = ProcessPoolExecutor(1, context, _start, (self._heard,))
            self._pool.submit(_import_all, modules)

    def submit(
        self, work: Callable[P, T], *arguments: P.args, **options: P.kwargs
    ) -> Callable[[], T]:
        """Returns a function that waits for the result, or raises what the work raised."""
        with _explaining_death():
            future = self._pool.submit(work, *arguments, **options)

        def result() -> T:
            with _explaining_death():
                return future.result()

        return result

    def close(self) -> None:
        """End the process now, whatever it is doing. The pool itself would wait for its work."""
        self._stop.send_bytes(b"")
        self._pool.shutdown(cancel_futures=True)
        self._stop.close()
        self._heard.close()


class Workers:
    """Up to `count` processes, each of which takes the next piece of work when it is free."""

    def __init__(self, modules: Sequence[str], count: int) -> None:
        self._all: list[Worker] = []
        try:
            while len(self._all) < count:
                self._all.append(Worker(modules))
        except (OSError, NotImplementedError) as error:  # Some containers have no semaphores.
            log.warning("another process cannot be started (%s), so fewer do the work", error)
        self._idle = list(self._all)
        self._threads = ThreadPoolExecutor(max(1, len(self._all)))

    def __len__(self) -> int:
        return len(self._all)

    @property
    def busy(self) -> int:
        return max(0, len(self._all) - len(self._idle))

    def each(self, work: Callable[P, object], *arguments: P.args, **options: P.kwargs) -> None:
        """Have every process do this before any later work. Its errors are not passed on."""
        for worker in self._all:
            worker.submit(work, *arguments, **options)

    def submit(self, work: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> Future[T]:
        """Work that no process has begun can be cancelled."""

        def on_a_free_one() -> T:
            worker = self._idle.pop()
            try:
                return worker.submit(work, *arguments, **options)()
            finally:
                self._idle.append(worker)

        return self._threads.submit(on_a_free_one)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        while self._all:
            self._all.pop().close()


@contextmanager
def _running_no_user_code() -> Iterator[None]:
    """Left alone, a new process runs the caller's script again, which few scripts guard against,
    and takes a `signal.py` in the working folder for Python's own."""
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    is_set = "PYTHONSAFEPATH" in os.environ
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    try:
        yield
    finally:
        sys.modules["__main__"] = script
        if not is_set:
            del os.environ["PYTHONSAFEPATH"]


@contextmanager
def _explaining_death() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor:
        raise RoleRulesError(
            "a worker process died, perhaps for want of memory. Finished stages are kept: "
            "to go on in one process, repeat the command with --jobs 1."
        ) from None


def _start(stop: Connection) -> None:
    def end_when_told() -> None:
        try:
            stop.poll(None)  # It also returns if the first process dies.
        finally:
            os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The first process answers Ctrl-C for all.
    threading.Thread(target=end_when_told, daemon=True).start()


def _import_all(modules: Sequence[str]) -> None:
    for name in modules:
        import_module(name)
