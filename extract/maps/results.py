"""What a map finds. These types never change once made, and `formats.py` stores them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..stats.intervals import Estimate
from .roles.terms import Binding, Term
from .settings import MapSettings
from .sites import Site

Chances = Sequence[tuple[str, Sequence[float]]]  # Tokens, each with its probability in each case.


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


@dataclass(frozen=True)
class Behaviour:
    """How much probability the model gives the answers, as a mean over a number of `prompts`."""

    prompts: int
    answers_share: float | None = None  # None if the whole vocabulary is compared.
    cut_short: Mapping[str, str] = field(default_factory=dict)  # See `Answers.cut_short`.


@dataclass(frozen=True)
class Precision:
    """The precision of the weights, and the one that the map was computed in."""

    weights: str
    computed: str
    floor: float  # The divergence that rounding alone makes.


@dataclass(frozen=True)
class Survey:
    """Which slots and positions a map is of, as its validation edits showed."""

    moved: Mapping[str, float]  # The mean divergence that a few edits of each slot make.
    edited: Sequence[str]  # The slots that move the prediction enough to be mapped.
    flipped: float  # The share of their edits that change the likeliest answer.
    validation_edits: int
    positions: Sequence[str]
    same_token: Mapping[str, str]  # Positions that are always read at another's token.
    slots: Sequence[str]  # The positions that are slots.
    example: Example


@dataclass(frozen=True)
class Coverage:
    """What the prompts that formulas were fitted on cover. It is all 0 if none was fitted."""

    fitted_prompts: int = 0
    test_edits: int = 0
    test_edits_fitted: int = 0  # Those with a prompt that was also fitted.
    unfitted: Mapping[str, int] = field(default_factory=dict)  # Words left unseen, by slot.


@dataclass(frozen=True)
class Effect:
    """The share of one slot's effect that passes through a site, with its interval."""

    value: float
    low: float
    high: float
    edits: int  # How many validation edits it rests on.


@dataclass(frozen=True)
class Formula:
    """What a site holds, as a sum of terms."""

    terms: Sequence[Term]
    role_names: Sequence[Sequence[str]]  # For each term.
    group_names: Sequence[str | None]  # For each of the `groups`, the user's label for it.
    role_shares: Mapping[str, float] | None  # Of the first term's variance, if that has roles.
    sizes: Sequence[tuple[int, int]]  # Each term's lengths of f and r. Empty if none binds roles.
    full_sizes: Sequence[tuple[int, int]]  # Each term's numbers of words and roles, likewise.

    def __str__(self) -> str:
        return " + ".join(str(term) for term in self.terms)

    @property
    def groups(self) -> list[tuple[str, ...]]:
        return list(dict.fromkeys(group for term in self.terms for group in term.groups))

    @property
    def most_roles(self) -> int:
        """The most roles that a term gives to words, or 1 if none does."""
        named = zip(self.terms, self.role_names, strict=True)
        return max(len(roles) if term.slots else 1 for term, roles in named)


@dataclass(frozen=True)
class Score:
    """How a formula does on a number of test `edits`. With too few, its figures are None."""

    edits: int
    recovered: Estimate | None
    random: float | None  # What a change of the same length in a random direction recovers.
    worked: Predictions  # The cases are no patch, the real one, and the formula's.


@dataclass(frozen=True)
class Beside:
    """What a variant of a formula recovers on some test `edits`, with its interval."""

    value: float
    low: float
    high: float
    table: float  # What the formula itself, with its full table, recovers on the same edits.
    edits: int
    floor: float | None = None  # For withheld pairs: what is recovered with no prediction of them.


@dataclass(frozen=True)
class ProductTests:
    """Whether a formula's roles act as a tensor product. A test that lacks edits is None."""

    bilinear: Beside | None = None
    withheld: Sequence[Binding] = ()
    new_pairs: Beside | None = None
    new_words: Beside | None = None


@dataclass(frozen=True)
class SiteResult:
    """All that is known of one site. Only a site that `is_used` gets a formula and its tests."""

    site: Site
    effects: Mapping[str, float]  # For each slot.
    slot_edits: Mapping[str, int]  # The validation edits behind each of those.
    effect: Effect  # That of the leading slot.
    is_used: bool
    formula: Formula | None = None
    score: Score | None = None
    product_tests: ProductTests = ProductTests()

    @property
    def leading_slot(self) -> str | None:
        """The slot whose effect is shown."""
        return next((s for s, value in self.effects.items() if value == self.effect.value), None)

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
    heads: Sequence[SiteResult]

    def does_well(self, result: SiteResult) -> bool:
        return result.recovered is not None and result.recovered >= self.settings.good
