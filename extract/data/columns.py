"""Read a file as a table, and tell which row is its heading and which column its inputs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from ..support.errors import RoleRulesError, log, place
from . import records
from .delimited import DELIMITERS, ONE_COLUMN, read_rows
from .formats import Format
from .numbers import counts_up, is_number
from .table import INPUT_NAMES, OUTPUT_NAMES, Row, Table, named, shortened
from .text import Line, note_skipped

_MANY_ROWS = 20


def read_table(
    path: str | Path,
    text: str,
    lines: Sequence[Line],
    given: Format,
    chosen: Sequence[str | None],
    known: Sequence[str] = INPUT_NAMES,
) -> Table:
    """`given` names the reader. `chosen` has the columns that the user named, the main first."""
    if given.reader == "parquet":
        return records.parquet(path)
    if given.reader == "words":
        return records.word_lines(path, text, given.heading)
    if not lines:
        return Table(path, [], [])
    if given.reader == "json":
        return records.json_document(path, text, lines)
    if given.reader in ("jsonl", "scan"):
        return (records.json_lines if given.reader == "jsonl" else records.scan_lines)(path, lines)
    names = [name.lower() for name in chosen if name and not name.isdecimal()]
    delimiter = _heading_delimiter(lines[0].text, names[:1] if chosen[0] else known, bool(names))
    has_columns = delimiter not in (None, ONE_COLUMN) or chosen[0] not in (None, "1")
    if given.reader == "lines" and given.is_told:
        rows = [Row(number, [text]) for number, text in lines[bool(given.heading) :]]
        return Table(path, ["input"], rows, typed=True)
    if given.reader == "lines" and not has_columns:
        rows = [Row(number, [text.strip()]) for number, text in lines]
    elif given.reader == "tsv" and (given.is_told or not has_columns):
        rows = read_rows(path, lines, "\t", quotes=given.quotes)
        if not given.is_told and rows and len(rows[0].cells) == 1:
            _require_one_column(path, lines)
    else:
        rows = read_rows(path, lines, delimiter or DELIMITERS, quotes=given.quotes)
    if not rows:
        return Table(path, [], [])
    heading = given.heading
    if heading is None:
        heading = bool(names) or _has_heading(
            path, rows, known, any(chosen), given.reader != "lines"
        )
    if not heading:
        return Table(path, [""] * len(rows[0].cells), rows)
    if len(rows[0].cells) == 1 or not named(rows[0].cells, [*names, *known]):
        note_skipped(path, [Line(rows[0].number, " ".join(rows[0].cells))], "heading")
    return Table(path, rows[0].cells, rows[1:], heading_line=rows[0].number)


def _require_one_column(path: str | Path, lines: Sequence[Line]) -> None:
    """A spreadsheet may save a file with other delimiters than its name says."""
    for delimiter in ";,":
        if all(re.search(rf"\S{delimiter}\S", text) for _, text in lines):
            number, text = lines[0]
            raise RoleRulesError(
                f"{place(path, number)}: there is no tab, but every line has {delimiter!r}. Say "
                f"which is the first row.\n  --format csv: {shortened(text.split(delimiter))}"
                f"\n  --format tsv: {shortened([text])}"
            )


def _heading_delimiter(text: str, names: Sequence[str], is_chosen: bool) -> str | None:
    """What separates the headings, if this line holds one of these."""
    for delimiter in (*DELIMITERS, ONE_COLUMN):
        cells = text.replace('"', "").split(delimiter)
        is_short = is_chosen or all(len(cell.split()) <= 1 for cell in cells)
        if (len(cells) > 1 or delimiter == ONE_COLUMN) and is_short and named(cells, names):
            return delimiter
    return None


def _has_heading(
    path: str | Path, rows: Sequence[Row], known: Sequence[str], by_number: bool, is_table: bool
) -> bool:
    """A known name is a heading unless its column uses it as a word."""
    top, below = rows[0].cells, [row.cells for row in rows[1:]]
    is_new = [
        not set(cell.split()) & {word for cells in below for word in cells[n].split()}
        for n, cell in enumerate(top)
    ]
    main, outputs = named(top, known), named(top, OUTPUT_NAMES)
    if (main and outputs) or any(is_new[n] for n in (*main, *outputs)[:1]):
        return True
    if top in (["", "0"], ["", "0", "1"]):  # As pandas writes a table without names.
        return True
    if (main or outputs) and below and (is_table or len(top) > 1):
        raise _heading_or_data(path, rows)
    longest = 3 if len(rows) >= _MANY_ROWS else 1
    if len(rows) < 3 or any(len(cell.split()) > longest or is_number(cell) for cell in top):
        return False
    if len(top) == 1:
        if is_new[0] and len(rows) >= _MANY_ROWS:
            where = place(path, rows[0].number)
            log.warning("%s: %r is read as data, though no other line has its words", where, top[0])
        return False
    over_numbers = any(all(is_number(cells[n]) for cells in below) for n in range(len(top)))
    over_sentences = (
        len(" ".join(top).split()) <= len(top)
        and any(is_new)
        and any(all(len(cells[n].split()) > 1 for cells in below) for n in range(len(top)))
    )
    if (all(is_new) and not by_number) or over_numbers or over_sentences:
        raise _heading_or_data(path, rows)
    return False


def _heading_or_data(path: str | Path, rows: Sequence[Row]) -> RoleRulesError:
    return RoleRulesError(
        f"{place(path, rows[0].number)}: this row may be headings or data. Give --input-column a "
        f"heading, or say which is the first row of data.\n"
        f"  --format heading: {shortened(rows[1].cells)}\n"
        f"  --format no-heading: {shortened(rows[0].cells)}"
    )


def inputs_and_outputs(
    table: Table, source: str | None, target: str | None
) -> tuple[int, int | None]:
    """Their columns. Where nothing names them, they are the first two, after any index."""
    inputs = table.find(source, INPUT_NAMES, "--input-column")
    outputs = table.find(target, OUTPUT_NAMES, "--output-column")
    if inputs is not None:
        return inputs, outputs
    rest = [n for n in range(len(table.names)) if n != outputs]
    is_unnamed = table.names in (["", "0"], ["", "0", "1"])
    if len(rest) > 1 and (is_unnamed or (len(rest) > 2 and counts_up(table.column(0)))):
        log.warning("%s: the first column numbers the rows, so it is read as an index", table.path)
        rest = rest[1:]
    if table.typed or not rest or (any(table.names) and outputs is not None and len(rest) > 1):
        raise table.unsure("no name here is known for the inputs. Give it with --input-column.")
    firsts = table.column(rest[0])
    if len(rest) > 1 and len(firsts) >= 3 and all(len(cell.split()) == 1 for cell in firsts):
        has_sentences = any(len(cell.split()) > 1 for n in rest[1:] for cell in table.column(n))
        if has_sentences or counts_up(firsts):
            raise table.unsure(
                "the first column has one word in each row, as a label or an index would. "
                "Give the inputs' column with --input-column, and any --output-column."
            )
    return rest[0], (*rest[1:2], None)[0] if outputs is None else outputs
