"""Read CSV and TSV files. Their cells always stay text."""

import csv
import re
from collections.abc import Sequence
from itertools import takewhile

from ..support import limits
from ..support.errors import RoleRulesError, place
from ..support.wording import counted
from .headings import Start, apparent_title, is_total, table_start
from .table import File, Row, Table, named, shortened
from .text import Line, comments_among, has_content, note_skipped, numbered

_TITLE_ADVICE = "Remove any title above the table, or give --format heading=LINE."
csv.field_size_limit(max(csv.field_size_limit(), 32 * limits.WIDTH))  # A cell may hold a vector.


def delimited(file: File, delimiter: str | None = None) -> Table:
    """Read a table. Its heading is the row with a name that is known, or that the user chose."""
    start = table_start(file, delimiter)
    if start.heading and start.is_doubtful:
        line = start.heading.number
        raise RoleRulesError(
            f"{place(file.path, line)}: {shortened(start.heading.cells)} may be the headings below "
            f"a title, or data. Remove any title, or give --format heading={line}. If there is no "
            "title, give --format heading or no-heading, for the first row."
        )
    rows = read_rows(file, start)
    if not rows:
        return Table(file.path, [], [])
    if len(rows[0].cells) > 1 and is_total(rows[-1]):
        raise RoleRulesError(
            f"{place(file.path, rows[-1].number)}: {shortened(rows[-1].cells)} may be a total of "
            "the rows above. Remove it, or if it is data, put another row last."
        )
    has_known_heading = start.heading is not None and start.heading.number == rows[0].number
    for row in rows:
        if len(row.cells) != len(rows[0].cells):
            usual_width = len(rows[len(rows) // 2].cells)
            may_have_title = not has_known_heading and len(rows[0].cells) != usual_width
            advice = _TITLE_ADVICE if may_have_title else "For another layout, give --format."
            raise RoleRulesError(
                f"{place(file.path, row.number)}: {counted(len(row.cells), 'column')}, but line "
                f"{rows[0].number} has {len(rows[0].cells)}. {advice}\n  {shortened(row.cells)}"
            )
    if file.heading is None and not has_known_heading and apparent_title(rows):
        raise RoleRulesError(
            f"{place(file.path, rows[0].number)}: {shortened(rows[0].cells[0])} may be a title, "
            f"but no heading below it is known. {_TITLE_ADVICE} If it is none, give --format "
            "heading or no-heading."
        )
    while not any(row.cells[-1] for row in rows):  # Spreadsheets leave empty columns at the end.
        rows = [Row(number, cells[:-1]) for number, cells in rows]
    table = Table(file.path, [""] * len(rows[0].cells), rows, typed=False)
    has_heading = has_known_heading if file.heading is None else file.heading
    return table.headed() if has_heading else table


def _first_content_line(lines: Sequence[Line]) -> str:
    return next((line.text for line in lines if has_content(line.text)), "")


def read_rows(file: File, start: Start) -> list[Row]:
    """Return the rows, without the title, empty rows and comments."""
    lines = numbered(file.path, file.text)
    delimiter = start.delimiter
    title = lines[start.sep_lines : start.title_lines]
    note_skipped(file.path, [line for line in title if line.text.strip(f"{delimiter} ")], "title")
    above = max(start.sep_lines, start.title_lines)  # Blanking these keeps the lines' numbers.
    lines[:above] = [Line(line.number, "") for line in lines[:above]]
    if delimiter == "\t" and file.quotes is None:
        rows = _tab_rows(file, lines)
    else:
        rows = _split_rows(file, lines, delimiter, quotes=file.quotes is not False)
    hash_lines = {line.number for line in comments_among(lines)}
    # Below the first row of the table, a line that starts with # is data if it has a delimiter.
    skipped = {row.number for row in takewhile(lambda row: row.number in hash_lines, rows)}
    skipped |= {row.number for row in rows if row.number in hash_lines and len(row.cells) == 1}
    note_skipped(file.path, [lines[number - 1] for number in sorted(skipped)], "comment")
    return [row for row in rows if row.number not in skipped]


def _tab_rows(file: File, lines: list[Line]) -> list[Row]:
    """Split a TSV file, and work out whether its quotation marks enclose cells or are text."""
    unquoted = _split_rows(file, lines, "\t", quotes=False)
    try:
        quoted = _split_rows(file, lines, "\t", quotes=True) if '"' in file.text else unquoted
    except RoleRulesError:
        return unquoted
    if '""' in file.text or re.fullmatch(r'"[^"]*"(\t"[^"]*")+', _first_content_line(lines)):
        return quoted  # Doubled marks, as pandas writes them, or all text quoted, as R does.
    for as_quoted, as_text in zip(quoted, unquoted, strict=False):
        if as_quoted != as_text:
            raise RoleRulesError(
                f"{place(file.path, as_text.number)}: the quotation marks may or may not be text. "
                f"Say which.\n  --format quotes: {shortened(as_quoted.cells)}"
                f"\n  --format no-quotes: {shortened(as_text.cells)}"
            )
    return quoted


def _split_rows(file: File, lines: list[Line], delimiter: str, *, quotes: bool) -> list[Row]:
    """Split lines into cells, and drop empty rows. With `quotes`, a cell may be quoted."""
    # A verbatim file loses only the padding that its heading has too, before or after a delimiter.
    top = _first_content_line(lines).split(f"{delimiter} ")
    pads = not file.verbatim or (len(top) > 1 and bool(named(top, [*file.known, *file.columns])))
    strips = not file.verbatim or (pads and any(cell.endswith(" ") for cell in top[:-1]))
    reader = csv.reader(
        ((line.text.rstrip(" ") if pads else line.text) + "\n" for line in lines),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
        skipinitialspace=pads,
        strict=True,
    )
    rows = []
    number = 1
    try:
        for cells in reader:
            rows.append(Row(number, [cell.strip() for cell in cells] if strips else cells))
            number = reader.line_num + 1
    except csv.Error as error:
        raise RoleRulesError(
            f"{place(file.path, number)}: {error}. If the quotation marks are text, give --format "
            "no-quotes. If the delimiter is another, give --format tsv or semicolons."
        ) from None
    return [row for row in rows if any(cell.strip() for cell in row.cells)]
