"""Read CSV and TSV files. Their cells always stay text."""

from __future__ import annotations

import csv
import re
from itertools import takewhile

from ..support import limits
from ..support.errors import RoleRulesError, place
from ..support.wording import counted
from .table import File, Row, Table, named, shortened
from .text import Line, comments_among, note_skipped, numbered

DELIMITERS = {"tsv": "\t", "semicolons": ";", "csv": ",", "pipes": "|"}
_FRACTION = re.compile(r"\b\d+\.\d")  # Beside a vector, "text" is an input and no heading.
csv.field_size_limit(max(csv.field_size_limit(), 32 * limits.WIDTH))  # A cell may hold a vector.


def delimited(file: File, delimiter: str) -> Table:
    """The first row is the heading if it holds a name that is known, or that the user chose."""
    names = [*file.known, *(name for name in file.columns if not name.isdecimal())]
    top = _first_line(file)
    if delimiter not in top:  # A spreadsheet may have saved another, which a heading gives away.
        found = (d for d in DELIMITERS.values() if d in top and named(top.split(d), names))
        delimiter = next(found, delimiter)
    rows = read_rows(file, delimiter)
    if not rows:
        return Table(file.path, [], [])
    for row in rows:
        if len(row.cells) != len(rows[0].cells):
            raise RoleRulesError(
                f"{place(file.path, row.number)}: {counted(len(row.cells), 'column')}, but line "
                f"{rows[0].number} has {len(rows[0].cells)}. Remove any title above the table, or "
                "name its layout with --format."
            )
    while not any(row.cells[-1] for row in rows):
        rows = [Row(number, cells[:-1]) for number, cells in rows]
    table = Table(file.path, [""] * len(rows[0].cells), rows, typed=False)
    is_heading = named(rows[0].cells, names) and not _FRACTION.search(top)
    return table.headed() if (is_heading if file.heading is None else file.heading) else table


def first_delimiter(file: File) -> str:
    """For numbers and analogies, to which --format does not apply."""
    return next((d for d in DELIMITERS.values() if d in _first_line(file)), ",")


def _first_line(file: File) -> str:
    found = re.search(r"^[^\S\n]*[^#\s].*", file.text, re.MULTILINE)
    return found[0] if found else ""


def read_rows(file: File, delimiter: str) -> list[Row]:
    """Without empty rows and comments. Below the first row, a comment has no delimiter."""
    lines = numbered(file.path, file.text)
    if delimiter == "\t" and file.quotes is None:
        rows = _tab_rows(file, lines)
    else:
        rows = _split(file, lines, delimiter, quotes=file.quotes is not False)
    marked = {line.number for line in comments_among(lines)}
    skipped = {row.number for row in takewhile(lambda row: row.number in marked, rows)}
    skipped |= {row.number for row in rows if row.number in marked and len(row.cells) == 1}
    note_skipped(file.path, [lines[number - 1] for number in sorted(skipped)], "comment")
    return [row for row in rows if row.number not in skipped]


def _tab_rows(file: File, lines: list[Line]) -> list[Row]:
    """Some programs quote a TSV file's cells, and others write quotation marks as they come."""
    plain = _split(file, lines, "\t", quotes=False)
    try:
        quoted = _split(file, lines, "\t", quotes=True) if '"' in file.text else plain
    except RoleRulesError:
        return plain
    if '""' in file.text or re.fullmatch(r'"[^"]*"(\t"[^"]*")+', _first_line(file)):
        return quoted  # Doubled marks, as pandas writes them, or all text quoted, as R does.
    for one, other in zip(quoted, plain, strict=False):
        if one != other:
            raise RoleRulesError(
                f"{place(file.path, other.number)}: the quotation marks may or may not be text. "
                f"Say which.\n  --format quotes: {shortened(one.cells)}"
                f"\n  --format no-quotes: {shortened(other.cells)}"
            )
    return quoted


def _split(file: File, lines: list[Line], delimiter: str, *, quotes: bool) -> list[Row]:
    # Spaces in the heading show that a file has them after every delimiter.
    top = _first_line(file).split(f"{delimiter} ")
    is_padded = not file.verbatim or bool(top[1:] and named(top, [*file.known, *file.columns]))
    reader = csv.reader(
        (line.text.rstrip(" " * is_padded) + "\n" for line in lines),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
        skipinitialspace=is_padded,
        strict=True,
    )
    rows, number = [], 1
    try:
        for cells in reader:
            rows.append(Row(number, [cell.strip() for cell in cells] if is_padded else cells))
            number = reader.line_num + 1
    except csv.Error as error:
        raise RoleRulesError(
            f"{place(file.path, number)}: {error}. If the quotation marks are text, give --format "
            "no-quotes. If the delimiter is another, give --format tsv or semicolons."
        ) from None
    return [row for row in rows if any(map(str.strip, row.cells))]
