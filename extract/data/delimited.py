"""Read CSV and TSV files. Their cells always stay text."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from itertools import takewhile

from ..support import limits
from ..support.errors import RoleRulesError, place
from ..support.wording import counted
from .headings import Start, apparent_title, table_start
from .table import File, Row, Table, named, shortened
from .text import Line, comments_among, note_skipped, numbered

_TITLE_ADVICE = "Remove any title above the table, or name a heading, as with --input-column."
csv.field_size_limit(max(csv.field_size_limit(), 32 * limits.WIDTH))  # A cell may hold a vector.


def delimited(file: File, delimiter: str | None = None) -> Table:
    """The heading is the row with a name that is known, or that the user chose."""
    start = table_start(file, delimiter)
    if start.heading and start.is_doubtful:
        raise RoleRulesError(
            f"{place(file.path, start.heading.number)}: {shortened(start.heading.cells)} may be "
            f"the headings below a title, or data. {_TITLE_ADVICE} If there is no title, give "
            "--format heading or no-heading, for the first row."
        )
    rows = read_rows(file, start)
    if not rows:
        return Table(file.path, [], [])
    is_known = start.heading is not None and start.heading.number == rows[0].number
    for row in rows:
        if len(row.cells) != len(rows[0].cells):
            is_top_odd = not is_known and len(rows[0].cells) != len(rows[len(rows) // 2].cells)
            advice = _TITLE_ADVICE if is_top_odd else "For another layout, give --format."
            raise RoleRulesError(
                f"{place(file.path, row.number)}: {counted(len(row.cells), 'column')}, but line "
                f"{rows[0].number} has {len(rows[0].cells)}. {advice}\n  {shortened(row.cells)}"
            )
    if file.heading is None and not is_known and apparent_title(rows):
        raise RoleRulesError(
            f"{place(file.path, rows[0].number)}: {shortened(rows[0].cells[0])} may be a title, "
            f"but no heading below it is known. {_TITLE_ADVICE} If it is none, give --format "
            "heading or no-heading."
        )
    while not any(row.cells[-1] for row in rows):
        rows = [Row(number, cells[:-1]) for number, cells in rows]
    table = Table(file.path, [""] * len(rows[0].cells), rows, typed=False)
    return table.headed() if (is_known if file.heading is None else file.heading) else table


def _first_line(lines: Sequence[Line]) -> str:
    return next((line.text for line in lines if line.text.strip()[:1] not in ("", "#")), "")


def read_rows(file: File, start: Start) -> list[Row]:
    """Without a title, empty rows and comments. Below the first row, a comment has no delimiter."""
    lines, delimiter = numbered(file.path, file.text), start.delimiter
    title = lines[start.sep_lines : start.title_lines]
    note_skipped(file.path, [line for line in title if line.text.strip(f"{delimiter} ")], "title")
    above = max(start.sep_lines, start.title_lines)
    lines[:above] = [Line(line.number, "") for line in lines[:above]]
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
    if '""' in file.text or re.fullmatch(r'"[^"]*"(\t"[^"]*")+', _first_line(lines)):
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
    top = _first_line(lines).split(f"{delimiter} ")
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
