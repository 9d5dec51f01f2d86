"""What a map was made from, as `prompts.json` holds it."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from ...tasks.prompts.pairs import Pairs
from ...tasks.prompts.prompt import Prompt
from ...tasks.prompts.sentences import Sentences
from ...tasks.prompts.template import Template


class MadeFrom(BaseModel):
    """`key` is a digest of all that decides the map."""

    format: Literal[1] = 1
    key: str
    task: Annotated[Template | Pairs | Sentences, Field(discriminator="kind")]
    weights: list[float]  # The model's fingerprint.
    contexts: list[Prompt]  # Some of the task's prompts, in which new words are measured.
    chat: bool
    heads: bool
    blocks: str | None
    precision: str
