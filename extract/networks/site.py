"""Where in a network its states are read."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Site:
    """A layer, and how its words' states make one vector. None leaves a choice to the network."""

    layer: int | None = None
    pooling: str | None = None

    def __str__(self) -> str:
        return f"layer {self.layer}, {self.pooling} pooling"


OWN_SITE = Site()
