"""Read a file of analogies: the inputs a, b and c of a − b + c, and perhaps its answer d."""

from __future__ import annotations

from pathlib import Path

from ..support.errors import RoleRulesError, log, place
from ..support.wording import counted
from .corpus import Words
from .delimited import read_rows
from .table import Row
from .text import read_lines


def read_analogies(path: str | Path) -> list[tuple[str, list[Words]]]:
    """Each row's place in the file, and its three or four inputs."""
    rows = read_rows(path, read_lines(path), has_padding=True)
    names = [cell.lower() for cell in rows[0].cells] if rows else []
    if len(set(names) & set("abcd")) >= 3 and len(set(names)) == len(names):
        if missing := [name for name in "abc" if name not in names]:
            raise RoleRulesError(f"{place(path, rows[0].number)}: no column is headed {missing[0]}")
        if unused := [name for name in names if name not in set("abcd")]:
            log.warning("%s: columns not used: %s", path, ", ".join(unused))
        order = [names.index(name) for name in "abcd" if name in names]
        rows = [Row(number, [cells[n] for n in order]) for number, cells in rows[1:]]
    if not rows:
        raise RoleRulesError(f"{path} holds no analogies")
    found = []
    for number, cells in rows:
        terms = [tuple(cell.split()) for cell in (cells if cells[-1] else cells[:-1])]
        if len(terms) not in (3, 4) or not all(terms):
            raise RoleRulesError(
                f"{place(path, number)}: expected the columns a, b, c and perhaps d, but found "
                f"{counted(sum(map(bool, terms)), 'input')}"
            )
        found.append((place(path, number), terms))
    return found
