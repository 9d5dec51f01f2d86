"""Find where a delimited table starts: below Excel's `sep=` line, and below any title."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import NamedTuple

from .numbers import is_number
from .table import File, Row, named

DELIMITERS = {"tsv": "\t", "semicolons": ";", "csv": ",", "pipes": "|"}
TOP_LINES = 30  # Those looked at for a heading, or the signs of a format. More than a title takes.
_DOUBTFUL_ROWS = 5  # Below so many rows that could be data, a known name is only a word.
_SEP_LINE = re.compile(r'\s*"?sep=(\\t|\t|[^\w\s"])"?[,;\t ]*\n', re.IGNORECASE)
_FRACTION = re.compile(r"\b\d+\.\d")  # Beside a vector, "text" is an input and no heading.


class Start(NamedTuple):
    """How a table starts. A `heading` has a known name, but is in doubt if data may be above it."""

    delimiter: str
    sep_lines: int  # Those at the top that only state the delimiter.
    title_lines: int = 0  # These count from the top too, and are 0 without a title.
    heading: Row | None = None
    is_doubtful: bool = False


@dataclass(frozen=True)
class _Candidate:
    """One of the top rows, as one delimiter splits them."""

    delimiter: str
    rows: Sequence[Row]
    index: int

    @property
    def row(self) -> Row:
        return self.rows[self.index]

    @property
    def is_set_apart(self) -> bool:
        """Whether it is the second row, with a gap above it and none below."""
        gaps = [below.number > row.number + 1 for row, below in pairwise(self.rows[:3])]
        return self.index == 1 and gaps == [True, False]

    def names(self, known: Sequence[str]) -> set[str]:
        return {name for name in known if not name.isdecimal() and named(self.row.cells, [name])}


def stated_delimiter(file: File) -> tuple[str, int]:
    """The delimiter that Excel's `sep=` line gives, and that line's number; or "" and 0."""
    match = _SEP_LINE.match(file.text)
    return (match[1].replace(r"\t", "\t"), match[0].count("\n")) if match else ("", 0)


def table_start(file: File, delimiter: str | None = None) -> Start:
    """The start of the table. A spreadsheet may have saved another delimiter than the one given."""
    stated, sep_lines = stated_delimiter(file)
    lines = [""] * sep_lines + file.text.split("\n", TOP_LINES)[sep_lines:TOP_LINES]
    lines = ["" if line.lstrip().startswith("#") else line for line in lines]
    delimiter = stated or delimiter or _likely_delimiter(lines)
    candidates = _candidates(file, lines, delimiter, [] if stated else DELIMITERS.values())
    for each in candidates:
        if each.index == 0:
            return Start(each.delimiter, sep_lines, heading=each.row)
        if _has_title(file, each):
            return Start(each.delimiter, sep_lines, each.row.number - 1, each.row)
    if file.heading is not None:
        return Start(delimiter, sep_lines)
    if file.has_vectors:
        rows = _rows(lines, delimiter)
        title = apparent_title(rows)
        return Start(delimiter, sep_lines, rows[len(title)].number - 1 if title else 0)
    doubtful = next((each.row for each in candidates if each.index <= _DOUBTFUL_ROWS), None)
    return Start(delimiter, sep_lines, heading=doubtful, is_doubtful=doubtful is not None)


def apparent_title(rows: Sequence[Row]) -> list[Row]:
    """The first rows, as long as they start with text and fill at most half of the columns."""
    width = max(map(_filled, rows[:TOP_LINES]), default=0)

    def is_title(row: Row) -> bool:
        first = row.cells[0].strip()
        is_numeric = is_number(first) or any(map(_FRACTION.match, row.cells))
        return bool(first) and not is_numeric and 2 * _filled(row) <= width

    return list(takewhile(is_title, rows))


def _likely_delimiter(lines: Sequence[str]) -> str:
    """One that all the lower lines have, since a title may have any; or else the first line's."""
    filled = [line for line in lines if line.strip()]
    for sample in (filled[len(filled) // 2 :], filled[:1]):
        for delimiter in DELIMITERS.values():
            if all(delimiter in line for line in sample):
                return delimiter
    return ","


def _rows(lines: Sequence[str], delimiter: str) -> list[Row]:
    """The rows that are not empty, read leniently: faults are for the reading proper to report."""
    reader, rows, number = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [], 1
    with suppress(csv.Error):
        for cells in reader:
            rows.append(Row(number, cells))
            number = reader.line_num + 1
    return [row for row in rows if any(map(str.strip, row.cells))]


def _filled(row: Row) -> int:
    return sum(1 for cell in row.cells if cell.strip())


def _reach(row: Row) -> int:
    """The last column that is filled."""
    return max(n for n, cell in enumerate(row.cells) if cell.strip())


def _candidates(
    file: File, lines: Sequence[str], delimiter: str, others: Iterable[str]
) -> list[_Candidate]:
    """The rows that could be the heading, the likeliest first: a title may hold a name too."""
    candidates = []
    for other in dict.fromkeys([delimiter, *others]):
        rows = _rows(lines, other)
        for index, row in enumerate(rows):
            shows_other = len(row.cells) > 1 and delimiter not in lines[row.number - 1]
            if other == delimiter or shows_other:
                candidates.append(_Candidate(other, rows, index))

    def likeness(each: _Candidate) -> tuple[int, ...]:
        chosen = each.names(file.columns)
        names = len(chosen), len(chosen or each.names(file.known))
        return *names, each.delimiter == delimiter, _reach(each.row), each.is_set_apart

    # Of equals, the upper one stays first.
    return sorted((c for c in candidates if _could_head(file, c)), key=likeness, reverse=True)


def _could_head(file: File, each: _Candidate) -> bool:
    cells = each.row.cells
    if not named(cells, [*file.known, *file.columns]):
        return False
    chosen, known = each.names(file.columns), each.names(file.known)
    if not chosen and len(known) < file.least_known:
        return False
    if not file.heading and any(map(_FRACTION.search, cells)):
        return False
    if each.index == 0:
        return bool(chosen) or not (file.has_vectors and apparent_title(each.rows))
    if file.heading is False or is_number(cells[0]):
        return False
    # A sentence may have one known word between commas, but no columns go on below it.
    widths = [len(row.cells) for row in each.rows[each.index + 1 :]]
    return bool(chosen) or len(known) > 1 or 2 * widths.count(len(cells)) > len(widths)


def _has_title(file: File, each: _Candidate) -> bool:
    """Whether the rows above this one, which has a known name, can only be a title."""
    if each.names(file.columns):
        return True
    if all(_reach(row) < _reach(each.row) for row in each.rows[: each.index]):
        return True
    names = each.names(file.known) - {"in", "out"}  # Lists of words and of opposites have these.
    return file.heading is None and len(names) >= (1 if each.is_set_apart else 2)
