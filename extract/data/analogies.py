"""Read a file of analogies: the inputs a, b and c of a − b + c, and perhaps its answer d."""

from __future__ import annotations

from pathlib import Path

from ..support.errors import RoleRulesError, place
from ..support.wording import counted
from .corpus import Words
from .delimited import first_delimiter, read_rows
from .table import File, Row


def read_analogies(path: str | Path) -> list[tuple[str, list[Words]]]:
    """Each row's place in the file, and its three or four inputs."""
    file = File(path)
    rows = read_rows(file, first_delimiter(file))
    names = [cell.lower() for cell in rows[0].cells] if rows else []
    if sorted(filter(None, names)) in ([*"abc"], [*"abcd"]):
        order = [names.index(name) for name in "abcd" if name in names]
        rows = [Row(n, [(cells + [""] * len(names))[i] for i in order]) for n, cells in rows[1:]]
    if not rows:
        raise RoleRulesError(f"{path} holds no analogies")
    found = []
    for number, cells in rows:
        terms = [tuple(cell.split()) for cell in (*cells[:3], *filter(None, cells[3:]))]
        if len(terms) not in (3, 4) or not all(terms):
            raise RoleRulesError(
                f"{place(path, number)}: expected the columns a, b, c and perhaps d, but found "
                f"{counted(sum(map(bool, terms)), 'input')}"
            )
        found.append((place(path, number), terms))
    return found
