"""Read and write role files: one line per input, one label per word."""

from __future__ import annotations

import re
from pathlib import Path

from ..support.errors import RoleRulesError, caret, place
from ..support.wording import counted
from .corpus import Assignment, Corpus, InputsLike
from .inputs import require_one_each
from .text import read_lines

_SPACED_PAIR = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")


def read_roles(path: str | Path, inputs: Corpus | InputsLike) -> Assignment:
    """Read the roles of `inputs`, and check that they line up word for word."""
    corpus = Corpus.of(inputs)
    lines = read_lines(path)
    rows = []
    for row, (line, words) in enumerate(zip(lines, corpus.inputs, strict=False)):
        labels = line.text.split()
        if len(labels) != len(words):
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


def format_roles(assignment: Assignment) -> str:
    return "".join(" ".join(row) + "\n" for row in assignment.rows())
