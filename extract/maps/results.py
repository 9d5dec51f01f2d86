"""What a map finds, as `layers.json` holds it."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, SerializerFunctionWrapHandler, model_serializer

from ..networks.site import Site
from ..stats.intervals import Estimate
from ..support.arrays import Floats
from .patching.patches import HEAD_USED, USED, Effect
from .roles.terms import Binding, Term

WEAK = 0.15  # Of the strongest slot's movement. The edits of a weaker slot are not mapped.
LEAST_MOVED = 0.01  # A smaller divergence shifts no probability by more than 5 points.
GOOD = 0.8  # A formula that recovers less does not do well.
RARE = 0.001  # The model would hardly ever give answers that have less probability together.
_SHOWN = 3

Chances = list[tuple[str, list[float]]]  # Some answers, each with its probability in some cases.


def likeliest(chances: Floats, name: Callable[[int], str], also: Sequence[int] = ()) -> Chances:
    """The few that lead in any of the cases [cases, answers], and `also` those columns."""
    leaders = dict.fromkeys([*np.argsort(-chances, axis=1)[:, :_SHOWN].ravel().tolist(), *also])
    return [(name(column), chances[:, column].tolist()) for column in leaders]


class Worked(BaseModel):
    """Predictions in some cases. For a site: no patch, the real one, and the formula's.

    `chances` are among what the map compares. If that is a list of answers, `top_tokens` and
    `answers_share` have the real probabilities.
    """

    prompt: str
    edited: str
    chances: Chances
    top_tokens: Chances = []
    answers_share: list[float] = []


class Example(Worked):
    """The cases are the prompt and its edit. `places` has each position's token."""

    tokens: list[str]
    places: dict[str, int]


class Behaviour(BaseModel):
    """`answers_share` is the answers' real probability together, as a mean over so many `prompts`.

    `cut_short` has each answer of which only a beginning is scored, with that beginning.
    """

    prompts: int
    answers_share: float | None = None
    cut_short: dict[str, str] = {}


class Precision(BaseModel):
    """`floor` is the divergence that rounding alone makes, in the precision that was `computed`."""

    weights: str
    computed: str
    floor: float


class Measured(BaseModel):
    """`moved` is the mean divergence that a few edits of each slot make.

    The map is of the `edited` slots. `flipped` is the share of their validation edits that change
    the likeliest answer. `test_edits_fitted` have a prompt that was also fitted. `unfitted`
    counts the words of each edited slot that no fitted prompt has. `same_token` has each position
    that is always read at another's token, with that other.
    """

    moved: dict[str, float]
    edited: list[str]
    flipped: float
    validation_edits: int
    test_edits: int = 0
    test_edits_fitted: int = 0
    fitted_prompts: int = 0
    unfitted: dict[str, int] = {}
    positions: list[str]
    same_token: dict[str, str] = {}
    slots: list[str]  # The positions that are slots.
    example: Example
    asked_for_heads: bool = False

    @property
    def is_moved(self) -> bool:
        return max(self.moved.values()) >= LEAST_MOVED


class Beside(Estimate):
    """What another fit recovers on some test `edits`, beside the formula's `table` on the same.

    `floor` is what it recovers if it knows nothing of the word in a withheld pair.
    """

    table: float
    floor: float | None = None
    edits: int


class Result(BaseModel):
    """`effect` is one slot's, on so many of its validation `edits`. `slot_edits` has every slot's.

    The keys from `formula` on are a used site's. Those from `sizes` on need a formula with
    roles. `sizes` has each term's lengths of f and r.
    """

    used: ClassVar[float]
    position: str
    effects: dict[str, float]
    effect: float
    effect_low: float
    effect_high: float
    edits: int
    slot_edits: dict[str, int] = {}
    formula: str | None = None
    terms: list[str] | None = None
    roles: int | None = None
    groups: list[list[str]] | None = None
    group_names: list[str | None] | None = None
    role_names: list[list[str]] | None = None  # For each term.
    role_shares: dict[str, float] | None = None  # Of the first term's variance.
    structure: list[Term] | None = None
    recovered: float | None = None
    low: float | None = None
    high: float | None = None
    random: float | None = None
    test_edits: int | None = None
    worked: Worked | None = None
    sizes: list[tuple[int, int]] | None = None
    full_sizes: list[tuple[int, int]] | None = None  # Its numbers of words and of roles.
    bilinear: Beside | None = None
    withheld: list[Binding] | None = None
    new_pairs: Beside | None = None
    new_words: Beside | None = None

    @model_serializer(mode="wrap")
    def _without_blanks(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = sorted(dump(self).items(), key=lambda field: field[0] in Result.model_fields)
        return {key: value for key, value in fields if value is not None}

    @classmethod
    def of(cls, site: Site, effects: Mapping[str, Effect]) -> Self:
        nothing = Effect(value=0, low=0, high=0, edits=0)
        largest = max(effects.values(), key=lambda each: cls.strength(each.value), default=nothing)
        return cls.model_validate(
            {
                **{"layer": site.layer, "block": site.layer, "head": site.head},
                "position": site.position,
                "effects": {slot: each.value for slot, each in effects.items()},
                **{"effect": largest.value, "effect_low": largest.low, "effect_high": largest.high},
                "edits": largest.edits,
                "slot_edits": {slot: each.edits for slot, each in effects.items()},
            }
        )

    @staticmethod
    def strength(effect: float) -> float:
        return effect

    @property
    @abstractmethod
    def site(self) -> Site: ...

    @property
    def name(self) -> str:
        return f"{Site(self.site.layer, head=self.site.head)}, {self.position}"

    @property
    def leading_slot(self) -> str | None:
        """The slot whose effect is shown."""
        return max(self.effects, key=lambda slot: self.strength(self.effects[slot]), default=None)

    @property
    def is_used(self) -> bool:
        return self.strength(self.effect) >= self.used

    @property
    def does_well(self) -> bool:
        return self.recovered is not None and self.recovered >= GOOD


class SiteResult(Result):
    used: ClassVar[float] = USED
    layer: int

    @property
    def site(self) -> Site:
        return Site(self.layer, self.position)


class HeadResult(Result):
    """Its `effect` is the one furthest from 0, since a head may work against the rest."""

    used: ClassVar[float] = HEAD_USED
    block: int
    head: int

    @staticmethod
    def strength(effect: float) -> float:
        return abs(effect)

    @property
    def site(self) -> Site:
        return Site(self.block, self.position, self.head)
