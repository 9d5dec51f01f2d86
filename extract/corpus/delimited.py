"""Split CSV and TSV files into cells, which always stay text."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..support.errors import RoleRulesError, log, place
from ..support.wording import counted
from .text import Line, note_skipped

DELIMITERS = "\t;,|"


class Row(NamedTuple):
    number: int
    cells: list[str]


def read_rows(
    path: str | Path,
    lines: Sequence[Line],
    delimiters: str = DELIMITERS,
    *,
    has_padding: bool = False,
) -> list[Row]:
    """Rows of equal width, without empty rows, empty columns or a title above them.

    With `has_padding`, short rows are filled with empty cells up to the longest.
    """
    if lines and len(first := lines[0].text.strip()) == 5 and first.lower().startswith("sep="):
        lines, delimiters = lines[1:], first[4]
    # Where two delimiters fit equally well, the earlier wins: commas are the likelier to be text.
    delimiter = max(delimiters, key=lambda d: _regularity(_split(lines[:200], d)))
    rows = _split(lines, delimiter)
    if (
        len(delimiters) > 1
        and delimiter != "\t"
        and not has_padding
        and _stands_as_a_word(delimiter, lines)
    ):
        raise RoleRulesError(
            f"{place(path, lines[0].number)}: {delimiter!r} always stands between spaces, so it "
            "could be a word or could separate columns. Add a heading row, such as 'input' for "
            f"one column or 'input{delimiter}output' for two."
        )
    if not rows:
        return rows
    if _regularity(rows) == 0:
        delimiter = "\0"
        rows = _split(lines, delimiter)
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    usually_filled = Counter(_filled(row) for row in reversed(rows)).most_common(1)[0][0]
    width = max(len(row.cells) for row in rows) if has_padding else width
    start = 0
    while usually_filled > 1 and _filled(rows[start]) == 1 and _is_title(rows, start, width):
        start += 1
    note_skipped(path, [Line(r.number, " ".join(r.cells)) for r in rows[:start]], "title")
    rows = rows[start:]
    for row in rows:
        if any(row.cells[width:]) or (len(row.cells) < usually_filled and not has_padding):
            raise RoleRulesError(
                f"{place(path, row.number)}: {counted(len(row.cells), 'column')}, but most rows "
                f"have {width} (separated by {delimiter!r})"
                + (
                    ". A quoted cell cannot span lines."
                    if "".join(row.cells).count('"') % 2
                    else ""
                )
            )
        row.cells.extend([""] * (width - len(row.cells)))
    kept = [column for column in range(width) if any(row.cells[column] for row in rows)]
    if empty := sorted(set(range(width)) - set(kept)):
        log.warning(
            "%s: skipped empty columns: %s", path, ", ".join(str(n + 1) for n in empty[:10])
        )
    return [Row(row.number, [row.cells[column] for column in kept]) for row in rows]


def _stands_as_a_word(delimiter: str, lines: Sequence[Line]) -> bool:
    texts = [line.text for line in lines[:200]]
    return _regularity(_split(lines[:200], delimiter)) > 0 and all(
        text.split().count(delimiter) == text.count(delimiter) for text in texts
    )


def _is_title(rows: Sequence[Row], index: int, width: int) -> bool:
    """Whether a row with one filled cell is a title, and not data that lacks a value."""
    if index >= 5:
        return False
    vocabulary = {word for row in rows[index + 1 : 2000] for word in row.cells[0].split()}
    words = " ".join(rows[index].cells).split()
    is_pandas_header = not rows[index].cells[0] and len(rows[index].cells) == width
    return not is_pandas_header and any(word not in vocabulary for word in words)


def without_index(
    path: str | Path, rows: list[Row], is_data: Callable[[Row], bool], *, is_index: bool = False
) -> list[Row]:
    """Drop a first column that numbers the rows for which `is_data` holds, or `is_index`."""
    firsts = [row.cells[0] for row in rows if is_data(row)]
    counts_up = any(firsts == [str(n) for n in range(a, a + len(firsts))] for a in (0, 1))
    if len(rows[0].cells) < 2 or not (is_index or (counts_up and len(firsts) >= 3)):
        return rows
    log.warning("%s: the first column numbers the rows, so it is read as an index", path)
    return [Row(row.number, row.cells[1:]) for row in rows]


def are_row_numbers(cells: Sequence[str]) -> bool:
    """Distinct whole numbers, such as a table's index after its rows were shuffled."""
    return len(set(cells)) == len(cells) >= 3 and all(cell.isdecimal() for cell in cells)


def _split(lines: Sequence[Line], delimiter: str) -> list[Row]:
    rows = []
    for number, text in lines:
        cells = text.split(delimiter)
        if '"' in text and delimiter != "\0":
            cells = _unquoted(text, delimiter) or cells
        elif '"' in text:
            cells = _unquoted(text, ",") if len(_unquoted(text, ",")) == 1 else cells
        cells = [cell.strip() for cell in cells]
        if any(cells):
            rows.append(Row(number, cells))
    return rows


def _unquoted(text: str, delimiter: str) -> list[str]:
    """The cells of a quoted line, or none where the quotation marks are part of the text."""
    try:
        return next(csv.reader([text.strip(" ")], delimiter=delimiter, strict=True))
    except csv.Error:
        return []


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _regularity(rows: Sequence[Row]) -> float:
    """About the share of rows that have the commonest width, or 0 if that is one column."""
    if not rows:
        return 0.0
    width, count = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0]
    return round(count / len(rows), 1) if width > 1 and 2 * count >= len(rows) else 0.0
