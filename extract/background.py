"""Do one piece of work on a second core while the caller goes on."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import TypeVar

import torch

from .threads import usable_cores

T = TypeVar("T")


def has_second_core() -> bool:
    """Forking is safe for these libraries on Linux only."""
    return sys.platform == "linux" and usable_cores() > 1


@contextmanager
def ahead(work: Callable[[], T] | None) -> Iterator[Callable[[], T | None]]:
    """Start the work in a forked process, and give a function that waits for its result.

    The result is None without work, or if the process failed. The caller then does the work
    itself, and so meets any error in the ordinary way.
    """
    if work is None:
        yield lambda: None
        return
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(work, sender), daemon=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # It uses none of our threads' locks.
        process.start()
    sender.close()

    def result() -> T | None:
        try:
            found: T = receiver.recv()
        except (EOFError, OSError):
            return None
        return found

    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, threads - 1))
    try:
        yield result
    finally:
        torch.set_num_threads(threads)
        process.kill()
        process.join()
        receiver.close()


def _serve(work: Callable[[], object], sender: Connection) -> None:
    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)  # It shares the parent's lock on the folder, so it must not outlive it.

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
    torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
    with suppress(Exception):
        sender.send(work())
    os._exit(0)
