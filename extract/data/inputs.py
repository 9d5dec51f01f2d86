"""Read and write files of inputs, with their outputs where a file has them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..support.errors import RoleRulesError, log, place
from ..support.wording import counted
from .columns import inputs_and_outputs, read_table
from .corpus import Corpus, WordFeatures
from .formats import OUT, Format, reader_of
from .records import FEATURES, Numeral
from .table import INPUT_NAMES, OUTPUT_NAMES, Table, named, shortened
from .text import Line, note_skipped, read_lines, read_text, split_comments
from .treebanks import TREEBANKS, read_treebank, with_parses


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
    corpus = read_quietly(path, Format.of(path, format), input_column, output_column)
    corpus = corpus if targets is None else with_targets(corpus, targets)
    show_first(corpus)
    return corpus


def show_first(corpus: Corpus) -> None:
    """Say how the first row was read, so that a misreading cannot pass unseen."""
    output = corpus.outputs and f", with the output {shortened(' '.join(corpus.outputs[0]))}"
    first, count = shortened(" ".join(corpus.inputs[0])), counted(len(corpus), "input")
    log.info("%s: %s; the first is %s%s", corpus.source, count, first, output or "")


def read_quietly(
    path: str | Path,
    given: Format | None = None,
    source: str | None = None,
    target: str | None = None,
) -> Corpus:
    found, given = open_table(path, given or Format(), [source, target])
    if isinstance(found, Corpus):
        return found.checked()
    if not found.rows:
        raise RoleRulesError(f"{path} holds no inputs")
    return corpus_of(found, source, target, has_tags=given.reader == "words")


def open_table(
    path: str | Path,
    given: Format,
    chosen: Sequence[str | None],
    known: Sequence[str] = INPUT_NAMES,
) -> tuple[Table | Corpus, Format]:
    """A treebank is a corpus already. The format that comes back names the reader."""
    text = "" if given.reader == "parquet" else read_text(path)  # Once only: it may be a pipe.
    is_by_line = given.reader not in (*TREEBANKS, "words")
    lines, comments = split_comments(path, text) if is_by_line else ([], [])
    given = given._replace(reader=reader_of(path, text, lines, given))
    if given.reader in TREEBANKS:
        return read_treebank(path, text, given.reader), given
    if given.reader == "csv" and given.quotes is not False and comments:
        lines, comments = _with_lines_of_cells(lines, comments)
    note_skipped(path, comments, "comment")
    return read_table(path, text, lines, given, chosen, known), given


def _with_lines_of_cells(lines: list[Line], comments: list[Line]) -> tuple[list[Line], list[Line]]:
    """Inside a quoted cell, a line that starts with # is no comment."""
    marked, kept, is_open = set(comments), [], False
    for line in sorted([*lines, *comments]):
        if is_open or line not in marked:
            kept.append(line)
            is_open ^= line.text.count('"') % 2 == 1
    return (lines, comments) if is_open else (kept, sorted(marked - set(kept)))


def corpus_of(
    table: Table, source: str | None, target: str | None, has_tags: bool = False
) -> Corpus:
    inputs, outputs = inputs_and_outputs(table, source, target)
    if outputs is not None and (lacking := [r for r in table.rows if r.cells[outputs] is None]):
        raise RoleRulesError(f"{table.where(lacking[0])}: no output, though other lines have one")
    corpus = Corpus(
        inputs=table.words(inputs, "input"),
        outputs=None if outputs is None else table.words(outputs, "output"),
        source=str(table.path),
        lines=[row.number for row in table.rows] if table.has_lines else None,
    )
    features = table.names.index(FEATURES) if table.typed and FEATURES in table.names else None
    tags = table.find(None, ["tag"], "--format no-heading") if has_tags else None
    if (source or "").lower().endswith("parse") and features is None:
        corpus = with_parses(corpus, [*map(str, table.column(inputs))])
    elif features is not None:
        corpus = replace(corpus, word_features=_features(corpus, table.column(features)))
    elif tags is not None and tags != inputs:
        corpus = replace(corpus, word_features=[{"tag": found} for found in table.column(tags)])
    table.note_unused(inputs, outputs, features, tags)
    return corpus.checked()


def format_inputs(corpus: Corpus) -> str:
    """Text that `read_inputs` reads back as the same inputs and outputs."""
    texts = [" ".join(words) for words in corpus.inputs]
    is_plain = all(word.isalnum() for words in corpus.inputs for word in words)
    is_bare = corpus.outputs is None and corpus.word_features is None
    is_heading = named(corpus.inputs[0], INPUT_NAMES) or named(texts[:1], OUTPUT_NAMES)
    if is_bare and is_plain and not is_heading:
        return "".join(text + "\n" for text in texts)
    rows: list[dict[str, object]] = [{"input": text} for text in texts]
    for row, output in zip(rows, corpus.outputs or (), strict=False):
        row["output"] = " ".join(output)
    for row, features in zip(rows, corpus.word_features or (), strict=False):
        row[FEATURES] = features
    if corpus.word_features or any(OUT.search(" " + text) for text in texts):
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    return "".join(
        f"IN: {row['input']}" + (f" OUT: {row['output']}\n" if "output" in row else "\n")
        for row in rows
    )


def _features(corpus: Corpus, found: Sequence[Any]) -> list[WordFeatures] | None:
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
                f"{corpus.where(row)}: {FEATURES} must map plain names, the same on every line, "
                "to lists with one value for each word"
            )
    return [
        {
            name: [json.loads(v) if isinstance(v, Numeral) else v for v in values]
            for name, values in features.items()
        }
        for features in found
    ]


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
