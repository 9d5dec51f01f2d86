"""Where in a network its states are read, and how a pretrained model is set up to give them."""

from dataclasses import dataclass
from typing import Literal

from ..support.errors import RoleRulesError

ALL: Literal["all"] = "all"
AUTO = "auto"  # As a device: the GPUs if there are any, then the CPU, and then the disk.
EACH = "each"  # `--at each` names no position: it makes `layers` study every word in turn.
INPUT_MARK = "{}"  # Where the input goes in `--prompt`.


@dataclass(frozen=True)
class Site:
    """Where a run reads and patches states: `--layer` and `--at`. Maps have their own `Site`.

    Layer n is the residual stream after n blocks. `Site()` is a network's own encoding.
    `position` is "first" or "last" for that token's state, "all" for one state at every token, or
    None to pool the tokens into one vector, which cannot be patched.
    """

    layer: int | Literal["all"] | None = None
    position: str | None = None

    def __str__(self) -> str:
        if isinstance(self.layer, int):
            where = f"layer {self.layer}"
        else:
            where = "every layer" if self.layer == ALL else "the encoding"
        token = "every" if self.position == ALL else f"the {self.position}"
        return f"{where}, at {token} token" if self.position else where


@dataclass(frozen=True)
class Setup:
    """All that decides a pretrained model's states, besides its weights and the inputs."""

    site: Site = Site()
    pooling: str | None = None
    prompt: str | None = None  # Fixed text around each input, such as "Translate: {}".
    blocks: str | None = None  # The name of the model's list of blocks, if that cannot be found.
    precision: str = "float32"


def layer_number(layer: int | str | None, depth: int, name: str) -> int:
    """Give a layer's number from 0 to `depth`. None is the last, and negative ones count back."""
    number = depth if layer is None else int(layer)
    if not -depth - 1 <= number <= depth:
        raise RoleRulesError(f"{name} has the layers 0 (the embeddings) to {depth}, not {layer}")
    return number % (depth + 1)
