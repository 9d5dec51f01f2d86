"""What a map was made from, as `prompts.json` holds it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, Field, JsonValue

from .prompts.pairs import Pairs
from .prompts.prompt import Prompt
from .prompts.sentences import Sentences
from .prompts.template import Template

CHAT_DATE = (
    "2025-01-01"  # A chat template is told that this is today, unless the user gives a date.
)
_SAME_OUTPUT = 0.01  # In log-probability, on top of what rounding may do.


class MadeFrom(BaseModel):
    """`key` is a digest of all that decides the map, but for `outputs`, which rounding may move."""

    format: Literal[2] = 2
    key: str
    task: Annotated[Template | Pairs | Sentences, Field(discriminator="kind")]
    weights: list[float]  # The model's fingerprint.
    outputs: list[float]  # A sample of them, for the first contexts.
    contexts: list[Prompt]  # Some of the task's prompts, in which new words are measured.
    chat: bool
    chat_options: dict[str, JsonValue]
    heads: bool
    blocks: str | None
    precision: str  # Of the weights.
    computed_in: str
    floor: float  # The divergence that rounding makes.

    def has_outputs(self, outputs: Sequence[float]) -> bool:
        """Whether the mapped model gave these, within rounding."""
        allowed = _SAME_OUTPUT + 10 * math.sqrt(self.floor)  # A floor is a squared error in logits.
        return all(
            abs(own - other) <= allowed for own, other in zip(self.outputs, outputs, strict=False)
        )
