"""Read and write files of inputs, with their outputs where a file has them."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..support.errors import RoleRulesError, log, place, suggest
from ..support.wording import counted
from .corpus import Corpus, WordFeatures, Words
from .delimited import DELIMITERS, Row, are_row_numbers, read_rows, without_index
from .text import Line, note_skipped, read_lines, read_text
from .treebanks import read_treebank, with_parses

INPUT_NAMES = ("input", "source", "src", "command", "sentence", "text", "tokens", "in")
OUTPUT_NAMES = ("output", "target", "tgt", "action", "out")
_IN = re.compile(r"\s*IN:", re.IGNORECASE)
_OUT = re.compile(r"\sOUT:", re.IGNORECASE)
_JSON_OBJECT = re.compile(r'\s*\{\s*"[^"]*"\s*:')

_FEATURES = "word_features"
_MANY_ROWS = 20

_Record = tuple[int, Words, Words | None]


def read_inputs(
    path: str | Path,
    *,
    targets: str | Path | None = None,
    input_column: str | None = None,
    output_column: str | None = None,
) -> Corpus:
    """Read inputs in any format of `docs/files.md`.

    `targets` is a parallel file of outputs. A column is given by its name, or its number from 1.
    """
    suffix = Path(str(path).lower().removesuffix(".gz")).suffix
    text = read_text(path)  # Once only: the path may be a pipe.
    corpus = read_treebank(path, text, suffix)
    if corpus is None:
        corpus = _of_lines(path, read_lines(path, text), suffix, input_column, output_column)
    if (input_column or "").lower().endswith("parse") and corpus.word_features is None:
        corpus = with_parses(corpus)
    return corpus.checked() if targets is None else with_targets(corpus.checked(), targets)


def _of_lines(
    path: str | Path,
    lines: Sequence[Line],
    suffix: str,
    input_column: str | None,
    output_column: str | None,
) -> Corpus:
    head = lines[:20]
    delimiter = _heading_delimiter(lines[0].text, input_column) if lines else None
    if not lines:
        records = []
    elif any(_IN.match(line.text) for line in head) and delimiter in (None, "\0"):
        records = _scan_records(path, lines)
    elif suffix in (".jsonl", ".ndjson") or any(_JSON_OBJECT.match(line.text) for line in head):
        corpus = _corpus(path, _json_records(path, lines, input_column, output_column))
        return replace(corpus, word_features=_json_features(corpus, lines))
    elif suffix == ".json":
        raise RoleRulesError(f"{path}: expected JSON Lines, with one object on each line")
    elif delimiter not in (None, "\0") or suffix == ".csv" or input_column not in (None, "1"):
        rows = read_rows(path, lines, delimiter or DELIMITERS)
        records = _table_records(path, rows, input_column, output_column)
    elif suffix == ".tsv" or 2 * sum("\t" in line.text.strip() for line in head) >= len(head):
        rows = read_rows(path, lines, "\t")
        records = _table_records(path, rows, input_column, output_column)
    else:
        records = _table_records(path, [Row(n, [text]) for n, text in lines], None, None)
    return _corpus(path, records)


def format_inputs(corpus: Corpus) -> str:
    """Text that `read_inputs` reads back as the same inputs and outputs."""
    texts = [" ".join(words) for words in corpus.inputs]
    is_plain = all(word.isalnum() for words in corpus.inputs for word in words)
    is_bare = corpus.outputs is None and corpus.word_features is None
    if is_bare and is_plain and not _column(corpus.inputs[0], INPUT_NAMES):
        return "".join(text + "\n" for text in texts)
    rows: list[dict[str, object]] = [{"input": text} for text in texts]
    for row, output in zip(rows, corpus.outputs or (), strict=False):
        row["output"] = " ".join(output)
    for row, features in zip(rows, corpus.word_features or (), strict=False):
        row[_FEATURES] = features
    if corpus.word_features or any(_OUT.search(" " + text) for text in texts):
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    return "".join(
        f"IN: {row['input']}" + (f" OUT: {row['output']}\n" if "output" in row else "\n")
        for row in rows
    )


def _corpus(path: str | Path, records: Sequence[_Record]) -> Corpus:
    outputs = [output for _, _, output in records if output is not None]
    if outputs and len(outputs) < len(records):
        number = next(number for number, _, output in records if output is None)
        raise RoleRulesError(f"{place(path, number)}: no output, though other lines have one")
    return Corpus(
        inputs=[words for _, words, _ in records],
        outputs=outputs or None,
        source=str(path),
        lines=[number for number, _, _ in records],
    )


def _scan_records(path: str | Path, lines: Sequence[Line]) -> list[_Record]:
    start = next(index for index, line in enumerate(lines) if _IN.match(line.text))
    titles = [line for line in lines[:start] if not _OUT.search(line.text)]
    note_skipped(path, titles, "title")
    records: list[_Record] = []
    for line in lines:
        if marker := _IN.match(line.text):
            source, *target = _OUT.split(line.text[marker.end() :], maxsplit=1)
            output = tuple(target[0].split()) if target else None
            records.append((line.number, tuple(source.split()), output))
        elif line not in titles:
            raise RoleRulesError(
                f"{place(path, line.number)}: expected 'IN: … OUT: …' like the other lines, "
                f"but found {line.text.strip()[:60]!r}"
            )
    return records


def _json_records(
    path: str | Path, lines: Sequence[Line], input_key: str | None, output_key: str | None
) -> list[_Record]:
    records: list[_Record] = []
    for number, text in lines:
        where = place(path, number)
        try:
            # Numbers are kept as they were written: 1.50 and 1.5 are different words.
            value = json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
        except (json.JSONDecodeError, RecursionError) as error:
            cause = getattr(error, "msg", "nested too deeply")
            raise RoleRulesError(f"{where}: not a JSON value on one line ({cause})") from None
        if not isinstance(value, dict):
            value = {input_key or "input": value}
        keys = list(value)
        source = _named(where, keys, input_key) if input_key else _column(keys, INPUT_NAMES)
        target = _named(where, keys, output_key) if output_key else _column(keys, OUTPUT_NAMES)
        if not source:
            raise RoleRulesError(
                f"{where}: none of the keys {keys} names the input. Give it with --input-column."
            )
        used = {_FEATURES, *(keys[index] for index in (*source[:1], *target[:1]))}
        if not records and (unused := [key for key in keys if key not in used]):
            log.warning("%s: keys not used: %s", path, ", ".join(unused[:10]))
        words = [_json_words(where, value, keys[index]) for index in (*source[:1], *target[:1])]
        records.append((number, words[0], words[1] if target else None))
    return records


def _json_words(where: str, record: dict[str, object], key: str) -> Words:
    value = record[key]
    if isinstance(value, str):
        return tuple(value.split())
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        return tuple(word.strip() for word in value)
    raise RoleRulesError(f"{where}: {key!r} must be text or a list of words, but is {value!r}")


def _json_features(corpus: Corpus, lines: Sequence[Line]) -> list[WordFeatures] | None:
    records = [json.loads(text) if f'"{_FEATURES}"' in text else None for _, text in lines]
    found: list[Any] = [r.get(_FEATURES) if isinstance(r, dict) else None for r in records]
    if not any(found):
        return None
    for row, (features, words) in enumerate(zip(found, corpus.inputs, strict=True)):
        if not (
            isinstance(features, dict)
            and features.keys() == found[0].keys()
            and all(name.isidentifier() for name in features)
            and all(isinstance(v, list) and len(v) == len(words) for v in features.values())
        ):
            raise RoleRulesError(
                f"{corpus.where(row)}: {_FEATURES} must map plain names, the same on every line, "
                "to lists with one value for each word"
            )
    return found


def _heading_delimiter(text: str, input_column: str | None) -> str | None:
    """What separates the headings, if this line holds the inputs' one. NUL stands for nothing."""
    names = (input_column.lower(),) if input_column else INPUT_NAMES
    for delimiter in (*DELIMITERS, "\0"):
        cells = text.replace('"', "").split(delimiter)
        if (
            (len(cells) > 1 or delimiter == "\0")
            and not (input_column or "").isdigit()
            and _column(cells, names)
            and (input_column or all(len(cell.split()) <= 1 for cell in cells))
        ):
            return delimiter
    return None


def _table_records(
    path: str | Path, rows: list[Row], input_column: str | None, output_column: str | None
) -> list[_Record]:
    if not rows:
        return []
    top = rows[0]
    where = place(path, top.number)
    by_name = any(name and not name.isdigit() for name in (input_column, output_column))
    known = _column(top.cells, INPUT_NAMES) or _column(top.cells, OUTPUT_NAMES)
    # A word such as `text` is a heading only if the rows below do not use it.
    is_unnamed_index = len(top.cells) > 1 and not top.cells[0]  # As pandas writes it.
    has_header = (
        by_name
        or bool(_column(top.cells, INPUT_NAMES) and _column(top.cells, OUTPUT_NAMES))
        or (
            bool(known)
            and not any(
                top.cells[known[0]].strip() in row.cells[known[0]].split() for row in rows[1:]
            )
        )
    )
    if not input_column and not output_column:
        if is_unnamed_index and not has_header and top.cells[1:] in (["0"], ["0", "1"]):
            note_skipped(path, [Line(top.number, " ".join(top.cells))], "heading")
            rows = rows[1:] or rows
        rows = without_index(
            path, rows, lambda row: row is not top or not has_header, is_index=is_unnamed_index
        )
    names = rows[0].cells if has_header else [""] * len(rows[0].cells)
    source = _named(where, names, input_column) if input_column else _column(names, INPUT_NAMES)
    target = _named(where, names, output_column) if output_column else _column(names, OUTPUT_NAMES)
    if has_header:
        if len(source) != 1 or len(target) > 1:
            raise RoleRulesError(
                f"{where}: cannot tell which of the columns {names} hold the inputs and the "
                "outputs. Give them with --input-column and --output-column."
            )
        if len(names) == 1:
            note_skipped(path, [Line(top.number, top.cells[0])], "heading")
        rows = rows[1:]
    elif not source:
        _refuse_unknown_header(where, rows)
        if len(names) > 1 and are_row_numbers([row.cells[0] for row in rows]):
            log.warning(
                "%s: the first column, of distinct numbers, is read as the inputs. "
                "If it is an index, give --input-column 2.",
                path,
            )
        source, target = [0], target or list(range(1, min(2, len(names))))
    if unused := [n or f"{i + 1}" for i, n in enumerate(names) if i not in (*source, *target)]:
        log.warning("%s: columns not used: %s", path, ", ".join(unused[:10]))
    return [
        (n, tuple(cells[source[0]].split()), tuple(cells[target[0]].split()) if target else None)
        for n, cells in rows
    ]


def _refuse_unknown_header(where: str, rows: Sequence[Row]) -> None:
    """A short first row of words that no other row uses is more likely headings than data."""
    top = rows[0].cells
    longest = 3 if len(rows) >= _MANY_ROWS else 1
    if len(rows) < 3 or any(len(cell.split()) > longest for cell in top):
        return
    below = {word for row in rows[1:] for cell in row.cells for word in cell.split()}
    if below.intersection(" ".join(top).split()):
        return
    if len(top) == 1 and len(rows) >= _MANY_ROWS:
        log.warning("%s: %r is read as an input, though no other line has its words", where, top[0])
    elif len(top) > 1:
        raise RoleRulesError(
            f"{where}: {top} looks like headings, but none is a known name for the inputs. "
            "Give --input-column (and --output-column) a heading, or a number if this row is data."
        )


def _column(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """The columns that carry the first of the wanted names to occur, singular or plural."""
    folded = [name.strip().lower() for name in names]
    for name in wanted:
        if found := [i for i, other in enumerate(folded) if other in (name, name + "s")]:
            return found
    return []


def _named(where: str, names: Sequence[str], name: str) -> list[int]:
    if found := [i for i, other in enumerate(names) if other.lower() == name.lower()]:
        return found
    if name.isdigit() and 1 <= int(name) <= len(names):
        return [int(name) - 1]
    raise RoleRulesError(
        f"{where}: no column {name!r} among its {counted(len(names), 'column')}."
        + suggest(name, names)
    )


def with_targets(corpus: Corpus, path: str | Path) -> Corpus:
    lines = read_lines(path)
    numbers = [line.number for line in lines]
    require_one_each(corpus, path, numbers, "output")
    ours = list(corpus.lines or numbers)
    # Files of equal length whose blank lines differ each lack a line that the other has.
    if ours != numbers and _line_count(path) == _line_count(corpus.source or path):
        raise RoleRulesError(
            f"{place(path, min(set(ours) ^ set(numbers)))}: "
            f"this line is blank in only one of {path} and "
            f"{corpus.source}, so inputs would be paired with the wrong outputs"
        )
    return replace(corpus, outputs=[tuple(line.text.split()) for line in lines])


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


def _line_count(path: str | Path) -> int:
    return len(read_text(path).removesuffix("\n").split("\n"))
