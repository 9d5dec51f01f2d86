"""What a sweep finds, as `sweep.json` holds it. Shares run from 0 to 1, on the test inputs."""

from typing import Literal

from pydantic import BaseModel, Field

from ...runs.finding import Labelled
from ...support.records import Record

SWEEP = "sweep.json"


class CellResult(BaseModel):
    """What one cell's run found, or else why it failed."""

    name: str
    labels: dict[str, str]  # Its value on each axis.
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
    """How alike two runs' roles are, under the renaming that makes most words agree."""

    first: str
    second: str
    words: float
    inputs: float
    adjusted_rand: float  # 0 for unrelated schemes of these sizes, 1 for the same one.


class WordGroup(BaseModel):
    """A kind of word: in every run, these words share no role with any word outside the group."""

    description: str
    share: float  # Of all words.


class Comparison(BaseModel):
    """One of the two rules files, compared across the runs on the first run's test inputs."""

    rules: str
    inputs: int
    agreements: list[Agreement]
    kinds: list[WordGroup]
    other_kinds: list[float]  # The shares of the kinds that have no short exact description.
    shared_tests: list[str]  # In English.


class Recurrence(BaseModel):
    """How many runs' formulas have a factor or, with `values`, take those values of it as one."""

    factor: str
    values: list[int | str | None] | None = None
    runs: int
    among: int  # For a factor, all the runs. For a merge of values, those that have its factor.


class Sweep(Record):
    """The result of a sweep: each cell's figures, and what the runs have in common."""

    format: Literal[1] = 1
    cells: list[CellResult]
    spreads: list[Spread]
    comparisons: list[Comparison]
    notes: list[str]
    recurrences: list[Recurrence] = Field(default_factory=list)
    network: str = ""  # What the first finished run's network does.
    example: Labelled | None = None

    @property
    def failed(self) -> list[CellResult]:
        return [cell for cell in self.cells if cell.failure is not None]
