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
# An item of a printed list: a string in either kind of quotes, or a number.
_ITEM = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[-+]?\d+(?:\.\d+)?"""
_PRINTED_LIST = re.compile(rf"[\[(](?:{_ITEM})(?:(?:,\s*|\s+)(?:{_ITEM}))*,?[\])]")
_HALF_CHARACTER = re.compile("[\0\ud800-\udfff]")  # NUL, or half of a surrogate pair.


@dataclass(frozen=True)
class File:
    """This is a path and how to read it. The text is cached: a pipe can be read only once."""

    path: str | Path
    format: str | None = None
    heading: bool | None = None  # Whether there is a row of headings. None leaves it to be guessed.
    quotes: bool | None = None  # Whether quotation marks enclose cells. None, likewise.
    columns: Sequence[str] = ()  # The columns that the user chose, by name or by number.
    heading_line: int | None = None  # From --format heading=LINE. All above it is a title.
    known: Sequence[str] = (*INPUT_NAMES, *OUTPUT_NAMES)  # Names that mark a row as the heading.
    least_known: int = 1  # A heading has at least this many known names.
    has_vectors: bool = False  # Whether rows hold vectors, so that one with no number is not data.
    verbatim: bool = False  # Whether the spaces around a cell's text belong to it.

    @cached_property
    def text(self) -> str:
        return read_text(self.path)

    @cached_property
    def lines(self) -> list[Line]:
        """Return the numbered lines, without blank ones and comments."""
        lines = [line for line in numbered(self.path, self.text) if line.text.strip()]
        comments = comments_among(lines)
        note_skipped(self.path, sorted(comments), "comment")
        return [line for line in lines if line not in comments]


class Row(NamedTuple):
    """A row has its number in the file, and cells: text, a list, or None for a missing key."""

    number: int
    cells: list[Any]


@dataclass(frozen=True)
class Table:
    """A table has rows of cells, and a name for each column: "" if there is no heading."""

    path: str | Path
    names: list[str]
    rows: list[Row]
    typed: bool = True  # Whether cells may be lists or numbers, as in JSON, and not only text.
    has_lines: bool = True  # Whether rows are numbered by the lines of the file.
    heading_line: int | None = None
    tags: int | None = None  # The column that gives the feature `tag`.

    def headed(self) -> Table:
        """Return the table with its first row taken as the heading."""
        number, names = self.rows[0]
        return replace(self, names=names, rows=self.rows[1:], heading_line=number)

    def where(self, row: Row) -> str:
        return place(self.path, row.number) if self.has_lines else f"{self.path}, row {row.number}"

    def column(self, number: int) -> list[Any]:
        return [row.cells[number] for row in self.rows]

    def texts(self, number: int) -> list[str]:
        return [str(cell) for cell in self.column(number)]

    def others(self, *used: int | None) -> list[int]:
        """Return the columns that are not `used`, apart from an index as pandas and R write one."""
        index_names = ("Unnamed: 0", "__index_level_0__")
        has_unnamed_index = self.names[0] == "" and any(self.names)
        columns = range(1 if has_unnamed_index else 0, len(self.names))
        return [n for n in columns if n not in used and self.names[n] not in index_names]

    def find(self, chosen: str | None, known: Sequence[str], option: str) -> int | None:
        """Find the column that `option` chose by name or number, or else one with a known name."""
        if chosen is None:
            matches = named(self.names, known)
        else:
            alike = [n for n, name in enumerate(self.names) if folded(name) == folded(chosen)]
            matches = [n for n in alike if self.names[n] == chosen] or alike
        if len(matches) > 1:
            raise self.heading_error(
                f"several columns could be meant. Choose one with {option}.", matches
            )
        if matches or chosen is None:
            return matches[0] if matches else None
        if chosen.isdecimal() and 1 <= int(chosen) <= len(self.names):
            return int(chosen) - 1
        raise RoleRulesError(
            f"{place(self.path, self.heading_line)}: no column {chosen!r} among its "
            f"{counted(len(self.names), 'column')}.{suggest(chosen, self.names)}"
        )

    def error_with_columns(self, why: str, columns: Sequence[int] | None = None) -> RoleRulesError:
        """Make an error that says `why`, and shows what these columns hold in the first row."""
        return RoleRulesError(f"{self.where(self.rows[0])}: {why}{self._listing(columns)}")

    def heading_error(self, why: str, columns: Sequence[int] | None = None) -> RoleRulesError:
        """Do the same for a fault in the columns' names, which is on the line of headings."""
        first = self.where(self.rows[0])
        where = place(self.path, self.heading_line) if self.heading_line else first
        return RoleRulesError(f"{where}: {why}{self._listing(columns)}")

    def _listing(self, columns: Sequence[int] | None) -> str:
        text = ""
        for n in (columns or range(len(self.names)))[:12]:
            name = f" ({self.names[n]})" if self.names[n] else ""
            text += f"\n  {n + 1}{name}: {shortened(self.rows[0].cells[n])}"
        return text

    def words(self, column: int, noun: str) -> list[Words]:
        """Return the words in each cell of a column, which may hold lists as Python prints them."""
        if self.typed:
            return [self._typed_words(row, column, noun) for row in self.rows]
        cells = self.column(column)
        # Without quotes or a list's commas, brackets and numbers may well be tokens.
        are_lists = any(re.search(r"""['"]|, |^\[.*,""", cell) for cell in cells)
        lists = printed_lists(cells) if are_lists else None
        return lists or [tuple(cell.split()) for cell in cells]

    def _typed_words(self, row: Row, column: int, noun: str) -> Words:
        """Return the words of a cell that holds text, a number or a list. Refuse anything else."""
        cell = row.cells[column]
        if isinstance(cell, str):
            cell = cell.split()
        words = cell if isinstance(cell, list) else [cell]
        if not all(isinstance(word, str) or type(word) in (int, float) for word in words):
            instead = f"there is no {noun}" if cell is None else f"it is {shortened(cell)}"
            problem = f"{self.names[column]!r} must be text or a list of words, but {instead}"
        elif half := _HALF_CHARACTER.search("".join(map(str, words))):
            problem = f"{half[0]!a} is half of a character, or no text at all"
        else:
            return tuple(str(word).strip() for word in words)
        raise RoleRulesError(f"{self.where(row)}: {problem}")


def named(names: Sequence[str], known: Sequence[str]) -> list[int]:
    """Return the columns headed by the first of `known` that occurs, singular or plural."""
    headings = [folded(name) for name in names]
    present = set(headings)  # A table of vectors has thousands of columns.
    for name in map(folded, known):
        if forms := present & {name, name + "s"}:
            return [n for n, other in enumerate(headings) if other in forms]
    return []


def folded(heading: str) -> str:
    """Spell a heading in one way, so that "Clean Answer" is clean_answer."""
    return re.sub("[ -]", "_", heading.strip(' "').lower())


def printed_lists(cells: Sequence[str]) -> list[Words] | None:
    """Read cells like ['a', 'b'], [1, 2] or NumPy's ['a' 'b']. Return None unless all are so."""
    if not all(_PRINTED_LIST.fullmatch(cell.strip()) for cell in cells):
        return None
    items = [re.findall(_ITEM, cell) for cell in cells]
    try:
        lists = [tuple(ast.literal_eval(i) if i[0] in "'\"" else i for i in row) for row in items]
    except (SyntaxError, ValueError):
        return None
    return None if _HALF_CHARACTER.search("".join(map("".join, lists))) else lists


def shortened(cell: object) -> str:
    """Return the cell's repr, cut to 80 characters, for a message."""
    text = repr(cell)
    return text if len(text) <= 80 else text[:79] + "…"
