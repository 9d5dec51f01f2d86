"""What a sweep finds, as `sweep.json` holds it. Shares run from 0 to 1, on the test inputs."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, Field

from ...runs.finding import Labelled
from ...support.records import Record

SWEEP = "sweep.json"


class CellResult(BaseModel):
    name: str
    labels: dict[str, str]
    failure: str | None = None
    verdict: str | None = None
    formula: str = ""
    measure: str | None = None  # Of substitution: accuracy, or agreement with the network.
    figures: dict[str, float] = {}


class Spread(BaseModel):
    """One figure over the finished cells of a group: "all", or those with one value of an axis."""

    group: str
    figure: str
    runs: int
    mean: float
    deviation: float | None  # The sample standard deviation, which one run does not have.
    least: float
    most: float


class Agreement(BaseModel):
    """Under the renaming of roles that makes most words agree."""

    first: str
    second: str
    words: float
    inputs: float
    adjusted_rand: float  # 0 for unrelated schemes of these sizes, 1 for the same one.


class WordGroup(BaseModel):
    """Words to which no run gives a role that it also gives to another kind."""

    description: str
    share: float  # Of all words.


class Comparison(BaseModel):
    """One of the two rule lists, across the runs, on the first run's test inputs."""

    rules: str
    inputs: int
    agreements: list[Agreement]
    kinds: list[WordGroup]
    other_kinds: list[float]  # The shares of those that have no short exact description.
    shared_tests: list[str]  # In English.


class Recurrence(BaseModel):
    """A factor of some run's formula, or with `values`, a merge of them.

    A factor is counted among all the runs, and a merge among those that have its factor.
    """

    factor: str
    values: list[int | str | None] | None = None
    runs: int
    among: int


class Sweep(Record):
    format: Literal[1] = 1
    cells: list[CellResult]
    spreads: list[Spread]
    comparisons: list[Comparison]
    notes: list[str]
    recurrences: list[Recurrence] = Field(default_factory=list)
    network: str = ""  # What that of the first finished run does, with an example.
    example: Labelled | None = None

    @property
    def failed(self) -> list[CellResult]:
        return [cell for cell in self.cells if cell.failure is not None]
