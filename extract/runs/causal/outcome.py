"""What one decoded vector shows, in the words of the explorer and of `surgery`."""

from dataclasses import dataclass


def standard(*, is_correct_known: bool) -> str:
    """Name what an output is judged against."""
    return "the correct output" if is_correct_known else "the network's own output"


@dataclass(frozen=True)
class Outcome:
    """The output decoded from a vector that stands for an input, and the outputs to judge it by."""

    output: str
    correct: str | None  # None if it is not known.
    own: str  # What the input's real encoding decodes to.
    unedited: str | None = None  # What the vector that was edited decodes to, if there is one.

    @property
    def succeeded(self) -> bool:
        return self.output == (self.own if self.correct is None else self.correct)

    @property
    def is_networks_mistake(self) -> bool:
        return not self.succeeded and self.output == self.own

    @property
    def needs_no_edit(self) -> bool:
        return self.succeeded and self.output == self.unedited

    @property
    def standard(self) -> str:
        return standard(is_correct_known=self.correct is not None)

    def sentence(self, trial: str) -> str:
        """Say whether the trial, such as "Surgery", worked."""
        if self.needs_no_edit:
            return f"{trial} shows nothing here: the unedited encoding gives {self.standard} too."
        if self.succeeded:
            return f"{trial} worked: it gives {self.standard}."
        if self.is_networks_mistake:
            return f"{trial} gives the same wrong output as the network."
        return f"{trial} failed: it does not give {self.standard}."

    def caveats(self, what: str = "this input") -> list[str]:
        """Return a warning if the correct output is unknown, or the network does not give it."""
        if self.correct is None:
            return [f"No correct output is known for {what}."]
        if self.own != self.correct:
            return [f"The network itself gets {what} wrong."]
        return []
