"""Read the formats whose records say what each value is: JSON, Parquet, SCAN, one word a line."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..support import limits
from ..support.errors import RoleRulesError, place
from ..support.wording import counted
from .formats import IN, OUT
from .table import Row, Table
from .text import Line, note_skipped, read_bytes

FEATURES = "word_features"
_ONE_RECORD = "If the file is one record, put it between [ and ], or give --format jsonl."
_BETWEEN = re.compile(r"[\s,]*")


class Numeral(str):
    """A number as it was written: 1.50 and 1.5 are different words."""


_DECODER = json.JSONDecoder(parse_int=Numeral, parse_float=Numeral, parse_constant=Numeral)


def json_lines(path: str | Path, lines: Sequence[Line]) -> Table:
    return _table(path, [(n, _decoded(path, text, n)) for n, text in lines])


def json_document(path: str | Path, text: str, lines: Sequence[Line]) -> Table:
    """An array of records, an object that holds one, or an object of columns."""
    if len(lines) > 1 and all(re.fullmatch(r"\s*\{.*\}\s*", line.text) for line in lines):
        return json_lines(path, lines)
    value = _decoded(path, text, 1)
    if isinstance(value, list):
        return _table(path, list(zip(_item_lines(text), value, strict=False)))
    value = value if isinstance(value, dict) else {"input": value}
    parts: list[Any] = list(value.values())
    arrays = [part for part in parts if isinstance(part, list) and part and type(part[0]) is dict]
    records = [value]
    if len(arrays) == 1:
        records = arrays[0]
    elif parts and all(map(_is_column, parts)):
        if len(set(map(len, parts))) > 1:
            sizes = ", ".join(f"{name!r} has {len(part):,}" for name, part in value.items())
            raise RoleRulesError(f"{path}: its columns differ in length: {sizes}. {_ONE_RECORD}")
        columns = (part.values() if isinstance(part, dict) else part for part in parts)
        records = [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    elif lists := [name for name, part in value.items() if isinstance(part, list)]:
        raise RoleRulesError(
            f"{path}: {lists[0]!r} could list the words of one input, or several inputs. If it is "
            f"a column, remove the keys that are not. {_ONE_RECORD}"
        )
    return _table(path, list(enumerate(records, start=1)), has_lines=False)


def _is_column(part: Any) -> bool:
    """A list, or as pandas writes one, an object with the rows' numbers for keys."""
    return isinstance(part, list) or (isinstance(part, dict) and all(map(str.isdecimal, part)))


def _decoded(path: str | Path, text: str, line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except (json.JSONDecodeError, RecursionError) as error:
        where = place(path, line + getattr(error, "lineno", 1) - 1)
        cause = getattr(error, "msg", "nested too deeply")
        raise RoleRulesError(f"{where}: not a JSON value ({cause})") from None


def _item_lines(text: str) -> Iterator[int]:
    """The line at which each item of a valid array starts."""
    line, start, end = 1, 0, text.index("[") + 1
    while (gap := _BETWEEN.match(text, end)) and text[gap.end()] != "]":
        line += text.count("\n", start, gap.end())
        yield line
        start, end = gap.end(), _DECODER.raw_decode(text, gap.end())[1]


def parquet(path: str | Path) -> Table:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise RoleRulesError(
            f"{path} needs the `parquet` extra: in a clone, pip install '.[parquet]'"
        ) from None
    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(read_bytes(path)))
        if file.metadata.num_rows > limits.ROWS:
            raise RoleRulesError(f"{path} has too many rows; the limit is {limits.ROWS:,}")
        records = file.read(use_threads=False).to_pylist()
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise RoleRulesError(f"{path} is not a whole Parquet file: {error}") from None
    return _table(path, list(enumerate(map(_as_written, records), start=1)), has_lines=False)


def _as_written(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_written(part) for key, part in value.items()}
    if isinstance(value, list):
        return [*map(_as_written, value)]
    return Numeral(value) if type(value) in (int, float) else value


def _table(path: str | Path, records: Sequence[tuple[int, Any]], has_lines: bool = True) -> Table:
    flat = [(n, dict(_flat(r)) if isinstance(r, dict) else {"input": r}) for n, r in records]
    names = list(dict.fromkeys(name for _, record in flat for name in record))
    rows = [Row(number, [*map(record.get, names)]) for number, record in flat]
    return Table(path, names, rows, typed=True, has_lines=has_lines)


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and key != FEATURES:
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def scan_lines(path: str | Path, lines: Sequence[Line]) -> Table:
    start = next((index for index, line in enumerate(lines) if IN.match(line.text)), 0)
    titles = [line for line in lines[:start] if not OUT.search(line.text)]
    note_skipped(path, titles, "title")
    records = []
    for line in lines:
        if marker := IN.match(line.text):
            parts = OUT.split(line.text[marker.end() :], maxsplit=1)
            records.append((line.number, dict(zip(("input", "output"), parts, strict=False))))
        elif line not in titles:
            raise RoleRulesError(
                f"{place(path, line.number)}: expected 'IN: … OUT: …' like the other lines, "
                f"but found {line.text.strip()[:60]!r}"
            )
    return _table(path, records)


def word_lines(path: str | Path, text: str, heading: bool | None) -> Table:
    """A blank line ends an input. Each column gives a list, with a value for each word."""
    lines = [Line(*line) for line in enumerate(text.split("\n"), start=1)]
    cells = {n: [c.strip() for c in t.strip().split("\t" if "\t" in t else None)] for n, t in lines}
    filled: list[int] = []
    for number, line in lines:
        is_first = not filled or filled[-1] != number - 1
        is_comment = (
            is_first and line.startswith(("# ", "-DOCSTART-")) and cells[number][:2] != ["#"] * 2
        )
        filled += [number] * bool(line.strip() and not is_comment)
    if not filled:
        return Table(path, [], [])
    width = len(cells[filled[0]])
    names = cells[filled.pop(0)] if heading else ["input", "tag", *[""] * width][:width]
    rows: list[Row] = []
    for before, number in zip([-1, *filled], filled, strict=False):
        if len(cells[number]) != width:
            raise RoleRulesError(
                f"{place(path, number)}: {counted(len(cells[number]), 'column')}, "
                f"but the first line has {width}"
            )
        if number != before + 1:
            rows.append(Row(number, [[] for _ in names]))
        for column, cell in zip(rows[-1].cells, cells[number], strict=True):
            column.append("_".join(cell.split()))
    return Table(path, names, rows, typed=True)
