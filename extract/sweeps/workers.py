"""Run a sweep's cells on Dask. A cell's folder is its only result, so workers share a disk."""

from __future__ import annotations

import gc
import logging
import multiprocessing
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any

from ..store.folder import FolderInUseError
from ..support.errors import RoleRulesError, log
from ..support.progress import Progress
from ..support.threads import usable_cores
from ..support.usercode import describe_failure
from ..support.workers import Worker
from .plan import Cell

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_LOCK_WAIT = 30  # Seconds. A worker that was given up for dead may take a moment to let go.
_idle: list[Worker] = []  # On a worker. The next cell reuses one, to import torch once.
_starting = threading.Lock()


def run_cell(settings: dict[str, Any], folder: str, overwrite: bool) -> str | None:
    """On a worker. Returns the cause of a failure, or None.

    The cell has a process of its own. Dask would blame a dead worker on all the cells that it held.
    """
    with _starting:
        if not _idle:
            multiprocessing.current_process().daemon = False  # Or it may start no process.
            _idle.append(Worker(()))
            Finalize(None, _idle[-1].close, exitpriority=100)
        process = _idle.pop()
    try:
        cause = process.submit(_on_one_thread, settings, folder, overwrite)()
    except RoleRulesError:
        return "its process died, perhaps for want of memory or in the network's own code"
    _idle.append(process)
    return cause


def _on_one_thread(settings: dict[str, Any], folder: str, overwrite: bool) -> str | None:
    import torch

    torch.set_num_threads(1)
    multiprocessing.set_start_method(None, force=True)  # A network's own processes start as usual.
    return _attempt(settings, folder, overwrite)


def run_here(
    cells: Sequence[Cell], out: Path, overwrite: bool, progress: Progress
) -> Iterator[tuple[Cell, str | None]]:
    progress.begin("Running the cells", len(cells))
    for done, cell in enumerate(cells):
        progress.count("cells run", done, len(cells))
        yield cell, _attempt(_arguments(cell), str(out / cell.name), overwrite)
        progress.advance()


def _arguments(cell: Cell) -> dict[str, Any]:
    return {**cell.settings, "recorded": cell.recorded}


def _attempt(settings: dict[str, Any], folder: str, overwrite: bool) -> str | None:
    level = log.level
    log.setLevel(logging.ERROR)  # Each run's summary keeps its notes.
    try:
        return _run_when_free(settings, folder, overwrite)
    finally:
        log.setLevel(level)
        gc.collect()  # The cell's network is in a cycle of references, and may be large.


def _run_when_free(settings: dict[str, Any], folder: str, overwrite: bool) -> str | None:
    from .. import api

    for waited in range(_LOCK_WAIT + 1):
        try:
            api.run(out=folder, overwrite=overwrite, **settings)
        except FolderInUseError as error:
            if waited == _LOCK_WAIT:
                return str(error)
            time.sleep(1)
        except RoleRulesError as error:
            return str(error)
        except (Exception, SystemExit) as error:
            return describe_failure(error)
        else:
            break
    return None


def run_cells(
    cells: Sequence[Cell],
    out: Path,
    *,
    scheduler: str | None,
    workers: int | None,
    overwrite: bool,
    progress: Progress,
) -> Iterator[tuple[Cell, str | None]]:
    """Each cell as it ends, with the cause if it failed."""
    if not cells:
        return
    with _client(scheduler, min(workers or usable_cores(), len(cells))) as client:
        from distributed import as_completed

        progress.begin("Running the cells", len(cells))
        waiting = {
            client.submit(
                run_cell, _arguments(cell), str(out.resolve() / cell.name), overwrite, pure=False
            ): cell
            for cell in cells
        }
        for future in as_completed(list(waiting), loop=client.loop):
            cell = waiting.pop(future)
            try:
                cause = future.result()
            except Exception as error:  # Such as the loss of several workers.
                cause = f"{type(error).__name__}: {error}"
            # Dask would compute a result again if its worker died while it was still wanted.
            future.release()
            progress.advance()
            yield cell, cause


@contextmanager
def _client(scheduler: str | None, workers: int) -> Iterator[Any]:
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise RoleRulesError(
            "a sweep needs the `sweep` extra: in a clone, pip install '.[sweep]'"
        ) from None
    if scheduler is not None:
        try:
            client = Client(scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise RoleRulesError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
        with client:
            if not client.nthreads():
                log.warning("the scheduler has no workers yet, so the cells wait for some")
            yield client
        return
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=0,
            env=dict.fromkeys(_THREAD_VARIABLES, "1"),
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
