"""A cap on the rows that a network decodes, divided among the uses that a run has for them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from ..support.errors import RoleRulesError
from ..support.progress import Progress

SEARCH, AUDIT, COMPARISON = "search", "audit", "comparison"
CHECK_ROWS = 60  # Set aside for checking the network, and for recognising it later.
LEAST_BUDGET = 500
_SEARCH_SHARE = 0.45


class BudgetSpentError(RoleRulesError):
    pass


class Budget:
    """Each use has a cap of its own, so that the search cannot starve the audit.

    Rows that are decoded outside `using`, as for one typed input, are counted but not capped.
    """

    def __init__(self, limit: int | None = None, progress: Progress | None = None) -> None:
        self.limit, self._progress = limit, progress or Progress()
        self.spent: Counter[str] = Counter()
        self.caps: dict[str, int] = {}
        self._use = ""
        if limit is not None:
            search = int(_SEARCH_SHARE * (limit - CHECK_ROWS))
            rest = limit - CHECK_ROWS - search
            self.caps = {SEARCH: search, AUDIT: rest, COMPARISON: 0}

    def reserve_for_audit(self, rows: int) -> None:
        """Comparisons with other schemes get what the search and these rows leave."""
        rest = self.caps[AUDIT] + self.caps[COMPARISON]
        self.caps[AUDIT], self.caps[COMPARISON] = min(rows, rest), max(0, rest - rows)

    @contextmanager
    def using(self, use: str) -> Iterator[None]:
        before, self._use = self._use, use
        try:
            yield
        finally:
            self._use = before

    def require(self, rows: int) -> None:
        if self._use in self.caps and self.spent[self._use] + rows > self.caps[self._use]:
            raise BudgetSpentError(
                f"a budget of {self.limit:,} rows is too small for the {self._use}. Raise --budget."
            )

    def charge(self, rows: int) -> None:
        self.require(rows)
        self.spent[self._use] += rows
        if self.limit is not None:
            self._progress.count("rows decoded", self.spent.total(), self.limit)
