"""Read and write role files: one line per input, one label per word."""

from __future__ import annotations

import re
from pathlib import Path

from ..support.errors import RoleRulesError, caret, place
from ..support.wording import counted
from .corpus import Assignment, Corpus, InputsLike
from .formats import Format
from .inputs import open_table, require_one_each
from .table import Row, Table, named, printed_lists
from .text import Line, read_lines

_ROLE_NAMES = ("role", "tag", "label")
_TOP_LINES = 6  # A heading may stand below a title.
_SPACED_PAIR = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")


def read_roles(
    path: str | Path,
    inputs: Corpus | InputsLike,
    *,
    column: str | None = None,
    format: str | None = None,
) -> Assignment:
    """Read the roles of `inputs`, and check that they line up word for word.

    `column` names the column, key or treebank feature that holds them, and `format` is then used.
    """
    corpus = Corpus.of(inputs)
    lines = _role_lines(path, column, format)
    listed = printed_lists([line.text for line in lines]) if lines else None
    rows = []
    for row, (line, words) in enumerate(zip(lines, corpus.inputs, strict=False)):
        labels = line.text.split()
        if listed and len(listed[row]) == len(words):
            labels = ["_".join(label.split()) for label in listed[row]]
        elif len(labels) != len(words):
            labels = _SPACED_PAIR.sub(lambda m: "".join(m[0].split()), line.text).split()
        if len(labels) != len(words):
            totals = f" The file has {len(lines):,} lines of roles for {len(corpus):,} inputs."
            raise RoleRulesError(
                f"{place(path, line.number)}: {counted(len(labels), 'role')} for the "
                f"{counted(len(words), 'word')} of {corpus.where(row)}."
                f"{totals if len(lines) != len(corpus) else ''}\n"
                + caret(words, min(len(labels), len(words)))
            )
        rows.append(labels)
    require_one_each(corpus, path, [line.number for line in lines], "role line")
    return Assignment.of(rows)


def _role_lines(path: str | Path, column: str | None, format: str | None) -> list[Line]:
    given = Format.of(path, format if column else None)
    if column is None and given.reader in (None, "csv", "tsv"):
        lines = read_lines(path)
        tops = [re.split(r"[,;\t]", text.replace('"', "")) for _, text in lines[:_TOP_LINES]]
        is_table = any(named(top, _ROLE_NAMES) and (given.reader or len(top) > 1) for top in tops)
        if not is_table and not (lines and lines[0].text.lstrip().startswith('{"')):
            return lines
    table = open_table(path, given, [column], _ROLE_NAMES)[0]
    if isinstance(table, Corpus):
        features = table.word_features or []
        cells = ([[*map(str, values)] for values in found.values()] for found in features)
        rows = [Row(*row) for row in zip(table.lines or (), cells, strict=True)]
        table = Table(path, list(features[0]) if features else [], rows, typed=True)
    if not table.rows:
        return []
    if (found := table.find(column, _ROLE_NAMES, "--role-column")) is None:
        raise table.unsure("no name here is known for the roles. Give it with --role-column.")
    return [
        Line(row.number, " ".join("_".join(label.split()) for label in labels))
        for row, labels in zip(table.rows, table.words(found, "role"), strict=True)
    ]


def format_roles(assignment: Assignment) -> str:
    return "".join(" ".join(row) + "\n" for row in assignment.rows())
