"""Find where a delimited table starts: below Excel's `sep=` line, and below any title."""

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
    """This says how a table starts. Its `heading` is in doubt if data may stand above it."""

    delimiter: str
    sep_lines: int  # Those at the top that only state the delimiter.
    title_lines: int = 0  # These count from the top too, and are 0 without a title.
    heading: Row | None = None
    is_doubtful: bool = False


@dataclass(frozen=True)
class _Candidate:
    """A candidate for the heading is one of the top `rows`, as one delimiter splits them."""

    delimiter: str
    rows: Sequence[Row]
    index: int

    @property
    def row(self) -> Row:
        return self.rows[self.index]

    @property
    def is_set_apart(self) -> bool:
        """Tell whether it is the second row, with a gap above it and none below."""
        gaps = [below.number > row.number + 1 for row, below in pairwise(self.rows[:3])]
        return self.index == 1 and gaps == [True, False]

    def names(self, known: Sequence[str]) -> set[str]:
        """Return those of the `known` names that the row holds. A column's number is no name."""
        return {name for name in known if not name.isdecimal() and named(self.row.cells, [name])}


def stated_delimiter(file: File) -> tuple[str, int]:
    """Return the delimiter that Excel's `sep=` line gives and that line's number, or "" and 0."""
    match = _SEP_LINE.match(file.text)
    return (match[1].replace(r"\t", "\t"), match[0].count("\n")) if match else ("", 0)


def table_start(file: File, delimiter: str | None = None) -> Start:
    """Find the heading, title and delimiter. A spreadsheet may have saved another delimiter."""
    stated, sep_lines = stated_delimiter(file)
    lines = [""] * sep_lines + file.text.split("\n", TOP_LINES)[sep_lines:TOP_LINES]
    lines = ["" if line.lstrip().startswith("#") else line for line in lines]
    delimiter = stated or delimiter or _likely_delimiter(lines)
    candidates = _candidates(file, lines, delimiter, [] if stated else DELIMITERS.values())
    for candidate in candidates:
        if candidate.index == 0:
            return Start(candidate.delimiter, sep_lines, heading=candidate.row)
        if _has_title(file, candidate):
            return Start(candidate.delimiter, sep_lines, candidate.row.number - 1, candidate.row)
    if file.heading is not None:
        return Start(delimiter, sep_lines)
    if file.has_vectors:
        rows = _lenient_rows(lines, delimiter)
        title = apparent_title(rows)
        return Start(delimiter, sep_lines, rows[len(title)].number - 1 if title else 0)
    doubtful = next((c.row for c in candidates if c.index <= _DOUBTFUL_ROWS), None)
    return Start(delimiter, sep_lines, heading=doubtful, is_doubtful=doubtful is not None)


def apparent_title(rows: Sequence[Row]) -> list[Row]:
    """Return the first rows, as long as they start with text and fill at most half the columns."""
    width = max(map(_filled_cells, rows[:TOP_LINES]), default=0)

    def is_title(row: Row) -> bool:
        first = row.cells[0].strip()
        is_numeric = is_number(first) or any(map(_FRACTION.match, row.cells))
        return bool(first) and not is_numeric and 2 * _filled_cells(row) <= width

    return list(takewhile(is_title, rows))


def _likely_delimiter(lines: Sequence[str]) -> str:
    """Guess the delimiter from the lower lines, since a title may have any, or else the first."""
    filled = [line for line in lines if line.strip()]
    for sample in (filled[len(filled) // 2 :], filled[:1]):
        for delimiter in DELIMITERS.values():
            if all(delimiter in line for line in sample):
                return delimiter
    return ","


def _lenient_rows(lines: Sequence[str], delimiter: str) -> list[Row]:
    """Return the rows that are not empty. Faults are left for the real reading to report."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = []
    number = 1
    with suppress(csv.Error):
        for cells in reader:
            rows.append(Row(number, cells))
            number = reader.line_num + 1
    return [row for row in rows if _filled_cells(row) > 0]


def _filled_cells(row: Row) -> int:
    return sum(1 for cell in row.cells if cell.strip())


def _last_filled_column(row: Row) -> int:
    return max(n for n, cell in enumerate(row.cells) if cell.strip())


def _candidates(
    file: File, lines: Sequence[str], delimiter: str, others: Iterable[str]
) -> list[_Candidate]:
    """Return the rows that could be the heading, the likeliest first: a title may hold a name."""
    candidates = []
    for other in dict.fromkeys([delimiter, *others]):
        rows = _lenient_rows(lines, other)
        for index, row in enumerate(rows):
            shows_other = len(row.cells) > 1 and delimiter not in lines[row.number - 1]
            if other == delimiter or shows_other:
                candidates.append(_Candidate(other, rows, index))

    def likelihood(candidate: _Candidate) -> tuple[int, ...]:
        chosen = candidate.names(file.columns)
        names = chosen or candidate.names(file.known)
        as_expected = candidate.delimiter == delimiter
        width = _last_filled_column(candidate.row)
        return len(chosen), len(names), as_expected, width, candidate.is_set_apart

    # Of equals, the upper one stays first.
    return sorted((c for c in candidates if _could_head(file, c)), key=likelihood, reverse=True)


def _could_head(file: File, candidate: _Candidate) -> bool:
    """Tell whether a row has enough known names, and is unlike enough to data, to be a heading."""
    cells = candidate.row.cells
    if not named(cells, file.heading_names):
        return False
    chosen = candidate.names(file.columns)
    known = candidate.names(file.known)
    if not chosen and len(known) < file.least_known:
        return False
    if not file.heading and any(map(_FRACTION.search, cells)):
        return False
    if candidate.index == 0:
        return bool(chosen) or not (file.has_vectors and apparent_title(candidate.rows))
    if file.heading is False or is_number(cells[0]):
        return False
    # A sentence may have one known word between commas, but no columns go on below it.
    widths = [len(row.cells) for row in candidate.rows[candidate.index + 1 :]]
    return bool(chosen) or len(known) > 1 or 2 * widths.count(len(cells)) > len(widths)


def _has_title(file: File, candidate: _Candidate) -> bool:
    """Tell whether the rows above this one, which has a known name, can only be a title."""
    if candidate.names(file.columns):
        return True
    width = _last_filled_column(candidate.row)
    if all(_last_filled_column(row) < width for row in candidate.rows[: candidate.index]):
        return True
    names = candidate.names(file.known) - {"in", "out"}  # Plain lists of words have these too.
    return file.heading is None and len(names) >= (1 if candidate.is_set_apart else 2)
