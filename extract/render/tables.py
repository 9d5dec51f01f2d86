"""A table of results, and its rendering as text, Markdown, CSV and LaTeX."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from rich.cells import cell_len

from ..stats.intervals import Estimate, Score
from ..support.wording import padded, percent, visible
from .tabulars import tabulars

# The kinds or headings of column that can be a table's main figure, in order of preference.
_MAIN = ("score", "Substitution", "Subst.", "R²", "exact")
_INTERVALS = ("score", "estimate")
_KINDS = {int: "count", float: "share", Score: "score", Estimate: "estimate"}
_FORMATS: dict[str, Callable[[Any], str]] = {
    "text": str,
    "count": "{:,}".format,
    "share": percent,
    "exact": lambda share: percent(share, 2),
    "real": "{:z.3f}".format,
    "small": "{:.3g}".format,
    "points": lambda share: f"{100 * share:+z.1f}",
    "estimate": lambda e: f"{e.value:z.3f} [{e.low:z.3f}, {e.high:z.3f}]",
    "loss": lambda share: f"{100 * share:z.1f}",
    "score": lambda s: f"{percent(s.value)} [{percent(s.low)[:-1]}, {percent(s.high)[:-1]}]",
}


class _Column(NamedTuple):
    heading: str
    kind: str  # A key of `_FORMATS`.
    values: Sequence[Any]


@dataclass(frozen=True)
class Table:
    """Rows of values to print. `columns` gives each heading's kind, and None prints as a dash."""

    name: str
    title: str
    columns: dict[str, str]
    rows: Sequence[Sequence[Any]]
    note: str = ""

    def __bool__(self) -> bool:
        return bool(self.rows)

    @cached_property
    def _shown(self) -> list[_Column]:
        """The columns that have at least one value."""
        return [
            _Column(heading, kind, [row[index] for row in self.rows])
            for index, (heading, kind) in enumerate(self.columns.items())
            if any(row[index] is not None for row in self.rows)
        ]

    @property
    def headings(self) -> list[str]:
        return [column.heading for column in self._shown]

    @property
    def numeric(self) -> list[bool]:
        return [column.kind != "text" for column in self._shown]

    @property
    def main(self) -> tuple[int, int]:
        """The indices of the column that names a row and of its main figure, for narrow screens."""
        name = 1 if all(row[0] in ("", "*") for row in self.rows) else 0  # "*" marks a chosen row.
        for wanted in _MAIN:
            for index, column in enumerate(self._shown):
                if index > name and wanted in (column.heading, column.kind):
                    return name, index
        return name, name + 1

    @property
    def cells(self) -> list[Sequence[str]]:
        columns = ([_cell(v, kind) for v in values] for _, kind, values in self._shown)
        return list(zip(*columns, strict=True))

    def text(self) -> str:
        lines = [[visible(cell) for cell in line] for line in (self.headings, *self.cells)]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        aligned = (
            "  ".join(
                cell.rjust(width) if right else padded(cell, width)
                for cell, width, right in zip(line, widths, self.numeric, strict=True)
            ).rstrip()
            for line in lines
        )
        return "\n".join(aligned)

    def markdown(self) -> str:
        head, *body = (map(markdown_text, line) for line in (self.headings, *self.cells))
        rule = ["---:" if right else "---" for right in self.numeric]
        return "\n".join(f"| {' | '.join(line)} |" for line in (head, rule, *body))

    def csv(self) -> str:
        """Return the unrounded values as CSV. A score or an estimate becomes four columns."""
        columns = []
        for heading, kind, values in self._shown:
            if kind not in _INTERVALS:
                columns.append([heading, *values])
                continue
            for part in ("value", "low", "high", "count"):
                name = heading if part == "value" else f"{heading} {part}"
                columns.append([name, *(getattr(value, part, None) for value in values)])
        stream = io.StringIO()
        lines = (map(_spreadsheet_safe, line) for line in zip(*columns, strict=True))
        csv.writer(stream, lineterminator="\n").writerows(lines)
        return stream.getvalue()

    def latex(self) -> str:
        return tabulars(self.headings, self.cells, self.numeric, repeated=self.main[0] + 1)


def tabulate(
    name: str,
    title: str,
    rows: Iterable[Mapping[str, object]],
    note: str = "",
    kinds: Mapping[str, str] | None = None,
) -> Table:
    """Make a table from rows that each map the same headings to values.

    A column's kind follows from the type of its values, unless `kinds` names it. A float is a
    share, except for R².
    """
    rows = list(rows)
    columns = dict.fromkeys(rows[0] if rows else (), "text")
    for heading in columns:
        first = next((row[heading] for row in rows if row[heading] is not None), None)
        usual = "real" if "R²" in heading else _KINDS.get(type(first), "text")
        columns[heading] = (kinds or {}).get(heading, usual)
    return Table(name, title, columns, [list(row.values()) for row in rows], note)


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|$~&<>]", lambda sign: "\\" + sign[0], visible(text))


def _cell(value: Any, kind: str) -> str:
    if value is None:
        return "–"
    return value if isinstance(value, str) else _FORMATS[kind](value)


def _spreadsheet_safe(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + value if isinstance(value, str) and value.lstrip()[:1] in tuple("=+-@") else value
