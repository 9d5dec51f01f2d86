"""What an audit finds. `docs/audit.md` explains each figure."""

from __future__ import annotations

from typing import Literal, NamedTuple

from pydantic import BaseModel

from ...stats.intervals import Estimate, Figure, Score
from ...support.records import Record
from .evidence import Evidence

Verdict = Literal[
    "supported",
    "partly supported",
    "not supported",
    "no causal claim",
    "no role structure beyond a bag of words",
]
Measure = Literal["accuracy", "agreement"]

NO_EDIT = "no edit"
RANDOM_VECTOR = "random vector"
WRONG_ROLE = "wrong role"
HAND_MADE = "hand-made"
RANDOM_RULES = "random rules"
TRUE_ENCODING = "true encoding"
CONTROLS = (NO_EDIT, RANDOM_VECTOR, WRONG_ROLE, HAND_MADE, RANDOM_RULES, TRUE_ENCODING)
ALL_INPUTS = "all inputs"  # The only slice, if every input has the same length and shape.
SITE_USED = 0.5  # The share of the unpatched score that true states, patched in, must reach.
SUPPORTED = 0.9  # The share of the ceiling that each kind of trial and of input must reach.
MIN_TRIALS = 30  # A score from fewer trials is too unsure to rest a claim on.
_IGNORED = 0.5  # If this share of edits succeed without being made, the encoding is ignored.


def site_is_used(patched: float, unpatched: float) -> bool:
    """Tell whether patching in the true states scores at least half as well as a real edit."""
    return patched >= SITE_USED * unpatched


class Part(NamedTuple):
    """The score of a kind of trial or of input, with its ceiling: the true encoding's score."""

    name: str
    score: Score
    ceiling: float
    least_goal: float = 0.0  # If the ceiling is below this, the score is measured against this.

    @property
    def goal(self) -> float:
        return max(self.ceiling, self.least_goal)

    @property
    def share_of_goal(self) -> float:
        return self.score.value / self.goal if self.goal else 0.0

    @property
    def falls_short(self) -> bool:
        """Whether the score's whole interval lies below what support needs."""
        return self.score.high < SUPPORTED * self.goal


class LogitScores(BaseModel):
    """Scores on the logits of a sample. The `_ceiling` ones patch in the true states instead.

    `recovered` is the patch's change in the logit difference, as a share of a real edit's change.
    `divergence` is the mean KL, in nats, of the patched model from the model on the edited input.
    """

    count: int
    recovered: Estimate | None = None
    recovered_ceiling: Estimate | None = None
    divergence: Estimate | None
    divergence_ceiling: Estimate | None = None
    divergence_unedited: Estimate | None


class LeftOut(BaseModel):
    """Edits of one kind that were drawn but not scored."""

    name: str
    no_answer: int  # The interpreter has none for the edited input.
    other_tokens: int  # The edit changes the number of words, or of some word's tokens.


class TrialScores(BaseModel):
    """The scores of one kind of trial. `score` and the controls are by `measure`."""

    name: str
    swaps: int | None = None
    measure: Measure
    score: Score
    accuracy: Score | None  # Among the trials whose correct output is known.
    agreement: Score
    unchanged: Score | None  # Edits that leave the expected output as it was, counted apart.
    outside_training: Score | None  # Among the trials whose (edited) input is no training input.
    controls: dict[str, Score]
    unpatched: Score | None = None  # Where a network resumes: its own score on the edited inputs.
    logits: LogitScores | None = None
    unknown: int = 0  # Trials that fail because training never showed a word or a role.

    @property
    def ceiling(self) -> float:
        return self.controls[TRUE_ENCODING].value


class Slice(BaseModel):
    """The score of the single swaps whose new word has one role, or is of one class."""

    name: str
    score: Score


class InputSlice(BaseModel):
    """The test inputs of one length or shape. `further` of the swaps were drawn for it alone."""

    name: str
    example: str
    inputs: int
    substitution: Score | None
    substitution_ceiling: float | None
    swaps: Score | None
    swaps_ceiling: float | None
    further: int

    @property
    def parts(self) -> dict[str, Part]:
        """Its scores that exist, by the kind of trial."""
        parts = {}
        if self.swaps:
            parts["surgery"] = Part(self.name, self.swaps, self.swaps_ceiling or 0)
        if self.substitution:
            ceiling = self.substitution_ceiling or 0
            parts["substitution"] = Part(self.name, self.substitution, ceiling)
        return parts


class WeakestSlice(BaseModel):
    """The kind of input with the lowest of `among` scores. It `is_clear` if it `falls_short`."""

    name: str
    count: int
    score: float
    low: float | None = None
    high: float | None = None
    ceiling: float
    trial: str  # "substitution" or "surgery".
    example: str
    among: int
    is_clear: bool


class Failure(BaseModel):
    """An edit on which surgery fails, with the command that replays it."""

    kind: str
    input: str
    edited: str
    expected: str
    got: str
    command: str
    unedited: str | None = None  # The network's own output for `input`, if that is wrong already.


class RuleEffect(BaseModel):
    """How a rule's words fare, and what each figure loses when the fit is redone without it."""

    number: int
    rule: str
    support: int  # How many test words it gives a role.
    swaps: Score | None  # Of the words that this rule gives a role.
    substitution: Score | None  # Of the inputs in which it fires.
    r2_loss: Figure
    substitution_loss: float | None
    surgery_loss: float | None
    aimed: Score | None = None  # Of the edits that take out or put in a word which it gives a role.
    failure: Failure | None = None  # The shortest of its swaps that fail.
    failure_without: Failure | None = None  # The shortest edit that fails only once it is removed.


class Generalisation(BaseModel):
    """One encoder on inputs that hold a withheld pair, pooled over the draws."""

    encoder: str
    substitution: Score | None
    surgery: Score | None
    substitution_by_draw: list[float]
    surgery_by_draw: list[float]


class Systematicity(BaseModel):
    """How well fits carry over to (filler, role) pairs that were withheld from them."""

    withheld: list[list[tuple[str, str]]]  # The (filler, role) pairs of each draw.
    sizes: list[tuple[int, int]]  # The filler and role sizes chosen in each draw.
    encoders: list[Generalisation]


class ScoreChange(BaseModel):
    """A figure that an earlier audit also had. It is `clear` if the intervals do not overlap."""

    name: str
    before: float
    after: float
    clear: bool


class Audit(Record):
    """Every figure from the causal tests of one role scheme, and the verdict drawn from them."""

    format: Literal[1] = 1
    scheme: str
    network: str | None
    rules: int | None
    roles: int
    r2: Figure
    verdict: Verdict
    reasons: list[str]
    main_reasons: int | None = None  # How many of those, from the first, a short report must give.
    measure: Measure | None = None  # Of `surgery`.
    surgery: dict[str, float] = {}  # By the number of swaps.
    substitution: TrialScores | None = None
    swaps: list[TrialScores] = []
    repeats: list[TrialScores] = []  # Renaming, exchanging and repeating words.
    structural: list[TrialScores] = []
    left_out: list[LeftOut] = []
    site_is_used: bool | None = None  # None unless the network resumes from its input.
    budget: int | None = None  # The most rows that a run may decode.
    most_trials: tuple[int, int] | None = None  # Under a budget: of a main and a minor kind.
    whole_language: TrialScores | None = None
    hand_made: str | None = None  # The scheme of the control of that name.
    with_other_encoding: Score | None = None  # Outputs as expected from another input's encoding.
    by_rule: list[RuleEffect] = []
    by_role: list[Slice] = []
    by_class: list[Slice] = []
    by_input: list[InputSlice] = []
    weakest_slice: WeakestSlice | None = None
    bag_of_words: dict[str, float] = {}  # Its substitution, and its surgery at the typical length.
    typical_length: int | None = None
    suspects: list[int] = []  # Rules under which failures gather, the worst first.
    failures: list[Failure] = []  # The shortest edits that fail, though the true states succeed.
    already_wrong: list[Failure] = []  # The same, of inputs that the network gets wrong unedited.
    failed: int = 0  # How many edits `failures` was chosen from.
    failed_already_wrong: int = 0  # How many `already_wrong` was chosen from.
    evidence: Evidence | None = None
    systematicity: Systematicity | None = None
    changes: list[ScoreChange] = []
    earlier_verdict: Verdict | None = None

    @property
    def figures(self) -> list[TrialScores]:
        """The scores of every kind of trial that was made."""
        kinds = [self.substitution, *self.swaps, self.whole_language, *self.repeats]
        return [figure for figure in (*kinds, *self.structural) if figure is not None]

    @property
    def gist(self) -> list[str]:
        """The reasons that a short report gives."""
        return self.reasons[: self.main_reasons]

    @property
    def lowest_surgery(self) -> float | None:
        return min(self.surgery.values(), default=None)

    @property
    def ignores_encoding(self) -> bool:
        return bool(self.swaps) and self.swaps[0].controls[NO_EDIT].value >= _IGNORED

    def passes(self, min_accuracy: float) -> bool:
        """Tell whether surgery reaches this share at every length, through the encoding.

        A decoder that gives the right answer whatever the encoding never passes.
        """
        lowest = self.lowest_surgery
        return lowest is not None and lowest >= min_accuracy and not self.ignores_encoding

    def compared_with(self, earlier: Audit) -> Audit:
        """Return a copy that lists how each score has changed since an earlier audit."""
        before = {(figure.name, figure.measure): figure.score for figure in earlier.figures}
        changes = []
        for figure in self.figures:
            if old := before.get((figure.name, figure.measure)):
                name = figure.name
                new = figure.score
                clear = new.high < old.low or old.high < new.low
                changes += [ScoreChange(name=name, before=old.value, after=new.value, clear=clear)]
        return self.model_copy(update={"changes": changes, "earlier_verdict": earlier.verdict})

    def __str__(self) -> str:
        return f"Verdict: {self.verdict}. " + " ".join(self.reasons)
