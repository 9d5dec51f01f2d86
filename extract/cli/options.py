"""Options that several commands share, and what they all do with them."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..support.errors import RoleRulesError
from ..support.files import write_atomically
from ..support.progress import Progress

if TYPE_CHECKING:
    from ..data.corpus import Corpus


_QUIET_SECONDS = 30


def option(metavar: str, help: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False, **more)


def flag(name: str, help: str) -> Any:
    return typer.Option(name, help=help, show_default=False)


def share(help: str) -> Any:
    def check(value: float | None) -> float | None:
        if value is not None and not 0 <= value <= 1:
            raise typer.BadParameter(f"expected a share from 0 to 1, such as 0.99, but got {value}")
        return value

    return option("X", help, callback=check)


Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.", show_default=False)]
RulesFile = Annotated[
    Path,
    typer.Argument(
        metavar="RULES",
        help="A rules file, or a run's folder for its fitted.rules.",
        show_default=False,
    ),
]
Inputs = Annotated[Path, option("FILE", "The inputs.")]
Roles = Annotated[Path, option("FILE", "One line of roles for each input.")]
Grammar = Annotated[
    str | None,
    option(
        "NAME|FILE|none",
        "A bundled task (scan, arithmetic, digits-copy, …), a lark, NLTK or .gr grammar, "
        "or none. Default: scan, or what the rules record.",
    ),
]
Network = Annotated[
    str | None,
    option(
        "FILE.py:FACTORY", "Your network, weights from train-network, hf:NAME, or a model's folder."
    ),
]
Interpreter = Annotated[
    str | None, option("FILE.py:NAME", "Your function from an input to its correct output.")
]
Features = Annotated[
    str | None, option("FILE.py:NAME", "Your function from an input to more features, or to roles.")
]
Scheme = Annotated[
    str | None,
    option(
        "RULES",
        "A rules file, a scheme such as LTR or ROLE, "
        "FILE.py:NAME, or 'formula A * B'. Default: fitted.rules.",
    ),
]
Hidden = Annotated[str | None, option("A,B", "The classes of content words, or none.")]
Device = Annotated[str | None, option("NAME", "A torch device, such as cuda. Default: cpu.")]
Seed = Annotated[int | None, option("N", "Default: 0.", min=0, max=2**31 - 1)]
InputColumn = Annotated[
    str | None, option("NAME|N", "The column or JSON key that holds the inputs.")
]
OutputColumn = Annotated[
    str | None, option("NAME|N", "The column or JSON key that holds the outputs.")
]
FileFormat = Annotated[
    str | None,
    option(
        "WORDS",
        "How to read the inputs, if not by their extension: lines, scan, words, csv, tsv, "
        "semicolons, pipes, json, jsonl, parquet, conllu or brackets; and [no-]heading or "
        "[no-]quotes, after commas.",
    ),
]
RoleColumn = Annotated[
    str | None, option("NAME|N", "The column, key or treebank feature that holds the roles.")
]
Lowercase = Annotated[bool, flag("--lowercase", "Put the inputs in lower case.")]
SkipUnparsed = Annotated[
    bool, flag("--skip-unparsed", "Leave out inputs that do not parse, and list them.")
]
ErrorBudget = Annotated[
    float | None,
    share("The share of words that the rules may get wrong. Default: decided from the data."),
]
Overwrite = Annotated[bool, flag("--overwrite", "Replace a finished result.")]
Redo = Annotated[
    bool, flag("--overwrite", "Redo the stages that other settings, files or code affect.")
]
Json = Annotated[bool, flag("--json", "Print every figure as JSON.")]
Out = Annotated[Path | None, option("FILE", "Write to this file, not to standard output.")]


def names(listed: str | None) -> list[str] | None:
    return (
        None
        if listed is None
        else [name for name in listed.replace(",", " ").split() if name != "none"]
    )


def read(inputs: Path, input_column: str | None, lowercase: bool, format: str | None) -> Corpus:
    from ..data.inputs import read_inputs
    from ..tasks.grammars.admission import lowercased

    corpus = read_inputs(inputs, input_column=input_column, format=format)
    return lowercased(corpus) if lowercase else corpus


def emit(text: str, out: Path | None) -> None:
    if out is None:
        print(text.rstrip("\n"))
    else:
        write_atomically(out, text)


def require_distinct(out: Path | None, *sources: Path | str | None) -> None:
    """Refuse to write over a file that the command reads, or over one that a run depends on.

    A source may be any option's value, such as `FILE.py:NAME`.
    """
    from ..store.integrity import is_needed_by_run

    if out is None or not out.exists():
        return
    if out.is_dir():
        raise RoleRulesError(f"--out {out} is a folder; give a file's name")
    names = (name for s in sources if s for name in (str(s), *re.findall(r"([^,]+\.py):", str(s))))
    if out.is_file() and any(os.path.exists(name) and out.samefile(name) for name in names):
        raise RoleRulesError(f"{out} is an input of this command, which would overwrite it")
    if is_needed_by_run(out):
        raise RoleRulesError(f"{out} belongs to a run, and this command would overwrite it")


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """A bar on a terminal, and otherwise a line for each piece of work."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True, highlight=False)
    columns = (
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
    )
    bar = bars.Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )

    class Shown(Progress):
        work = bar.add_task("", visible=False)
        counted, first, began, said = "", 0, 0.0, 0.0
        counter = bar.add_task("", visible=False)

        def begin(self, what: str, steps: int | None = None) -> None:
            bar.remove_task(self.work)
            self.work = bar.add_task(what, total=steps)
            if not console.is_terminal:
                console.print(f"{what} …", markup=False)

        def advance(self) -> None:
            bar.advance(self.work)

        def found(self, text: str) -> None:
            if console.is_terminal:
                bar.stop()
            print(text, end="\n\n", flush=True)
            bar.start()

        def count(self, what: str, done: int, most: int) -> None:
            now, text = time.monotonic(), f"{done:,} of at most {most:,} {what}"
            if what != self.counted or done < self.first:
                self.counted, self.first, self.began, self.said = what, done, now, now
                bar.reset(self.counter, total=most, completed=done)
            bar.update(self.counter, description=text, completed=done, visible=done < most)
            if not console.is_terminal and now - self.said > _QUIET_SECONDS and done > self.first:
                left, self.said = (now - self.began) * (most - done) / (done - self.first), now
                console.print(f"{text}; the rest would take {left / 60:.1f} minutes", markup=False)

    with bar:
        yield Shown()
