"""Every option and threshold of a map, each declared once. All enter the digest of its folder."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from ..networks.site import AUTO
from ..support import limits
from ..support.errors import RoleRulesError
from .sites import ATTENTION, HEAD, MLP, STREAM, ModelPart

CHAT_DATE = "2025-01-01"  # A chat template takes this for today, unless the user gives a date.


class Thresholds(BaseModel):
    """The numbers in the method, in the order of its steps. `docs/maps.md` explains the steps."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    # Checking the model
    contexts: int = 50  # Prompts on which the answers' probability, and any new word, is measured.
    asked_prompts: int = 200  # Prompts on which the model's accuracy is measured.
    rare_answers_share: float = 0.001  # Answers with less probability in all are refused as rare.
    misspelt_factor: float = 100  # Answers are misspelt if respacing makes them this much likelier.
    rounding_cost: float = 0.01  # The most of a recovered share that half precision may cost.
    rounding_layers: int = 6  # Rounding is measured at about this many layers.

    tabulated_prompts: int = 10_000  # Prompts for which a user's variables are stored.

    # Drawing edits
    first_edits: int = 8  # The fewest edits that are drawn of each kind, and that a claim rests on.
    spreading_draws: int = 24  # Candidates for each edit, to spread a kind over a copy's choices.
    spare_edits: int = 8  # With `only_correct`, this many times the edits are drawn to pick from.
    weak_kind: float = 0.05  # A kind below this share of the strongest's divergence is weak.
    least_moved: float = 0.01  # A smaller divergence shifts no probability by more than 5 points.
    common_position: float = 0.25  # A position gets a row if this share of the edits has it.
    patience: int = 300  # Drawing stops after this many draws in a row give nothing new.

    # Measuring effects
    used_site: float = 0.2  # A site is used if this share of some kind's effect passes through it.
    used_part: float = 0.04  # The same for a part of a block, with either sign. Many share a step.
    disturbing: float = (
        0.04  # Or if its patches make this share of the strongest kind's divergence.
    )
    mattering: float = 0.1  # A kind matters at a site from this share of the leading kind's.
    first_look: int = 4  # Edits of each kind that screen a site, before any more are patched.
    negligible: float = 0.02  # Edits or kinds that do under this share at a site are skipped.
    search_edits: int = 256  # The most edits that choose a formula. Cost grows with their square.

    # Drawing the prompts to fit on
    family_size: int = 8  # A larger one wastes fewer prompts on its mean, but shows fewer contexts.
    slot_edit_chance: float = 0.75  # Within a family. Below 1, so that no slots change in lockstep.
    sightings: int = 12  # Prompts drawn for each word of the longest list, within the next bounds.
    fewest_prompts: int = 320
    most_prompts: int = 2000
    least_sightings: int = 3  # Overrides `most_prompts`, or one family alone would define a word.
    draws_per_word: int = 4  # Patience per word of a long list. It misses a word once in 100,000.
    hosts: int = 2  # Other prompts in which a table's rare words are measured.
    most_withheld_prompts: float = 1 / 3  # The share of a small task that edits keep from the fit.

    # Choosing a formula
    weighed_alike: float = 0.2  # Kinds count alike from this share of a site's leading kind.
    most_steps: int = 8  # Each adds or drops one term, one rule or one factor.
    beam: int = 3  # This many of the best formulas of each step get a further one.
    repeating: float = 0.1  # A slot is a copy if it repeats another in this share of the prompts.
    reach: int = 3  # The largest offset that a rule tests.
    most_roles: int = 8  # A variable may be a word's role only if it has this few values.
    sightings_per_pair: int = 2  # Each such pair needs this many prompts, or a table fits anything.
    noisy_penalty: float = 1.0  # The ridge penalty for a site that the words do not decide.
    size_cost: float = 0.01  # The share of the divergence that a further word or factor must gain.
    close_loss: float = (
        0.02  # A binding must gain more. A plain formula within it may need few tests.
    )
    most_groups: int = 8
    role_groups: int = 4  # Words that are to be roles are also cut into up to this many groups.
    least_group_size: int = 3  # On average. A few words can fall into pairs by chance.
    group_gap: float = 0.2  # The most spread a further group may leave. Even spacing leaves 0.25.
    clustered_words: int = 500  # The time grows with their square. Rarer words join afterwards.
    lost_by_groups: float = 0.15  # The most that groups may lose of what telling words apart gains.
    label_agreement: float = 0.9  # A label names a group if each covers this share of the other.
    knot_counts: tuple[int, ...] = (2, 3, 4, 6, 8, 11, 15, 20)  # With three numbers for each.
    folds: int = 10  # A curve is tested on each such share of the numbers, and fitted on the rest.
    lost_by_products: float = 0.02  # The share of the divergence that the bilinear form may lose.

    # Testing it
    same_change: float = 1e-4  # A change within this relative distance of the real one is not run.
    random_edits: int = 12  # For the control with random changes. It need only show a large gap.
    term_edits: int = 20  # For the test of whether a formula needs a word.
    words_per_withheld: int = 4  # One word in this many is withheld from a role.
    most_withheld: int = 8
    measuring_prompts: int = 12  # Prompts in which a new word's vectors are measured.
    good: float = 0.8  # A formula that recovers less does not do well.
    poor: float = 0.5  # One that recovers less of a kind that matters fails that kind.

    # Inducing the program
    most_answers: int = 256  # Its time and memory grow with them.
    answers_cover: float = 0.9  # With no list, the answers are the tokens that have this share.
    prompts_per_row: int = 2  # A table needs this many, or it would only recall its prompts.
    most_rules: int = 5
    rule_cost: float = 0.002  # The share of the loss with no rules that a rule must remove.

    # Making claims
    next_to_nothing: float = 0.01  # As a share of a site's divergence. A term must gain more.
    habit: float = 0.65  # An answer, or a slot's word, that is given so often is pointed out.
    near_chance: float = 0.2  # An accuracy within this share of the way from chance to 100%.


def _option(form: str | None, about: str, default: object = None, **more: Any) -> Any:
    """Declare an option. `form` is how `--help` shows its value, and a switch has none."""
    return Field(default, title=form, description=about, **more)


class MapSettings(Thresholds):
    """The options of a map, as Python names them. `--help` lists them in this order."""

    layers: list[int] | None = _option("1,7,11", "0 is the embeddings. Default: all.")
    heads: bool = _option(None, "Also find the attention heads that matter.", False)
    parts: list[Literal["heads", "attention", "mlp"]] = _option(
        "heads,attention,mlp", "Also find which of these parts matter.", []
    )
    effects_only: bool = _option(None, "Stop at the effects: no formulas and no program.", False)
    answers: list[Any] | None = _option("TEXT", "Compare only these next tokens. Repeatable.")
    correct: Any = _option(
        "FILE.py:NAME", "A function from the slots' words to the right answer.", exclude=True
    )
    variables: list[Any] | None = _option(
        "FILE.py:NAME",
        "A function of the slots' words, to try as a role. Repeatable.",
        exclude=True,
    )
    only_correct: bool = _option(None, "Map only the prompts that the model gets right.", False)
    rare_answers: bool = _option(None, "Go on even if the model would hardly give them.", False)
    chat: bool = _option(None, "Put each prompt into the model's chat template.", False)
    chat_options: dict[str, JsonValue] = _option(
        "NAME=VALUE", "For that template, such as enable_thinking=false. Repeatable.", {}
    )
    trials: int = _option(
        "N", "More edits make the intervals narrower.", 40, ge=1, le=limits.TRIALS
    )
    sample: int | None = _option("N", "How many prompts to fit on.", ge=10, le=100_000)
    seed: int = _option("N", "For every random choice.", 0, ge=0, lt=2**31)
    device: str = _option("NAME", "Such as cpu or cuda:1. auto prefers GPUs.", AUTO)
    precision: Literal["float32", "float16", "bfloat16"] = _option(
        "NAME", "Of the weights: float32, float16 or bfloat16.", "float32"
    )
    blocks: str | None = _option("NAME", "The model's list of blocks, such as transformer.h.")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> MapSettings:
        """Check a user's options."""
        try:
            settings = cls.model_validate(options)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = fault["msg"].removeprefix("Input ")
            raise RoleRulesError(f"{fault['loc'][0]} {cause}, but is {fault['input']!r}") from None
        if settings.chat_options and not settings.chat:
            raise RoleRulesError("--chat-option needs --chat")
        return settings

    @property
    def template_options(self) -> dict[str, JsonValue] | None:
        """What the chat template gets, or None if there is no chat."""
        return {"date": CHAT_DATE, **self.chat_options} if self.chat else None

    @property
    def kinds(self) -> list[str]:
        """The kinds of part to map, besides the stream."""
        asked = {"heads", *self.parts} if self.heads else set(self.parts)
        names = {"heads": HEAD, ATTENTION: ATTENTION, MLP: MLP}
        return [kind for name, kind in names.items() if name in asked]

    def used_effect(self, part: ModelPart) -> float:
        """Give the effect from which the model uses a site of this part."""
        return self.used_site if part == STREAM else self.used_part


OPTIONS = [name for name in MapSettings.model_fields if name not in Thresholds.model_fields]
NO_EFFECT = {"device", "rare_answers"}  # These options change no result.
