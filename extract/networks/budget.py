"""A cap on the rows that a network decodes, divided among the uses that a run has for them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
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

    The audit is planned to fit its cap, and comparisons are dropped once theirs is reached. They
    `claim` their rows whether or not an earlier stage has left the outputs at hand, so that a
    resumed run, which has none, drops the same ones.

    Rows that are decoded outside `using`, as for one typed input, are counted but not capped.
    """

    def __init__(self, limit: int | None = None, progress: Progress | None = None) -> None:
        self.limit, self._progress = limit, progress or Progress()
        self.spent: Counter[str] = Counter()
        self.claimed = 0
        self.caps: dict[str, int] = {}
        self._use, self._claims = "", set[Hashable]()
        if limit is not None:
            search = int(_SEARCH_SHARE * (limit - CHECK_ROWS))
            rest = limit - CHECK_ROWS - search
            self.caps = {SEARCH: search, AUDIT: rest, COMPARISON: 0}

    def reserve_for_audit(self, rows: int) -> None:
        """Comparisons with other schemes get what the search and these rows leave."""
        rest = self.caps[AUDIT] + self.caps[COMPARISON]
        self.caps[AUDIT], self.caps[COMPARISON] = min(rows, rest), max(0, rest - rows)

    def renew(self, claimed: int = 0) -> None:
        """Begin a stage, after others whose comparisons have claimed so many rows."""
        self.claimed, self._claims = claimed, set()

    @contextmanager
    def using(self, use: str) -> Iterator[None]:
        before, self._use = self._use, use
        try:
            yield
        finally:
            self._use = before

    @property
    def is_capping(self) -> bool:
        return self._use in self.caps

    def claim(self, what: Hashable, rows: int) -> None:
        """Once in each stage, before asking for these outputs."""
        if not self.is_capping or what in self._claims:
            return
        if self._use == COMPARISON:
            self._require(self.claimed + rows)
            self.claimed += rows
        self._claims.add(what)

    def require(self, rows: int) -> None:
        if self._use != COMPARISON:
            self._require(self.spent[self._use] + rows)

    def charge(self, rows: int) -> None:
        self.require(rows)
        self.spent[self._use] += rows
        if self.limit is not None:
            self._progress.count("rows decoded", self.spent.total(), self.limit)

    def _require(self, total: int) -> None:
        if total > self.caps.get(self._use, total):
            raise BudgetSpentError(
                f"a budget of {self.limit:,} rows is too small for the {self._use}. Raise --budget."
            )
