"""Find where a delimited table starts: below Excel's `sep=` line, and below any title.

The heading is a row with a known name. The rows above it are skipped only if they cannot be data.
Weaker signs of a title never skip a row: they only stop the reading, so that the user can decide.
"""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from statistics import median_high
from typing import NamedTuple

from .numbers import is_number
from .table import File, Row, folded, named

DELIMITERS = {"tsv": "\t", "semicolons": ";", "csv": ",", "pipes": "|"}
TOP_LINES = 30  # How many lines are searched for a heading or a format. No title is this long.
_DOUBTFUL_ROWS = 5  # A known name below more rows than this, with no blank line, is taken for data.
_SEP_LINE = re.compile(r'\s*"?sep=(\\t|\t|[^\w\s"])"?[,;\t ]*\n', re.IGNORECASE)
_FRACTION = re.compile(r"\b\d+\.\d")  # A row such as "text,0.5" is data, though "text" is a name.
_NUMBERS = re.compile(r"[-+\[\s]*\d[-+\d\s.,;eE\]]*")  # One number, or a whole vector.
_CREDIT = "source"  # It heads a column of inputs, but also starts a title such as "Source,Smith".
_TOTAL = re.compile(r"(grand )?(total|sum|mean|average)s?:?", re.IGNORECASE)


class Start(NamedTuple):
    """This says where a table starts. If `is_doubtful`, the rows above `heading` may be data."""

    delimiter: str
    sep_lines: int  # How many lines at the top go up to the `sep=` line, or 0 without one.
    title_lines: int = 0  # How many lines stand above the table, or 0 without a title.
    heading: Row | None = None
    is_doubtful: bool = False


@dataclass(frozen=True)
class _Candidate:
    """This is a possible heading with the rows around it, as one delimiter splits them."""

    delimiter: str
    above: list[Row]
    row: Row
    below: list[Row]
    columns: list[int]  # The columns in which the row has a known name, or one that the user gave.
    has_user_name: bool  # Whether the row has a name that the user gave, as with --input-column.

    @property
    def is_set_apart(self) -> bool:
        """Tell whether a line is skipped directly above the row, but not directly below."""
        number = self.row.number
        return self.above[-1].number < number - 1 and self.below[0].number == number + 1

    @property
    def heads_phrases(self) -> bool:
        """Tell whether most cells below one of the row's known names hold several words."""
        for column in self.columns:
            cells = [row.cells[column] for row in self.below if column < len(row.cells)]
            if 2 * sum(1 for cell in cells if " " in cell.strip()) > len(cells):
                return True
        return False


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
    candidates = _candidates(file, lines, delimiter)
    if not stated:  # Another delimiter wins if it splits a better heading, which lacks this one.
        for other in DELIMITERS.values():
            rivals = [
                candidate
                for candidate in _candidates(file, lines, other)
                if len(candidate.row.cells) > 1 and delimiter not in lines[candidate.row.number - 1]
            ]
            candidates = max(candidates, rivals, key=_evidence)
    if candidates:
        delimiter = candidates[0].delimiter
    if file.heading_line is not None:
        return Start(delimiter, sep_lines, file.heading_line - 1)
    if any(candidate.has_user_name for candidate in candidates):
        candidates = [candidate for candidate in candidates if candidate.has_user_name]
    heading, doubtful = _heading_among(file, candidates)
    if doubtful and file.heading is None:
        return Start(delimiter, sep_lines, heading=doubtful.row, is_doubtful=True)
    if heading:
        title_lines = heading.row.number - 1 if heading.above else 0
        return Start(delimiter, sep_lines, title_lines, heading.row)
    if file.has_vectors and file.heading is None:  # Vectors may have a title but no heading.
        rows = _lenient_rows(lines, delimiter)
        title = apparent_title(rows)
        return Start(delimiter, sep_lines, rows[len(title)].number - 1 if title else 0)
    return Start(delimiter, sep_lines)


def apparent_title(rows: Sequence[Row]) -> list[Row]:
    """Return the first rows, as long as they start with text and fill at most half the columns."""
    width = median_high([_filled_cells(row) for row in rows[len(rows) // 2 :][:TOP_LINES]] or [0])

    def is_title(row: Row) -> bool:
        first = row.cells[0].strip()
        is_numeric = is_number(first) or any(map(_FRACTION.match, row.cells))
        most_cells = width - 1 if first.lower() == _CREDIT else width // 2
        return bool(first) and not is_numeric and _filled_cells(row) <= most_cells

    return list(takewhile(is_title, rows))


def is_total(row: Row) -> bool:
    """Tell whether a row that is not empty has a label such as "Total", and then only numbers."""
    label, *rest = [cell.strip() for cell in row.cells if cell.strip()]
    return bool(_TOTAL.fullmatch(label)) and all(map(_NUMBERS.fullmatch, rest))


def _likely_delimiter(lines: Sequence[str]) -> str:
    """Guess the delimiter from the lower half, below any title, or else from the first line."""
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


def _is_vector(row: Row) -> bool:
    """Tell whether a row has numbers other than a heading's 0, 1, 2… or 1, 2, 3…"""
    numbers = [cell.strip() for cell in row.cells if _NUMBERS.fullmatch(cell)]
    return all(numbers != [str(first + n) for n in range(len(numbers))] for first in (0, 1))


def _candidates(file: File, lines: Sequence[str], delimiter: str) -> list[_Candidate]:
    """Return the rows that could be the heading if this is the delimiter, from the top down."""
    rows = _lenient_rows(lines, delimiter)
    chosen = {folded(name) for name in file.columns if not name.isdecimal()}
    candidates = []
    for index, row in enumerate(rows):
        given = [n for n, cell in enumerate(row.cells) if folded(cell) in chosen]
        known = [n for name in file.known for n in named(row.cells, [name])[:1]]
        columns = sorted({*given, *known})
        candidate = _Candidate(
            delimiter, rows[:index], row, rows[index + 1 :], columns, bool(given)
        )
        if len(columns) >= file.least_known and _could_head(file, candidate):
            candidates.append(candidate)
    return candidates


def _could_head(file: File, candidate: _Candidate) -> bool:
    """Tell whether a row with known names has the form of a heading, and not of data or a title."""
    row = candidate.row
    if not file.heading and any(map(_FRACTION.search, row.cells)):
        return False
    if not candidate.above:  # The first row is the heading, unless it looks like a title.
        is_sparse = file.has_vectors or _filled_cells(row) == 1
        is_title = is_sparse and bool(apparent_title([row, *candidate.below]))
        return candidate.has_user_name or not is_title
    if file.heading is False or is_number(row.cells[0]) or not candidate.below:
        return False
    is_below_full_row = _filled_cells(candidate.above[-1]) >= _filled_cells(row)
    if file.has_vectors and is_below_full_row and _is_vector(row):
        return False
    # One known name may be a word in a sentence, so most rows below must be as wide as this one.
    widths = [len(below.cells) for below in candidate.below]
    return file.least_known > 1 or 2 * widths.count(len(row.cells)) > len(widths)


def _evidence(candidates: Sequence[_Candidate]) -> tuple[bool, int, bool]:
    """Score a delimiter's best candidate: (a user's name, known names, cells with no spaces)."""
    scores = [(False, 0, False)]
    for candidate in candidates:
        cells = candidate.row.cells
        has_one_word_cells = len(cells) > 1 and not any(" " in cell for cell in cells)
        scores.append((candidate.has_user_name, len(candidate.columns), has_one_word_cells))
    return max(scores)


def _heading_among(
    file: File, candidates: Sequence[_Candidate]
) -> tuple[_Candidate | None, _Candidate | None]:
    """Return (heading, doubtful). Either may be None.

    A candidate becomes the heading if no row above it could be data, or if the signs are very
    strong. A doubtful one lies below possible data, yet looks enough like a heading to ask about.
    """
    heading = None
    for candidate in candidates:
        if heading and len(heading.columns) > 1:
            break  # No title has several known names.
        is_below_data = any(_could_be_data(file, row, candidate) for row in candidate.above)
        is_undecided = heading is None and file.heading is None
        if not is_below_data or (is_undecided and _has_every_sign(candidate)):
            heading = candidate
        elif _stands_out(candidate) or (is_undecided and candidate.has_user_name):
            return heading, candidate
    return heading, None


def _could_be_data(file: File, row: Row, candidate: _Candidate) -> bool:
    """Tell whether a row above the candidate has the shape of the rows below it."""
    if file.has_vectors and not any(map(_NUMBERS.fullmatch, row.cells)):
        return False
    if len(row.cells) not in {len(below.cells) for below in candidate.below[:3]}:
        return False
    usual_last = median_high(map(_last_filled_column, candidate.below))
    # A title leaves cells empty. Data reaches column 2 and the known ones, if the rows below do.
    return _last_filled_column(row) >= min(usual_last, max(1, *candidate.columns))


def _has_every_sign(candidate: _Candidate) -> bool:
    """Tell whether the row's names, a blank line above and phrases below all mark a heading."""
    is_named = candidate.has_user_name or len(candidate.columns) > 1
    return is_named and candidate.is_set_apart and candidate.heads_phrases


def _stands_out(candidate: _Candidate) -> bool:
    """Tell whether a candidate below possible data looks like a heading, not like more data."""
    names = [candidate.row.cells[n].strip().lower() for n in candidate.columns]
    if names in (["in"], ["out"]):  # Any list of words may have these.
        return False
    if candidate.is_set_apart:
        return True
    top = candidate.above[0].cells
    is_below_one_cell = len(top) == len(candidate.above) == 1  # That cell may be a title.
    has_remark_on_top = top[0].lower() == _CREDIT or any(" " in cell.strip() for cell in top)
    is_near_top = len(candidate.above) <= _DOUBTFUL_ROWS
    return is_near_top and (candidate.heads_phrases or is_below_one_cell or has_remark_on_top)
