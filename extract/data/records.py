"""Read JSON, JSON Lines and Parquet, whose records say what each value is."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ..support import limits
from ..support.errors import RoleRulesError, place
from .syntax import json_fault
from .table import FEATURES, File, Row, Table
from .text import read_bytes


class Numeral(str):
    """This is a JSON float, kept as it was written: 1.50 and 1.5 are different words."""


_DECODER = json.JSONDecoder(parse_float=Numeral)


def json_lines(file: File) -> Table:
    if file.lines and file.lines[0].text.strip() in ("[", "{"):
        where = place(file.path, file.lines[0].number)
        raise RoleRulesError(f"{where}: this value runs over several lines. Give --format json.")
    return _table(file, [(n, decoded(file, text, n)) for n, text in file.lines], has_lines=True)


def json_document(file: File) -> Table:
    """Read an array of records, an object that holds such an array, or an object of columns."""
    if re.match(r"\s*\{.*\}\s*\n\s*\{", file.text):  # Hugging Face writes JSON Lines as .json.
        return json_lines(file)
    value = decoded(file, file.text, 1)
    records = _records(file, value) if isinstance(value, dict) else value
    records = records if isinstance(records, list) else [records]
    return _table(file, enumerate(records, start=1), has_lines=False)


def _records(file: File, value: dict[str, Any]) -> list[Any]:
    """Return an object's one array of records, or else its columns as rows, or else itself."""
    # pandas writes a column as an object with the rows' numbers for keys.
    parts = [
        list(part.values()) if type(part) is dict and all(map(str.isdecimal, part)) else part
        for part in value.values()
    ]
    lists = [part for part in parts if type(part) is list]
    record_arrays = [part for part in lists if part and type(part[0]) is dict]
    if len(record_arrays) == 1:
        return record_arrays[0]
    if not lists:
        return [value]
    if len(lists) < len(parts) or len(set(map(len, lists))) > 1:
        raise RoleRulesError(
            f"{file.path}: columns must be lists of one length, and {', '.join(value)} are not. "
            "If the file is one record, put it between [ and ], or give --format jsonl."
        )
    return [dict(zip(value, row, strict=True)) for row in zip(*lists, strict=True)]


def decoded(file: File, text: str, line: int) -> Any:
    """Decode the JSON value of a text that starts at this line of the file."""
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        where = place(file.path, line + getattr(error, "lineno", 1) - 1)
        cause = getattr(error, "msg", "too long or too deeply nested")
        advice = json_fault(text, error.pos) if isinstance(error, json.JSONDecodeError) else ""
        raise RoleRulesError(f"{where}: not a JSON value ({cause}). {advice}".strip()) from None


def parquet(file: File) -> Table:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise RoleRulesError(
            f"{file.path} needs the `parquet` extra: in a clone, pip install '.[parquet]'"
        ) from None
    try:
        stored = pyarrow.parquet.ParquetFile(io.BytesIO(read_bytes(file.path)))
        if stored.metadata.num_rows > limits.ROWS:
            raise RoleRulesError(f"{file.path} has too many rows; the limit is {limits.ROWS:,}")
        records = stored.read(use_threads=False).to_pylist()
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise RoleRulesError(f"{file.path} is not a whole Parquet file: {error}") from None
    return _table(file, enumerate(records, start=1), has_lines=False)


def _table(file: File, records: Iterable[tuple[int, Any]], *, has_lines: bool) -> Table:
    """Make a table of numbered records, with a column for each key. A bare value is an input."""
    flat = [
        (number, dict(_flattened(record)) if isinstance(record, dict) else {"input": record})
        for number, record in records
    ]
    names = list(dict.fromkeys(name for _, record in flat for name in record)) or ["input"]
    rows = [Row(number, [record.get(name) for name in names]) for number, record in flat]
    return Table(file.path, names, rows, has_lines=has_lines)


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield a record's keys and values, with nested keys joined by dots, as in "meta.id"."""
    for key, value in record.items():
        if isinstance(value, dict) and key != FEATURES:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
