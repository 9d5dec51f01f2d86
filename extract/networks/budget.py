"""Count the inputs that a network decodes. `causal/planning.py` keeps a run within its limit."""

from __future__ import annotations

from ..support.progress import Progress

LEAST_BUDGET = 500


class Budget:
    def __init__(self, limit: int | None = None, progress: Progress | None = None) -> None:
        self.limit, self.spent, self._progress = limit, 0, progress or Progress()

    def charge(self, rows: int) -> None:
        self.spent += rows
        if self.limit is not None:
            self._progress.count("rows decoded", self.spent, self.limit)
