"""What `audit` gives for a map."""

from ..program_figures import ProgramTest
from .sites import Stored


class AuditedSite(Stored):
    """What a formula recovers now, and what it did when it was `mapped`."""

    layer: int
    position: str
    formula: str
    edits: int
    recovered: float | None  # None if the edits do nothing there.
    low: float | None
    high: float | None
    mapped: float | None
    mapped_low: float | None
    mapped_high: float | None
    has_claim: bool


class MapAudit(Stored):
    edits: str  # Which edits these were.
    sites: list[AuditedSite]
    program: ProgramTest | None
    has_program: bool  # If so, and `program` is None, the interchanges did nothing.

    def short_of(self, least: float) -> dict[str, float | None]:
        """Name the program and each site with a claim, if it recovers less or was not tested."""
        figures = {f"layer {s.layer}, {s.position}": s.recovered for s in self.sites if s.has_claim}
        if self.has_program:
            figures = {"the program": self.program.recovered if self.program else None} | figures
        return {name: value for name, value in figures.items() if value is None or value < least}
