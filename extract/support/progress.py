"""How long jobs say what they are doing."""

from __future__ import annotations


class Progress:
    """Says nothing. The command line passes a subclass that draws on standard error."""

    def begin(self, what: str, steps: int | None = None) -> None:
        """A new piece of work starts, and the one before has ended."""

    def advance(self, steps: int = 1) -> None:
        """So many of its steps are done."""

    def found(self, text: str) -> None:
        """A result to show at once, while the work goes on."""

    def count(self, what: str, done: int, most: int) -> None:
        """A count that runs beside the pieces of work, and from which the time left follows."""
