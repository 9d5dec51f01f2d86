"""Read encodings from tables: a column for each dimension, or a whole vector in one cell."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..support.arrays import Floats
from ..support.errors import RoleRulesError, place
from ..support.wording import counted
from .corpus import Corpus
from .delimited import delimited
from .formats import file_of, read_table
from .headings import DELIMITERS
from .inputs import corpus_of, require_one_each
from .numbers import finite_numbers, is_number, require_width
from .table import INPUT_NAMES, OUTPUT_NAMES, File, Table, named
from .text import Line, note_skipped

_VECTOR_NAMES = ("encoding", "embedding", "vector", "state")


def read_encoded_inputs(
    path: str | Path,
    format: str | None = None,
    source: str | None = None,
    target: str | None = None,
) -> Corpus:
    """Read a table of inputs and their vectors. By default: words, a tab, and numbers."""
    file = _expecting_vectors(file_of(path, format, source, target))
    table = _headed(read_table(replace(file, format=file.format or "tsv")), file)
    if len(table.others()) < 2:
        raise RoleRulesError(
            f"{table.where(table.rows[0])}: expected an input's words, a tab, and its numbers. "
            "For another layout, give --format csv, semicolons, json, jsonl or parquet."
        )
    inputs = table.find(source, INPUT_NAMES, "--input-column")
    outputs = table.find(target, OUTPUT_NAMES, "--output-column")
    if inputs is None:
        inputs = table.others()[0]
        cells = table.texts(inputs)
        if all(map(is_number, cells)) and not all(map(str.isdecimal, cells)):
            raise table.error_with_columns(
                "the first column has numbers where the inputs should be. Name their column with "
                "--input-column, or give --train INPUTS with this file as --train-encodings."
            )
    columns = _vector_columns(table, inputs, outputs)
    return replace(corpus_of(table, source, target, columns), encodings=_matrix(table, columns))


def with_vector_table(corpus: Corpus, path: str | Path) -> Corpus:
    """Attach a table's vectors to the inputs, in order."""
    file = _expecting_vectors(file_of(path))
    is_text = file.format in (None, *DELIMITERS)
    table = _headed(delimited(file) if is_text else read_table(file), file)
    inputs = named(table.names, INPUT_NAMES) if len(table.names) > 1 else []
    listed = table.words(inputs[0], "input") if inputs else []
    if listed != list(corpus.inputs) and sorted(listed) == sorted(corpus.inputs):
        index = next(n for n, words in enumerate(listed) if words != corpus.inputs[n])
        raise RoleRulesError(
            f"{table.where(table.rows[index])}: this is the vector of {' '.join(listed[index])!r}, "
            f"but {corpus.where(index)} has another input. Put both files in the same order."
        )
    cells = [" ".join(words) for words in listed] if listed != list(corpus.inputs) else []
    if all(map(is_number, cells)) and not all(map(str.isdecimal, cells)):
        raise table.error_with_columns("numbers in place of inputs. Remove any title.", inputs)
    columns = _vector_columns(table, *inputs, *named(table.names, OUTPUT_NAMES))
    require_one_each(corpus, path, [row.number for row in table.rows], "encoding")
    return replace(corpus, encodings=_matrix(table, columns))


def _expecting_vectors(file: File) -> File:
    return replace(file, known=(*file.known, *_VECTOR_NAMES), has_vectors=True)


def _headed(table: Table, file: File) -> Table:
    """Take the first row as a heading if it has no numbers, or numbers its columns 0, 1, 2…"""
    if not table.rows:
        raise RoleRulesError(f"{file.path} holds no encodings")
    number, top = table.rows[0]
    if any(table.names) or file.heading is not None or len(table.rows) == 1:
        return table
    # The first cell may be an input that holds numbers, so it counts only if it stands alone.
    numbers = [x for x in re.split(r"[\s,;\[\]]+", " ".join(top[1:] or top)) if is_number(x)]
    numeric = [cell for cell in top if is_number(cell)]
    counts_columns = len(numeric) > 1 and numeric == [str(n) for n in range(len(numeric))]
    if numbers and not counts_columns:
        return table
    note_skipped(file.path, [Line(number, " ".join(top))], "heading")
    return table.headed()


def _vector_columns(table: Table, *word_columns: int | None) -> list[int]:
    """Return the one column of whole vectors, or else all but `word_columns`, as dimensions."""
    rest = table.others(*word_columns)
    lists = [n for n in rest if table.names[n] and _is_vector(table.rows[0].cells[n])]
    known = [n for n in named(table.names, _VECTOR_NAMES) if n in lists]
    if len(known or lists) > 1:
        raise table.heading_error(
            "several columns hold vectors. Name one of them 'encoding'.", lists
        )
    if lists or len(rest) < 2:
        return known or lists or rest
    strays = [table.names[n] for n in rest if not re.search(r"\d", table.names[n])]
    if strays and len(rest) - len(strays) > 1:  # Such as `label` after 0, 1 and 2.
        raise RoleRulesError(
            f"{place(table.path, table.heading_line)}: the column {strays[0]!r} is not named as "
            "the dimensions are. Remove it, or if it is one, name it like the others."
        )
    first_column = table.texts(rest[0])
    if len(set(first_column)) == len(first_column) >= 3 and all(map(str.isdecimal, first_column)):
        raise table.error_with_columns(
            "this column may number the rows. Remove it, or if it is a dimension, write its "
            "numbers like 1.0.",
            rest[:1],
        )
    return rest


def _is_vector(cell: Any) -> bool:
    is_list = isinstance(cell, list) or bool(re.search(r"^\[|\s", str(cell)))
    return is_list and all(map(is_number, _vector_items(cell)))


def _vector_items(cell: Any) -> list[str]:
    """Split a cell that holds a whole vector, as a list or as text, into its numbers' texts."""
    if isinstance(cell, list):
        return [str(item) for item in cell]
    text = str(cell).strip("[] ")
    return text.split(";") if ";" in text else text.split("," if "," in text else None)


def _matrix(table: Table, columns: list[int]) -> Floats:
    """Read the vectors in these columns as an array [rows, width]."""
    on_top = [item for n in columns for item in _vector_items(table.rows[0].cells[n])]
    if table.heading_line and not any(map(is_number, on_top)):
        raise table.error_with_columns(
            "this row has no vector. If it is the heading, remove the title above it."
        )
    vectors: list[Floats] = []
    for row in table.rows:
        cells = [row.cells[n] for n in columns]
        values = _vector_items(cells[0]) if len(cells) == 1 else [str(x).strip("[]") for x in cells]
        vectors.append(finite_numbers(table.where(row), values))
        if len(values) != len(vectors[0]):
            raise RoleRulesError(
                f"{table.where(row)}: {counted(len(values), 'number')}, "
                f"but the first vector has {len(vectors[0])}"
            )
    require_width(table.path, len(vectors[0]))
    return np.stack(vectors)
