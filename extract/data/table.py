"""What every reader takes, a `File`, and what it gives, a `Table`."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ..support.errors import RoleRulesError, place, suggest
from ..support.wording import counted
from .corpus import Words
from .text import Line, comments_among, note_skipped, numbered, read_text

INPUT_NAMES = ("input", "source", "src", "command", "sentence", "text", "tokens", "in")
OUTPUT_NAMES = ("output", "target", "tgt", "action", "out")
FEATURES = "word_features"  # A column whose cells map each feature to its value for each word.
_ITEM = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[-+]?\d+(?:\.\d+)?"""
_PRINTED_LIST = re.compile(rf"[\[(](?:{_ITEM})(?:(?:,\s*|\s+)(?:{_ITEM}))*,?[\])]")
_HALF_CHARACTER = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class File:
    """A path, and what the user said about reading it. It is read once only: it may be a pipe."""

    path: str | Path
    format: str | None = None
    heading: bool | None = None
    quotes: bool | None = None
    columns: Sequence[str] = ()  # Those that the user chose, by name or by number.
    known: Sequence[str] = (*INPUT_NAMES, *OUTPUT_NAMES)  # Names that mark a row as the heading.
    least_known: int = 1  # How many of those a heading has.
    has_vectors: bool = False  # Then a row without numbers is no data.
    verbatim: bool = False  # Whether the spaces around a cell's text belong to it.

    @cached_property
    def text(self) -> str:
        return read_text(self.path)

    @cached_property
    def lines(self) -> list[Line]:
        """Without blank lines and comments."""
        lines = [line for line in numbered(self.path, self.text) if line.text.strip()]
        comments = comments_among(lines)
        note_skipped(self.path, sorted(comments), "comment")
        return [line for line in lines if line not in comments]


class Row(NamedTuple):
    """A cell is text, a list, or None where a record lacks the key."""

    number: int
    cells: list[Any]


@dataclass(frozen=True)
class Table:
    """Without a heading, `names` are empty. A `typed` file says which cells are lists."""

    path: str | Path
    names: list[str]
    rows: list[Row]
    typed: bool = True
    has_lines: bool = True  # Whether rows are numbered by the lines of the file.
    heading_line: int | None = None
    tags: int | None = None  # The column that gives the feature `tag`.

    def headed(self) -> Table:
        """With the first row as its heading."""
        number, names = self.rows[0]
        return replace(self, names=names, rows=self.rows[1:], heading_line=number)

    def where(self, row: Row) -> str:
        return place(self.path, row.number) if self.has_lines else f"{self.path}, row {row.number}"

    def column(self, number: int) -> list[Any]:
        return [row.cells[number] for row in self.rows]

    def others(self, *used: int | None) -> list[int]:
        """The other columns, apart from an index as pandas and R write one."""
        index = ("Unnamed: 0", "__index_level_0__")
        start = int(self.names[0] == "" and any(self.names))
        columns = range(start, len(self.names))
        return [n for n in columns if n not in used and self.names[n] not in index]

    def find(self, chosen: str | None, known: Sequence[str], option: str) -> int | None:
        """The column that the user chose by its name or number, or else one with a known name."""
        if chosen is None:
            found = named(self.names, known)
        elif not (found := [n for n, x in enumerate(self.names) if x.lower() == chosen.lower()]):
            if chosen.isdecimal() and 1 <= int(chosen) <= len(self.names):
                return int(chosen) - 1
            raise RoleRulesError(
                f"{place(self.path, self.heading_line)}: no column {chosen!r} among its "
                f"{counted(len(self.names), 'column')}.{suggest(chosen, self.names)}"
            )
        if len(found) > 1:
            raise self.unsure(f"several columns could be meant. Choose one with {option}.", found)
        return found[0] if found else None

    def unsure(self, why: str, columns: Sequence[int] | None = None) -> RoleRulesError:
        """It shows what each of these columns holds in the first row."""
        first = self.rows[0]
        shown = (
            f"  {n + 1}{f' ({self.names[n]})' * bool(self.names[n])}: {shortened(first.cells[n])}"
            for n in (columns or range(len(self.names)))[:12]
        )
        return RoleRulesError("\n".join([f"{self.where(first)}: {why}", *shown]))

    def words(self, column: int, noun: str) -> list[Words]:
        """A column in which every cell is a list as Python prints one is read as those lists."""
        if self.typed:
            return [self._typed_words(row, column, noun) for row in self.rows]
        cells = self.column(column)
        # Without quotes or a list's commas, brackets and numbers may well be tokens.
        are_lists = any(re.search(r"""['"]|, |^\[.*,""", cell) for cell in cells)
        return (are_lists and printed_lists(cells)) or [tuple(cell.split()) for cell in cells]

    def _typed_words(self, row: Row, column: int, noun: str) -> Words:
        cell, name = row.cells[column], self.names[column]
        words = (
            cell if isinstance(cell, list) else cell.split() if isinstance(cell, str) else [cell]
        )
        if not all(isinstance(word, str) or type(word) in (int, float) for word in words):
            found = f"there is no {noun}" if cell is None else f"it is {shortened(cell)}"
            problem = f"{name!r} must be text or a list of words, but {found}"
        elif half := _HALF_CHARACTER.search("".join(map(str, words))):
            problem = f"{half[0]!a} is half of a character, or no text at all"
        else:
            return tuple(str(word).strip() for word in words)
        raise RoleRulesError(f"{self.where(row)}: {problem}")


def named(names: Sequence[str], known: Sequence[str]) -> list[int]:
    """The columns that carry the first of the known names to occur, singular or plural."""
    folded = [name.strip(' "').lower() for name in names]
    present = set(folded)  # A table of vectors has thousands of columns.
    for name in map(str.lower, known):
        if forms := present & {name, name + "s"}:
            return [n for n, other in enumerate(folded) if other in forms]
    return []


def printed_lists(cells: Sequence[str]) -> list[Words] | None:
    """None unless every cell is like ['a', 'b'], [1, 2] or NumPy's ['a' 'b']."""
    if not all(_PRINTED_LIST.fullmatch(cell.strip()) for cell in cells):
        return None
    items = [re.findall(_ITEM, cell) for cell in cells]
    try:
        lists = [tuple(ast.literal_eval(i) if i[0] in "'\"" else i for i in row) for row in items]
    except (SyntaxError, ValueError):
        return None
    return None if _HALF_CHARACTER.search("".join(map("".join, lists))) else lists


def shortened(cell: object) -> str:
    text = repr(cell)
    return text if len(text) <= 80 else text[:79] + "…"
