"""Where in a network its states are read."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..support.errors import RoleRulesError

ALL: Literal["all"] = "all"
INPUT_MARK = "{}"


@dataclass(frozen=True)
class Site:
    """A layer, and either the tokens `at` which it is read, or a `pooling` of them all.

    None leaves a choice to the network. `prompt` surrounds each input, and `blocks` names the
    model's list of layers. The model computes in `precision`.
    """

    layer: int | Literal["all"] | None = None
    pooling: str | None = None
    at: str | None = None
    prompt: str | None = None
    blocks: str | None = None
    precision: str = "float32"

    def __str__(self) -> str:
        layer = "every layer" if self.layer == ALL else f"layer {self.layer}"
        if self.at is None:
            return f"{layer}, {self.pooling} pooling"
        return f"{layer}, at {'every' if self.at == ALL else f'the {self.at}'} token"


OWN_SITE = Site()


def layer_number(layer: int | None, layers: int, name: str) -> int:
    """-1 and None are the last."""
    if layer is not None and not -layers - 1 <= layer <= layers:
        raise RoleRulesError(f"{name} has the layers 0 (the embeddings) to {layers}, not {layer}")
    return layers if layer is None else layer % (layers + 1)
