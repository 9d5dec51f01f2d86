"""How a network is trained, and the record that is kept beside its weights."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, ConfigDict


class NetworkRecipe(BaseModel):
    """Adam at a constant rate, on a loss summed over each output."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    width: int = 100
    dropout: float = 0.1  # On both embeddings and the decoder's states.
    batch_size: int
    learning_rate: float
    steps: int
    clip_norm: float | None = None
    averaged_share: float = 0.0  # The final weights are the mean over this last share of steps.
    pooled_batches: int = 1  # So many batches are drawn at once and sorted by output length.


RECIPES = {
    "averaged": NetworkRecipe(
        batch_size=16,
        learning_rate=0.004,
        steps=28_000,
        dropout=0.2,
        clip_norm=5.0,
        averaged_share=0.3,
        pooled_batches=4,
    ),
    "paper": NetworkRecipe(batch_size=1, learning_rate=0.001, steps=100_000),
}


class NetworkRecord(BaseModel):
    """Everything needed to rebuild a trained network and to train it again."""

    format: Literal[1] = 1
    command: str
    recipe: NetworkRecipe
    seed: int
    words: list[str]
    symbols: list[str]
    max_steps: int
    split_sizes: dict[str, int]
    split_sha256: dict[str, str]
    accuracy: dict[str, float]
    torch_version: str
