"""What is known of a map's program. `layers.json` holds this under `program`."""

from pydantic import BaseModel, ConfigDict

from ..stats.intervals import Estimate

NO_CHANGE = "no change"
BEHAVIOUR = "rules from behaviour alone"
SHORT = "without its long tables"
SHUFFLED = "its sites shuffled"
HELD = 0.2  # A site is named, or drawn, if it holds this share of a variable.


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Figures(_Frozen):
    """How well some predictions match the patched model's, on a number of `trials`."""

    trials: int
    similarity: Estimate
    agreement: Estimate
    recovered: Estimate | None  # None if the patches do nothing.


class Baseline(Figures):
    lead: Estimate | None  # How much more the program recovers.


class WorstCase(_Frozen):
    """An interchange after which the program's answers are least like the model's."""

    prompt: str
    patches: list[tuple[int, str, str]]  # Each has a layer, a position and the other prompt.
    model: tuple[str, float]  # The likeliest answer, and its probability.
    program: tuple[str, float]
    model_unpatched: tuple[str, float]
    program_unpatched: tuple[str, float]


class ProgramTest(_Frozen):
    """A program's figures on fresh interchanges. The first four are of real states alone."""

    similarity: float
    agreement: float
    recovered: float
    overall: Figures
    baselines: dict[str, Baseline]
    by_sort: dict[str, Figures]
    by_layer: dict[int, Figures]
    by_variable: dict[str, Figures]  # With only that term's vectors set.
    worst: list[WorstCase]


class Node(_Frozen):
    """A slot, a variable or a rule, with the share of it that each position holds by layer."""

    name: str
    definition: str
    parents: list[str]
    sites: dict[int, dict[str, float]]
    is_rule: bool


class ProgramSummary(ProgramTest):
    rules: list[str]
    listing: str
    variables: list[Node]
    unread: list[str]  # What the map's formulas hold, but no rule reads.
    answers: int
    answers_share: float | None  # Their mean probability, if the program chose them.
