"""How long jobs say what they are doing."""


class Progress:
    """A listener that ignores all progress. The command line's subclass draws on standard error."""

    def begin(self, what: str, steps: int | None = None) -> None:
        """Start a new piece of work, which ends the one before."""

    def advance(self, steps: int = 1) -> None:
        """Mark more steps of the current piece of work as done."""

    def show_finding(self, text: str) -> None:
        """Show a result at once, while the work goes on."""

    def count(self, what: str, done: int, most: int) -> None:
        """Update a count that spans pieces of work, from which the time left is estimated."""
