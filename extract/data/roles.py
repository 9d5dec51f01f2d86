"""Read and write role files: one line per input, one label per word."""

import re
from dataclasses import replace
from pathlib import Path

from ..support.errors import RoleRulesError, caret, place
from ..support.wording import counted
from .corpus import Assignment, Corpus, InputsLike
from .formats import file_of, read_table
from .headings import DELIMITERS, table_start
from .inputs import require_one_each
from .table import FEATURES, INPUT_NAMES, Row, Table, named, printed_lists
from .text import Line, one_word

_ROLE_NAMES = ("role", "tag", "label")
_BRACKETED_LABEL = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")


def read_roles(
    path: str | Path,
    inputs: Corpus | InputsLike,
    *,
    column: str | None = None,
    format: str | None = None,
) -> Assignment:
    """Read the roles of `inputs`, and check that they line up word for word.

    `column` names the column, key or treebank feature with the roles. `format` applies only then.
    """
    corpus = Corpus.of(inputs)
    lines = _role_lines(path, column, format)
    listed = printed_lists([line.text for line in lines])
    roles = []
    for index, (line, words) in enumerate(zip(lines, corpus.inputs, strict=False)):
        labels = line.text.split()
        if listed and len(listed[index]) == len(words):
            labels = [one_word(label) for label in listed[index]]
        elif len(labels) != len(words):  # A label such as "(1, 2)" may hold a space.
            labels = _BRACKETED_LABEL.sub(lambda m: "".join(m[0].split()), line.text).split()
        if len(labels) != len(words):
            totals = f" The file has {len(lines):,} lines of roles for {len(corpus):,} inputs."
            raise RoleRulesError(
                f"{place(path, line.number)}: {counted(len(labels), 'role')} for the "
                f"{counted(len(words), 'word')} of {corpus.where(index)}."
                f"{totals if len(lines) != len(corpus) else ''}\n"
                + caret(words, min(len(labels), len(words)))
            )
        roles.append(labels)
    require_one_each(corpus, path, [line.number for line in lines], "role line")
    return Assignment.of(roles)


def _role_lines(path: str | Path, column: str | None, format: str | None) -> list[Line]:
    """Return each input's roles as a line of text, from plain lines or from a table's column."""
    known = _ROLE_NAMES if column else (*_ROLE_NAMES, *INPUT_NAMES)
    file = replace(file_of(path, format if column else None, column), known=known)
    if column is None and file.format is None:
        return file.lines
    if column is None and file.format in DELIMITERS:
        start = table_start(file, DELIMITERS[file.format])
        heading = start.heading
        if heading and start.is_doubtful:
            raise RoleRulesError(
                f"{place(path, heading.number)}: this may be the headings below a title, or data. "
                "Remove any title, or give --role-column, with --format "
                f"heading={heading.number}, heading or no-heading."
            )
        if heading is None or not (len(heading.cells) > 1 or named(heading.cells, _ROLE_NAMES)):
            return file.lines
    table = read_table(file)
    if not table.rows:
        return []
    if table.names == ["input", FEATURES] and all(type(f) is dict for f in table.column(1)):
        table = _with_feature_columns(table)
    role_column = table.find(column, _ROLE_NAMES, "--role-column")
    if role_column is None:
        raise table.heading_error(
            "no name here is known for the roles. Give it with --role-column."
        )
    return [
        Line(row.number, " ".join(one_word(label) for label in labels))
        for row, labels in zip(table.rows, table.words(role_column, "role"), strict=True)
    ]


def _with_feature_columns(table: Table) -> Table:
    """Turn a treebank's table of words and features into one with a column for each feature."""
    names = list(table.column(1)[0])
    rows = [
        Row(number, [list(map(str, features.get(name, ()))) for name in names])
        for number, (_, features) in table.rows
    ]
    return replace(table, names=names, rows=rows)


def format_roles(assignment: Assignment) -> str:
    return "".join(" ".join(roles) + "\n" for roles in assignment.rows())
