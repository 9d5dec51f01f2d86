"""How a network is trained, and the record that is kept beside its weights."""

from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict

from ...support.errors import RoleRulesError

Topology = Literal["uni", "bi", "tree"]


class NetworkRecipe(BaseModel):
    """A network's shape and training: Adam at a fixed rate, on a loss summed over each output."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    width: int = 100
    dropout: float = 0.1  # On both embeddings and the decoder's states.
    batch_size: int
    learning_rate: float
    steps: int
    clip_norm: float | None = None
    averaged_share: float = 0.0  # The final weights are the mean over this last share of steps.
    pooled_batches: int = 1  # So many batches are drawn at once and sorted by output length.
    weight_decay: float = 0.0
    reads_output: bool = True  # Whether the decoder is given its own last symbol.
    # Of the encoder and the decoder. With them, the network is a `Transducer`.
    topologies: tuple[Topology, Topology] | None = None
    layers: int = 0  # If above 0: a Transformer, without dropout, with this many on each side.


RECIPES = {
    "averaged": NetworkRecipe(
        batch_size=16,
        learning_rate=0.004,
        steps=22_000,
        dropout=0.2,
        clip_norm=5.0,
        averaged_share=0.3,
        pooled_batches=4,
    ),
    "steady": NetworkRecipe(
        width=160,
        dropout=0.2,
        batch_size=64,
        learning_rate=0.002,
        steps=16_000,
        clip_norm=5.0,
        averaged_share=0.2,
        weight_decay=0.3,
        reads_output=False,  # Otherwise the network also binds a word to how often it occurs.
    ),
    "transformer": NetworkRecipe(
        width=64,
        layers=2,
        dropout=0.0,
        batch_size=64,
        learning_rate=0.002,
        steps=12_000,
        clip_norm=1.0,
        averaged_share=0.2,
        pooled_batches=4,
        weight_decay=0.3,
    ),
    "paper": NetworkRecipe(batch_size=1, learning_rate=0.001, steps=100_000),
    "tpdn": NetworkRecipe(
        width=60,
        dropout=0.0,
        batch_size=32,
        learning_rate=0.003,
        steps=6_000,
        clip_norm=5.0,
        averaged_share=0.2,
        topologies=("uni", "uni"),
    ),
}


def recipe_named(name: str, architecture: str | None, steps: int | None) -> NetworkRecipe:
    """Give a recipe, with any other `architecture` (ENCODER/DECODER) and number of steps."""
    if name not in RECIPES:
        raise RoleRulesError(f"there is no recipe {name!r}; there are {', '.join(RECIPES)}")
    recipe = RECIPES[name]
    changes: dict[str, object] = {"steps": steps or recipe.steps}
    if architecture is not None:
        pair = tuple(architecture.split("/"))
        changes["topologies"] = pair
        if recipe.topologies is None:
            raise RoleRulesError(f"the recipe {name} has no choice of architecture")
        if len(pair) != 2 or not set(pair) <= set(get_args(Topology)):
            raise RoleRulesError(
                f"expected ENCODER/DECODER, each of uni, bi or tree, but got {architecture!r}"
            )
    return recipe.model_copy(update=changes)


def checkpoint_path(weights: Path, step: int) -> Path:
    return weights.with_stem(f"{weights.stem}-{step}")


class NetworkRecord(BaseModel):
    """Everything needed to rebuild a trained network and to train it again."""

    format: Literal[1] = 1
    command: str
    task: str = ""
    checkpoint: int | None = None  # A checkpoint's step. Its weights are not averaged over steps.
    recipe: NetworkRecipe
    seed: int
    words: list[str]
    symbols: list[str]
    max_steps: int
    split_sizes: dict[str, int]
    split_sha256: dict[str, str]
    accuracy: dict[str, float]
    torch_version: str
