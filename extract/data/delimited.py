"""Split CSV and TSV files into cells, which always stay text."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..support import limits
from ..support.errors import RoleRulesError, log, place
from ..support.wording import counted
from .table import Row, shortened
from .text import Line, note_skipped

DELIMITERS = "\t;,|"
ONE_COLUMN = "\x1f"  # A delimiter that no text has.
_LOOKED_AT = 200
_NEEDS_QUOTES = re.compile(r'[,;\t\n"]')
csv.field_size_limit(max(csv.field_size_limit(), 32 * limits.WIDTH))  # A cell may hold a vector.


def read_rows(
    path: str | Path,
    lines: Sequence[Line],
    delimiters: str = DELIMITERS,
    *,
    quotes: bool | None = None,
    has_padding: bool = False,
) -> list[Row]:
    """Rows of equal width, without empty rows, empty columns or a title above them.

    With `has_padding`, short rows are filled with empty cells up to the longest.
    """
    if lines and len(first := lines[0].text.strip()) == 5 and first.lower().startswith("sep="):
        lines, delimiters = lines[1:], first[4]
    head = lines[:_LOOKED_AT]
    fits = {d: max(_regularity(split(head, d)) for split in (_quoted, _plain)) for d in delimiters}
    # Where two delimiters fit equally well, the earlier wins: commas are the likelier to be text.
    delimiter = max(fits, key=lambda d: (_regularity(_quoted(head, d)), d == "\t" and fits[d]))
    if not _regularity(_quoted(head, delimiter)) and not fits.get("\t"):
        delimiter = ONE_COLUMN
    is_a_word = all(text.split().count(delimiter) == text.count(delimiter) for _, text in head)
    if is_a_word and len(delimiters) > 1 and delimiter in ";,|" and not has_padding:
        raise RoleRulesError(
            f"{place(path, lines[0].number)}: {delimiter!r} always stands between spaces, so it "
            f"could be a word or could separate columns. Give --format lines to read "
            f"{shortened(lines[0].text.strip())} as one input, or add the heading "
            f"'input{delimiter}output'."
        )
    rows = _split(path, lines, delimiter, quotes)
    return _rectangular(path, rows, delimiter, has_padding) if rows else rows


def _split(
    path: str | Path, lines: Sequence[Line], delimiter: str, quotes: bool | None
) -> list[Row]:
    """Quotation marks are CSV's where a program could have written them so, and otherwise text."""
    plain = _plain(lines, delimiter)
    if quotes is False or not any('"' in line.text for line in lines):
        return plain
    quoted, cells = _quoted(lines, delimiter), [cell for row in plain for cell in row.cells]
    if quotes or quoted == plain or _odd_rows(plain) > _odd_rows(quoted):
        return quoted
    if _odd_rows(quoted) > _odd_rows(plain):
        return plain
    has_tabs = delimiter == "\t"
    wrapped = [cell[1:-1] for cell in cells if len(cell) > 2 and cell[0] == cell[-1] == '"']
    if len(wrapped) >= sum(any(map(str.isalpha, cell)) for cell in cells) and not all(
        inner[0] == inner[-1] == " " for inner in wrapped
    ):
        return quoted  # All the text is quoted, as R writes it.
    needless = [inner for inner in wrapped if not _NEEDS_QUOTES.search(inner)]
    is_spaced = any(inner[0] == inner[-1] == " " for inner in needless)
    if is_spaced and has_tabs:
        return plain
    swallows = len(quoted) != len(plain) and len(plain[-1].cells) > 1
    differing = [(a, b) for a, b in zip(quoted, plain, strict=False) if a != b]
    if differing and (is_spaced or swallows or (has_tabs and needless)):
        one, other = differing[0]
        raise RoleRulesError(
            f"{place(path, other.number)}: the quotation marks may or may not be text. Say which."
            f"\n  --format quotes: {shortened(one.cells)}"
            f"\n  --format no-quotes: {shortened(other.cells)}"
        )
    return quoted


def _plain(lines: Sequence[Line], delimiter: str) -> list[Row]:
    return _stripped([Row(number, text.split(delimiter)) for number, text in lines])


def _quoted(lines: Sequence[Line], delimiter: str) -> list[Row]:
    """A line that CSV's rules cannot read keeps its quotation marks."""
    rows, start = [], 0
    while start < len(lines):
        texts = (lines[n].text.strip(" ") + "\n" for n in range(start, len(lines)))
        reader, done = csv.reader(texts, delimiter=delimiter, strict=True), 0
        try:
            for cells in reader:
                rows.append(Row(lines[start + done].number, cells))
                done = reader.line_num
        except csv.Error:
            rows.append(Row(lines[start + done].number, lines[start + done].text.split(delimiter)))
        start += done + 1
    return _stripped(rows)


def _stripped(rows: Sequence[Row]) -> list[Row]:
    stripped = (Row(number, [cell.strip() for cell in cells]) for number, cells in rows)
    return [row for row in stripped if any(row.cells)]


def _rectangular(path: str | Path, rows: list[Row], delimiter: str, has_padding: bool) -> list[Row]:
    widths = [len(row.cells) for row in rows]
    width = max(widths) if has_padding else _commonest(widths)
    usually_filled = _commonest([*map(_filled, rows)])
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
            )
        row.cells.extend([""] * (width - len(row.cells)))
    kept = [column for column in range(width) if any(row.cells[column] for row in rows)]
    if empty := sorted(set(range(width)) - set(kept)):
        log.warning(
            "%s: skipped empty columns: %s", path, ", ".join(str(n + 1) for n in empty[:10])
        )
    return [Row(row.number, [row.cells[column] for column in kept]) for row in rows]


def _is_title(rows: Sequence[Row], index: int, width: int) -> bool:
    """Whether a row with one filled cell is a title, and not data that lacks a value."""
    if index >= 5:
        return False
    vocabulary = {word for row in rows[index + 1 : 2000] for word in row.cells[0].split()}
    words = " ".join(rows[index].cells).split()
    is_pandas_header = not rows[index].cells[0] and len(rows[index].cells) == width
    return not is_pandas_header and any(word not in vocabulary for word in words)


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _commonest(numbers: Sequence[int]) -> int:
    """A tie goes to the later rows, since titles come first."""
    return Counter(reversed(numbers)).most_common(1)[0][0]


def _odd_rows(rows: Sequence[Row]) -> int:
    widths = [len(row.cells) for row in rows]
    return len(rows) - widths.count(_commonest(widths)) if rows else 0


def _regularity(rows: Sequence[Row]) -> float:
    """About the share of rows that have the commonest width, or 0 if that is one column."""
    if not rows or _commonest([len(row.cells) for row in rows]) == 1:
        return 0.0
    share = 1 - _odd_rows(rows) / len(rows)
    return round(share, 1) if share >= 0.5 else 0.0
