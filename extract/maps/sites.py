"""Where in a language model a map reads and patches a state."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelPart:
    """What has a state at each layer. If a layer has several of one `kind`, each has a `number`."""

    kind: str
    number: int | None = None

    @classmethod
    def of(cls, head: int | None, kind: str | None) -> "ModelPart":
        """Give a head, another kind of part, or with neither the stream."""
        return cls(kind or STREAM.kind) if head is None else cls(HEAD, head)

    @property
    def index(self) -> int:
        """Its place among the layer's parts of its kind."""
        return self.number or 0

    def strength(self, effect: float) -> float:
        """A negative effect counts for what adds to the stream, since that may undo the rest."""
        return effect if self == STREAM else abs(effect)


STREAM = ModelPart("layer")  # The residual stream after `layer` blocks.
# The kinds of part in the block after `layer`. The last two are what it adds to the stream.
HEAD = "head"
ATTENTION = "attention"
MLP = "mlp"
NOUNS = {STREAM.kind: "site", HEAD: "head", ATTENTION: "attention layer", MLP: "MLP"}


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
        """The site without its position, such as "layer 3", "head 9.6" or "mlp 9"."""
        return f"{self.part.kind} {self.number}"

    def __str__(self) -> str:
        return f"{self.name}, {self.position}"
