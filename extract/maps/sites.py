"""Where in a language model a map reads and patches a state."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Site:
    """A site is a token's stream after `layer` blocks, or a `head` of the next block."""

    layer: int
    position: str
    head: int | None = None

    @property
    def is_head(self) -> bool:
        return self.head is not None

    @property
    def part(self) -> str:
        """The site without its position, such as "layer 3" or "head 9.6"."""
        return f"head {self.layer}.{self.head}" if self.is_head else f"layer {self.layer}"

    def __str__(self) -> str:
        return f"{self.part}, {self.position}"
