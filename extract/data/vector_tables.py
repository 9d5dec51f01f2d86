"""Read encodings from tables: a column for each dimension, or a whole vector in one cell."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..support.errors import RoleRulesError, log, place
from .corpus import Corpus
from .delimited import read_rows
from .formats import Format
from .inputs import corpus_of, open_table, require_one_each
from .numbers import counts_up, is_number, matrix
from .table import INPUT_NAMES, OUTPUT_NAMES, Row, Table, named
from .text import Line, note_skipped, read_lines

_VECTOR_NAMES = ("encoding", "embedding", "vector", "state")
_TYPED = ("json", "jsonl", "parquet")
_DELIMITERS = {"csv": ";,", "tsv": "\t"}


def read_encoded_inputs(
    path: str | Path,
    given: Format | None = None,
    source: str | None = None,
    target: str | None = None,
) -> Corpus:
    """Read lines of tokens, a tab, and numbers; or records that hold an input and its vector."""
    given = given or Format.of(path, None)
    if (table := _typed(path, given)) is None:
        table = _delimited(path, given)
    if (column := _vector_column(table)) is not None:
        vectors, corpus = _vectors(table, column), corpus_of(table.without(column), source, target)
    else:
        inputs = table.find(source, INPUT_NAMES, "--input-column") or 0
        outputs = table.find(target, OUTPUT_NAMES, "--output-column")
        corpus = Corpus(
            table.words(inputs, "input"),
            None if outputs is None else table.words(outputs, "output"),
            source=str(path),
            lines=[row.number for row in table.rows],
        ).checked()
        vectors = _dimensions(table.without(inputs, outputs)).rows
    return replace(corpus, encodings=matrix(path, vectors))


def _delimited(path: str | Path, given: Format) -> Table:
    if given.is_told and given.reader not in _DELIMITERS:
        raise RoleRulesError(
            f"--format {given.reader} has no place for the vectors in {path}. "
            f"Give one of {', '.join([*_DELIMITERS, *_TYPED])}."
        )
    lines = read_lines(path)
    reader = "tsv" if any("\t" in line.text.strip() for line in lines[:20]) else "csv"
    delimiters = _DELIMITERS[str(given.reader) if given.is_told else reader]
    rows = read_rows(path, lines, delimiters, quotes=given.quotes)
    if not rows or len(rows[0].cells) < 2:
        where = place(path, rows[0].number if rows else None)
        between = "a comma" if given.is_told and given.reader == "csv" else "a tab"
        raise RoleRulesError(f"{where}: expected an input's words, {between}, and its numbers")
    table = _headed(path, rows, given.heading)
    return _without_index(table, is_sure=table.names[0] == "" and any(table.names), least=3)


def with_vector_table(corpus: Corpus, path: str | Path) -> Corpus:
    if (table := _typed(path, Format.of(path, None))) is None:
        lines = read_lines(path)
        last = lines[-1].text.strip() if lines else ""
        spaced = len(last.split()) > 1 and not re.search(r'[;\t"]|,[\s\[]|\.\d+,', last)
        rows = [Row(n, text.split()) for n, text in lines] if spaced else read_rows(path, lines)
        table = _headed(path, rows) if rows else Table(path, [], [])
    _require_same_inputs(table, corpus)
    if table.rows and (column := _vector_column(table)) is not None:
        rows = _vectors(table, column)
    elif table.rows:
        has_fractions = not all(cell.lstrip("-").isdecimal() for cell in table.rows[-1].cells)
        is_sure = has_fractions or (table.names[0] == "" and any(table.names))
        table = _without_index(table, is_sure, least=2)
        rows = _dimensions(table.without(*named(table.names, INPUT_NAMES))).rows
    else:
        rows = []
    require_one_each(corpus, path, [row.number for row in rows], "encoding")
    return replace(corpus, encodings=matrix(path, rows))


def _require_same_inputs(table: Table, corpus: Corpus) -> None:
    """With the same inputs in another order, the vectors would be paired wrongly."""
    for column in named(table.names, INPUT_NAMES)[:1]:
        own = table.words(column, "input")
        if own != list(corpus.inputs) and sorted(own) == sorted(corpus.inputs):
            row = next(n for n, words in enumerate(own) if words != corpus.inputs[n])
            raise RoleRulesError(
                f"{table.where(table.rows[row])}: this is the vector of {' '.join(own[row])!r}, "
                "but "
                f"{corpus.where(row)} has another input. Put both files in the same order."
            )


def _typed(path: str | Path, given: Format) -> Table | None:
    if given.reader not in _TYPED:
        return None
    table = open_table(path, given, [None])[0]
    assert isinstance(table, Table)
    if not table.rows:
        raise RoleRulesError(f"{path} holds no encodings")
    rows = [Row(n, ["" if cell is None else cell for cell in cells]) for n, cells in table.rows]
    if _vector_column(table) is None:
        rows = [Row(n, [*map(str, cells)]) for n, cells in rows]
    return replace(table, rows=rows)


def _headed(path: str | Path, rows: list[Row], heading: bool | None = None) -> Table:
    """Unless told, the first row is a heading if it has no numbers, or only the columns' own."""
    cells = rows[0].cells
    numbers = [
        value
        for value in re.split(r"[\s,;\[\]]+", " ".join(cells[1:] or cells))
        if is_number(value)
    ]
    own = [cell for cell in cells if is_number(cell)]
    is_numbered = len(cells) > 2 and len(own) > 1 and own == [*map(str, range(len(own)))]
    if len(rows) > 1 and ((is_numbered or not numbers) if heading is None else heading):
        note_skipped(path, [Line(rows[0].number, " ".join(cells))], "heading")
        return Table(path, cells, rows[1:], heading_line=rows[0].number)
    return Table(path, [""] * len(cells), rows)


def _without_index(table: Table, is_sure: bool, least: int) -> Table:
    """Drop a first column that counts up, or if `is_sure`, any of distinct whole numbers."""
    if named(table.names[:1], INPUT_NAMES):
        return table
    firsts = table.column(0)
    is_shuffled = len(set(firsts)) == len(firsts) >= 3 and all(map(str.isdecimal, firsts))
    is_unnamed = table.names[0] == "" and any(table.names) and least == 2
    if len(table.names) < least or not (
        counts_up(firsts) or (is_sure and is_shuffled) or is_unnamed
    ):
        return table
    log.warning("%s: the first column numbers the rows, so it is read as an index", table.path)
    return table.without(0)


def _dimensions(table: Table) -> Table:
    """Refuse a column that is not named as the others are, such as `label` after 0, 1 and 2."""
    stems = [re.sub(r"\d+", "0", name) for name in table.names]
    stem, count = Counter(stems).most_common(1)[0] if stems else ("", 0)
    odd = [name for name, own in zip(table.names, stems, strict=True) if "0" not in own]
    if "0" in stem and count > 1 and odd:
        raise RoleRulesError(
            f"{place(table.path, table.heading_line)}: the column {odd[0]!r} is not named as the "
            "dimensions are. Remove it, or if it is one, name it like the others."
        )
    return table


def _vector_column(table: Table) -> int | None:
    """The column that holds a list of numbers in each row, if one does."""

    def is_vector(cell: object) -> bool:
        if isinstance(cell, str) and cell.startswith("[") and cell.endswith("]"):
            cell = re.split(r"[\s,;]+", cell[1:-1].strip())
        return isinstance(cell, list) and all(isinstance(x, str) and is_number(x) for x in cell[:2])

    found = [n for n, cell in enumerate(table.rows[0].cells) if is_vector(cell)]
    if len(table.names) > 1:
        first = [0] * (not any(table.names))
        words = {*first, *named(table.names, INPUT_NAMES), *named(table.names, OUTPUT_NAMES)}
        found = [n for n in found if n not in words]
    if len(found) > 1:
        if len(known := [n for n in named(table.names, _VECTOR_NAMES) if n in found]) != 1:
            raise table.unsure("several columns hold vectors. Name one of them 'encoding'.", found)
        return known[0]
    return found[0] if found else None


def _vectors(table: Table, column: int) -> list[Row]:
    cells: Sequence[object] = table.column(column)
    return [
        Row(row.number, [*map(str, cell)] if isinstance(cell, list) else [str(cell)])
        for row, cell in zip(table.rows, cells, strict=True)
    ]
