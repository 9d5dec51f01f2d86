"""Results as plain text, for standard output."""

from itertools import cycle
from pathlib import Path

import typer

from ...render.tables import Table
from ...render.terminal import paragraphs, table_text, wrap
from ...support.wording import counted, marked, quoted, r2_text
from ..causal.results import Audit, Failure
from ..finding import Labelled
from ..schemes.labels import TIMES
from ..stages.data import DataRecord
from ..stages.fitted import FittedRecord
from ..stored.summary import Summary
from . import audit_tables, opening
from .document import Block, details, results

_SHORT_LEGEND = 14  # Lines. A longer legend would push the finding off the screen.
_STRETCHES = 8  # The most lines of roles that an example takes.
_COLOURS = ("blue", "magenta", "green", "red", "cyan")


def legend_text(fitted: FittedRecord) -> str:
    """Say what each factor's labels mean, so that a reader can give any word its role."""
    lines = []
    if len(fitted.legend) > 1:
        lines.append(f"A word's role joins its label for each factor with {TIMES}:")
    for number, factor in enumerate(fitted.legend, start=1):
        lines.append(wrap(f"{number}. {factor.heading}", "   "))
        width = min(40, max(map(len, factor.meanings)))
        lines += [
            wrap(f"   {label:<{width}}  {meaning}", " " * (width + 5))
            for label, meaning in factor.meanings.items()
        ]
    return "\n".join(lines)


def example_text(example: Labelled | None, *, coloured: bool = False) -> str:
    """Show an input with its output and roles. `coloured` adds escape codes, for a terminal."""
    if example is None:
        return ""
    rows = {"Input": " ".join(example.words), "Output": example.output, "Correct": example.correct}
    lines = [wrap(f"{name:<8}{text}", " " * 8) for name, text in rows.items() if text is not None]
    stretches = opening.stretches(example)
    colours = dict(zip(dict.fromkeys(example.roles), cycle(_COLOURS)))
    if example.held:
        lines.append(f"In the state whose host is the last word, {quoted(example.words[-1])}:")
    width = max((len(words) for words, _ in stretches), default=0)
    for number, (words, role) in enumerate(stretches[:_STRETCHES]):
        text = f"{words:<{width}}  {role}"
        text = typer.style(text, fg=colours[role]) if coloured else text
        lines.append(f"{'' if number else 'Roles':<8}{text}")
    if len(stretches) > _STRETCHES:
        lines.append(" " * 8 + "…")
    return "\n".join(lines)


def finding_text(data: DataRecord, fitted: FittedRecord, *, full: bool = False) -> str:
    """Write what a run prints first. Unless `full`, leave room on the screen for `run_text`."""
    return paragraphs(
        wrap(opening.network(data)),
        example_text(fitted.example, coloured=True),
        wrap(fitted.finding if full else " ".join([*fitted.lead, *fitted.limits])),
        legend_text(fitted) if full else "",
    )


def run_text(summary: Summary, folder: Path, *, full: bool = False) -> str:
    """Write ROLE's rules, the main figures and the verdicts. `full` adds all the rest."""
    legend = legend_text(summary.fitted_rules)
    has_room = summary.role is None and legend.count("\n") < _SHORT_LEGEND
    blocks = [*results(summary, full=full), *(details(summary) if full else ())]
    more = "" if full else " Add --full to print everything."
    return paragraphs(
        legend if full or has_room else "",
        *map(_written, blocks),
        f"Report: {folder / 'report.html'}\nThe rules files beside it are free to edit.{more}",
    )


def _written(block: Block) -> str:
    if isinstance(block, str):
        return wrap(block)
    if isinstance(block, Table):
        return table_text(block)
    if block.kind == "lines":
        return "\n".join(wrap(line, " " * 6) for line in block.text.split("\n"))
    return f"== {block.text} ==" if block.kind == "heading" else ""


def _failure_text(case: Failure) -> str:
    expected = marked(case.expected, case.got)
    got = marked(case.got, case.expected)
    text = f"{case.command}\n    expected {expected}\n    got      {got}"
    return text if case.unedited is None else f"{text}\n    unedited {case.unedited}"


def audit_text(audit: Audit) -> str:
    size = f"size {audit.rules}, " if audit.rules else ""
    suspects = ", ".join(map(str, audit.suspects))
    failures = [
        "\n".join([wrap(title), *map(_failure_text, cases)])
        for title, cases in audit_tables.failing_cases(audit).items()
    ]
    return paragraphs(
        f"Audit of {audit.scheme} ({size}{counted(audit.roles, 'role')}, "
        f"{r2_text(audit.r2)}) on {audit.network or 'encodings alone'}",
        *map(table_text, audit_tables.all_of(audit, brief=True)),
        *failures,
        f"Failures gather under these rules, the worst first: {suspects}." if suspects else "",
        table_text(audit_tables.changes(audit)),
        wrap(str(audit)),
    )
