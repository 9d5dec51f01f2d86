"""Read and write files of inputs, with their outputs where a file has them."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import RoleRulesError, log, place, suggest
from ..wording import counted
from .corpus import Corpus, Words
from .delimited import DELIMITERS, Row, read_rows, without_index
from .text import Line, note_skipped, read_lines, read_text

INPUT_NAMES = ("input", "source", "src", "command", "sentence", "text", "tokens", "in")
OUTPUT_NAMES = ("output", "target", "tgt", "action", "out")
_IN = re.compile(r"\s*IN:", re.IGNORECASE)
_OUT = re.compile(r"\sOUT:", re.IGNORECASE)
_JSON_OBJECT = re.compile(r'\s*\{\s*"[^"]*"\s*:')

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
    lines = read_lines(path)
    suffix = Path(str(path).lower().removesuffix(".gz")).suffix
    head = lines[:20]
    if not lines:
        records = []
    elif any(_IN.match(line.text) for line in head) and not _has_csv_header(head):
        records = _scan_records(path, lines)
    elif suffix in (".jsonl", ".ndjson") or any(_JSON_OBJECT.match(line.text) for line in head):
        records = _json_records(path, lines, input_column, output_column)
    elif suffix == ".json":
        raise RoleRulesError(f"{path}: expected JSON Lines, with one object on each line")
    elif suffix == ".csv" or input_column or _has_csv_header(head):
        records = _table_records(path, read_rows(path, lines), input_column, output_column)
    elif suffix == ".tsv" or 2 * sum("\t" in line.text.strip() for line in head) >= len(head):
        rows = read_rows(path, lines, "\t")
        records = _table_records(path, rows, input_column, output_column)
    else:
        records = _table_records(path, [Row(n, [text]) for n, text in lines], None, None)
    corpus = _corpus(path, records).checked()
    return corpus if targets is None else with_targets(corpus, targets)


def format_inputs(corpus: Corpus) -> str:
    """Text that `read_inputs` reads back as the same inputs and outputs."""
    texts = [" ".join(words) for words in corpus.inputs]
    is_plain = all(word.isalnum() for words in corpus.inputs for word in words)
    if corpus.outputs is None and is_plain and not _column(corpus.inputs[0], INPUT_NAMES):
        return "".join(text + "\n" for text in texts)
    rows = [{"input": text} for text in texts]
    for row, output in zip(rows, corpus.outputs or (), strict=False):
        row["output"] = " ".join(output)
    if any(_OUT.search(" " + text) for text in texts):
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


def _has_csv_header(lines: Sequence[Line]) -> bool:
    return any(
        len(cells := lines[0].text.replace('"', "").split(delimiter)) > 1
        and _column(cells, INPUT_NAMES)
        and all(len(cell.split()) <= 1 for cell in cells)
        for delimiter in DELIMITERS
    )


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
        rows = without_index(path, rows, lambda row: row is not top or not has_header)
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
        source, target = [0], target or list(range(1, min(2, len(names))))
    if unused := [n or f"{i + 1}" for i, n in enumerate(names) if i not in (*source, *target)]:
        log.warning("%s: columns not used: %s", path, ", ".join(unused[:10]))
    return [
        (n, tuple(cells[source[0]].split()), tuple(cells[target[0]].split()) if target else None)
        for n, cells in rows
    ]


def _refuse_unknown_header(where: str, rows: Sequence[Row]) -> None:
    """A first row of single words that no other row uses is more likely headings than data."""
    top = rows[0].cells
    if len(top) < 2 or len(rows) < 3 or any(len(cell.split()) > 1 for cell in top):
        return
    below = {word for row in rows[1:] for cell in row.cells for word in cell.split()}
    if not below.intersection(top):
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
