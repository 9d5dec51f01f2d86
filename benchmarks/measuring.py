"""Time a `rolerules` command in a process of its own, and record its peak memory (Linux)."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil


def measure(*arguments: object) -> tuple[float, float]:
    """Seconds, and gigabytes: the larger of one process's peak and the sampled sum of all."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "rolerules", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    ended, sums = threading.Event(), [0]

    def sample() -> None:
        while not ended.wait(0.5):
            with suppress(psutil.Error):
                main = psutil.Process(process.pid)
                if children := main.children():
                    sums.append(sum(p.memory_full_info().pss for p in (main, *children)))

    threading.Thread(target=sample, daemon=True).start()
    _, status, usage = os.wait4(process.pid, 0)
    ended.set()
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed")
    return time.perf_counter() - started, max(1024 * usage.ru_maxrss, *sums) / 1e9
