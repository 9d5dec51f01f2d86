"""Where in a language model a map reads and patches a state."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelPart:
    """What has a state at each layer. If a layer has several of one `kind`, each has a `number`."""

    kind: str
    number: int | None = None

    @property
    def index(self) -> int:
        """Its place among the layer's parts of its kind."""
        return self.number or 0

    @property
    def may_oppose(self) -> bool:
        """Whether a negative effect is of interest: what adds to the stream may undo the rest."""
        return self != STREAM


STREAM = ModelPart("layer")  # The residual stream after `layer` blocks.
HEAD = "head"  # The kind of an attention head, in the block after `layer`.


@dataclass(frozen=True)
class Site:
    """One part's state, at a layer and a position. A position may cover several tokens."""

    layer: int
    position: str
    part: ModelPart = STREAM

    @property
    def number(self) -> str:
        """Its layer, with its part's number if that has one: "3", or "9.6"."""
        return str(self.layer) if self.part.number is None else f"{self.layer}.{self.part.number}"

    @property
    def name(self) -> str:
        """The site without its position, such as "layer 3" or "head 9.6"."""
        return f"{self.part.kind} {self.number}"

    def __str__(self) -> str:
        return f"{self.name}, {self.position}"
