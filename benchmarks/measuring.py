"""Time a `rolerules` command in a process of its own, and record its peak memory (Linux)."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Measured(NamedTuple):
    """Memory is the larger of one process's peak and the sampled sum of all, in gigabytes."""

    seconds: float
    memory: float
    first_output: float  # The seconds until something stood on standard output.


def measure(*arguments: object, package: Path | None = None, status: int = 0) -> Measured:
    """`package` is a folder that holds another version of rolerules, to run in place of this."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "rolerules", *map(str, arguments)]
    variables = os.environ | ({"PYTHONPATH": str(package)} if package else {})
    process = subprocess.Popen(command, stdout=subprocess.PIPE, env=variables)
    ended, sums = threading.Event(), [0]

    def sample() -> None:
        while not ended.wait(0.5):
            with suppress(psutil.Error):
                main = psutil.Process(process.pid)
                if children := main.children():
                    sums.append(sum(p.memory_full_info().pss for p in (main, *children)))

    threading.Thread(target=sample, daemon=True).start()
    with process.stdout as output:
        output.read(1)
        first = time.perf_counter() - started
        output.read()
    _, ending, usage = os.wait4(process.pid, 0)
    ended.set()
    process.returncode = os.waitstatus_to_exitcode(ending)
    if process.returncode != status:
        raise SystemExit(f"{' '.join(command)} exited with {process.returncode}")
    return Measured(time.perf_counter() - started, max(1024 * usage.ru_maxrss, *sums) / 1e9, first)
