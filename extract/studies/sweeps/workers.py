"""Make many runs, here or on Dask. A run's folder is its only result, so workers share a disk."""

from __future__ import annotations

import gc
import logging
import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any

from ...storage.locks import FolderInUseError
from ...support.errors import RoleRulesError, log
from ...support.progress import Progress
from ...support.threads import usable_cores
from ...support.usercode import describe_failure
from ...support.workers import Workers

Arguments = dict[str, Any]  # Of `_make`.
Failure = str | None  # Why a run failed, if it did.
Submit = Callable[[Arguments], Future[Failure]]
_LOCK_WAIT = 30  # Seconds. A worker that Dask has lost may still hold a run's lock for a while.


def run_all(
    runs: Mapping[str, Arguments], scheduler: str | None, workers: int | None
) -> Iterator[tuple[str, Failure]]:
    """Make the runs, and yield each one's name and failure as it ends. 0 workers means no pool."""
    if workers == 0 or not runs:
        yield from ((name, _attempt(arguments)) for name, arguments in runs.items())
        return
    pool = _on_dask(scheduler) if scheduler else _on_threads(workers or usable_cores())
    with pool as submit:
        waiting = {submit(arguments): name for name, arguments in runs.items()}
        for future in as_completed(waiting):
            name = waiting.pop(future)
            try:
                failure = future.result()
            except Exception as error:  # Such as the loss of several Dask workers.
                failure = f"{type(error).__name__}: {error}"
            del future  # While it is held, Dask would repeat the run if its worker died.
            yield name, failure


@contextmanager
def _on_threads(count: int) -> Iterator[Submit]:
    with ThreadPoolExecutor(count) as threads, closing(_Processes()) as processes:
        yield lambda arguments: threads.submit(processes.run, arguments)


@contextmanager
def _on_dask(scheduler: str) -> Iterator[Submit]:
    try:
        from distributed import Client

        client = Client(scheduler, timeout=10, set_as_default=False)
    except ImportError:
        raise RoleRulesError(
            "--scheduler needs the `sweep` extra: in a clone, pip install '.[sweep]'"
        ) from None
    except (OSError, ValueError) as error:
        raise RoleRulesError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        if not client.nthreads():
            log.warning("the scheduler has no workers yet, so the cells wait for some")
        yield partial(client.get_executor(pure=False).submit, _run_on_dask_worker)


def _run_on_dask_worker(arguments: Arguments) -> Failure:
    return _processes_of_dask_worker().run(arguments)


@cache
def _processes_of_dask_worker() -> _Processes:
    multiprocessing.current_process().daemon = False  # A daemon may not start child processes.
    processes = _Processes()
    Finalize(None, processes.close, exitpriority=100)
    return processes


class _Processes:
    """Runs each thread's runs in a process of its own, so that a crash fails no other run."""

    def __init__(self) -> None:
        self._of_thread: dict[int, Workers] = {}
        self._lock = threading.Lock()
        self._is_closed = False

    def run(self, arguments: Arguments) -> Failure:
        with self._lock:
            if self._is_closed:
                return "the sweep was stopped"
            thread = threading.get_ident()
            if thread not in self._of_thread:
                self._of_thread[thread] = Workers(1)
        try:
            return self._of_thread[thread].submit(_attempt_on_one_core, arguments).result()
        except BrokenExecutor:
            del self._of_thread[thread]
            return "its process died, perhaps for want of memory or in the network's own code"

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for process in list(self._of_thread.values()):
                process.shutdown()


def _attempt_on_one_core(arguments: Arguments) -> Failure:
    """Make one run in a worker process, on one thread, since other runs use the other cores."""
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    import torch

    torch.set_num_threads(1)
    multiprocessing.set_start_method(None, force=True)  # A network's own processes start as usual.
    return _attempt(arguments)


def _make(out: Path, overwrite: bool, recorded: str | None, **settings: Any) -> None:
    from ...runs import analysis
    from ..mapping import map_command

    if "prompts" in settings:
        map_command(settings, out, overwrite, Progress())
    else:
        analysis.run(out=out, overwrite=overwrite, recorded=recorded, **settings)


def _attempt(arguments: Arguments) -> Failure:
    """Make one run, waiting a while if its folder is locked, and return why it failed, if so."""
    level = log.level
    log.setLevel(logging.ERROR)  # Each run's summary keeps its notes.
    try:
        for _ in range(_LOCK_WAIT):
            with suppress(FolderInUseError):
                _make(**arguments)
                return None
            time.sleep(1)
        _make(**arguments)
    except (Exception, SystemExit) as error:
        return str(error) if isinstance(error, RoleRulesError) else describe_failure(error)
    finally:
        log.setLevel(level)
        gc.collect()  # The run's network is in a cycle of references, and may be large.
    return None
