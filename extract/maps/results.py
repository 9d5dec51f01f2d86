"""What a map finds. These types never change once made, and `formats.py` stores them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import sqrt
from typing import Literal

from ..stats.intervals import Estimate
from .program_figures import ProgramSummary
from .prompts.prompt import LAST
from .roles.terms import Binding, Term, formula_text
from .settings import MapSettings
from .sites import Site

Chances = Sequence[tuple[str, Sequence[float]]]  # Tokens, each with its probability in each case.
# A sequel goes on from the claim before it. A minor claim is true, but of little effect.
Standing = Literal["main", "sequel", "minor"]


@dataclass(frozen=True)
class Predictions:
    """What the model predicts in a few cases that concern one prompt and its edit.

    If the map compares a list of answers, `chances` are normalised over that list, and `top_tokens`
    and `answers_share` are probabilities over the whole vocabulary. Otherwise those two are empty.
    """

    prompt: str
    edited: str
    chances: Chances
    top_tokens: Chances = ()
    answers_share: Sequence[float] = ()


@dataclass(frozen=True)
class Example:
    """One prompt as the model reads it. The cases of `predictions` are it and its edit."""

    tokens: Sequence[str]
    places: Mapping[str, int]  # Each position's token.
    predictions: Predictions
    starts: Mapping[str, int] = field(default_factory=dict)  # Its first, where a slot has several.


@dataclass(frozen=True)
class Behaviour:
    """How much probability the model gives the answers, as a mean over a number of `prompts`."""

    prompts: int
    answers_share: float | None = None  # None if the whole vocabulary is compared.
    answers_low: float | None = None  # The ends of its interval.
    answers_high: float | None = None
    cut_short: Mapping[str, str] = field(default_factory=dict)  # See `Answers.cut_short`.


@dataclass(frozen=True)
class Precision:
    """The precision of the weights, and the one that the map was computed in."""

    weights: str
    computed: str
    floor: float  # The divergence that rounding alone makes.


@dataclass(frozen=True)
class Effect:
    """A share that was measured on a number of `edits` or prompts, with its interval."""

    value: float
    low: float
    high: float
    edits: int


@dataclass(frozen=True)
class Conduct:
    """What the model answers, unpatched. All shares are of the same prompts."""

    accuracy: Effect | None  # None if the correct answers are not known.
    chance: float | None  # The accuracy of the best guess that ignores the task.
    guess: str  # What that guess is, in English.
    commonest: tuple[str, Effect]  # The answer that is most often its likeliest.
    copied: tuple[str, Effect] | None  # The slot whose word most often is.
    in_prompt: Effect | None = None  # If the guess is among a prompt's own: the accuracy there.


@dataclass(frozen=True)
class EditKind:
    """What a kind of edit changes, and how far that moves the prediction."""

    slots: Sequence[str]
    touched: Sequence[str]  # Those slots, and any copies that follow them.
    noun: str
    moved: float  # Its mean divergence.
    edits: int  # How many validation edits it has.
    is_strong: bool  # If not, its effects are shares of very little.


@dataclass(frozen=True)
class Survey:
    """Which edits and positions a map is of, as its validation edits showed."""

    kinds: Mapping[str, EditKind]
    flipped: float  # The share of the strong kinds' edits that change the likeliest answer.
    validation_edits: int
    positions: Sequence[str]
    same_token: Mapping[str, str]  # Positions that always end at another's token.
    slots: Sequence[str]  # The positions that are slots.
    example: Example
    conduct: Conduct | None = None
    like_positions: Sequence[Sequence[str]] = ()
    retokenised: Sequence[str] = ()  # Slots whose words are other tokens in another template.
    renamings: Mapping[str, str] = field(default_factory=dict)  # Variables that only rename a slot.
    read_at: str = LAST  # The position at which the prediction is read.
    predicts: str = "next tokens"
    depth: int = 0  # The model's number of blocks. Old maps do not know it.

    @property
    def strong_kinds(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind.is_strong]

    def rows_of(self, slots: Sequence[str]) -> list[str]:
        """Give the row of the map that each of some slots is in."""
        return [self.same_token.get(slot, slot) for slot in slots]

    def kinds_from_elsewhere(self, position: str) -> list[str]:
        """List the strong kinds that leave a position's own word as it is."""
        return [k for k in self.strong_kinds if position not in self.rows_of(self.kinds[k].touched)]

    @property
    def strongest(self) -> float:
        return max(kind.moved for kind in self.kinds.values())

    def weighted(self, kind: str, effect: Effect) -> float:
        """Make an effect, less any overshoot, a share of the strongest kind's."""
        # Divergence grows with the square of an effect.
        return min(1, effect.value) * sqrt(self.kinds[kind].moved / self.strongest)


@dataclass(frozen=True)
class Coverage:
    """What the prompts that formulas were fitted on cover. It is all 0 if none was fitted."""

    fitted_prompts: int = 0
    test_edits: int = 0
    test_edits_fitted: int = 0  # Those of which one prompt was fitted.
    unfitted: Mapping[str, int] = field(default_factory=dict)  # Words left unseen, by slot.


@dataclass(frozen=True)
class Passage:
    """What real patches of some sites do, for each kind of edit that could be measured.

    An *effect* is the share of a kind's own effect that passes. A *disturbance* is the divergence
    that its patches make, in any direction, as a share of what the strongest kind's edits make.
    """

    effects: Mapping[str, Effect]
    disturbances: Mapping[str, Effect]

    def kinds_from(self, share: float) -> list[str]:
        """List the kinds that disturb more than this share of what the leading kind does here."""
        most = max((found.value for found in self.disturbances.values()), default=0)
        return [kind for kind, found in self.disturbances.items() if found.value > share * most]


@dataclass(frozen=True)
class Joint:
    """Several positions of one layer, patched together."""

    layer: int
    positions: Sequence[str]
    passage: Passage


@dataclass(frozen=True)
class Formula:
    """What a site holds, as a sum of terms."""

    terms: Sequence[Term]
    role_names: Sequence[Sequence[str]]  # For each term.
    examples: Sequence[Mapping[str, str]]  # For each term: each rule's word in the first prompt.
    group_names: Sequence[str | None]  # For each of the `groups`, the user's label for it.
    role_shares: Mapping[str, float] | None  # Of the first term's variance, if that has roles.
    sizes: Sequence[tuple[int, int]]  # Each term's lengths of f and r. Empty if none binds roles.
    full_sizes: Sequence[tuple[int, int]]  # Each term's numbers of words and roles, likewise.

    def __str__(self) -> str:
        return formula_text(self.terms)

    @property
    def groups(self) -> list[tuple[str, ...]]:
        every = (groups for term in self.terms for _, groups in term.all_groups)
        return list(dict.fromkeys(group for groups in every for group in groups))

    @property
    def most_roles(self) -> int:
        """The most roles that a term gives to words, or 1 if none does."""
        named = zip(self.terms, self.role_names, strict=True)
        return max(len(roles) if term.slots else 1 for term, roles in named)


@dataclass(frozen=True)
class TermTests:
    """What a formula recovers beyond some rivals that lack part of one term. None is untested."""

    gain: Estimate | None  # Over the formula without the term, on the edits that change the term.
    slots: Mapping[str, Estimate]  # The same for each slot that it reads, on that slot's edits.
    roles: Mapping[str, Estimate]  # Over the formula without the words that one rule picks.
    binding: Estimate | None = None  # Over the best formula that binds none of its words.
    # If most is lost without the term, or without the words in one `role` of it, and there is more
    alone: Estimate | None = None  # in the formula: what that part recovers by itself.
    role: str | None = None


@dataclass(frozen=True)
class Score:
    """How a formula does on a number of test `edits`. With too few, its figures are None."""

    edits: int
    recovered: Estimate | None
    random: float | None  # What a change of the same length in a random direction recovers.
    worked: Predictions  # The cases are no patch, the real one, and the formula's.
    is_table: bool = False  # One word decides the state, so a vector for each word cannot fail.
    by_kind: Mapping[str, Estimate] = field(default_factory=dict)  # For the kinds that matter.
    terms: Sequence[TermTests] = ()
    # The share of the real patches' divergence that is made where the formula predicts no change,
    unexpected: Estimate | None = None
    unchanged: Sequence[str] = ()  # and the kinds that reach the site, but never change it.


@dataclass(frozen=True)
class Beside:
    """What a variant of a formula recovers on some test `edits`, with its interval."""

    value: float
    low: float
    high: float
    table: float  # What the formula itself, with its full table, recovers on the same edits.
    edits: int
    floor: float | None = None  # What the best formula without the binding or the numbers does,
    gain: Estimate | None = None  # and by how much the variant beats that.


@dataclass(frozen=True)
class ProductTests:
    """Whether a formula's roles act as a tensor product. A test that lacks edits is None."""

    bilinear: Beside | None = None
    withheld: Sequence[Binding] = ()
    new_pairs: Beside | None = None
    new_words: Beside | None = None
    curve: Beside | None = None  # With each number's vector from a curve that never saw it.


@dataclass(frozen=True)
class SiteResult:
    """All that is known of one site. Only a site that `is_used` gets a formula and its tests."""

    site: Site
    passage: Passage
    leading_kind: str | None  # The strong kind with the largest effect, if any was measured.
    effect: Effect  # That kind's.
    is_used: bool
    last_token: Passage | None = None  # For a position of several tokens: of the last one alone.
    formula: Formula | None = None
    score: Score | None = None
    product_tests: ProductTests = ProductTests()

    @property
    def recovered(self) -> float | None:
        if self.score is None or self.score.recovered is None:
            return None
        return self.score.recovered.value

    @property
    def terms(self) -> Sequence[Term]:
        return self.formula.terms if self.formula else ()


@dataclass(frozen=True)
class MapResult:
    """A whole map. Old stored ones have no `behaviour` or `precision`."""

    network: str
    settings: MapSettings
    prefix: str
    answers: Sequence[str] | None
    legend: str  # What the slots are, if the user did not name them.
    behaviour: Behaviour | None
    precision: Precision | None
    survey: Survey
    coverage: Coverage
    sites: Sequence[SiteResult]
    parts: Sequence[SiteResult]  # Of blocks, such as heads.
    together: Sequence[Joint] = ()  # Like positions.
    located: Sequence[Joint] = ()  # All the used positions of each layer.
    program: ProgramSummary | None = None
    why_no_program: str = ""

    def as_drawn(self, result: SiteResult) -> SiteResult:
        """Let that kind lead a site which moves the prediction most through it.

        All of a slight kind may pass where nothing else does, which would hide the main route.
        """
        if result.leading_kind is None:
            return result
        effects = {
            kind: effect
            for kind, effect in result.passage.effects.items()
            if kind in self.survey.strong_kinds and effect.edits >= self.settings.first_look
        } | {result.leading_kind: result.effect}
        weights = {kind: self.survey.weighted(kind, effect) for kind, effect in effects.items()}
        kind = max(weights, key=lambda each: result.site.part.strength(weights[each]))
        return replace(result, leading_kind=kind, effect=effects[kind])

    def failed_kinds(self, result: SiteResult) -> list[str]:
        """List the kinds of edit that matter at a site, and on which its formula does poorly."""
        by_kind = result.score.by_kind if result.score else {}
        return [kind for kind in by_kind if by_kind[kind].value < self.settings.poor]

    def does_well(self, result: SiteResult) -> bool:
        """Whether a site's formula recovers enough in all, and fails no kind that matters."""
        if result.recovered is None:
            return False
        return result.recovered >= self.settings.good and not self.failed_kinds(result)


@dataclass(frozen=True)
class Claim:
    """A statement that a test could have refuted, with the figure that it `measures`.

    It holds at the unfavourable end of its interval. If it is of several sites, that is the worst.
    """

    text: str
    measures: str
    value: float
    low: float
    high: float
    sites: Sequence[str] = ()
    is_share: bool = True  # If not, its figure is no share and has no interval.
    standing: Standing = "main"
