"""A table of results, and its rendering as text, Markdown, CSV and LaTeX."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..causal.intervals import Estimate, Score
from ..support.latex import escape
from ..support.wording import percent

_MAIN = ("score", "Substitution", "Subst.", "R²", "exact")
_INTERVALS = ("score", "estimate")
_FORMATS: dict[str, Callable[[Any], str]] = {
    "text": str,
    "count": "{:,}".format,
    "share": percent,
    "exact": lambda share: percent(share, 2),
    "real": "{:.3f}".format,
    "small": "{:.3g}".format,
    "points": lambda share: f"{100 * share:+.1f}",
    "estimate": lambda e: f"{e.value:.3f} [{e.low:.3f}, {e.high:.3f}]",
    "loss": lambda share: f"{100 * share:.1f}",
    "score": lambda s: f"{percent(s.value)} [{percent(s.low)[:-1]}, {percent(s.high)[:-1]}]",
}


@dataclass(frozen=True)
class Table:
    """`columns` maps each heading to the kind of its values. None is printed as a dash."""

    name: str
    title: str
    columns: dict[str, str]
    rows: Sequence[Sequence[Any]]
    note: str = ""

    def __bool__(self) -> bool:
        return bool(self.rows)

    def _kept(self) -> list[tuple[int, str, str]]:
        """A column with no value at all, such as surgery without a decoder, is left out."""
        return [
            (index, heading, kind)
            for index, (heading, kind) in enumerate(self.columns.items())
            if any(row[index] is not None for row in self.rows)
        ]

    @property
    def headings(self) -> list[str]:
        return [heading for _, heading, _ in self._kept()]

    @property
    def numeric(self) -> list[bool]:
        return [kind != "text" for _, _, kind in self._kept()]

    @property
    def main(self) -> tuple[int, int]:
        """The column that names a row, and that of its main figure. A phone pairs them."""
        kept = [(heading, kind) for _, heading, kind in self._kept()]
        name = int(all(row[0] in ("", "*") for row in self.rows))
        ranked = (
            n
            for wanted in _MAIN
            for n, (h, kind) in enumerate(kept)
            if wanted in (h, kind) and n > name
        )
        return name, next(ranked, name + 1)

    @property
    def cells(self) -> list[list[str]]:
        kept = self._kept()
        return [[_cell(row[index], kind) for index, _, kind in kept] for row in self.rows]

    def text(self) -> str:
        lines = [self.headings, *self.cells]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = (
            "  ".join(
                cell.rjust(width) if right else cell.ljust(width)
                for cell, width, right in zip(line, widths, self.numeric, strict=True)
            ).rstrip()
            for line in lines
        )
        return "\n".join(padded)

    def markdown(self) -> str:
        rule = ["---:" if right else "---" for right in self.numeric]
        lines = [
            map(markdown_text, self.headings),
            rule,
            *(map(markdown_text, row) for row in self.cells),
        ]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    def csv(self) -> str:
        """Unrounded values. A score becomes four columns."""
        kept = self._kept()
        stream = io.StringIO()
        writer = csv.writer(stream, lineterminator="\n")
        parts = {
            kind: ("", " low", " high", " count") if kind in _INTERVALS else ("",)
            for _, _, kind in kept
        }
        writer.writerow(_inert(heading + part) for _, heading, kind in kept for part in parts[kind])
        for row in self.rows:
            writer.writerow(_inert(v) for index, _, kind in kept for v in _fields(row[index], kind))
        return stream.getvalue()

    def latex(self) -> str:
        head, *body = (
            " & ".join(map(escape, line)) + r" \\" for line in (self.headings, *self.cells)
        )
        layout = "".join("r" if right else "l" for right in self.numeric)
        lines = [rf"\begin{{tabular}}{{{layout}}}", r"\hline", head, r"\hline", *body, r"\hline"]
        return "\n".join([*lines, r"\end{tabular}", ""])


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|$~&<>]", lambda found: "\\" + found[0], text)


def _cell(value: Any, kind: str) -> str:
    return "–" if value is None else value if isinstance(value, str) else _FORMATS[kind](value)


def _fields(value: Any, kind: str) -> Sequence[object]:
    if isinstance(value, Score):
        return value.value, value.low, value.high, value.count
    if isinstance(value, Estimate):
        return value.value, value.low, value.high, None
    return (value,) * (4 if kind in _INTERVALS else 1)


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return "'" + value if isinstance(value, str) and value.lstrip()[:1] in tuple("=+-@") else value
