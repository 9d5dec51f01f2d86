"""Executors: other processes that work while the caller goes on, or else the caller's own."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module
from multiprocessing.connection import Connection
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

from .errors import RoleRulesError, log
from .threads import collect_seldom, using_cores

P = ParamSpec("P")
T = TypeVar("T")


class InProcess(Executor):
    """An executor that does the work at once, in the caller's process."""

    def submit(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        future.set_result(work(*args, **kwargs))
        return future


class Workers(ProcessPoolExecutor):
    """A pool whose processes run none of a user's code, and end with their caller.

    They are not forked: a fork loses the thread pools of OpenMP and of `milp`.
    """

    def __init__(self, count: int, modules: Sequence[str] = ()) -> None:
        """Start all processes now and import `modules`, so that they are ready for the work."""
        self.count = count
        self._unfinished: set[Future[Any]] = set()
        context = multiprocessing.get_context("spawn")
        self._stop_reader, self._stop_writer = context.Pipe(duplex=False)
        # The pool starts a process only if none is idle, so workers wait on `gate` until all exist.
        # Making the lock starts the resource tracker's process, so user code is hidden first.
        with _running_no_user_code(), (gate := context.Lock()):
            super().__init__(count, context, _prepare_worker, (self._stop_reader, gate))
            # Before Python 3.11.5, a pool waits for ever to send large work to a worker that ended.
            self._call_queue.cancel_join_thread()  # type: ignore[attr-defined]
            for _ in range(count):
                self.submit(_import_all, modules)

    @property
    def busy(self) -> int:
        return min(self.count, len(self._unfinished))

    def submit(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future = super().submit(work, *args, **kwargs)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """End the processes now, whatever they are doing. The pool would wait for their work."""
        self._stop_writer.send_bytes(b"")
        super().shutdown(wait, cancel_futures=cancel_futures)


@contextmanager
def sharing_cores(cores: int, most: int, modules: Sequence[str]) -> Iterator[Workers | None]:
    """Start a worker for each core but one, up to `most`. Threads use the cores left idle."""
    workers = None
    try:
        if (count := min(most, cores - 1)) > 0:
            workers = Workers(count, modules)
    except (OSError, NotImplementedError) as error:  # Some containers have no semaphores.
        log.warning("another process cannot be started (%s), so this one does the work", error)
    try:
        with (
            workers or nullcontext(),
            using_cores(lambda: cores - (workers.busy if workers else 0)),
        ):
            yield workers
    except BrokenExecutor:
        raise RoleRulesError(
            "a worker process died, perhaps for want of memory. Finished stages are kept: "
            "to go on in one process, repeat the command with --jobs 1."
        ) from None


@contextmanager
def _running_no_user_code() -> Iterator[None]:
    """Hide the caller's script and working folder from processes that start within the block.

    They would run the script again, and take a `signal.py` in that folder for Python's own.
    """
    script = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    was_set = "PYTHONSAFEPATH" in os.environ
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    try:
        yield
    finally:
        sys.modules["__main__"] = script
        if not was_set:
            del os.environ["PYTHONSAFEPATH"]


def _prepare_worker(stop: Connection, gate: AbstractContextManager[bool]) -> None:
    def end_when_told() -> None:
        try:
            stop.poll(None)  # It also returns if the caller dies.
        finally:
            os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The caller answers Ctrl-C for all.
    threading.Thread(target=end_when_told, daemon=True).start()
    collect_seldom()
    with gate:  # Wait until the caller has started every worker.
        pass


def _import_all(modules: Sequence[str]) -> None:
    for name in modules:
        import_module(name)
