"""Read and write files of inputs, with their outputs where a file has them."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..support.errors import RoleRulesError, log, place
from ..support.wording import counted
from .corpus import Corpus, WordFeatures
from .formats import READERS, SCAN_OUTPUT, file_of, marked_format, read_table
from .headings import DELIMITERS
from .numbers import is_number
from .records import Numeral
from .table import FEATURES, INPUT_NAMES, OUTPUT_NAMES, File, Table, named, shortened
from .treebanks import with_parses

_MANY_ROWS = 20  # With this many rows, a top cell of 2 or 3 words that never recur may be a name.


def read_inputs(
    path: str | Path,
    *,
    targets: str | Path | None = None,
    input_column: str | None = None,
    output_column: str | None = None,
    format: str | None = None,
) -> Corpus:
    """Read inputs in any format of `docs/files.md`.

    `targets` is a parallel file of outputs. A column is given by its name, or its number from 1.
    """
    corpus = read_quietly(path, format, input_column, output_column)
    corpus = corpus if targets is None else with_targets(corpus, targets)
    show_first(corpus)
    return corpus


def show_first(corpus: Corpus) -> None:
    """Say how the first input was read, so that a misreading cannot pass unseen."""
    first = shortened(" ".join(corpus.inputs[0]))
    if corpus.outputs:
        first += f", with the output {shortened(' '.join(corpus.outputs[0]))}"
    log.info("%s: %s; the first is %s", corpus.source, counted(len(corpus), "input"), first)


def read_quietly(
    path: str | Path,
    format: str | None = None,
    source: str | None = None,
    target: str | None = None,
) -> Corpus:
    """Read inputs without showing the first. `source` and `target` choose the two columns."""
    file = file_of(path, format, source, target)
    table = read_table(file)
    if table.rows and not any(table.names):
        _require_data_on_top(table, file)
    return corpus_of(table, source, target)


def _require_data_on_top(table: Table, file: File) -> None:
    """Refuse a table with no known heading if it seems to have another heading or delimiter."""
    top = table.rows[0].cells
    below = table.rows[1:]
    for format, delimiter in DELIMITERS.items():
        sign = re.compile(rf"\S[{delimiter}]")
        if len(top) == 1 and format != file.format and all(map(sign.search, table.column(0))):
            raise table.error_with_columns(
                f"there is one column, but every line has {delimiter!r}. Give --format {format}, "
                "or --format lines to read each line as one input."
            )
    most_words = 3 if len(below) >= _MANY_ROWS else 1
    is_short = all(len(cell.split()) <= most_words and not is_number(cell) for cell in top)
    is_unlike_data = is_short and any(  # Some top cell's words never recur in its column.
        all(set(cell.split()).isdisjoint(row.cells[n].split()) for row in below)
        for n, cell in enumerate(top)
    )
    is_numbered = top == [str(n) for n in range(len(top))]  # As pandas heads unnamed columns.
    if file.heading is None and below and (is_unlike_data or not all(top) or is_numbered):
        raise RoleRulesError(
            f"{table.where(table.rows[0])}: this row may be headings, a title or data. Remove a "
            "title, give --input-column a heading, or say which is the first row of data."
            f"\n  --format heading: {shortened(below[0].cells)}"
            f"\n  --format no-heading: {shortened(top)}"
        )


def corpus_of(
    table: Table, source: str | None = None, target: str | None = None, taken: Sequence[int] = ()
) -> Corpus:
    """Make a corpus from a table. `source` and `target` choose columns; `taken` hold vectors."""
    if not table.rows:
        raise RoleRulesError(f"{table.path} holds no inputs")
    inputs, outputs = _inputs_and_outputs(table, source, target, taken)
    corpus = Corpus(
        inputs=table.words(inputs, "input"),
        outputs=None if outputs is None else table.words(outputs, "output"),
        source=str(table.path),
        lines=[row.number for row in table.rows] if table.has_lines else None,
    )
    features = table.names.index(FEATURES) if table.typed and FEATURES in table.names else None
    if features is not None:
        corpus = replace(corpus, word_features=_checked_features(corpus, table.column(features)))
    elif (source or "").lower().endswith("parse"):
        corpus = with_parses(corpus, table.texts(inputs))
    elif table.tags is not None and table.tags != inputs:
        corpus = replace(corpus, word_features=[{"tag": tags} for tags in table.column(table.tags)])
    if unused := table.others(inputs, outputs, features, table.tags, *taken):
        names = ", ".join(table.names[n] or str(n + 1) for n in unused[:10])
        log.warning("%s: columns not used: %s", table.path, names)
    return corpus.checked()


def _inputs_and_outputs(
    table: Table, source: str | None, target: str | None, taken: Sequence[int]
) -> tuple[int, int | None]:
    """Find the columns of the inputs and outputs. If nothing names them, they are the first two."""
    inputs = table.find(source, INPUT_NAMES, "--input-column")
    outputs = table.find(target, OUTPUT_NAMES, "--output-column")
    if inputs is not None:
        return inputs, outputs
    rest = table.others(outputs, *taken)
    if table.typed or not rest or (any(table.names) and outputs is not None and len(rest) > 1):
        raise table.heading_error(
            "no name here is known for the inputs. Give it with --input-column."
        )
    if len(rest) > 1 and all(len(cell.split()) == 1 for cell in table.column(rest[0])):
        raise table.error_with_columns(
            "the first column has one word in each row, as a label or an index would. Give the "
            "inputs' column with --input-column, and any --output-column; or give --format words."
        )
    if outputs is None and len(rest) > 1:
        outputs = rest[1]
    return rest[0], outputs


def _checked_features(corpus: Corpus, cells: Sequence[Any]) -> list[WordFeatures] | None:
    """Check the cells of a `word_features` column, and turn their numerals into numbers."""
    if not any(cells):
        return None
    for index, (features, words) in enumerate(zip(cells, corpus.inputs, strict=True)):
        if not (
            isinstance(features, dict)
            and features.keys() == cells[0].keys()
            and all(name.isidentifier() for name in features)
            and all(isinstance(v, list) and len(v) == len(words) for v in features.values())
        ):
            raise RoleRulesError(
                f"{corpus.where(index)}: {FEATURES} must map plain names, the same on every line, "
                "to lists with one value for each word"
            )
    return [
        {
            name: [json.loads(v) if isinstance(v, Numeral) else v for v in values]
            for name, values in features.items()
        }
        for features in cells
    ]


def format_inputs(corpus: Corpus) -> str:
    """Write a split as a run stores it: as plain lines, in SCAN's format or as JSON Lines.

    Stored runs hold digests of this text, so it must not change.
    """
    texts = [" ".join(words) for words in corpus.inputs]
    is_alphanumeric = all(word.isalnum() for words in corpus.inputs for word in words)
    has_only_inputs = corpus.outputs is None and corpus.word_features is None
    looks_like_heading = named(corpus.inputs[0], INPUT_NAMES) or named(texts[:1], OUTPUT_NAMES)
    if has_only_inputs and is_alphanumeric and not looks_like_heading:
        return "".join(text + "\n" for text in texts)
    records: list[dict[str, object]] = [{"input": text} for text in texts]
    for record, output in zip(records, corpus.outputs or (), strict=False):
        record["output"] = " ".join(output)
    for record, features in zip(records, corpus.word_features or (), strict=False):
        record[FEATURES] = features
    if corpus.word_features or any(SCAN_OUTPUT.search(" " + text) for text in texts):
        return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    return "".join(
        f"IN: {record['input']}" + (f" OUT: {record['output']}\n" if "output" in record else "\n")
        for record in records
    )


def read_stored(path: str | Path) -> Corpus:
    """Read what `format_inputs` wrote. Its plain lines cannot be mistaken for SCAN or JSON."""
    file = File(path)
    read, _ = READERS[marked_format(file) or "lines"]
    return corpus_of(read(file))


def with_targets(corpus: Corpus, path: str | Path) -> Corpus:
    """Attach the lines of a parallel file to the inputs, as their outputs."""
    file = File(path)
    output_lines = [line.number for line in file.lines]
    require_one_each(corpus, path, output_lines, "output")
    input_lines = list(corpus.lines or output_lines)
    source = File(corpus.source or path)
    # Files of equal length whose blank lines differ each lack a line that the other has.
    if input_lines != output_lines and _line_count(file) == _line_count(source):
        first_gap = min(set(input_lines) ^ set(output_lines))
        raise RoleRulesError(
            f"{place(path, first_gap)}: this line is blank in only one of "
            f"{path} and {corpus.source}, so inputs would be paired with the wrong outputs"
        )
    return replace(corpus, outputs=[tuple(line.text.split()) for line in file.lines])


def _line_count(file: File) -> int:
    return file.text.removesuffix("\n").count("\n") + 1


def require_one_each(corpus: Corpus, path: str | Path, lines: Sequence[int], noun: str) -> None:
    """Refuse a file that should have one line for each input and has more or fewer."""
    if len(lines) == len(corpus):
        return
    if len(lines) < len(corpus):
        first = f"The first input left without one is at {corpus.where(len(lines))}."
    else:
        first = f"The first extra one is at line {lines[len(corpus)]}."
    raise RoleRulesError(
        f"{path} has {counted(len(lines), noun)}, but {corpus.source or 'the list'} has "
        f"{counted(len(corpus), 'input')}. {first}"
    )
