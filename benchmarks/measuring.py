"""Time a `rolerules` command in a process of its own, and record its peak memory (Linux)."""

from __future__ import annotations

import os
import subprocess
import sys
import time


def measure(*arguments: object) -> tuple[float, float]:
    """Seconds and gigabytes."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "rolerules", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 1e6
