"""Progress on standard error: a bar on a terminal, and otherwise a line for each piece of work."""

import time
from typing import Self

import typer
from rich import progress as bars
from rich.console import Console

from ..support.progress import Progress

_QUIET_SECONDS = 20  # Between two lines about the time left, where there is no bar.


class ShownProgress(Progress):
    """Shows two things: the current piece of work, and a count that spans several pieces."""

    def __init__(self) -> None:
        self.console = Console(stderr=True, highlight=False, markup=False)
        self.bar = bars.Progress(
            bars.SpinnerColumn(),
            bars.TextColumn("{task.description}"),
            bars.BarColumn(),
            bars.TimeElapsedColumn(),
            bars.TimeRemainingColumn(),
            console=self.console,
            transient=True,
            redirect_stdout=False,
            disable=not self.console.is_terminal,
        )
        self.work = self.bar.add_task("", visible=False)
        self.counter = self.bar.add_task("", visible=False)
        self.counted = ""  # What the current count is of.
        self.first_done = self.last_done = 0  # Its first and its latest value.
        self.count_began_at = self.printed_at = 0.0

    def __enter__(self) -> Self:
        self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.bar.stop()

    def begin(self, what: str, steps: int | None = None) -> None:
        self.bar.remove_task(self.work)
        self.work = self.bar.add_task(what, total=steps)
        if not self.console.is_terminal:
            self.console.print(f"{what} …")
        self.printed_at = time.monotonic()

    def advance(self, steps: int = 1) -> None:
        self.bar.advance(self.work, steps)
        work = self.bar.tasks[-1]
        now = time.monotonic()
        if work.remaining and self._is_line_due(now):
            self.printed_at = now
            left = (work.elapsed or 0) * work.remaining / max(1, work.completed)
            self.console.print(f"{work.percentage:.0f}% of that is done; about {left:.0f} s left")

    def show_finding(self, text: str) -> None:
        if self.console.is_terminal:
            self.bar.stop()
        typer.echo(f"{text}\n")  # It drops the colours unless they go to a terminal.
        self.bar.start()

    def count(self, what: str, done: int, most: int) -> None:
        now = time.monotonic()
        if what != self.counted or done <= self.last_done:  # Then a new count has begun.
            self.counted = what
            self.first_done = done
            self.count_began_at = self.printed_at = now
            self.bar.reset(self.counter, total=most, completed=done)
        self.last_done = done
        text = f"{done:,} of at most {most:,} {what}"
        self.bar.update(self.counter, description=text, completed=done, visible=done < most)
        if done > self.first_done and self._is_line_due(now):
            self.printed_at = now
            left = (now - self.count_began_at) * (most - done) / (done - self.first_done)
            self.console.print(f"{text}; the rest would take {left / 60:.1f} minutes")

    def _is_line_due(self, now: float) -> bool:
        return not self.console.is_terminal and now - self.printed_at > _QUIET_SECONDS
