"""What every reader gives: rows of cells. And the words that a column holds."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

from ..support.errors import RoleRulesError, log, place, suggest
from ..support.wording import counted
from .corpus import Words

INPUT_NAMES = ("input", "source", "src", "command", "sentence", "text", "tokens", "in")
OUTPUT_NAMES = ("output", "target", "tgt", "action", "out")
_ITEM = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[-+]?\d+(?:\.\d+)?"""
_PRINTED_LIST = re.compile(rf"[\[(](?:{_ITEM})(?:(?:,\s*|\s+)(?:{_ITEM}))*,?[\])]")
_HALF_CHARACTER = re.compile("[\0\ud800-\udfff]")


class Row(NamedTuple):
    """A cell is text, a list, or None where a record lacks the key."""

    number: int
    cells: list[Any]


@dataclass(frozen=True)
class Table:
    """Without headings, `names` are empty. A `typed` file says which cells are lists."""

    path: str | Path
    names: list[str]
    rows: list[Row]
    typed: bool = False
    has_lines: bool = True
    heading_line: int | None = None

    def where(self, row: Row | None = None) -> str:
        if row is None or self.has_lines:
            return place(self.path, row and row.number)
        return f"{self.path}, row {row.number}"

    def column(self, number: int) -> list[Any]:
        return [row.cells[number] for row in self.rows]

    def without(self, *columns: int | None) -> Table:
        kept = [n not in columns for n in range(len(self.names))]
        rows = [Row(n, [*compress(cells, kept)]) for n, cells in self.rows]
        return replace(self, names=[*compress(self.names, kept)], rows=rows)

    def find(self, chosen: str | None, known: Sequence[str], option: str) -> int | None:
        """The column that the user chose by its name or number, or else one with a known name."""
        if chosen is None:
            found = named(self.names, known)
        else:
            found = [n for n, name in enumerate(self.names) if name.lower() == chosen.lower()]
            if not found and chosen.isdecimal() and 1 <= int(chosen) <= len(self.names):
                return int(chosen) - 1
            if not found:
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

    def note_unused(self, *used: int | None) -> None:
        if unused := [name or f"{n + 1}" for n, name in enumerate(self.names) if n not in used]:
            log.warning("%s: columns not used: %s", self.path, ", ".join(unused[:10]))

    def words(self, column: int, noun: str) -> list[Words]:
        """A column in which every cell is a list as Python prints one is read as those lists."""
        cells = self.column(column)
        if not self.typed:
            # Without commas or quotes, brackets and numbers may well be tokens.
            lists = any(re.search("[,'\"]", cell) for cell in cells) and printed_lists(cells)
            return lists or [tuple(cell.split()) for cell in cells]
        return [self._typed_words(row, column, noun) for row in self.rows]

    def _typed_words(self, row: Row, column: int, noun: str) -> Words:
        cell, name = row.cells[column], self.names[column]
        words = cell.split() if isinstance(cell, str) else cell
        if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
            found = f"there is no {noun}" if cell is None else f"it is {shortened(cell)}"
            raise RoleRulesError(
                f"{self.where(row)}: {name!r} must be text or a list of words, but {found}"
            )
        if half := _HALF_CHARACTER.search("".join(words)):
            raise RoleRulesError(
                f"{self.where(row)}: {half[0]!a} is half of a character, or no text at all"
            )
        return tuple(str(word.strip()) for word in words)


def named(names: Sequence[str], known: Sequence[str]) -> list[int]:
    """The columns that carry the first of the known names to occur, singular or plural."""
    folded = [name.strip().lower() for name in names]
    for name in known:
        if found := [n for n, other in enumerate(folded) if other in (name, name + "s")]:
            return found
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
    is_one_token = all(len(c.split()) == 1 and not re.search("['\"]", c) for c in cells)
    is_pair = is_one_token and (cells[0][0] == "(" or max(map(len, lists)) == 1)
    return None if is_pair or _HALF_CHARACTER.search("".join(map("".join, lists))) else lists


def shortened(cell: object) -> str:
    text = repr(cell)
    return text if len(text) <= 80 else text[:79] + "…"
