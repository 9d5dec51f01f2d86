"""Count the rows that a network decodes. `runs/causal/planning.py` keeps a run to its limit."""

from ..support.progress import Progress

LEAST_BUDGET = 500  # The lowest limit that a user may set.


class Budget:
    """Counts the rows (inputs) decoded, and shows progress towards a limit. It enforces none."""

    def __init__(self, limit: int | None = None, progress: Progress | None = None) -> None:
        self.limit = limit
        self.spent = 0
        self._progress = progress or Progress()

    def charge(self, rows: int) -> None:
        self.spent += rows
        if self.limit is not None:
            self._progress.count("rows decoded", self.spent, self.limit)
