"""Read a slot whose values have attributes: as tables in the template, or from a file beside it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...data.formats import file_of, read_table
from ...data.table import shortened
from ...support.errors import RoleRulesError
from .braces import escaped
from .template_files import Source

_TEXT = "text"

Attributes = dict[str, list[Any]]  # Each has an entry for each of the slot's values.


def split_attributes(given: Any, source: Source, slot: str) -> tuple[Any, Attributes]:
    """Split what a template gives for a slot into its unchecked texts and its attributes."""
    if isinstance(given, Mapping) and isinstance(given.get("file"), str):
        return _from_file(given, source, slot)
    if isinstance(given, Mapping):  # Lists of values, under labels.
        by_label = {label: _from_list(values, source, slot) for label, values in given.items()}
        records = [v for values in given.values() if isinstance(values, list) for v in values]
        _, attributes = _from_list(records, source, slot)
        return {label: texts for label, (texts, _) in by_label.items()}, attributes
    return _from_list(given, source, slot)


def _from_list(values: Any, source: Source, slot: str) -> tuple[Any, Attributes]:
    if not isinstance(values, list | tuple) or not any(isinstance(v, Mapping) for v in values):
        return values, {}
    records = [value if isinstance(value, Mapping) else {_TEXT: value} for value in values]
    columns = {}
    for key in dict.fromkeys([_TEXT, *(key for record in records for key in record)]):
        for value, record in zip(values, records, strict=True):
            if key not in record:
                cause = f"every value of {slot} needs {key!r}, but {shortened(value)} has none"
                raise source.fault(cause, "slots", slot, value=record.get(_TEXT))
        columns[str(key)] = [record[key] for record in records]
    return columns.pop(_TEXT), columns


def _from_file(given: Mapping[str, Any], source: Source, slot: str) -> tuple[list[str], Attributes]:
    """Read a table of records. Its braces are text, and a column with an empty cell is left out."""
    if not set(given) <= {"file", _TEXT}:
        cause = f'a slot from a table is written {slot} = {{ file = "…", text = "COLUMN" }}'
        raise source.fault(cause, "slots", slot)
    heading = str(given[_TEXT]) if _TEXT in given else None
    file = file_of(Path(source.name).parent / given["file"], None, heading)
    if heading is None and file.format != "json":
        raise source.fault(f'say which column has the words: {_TEXT} = "COLUMN"', "slots", slot)
    table = read_table(replace(file, known=[heading or _TEXT], verbatim=True))
    number = table.find(heading, [_TEXT, "input"], _TEXT)  # A JSON list of texts is one column.
    if number is None:
        raise table.heading_error(f'say which column has the words: {_TEXT} = "COLUMN".')

    def is_text(cell: Any) -> bool:
        return type(cell) is int or (isinstance(cell, str) and bool(cell.strip()))

    for row in table.rows:
        if not is_text(cell := row.cells[number]):
            cause = f"a value of {slot} must be text, but is {shortened(cell)}"
            raise RoleRulesError(f"{table.where(row)}: {cause}")
    columns = {
        name.strip(): [escaped(str(cell)) for cell in table.column(n)]
        for n, name in enumerate(table.names)
        if all(map(is_text, table.column(n)))
    }
    return columns.pop(table.names[number].strip()), columns
