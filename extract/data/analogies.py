"""Read a file of analogies: the inputs a, b and c of a − b + c, and perhaps its answer d."""

from pathlib import Path

from ..support.errors import RoleRulesError, place
from ..support.wording import counted
from .corpus import Words
from .delimited import read_rows
from .headings import table_start
from .table import File, Row


def read_analogies(path: str | Path) -> list[tuple[str, list[Words]]]:
    """Return each analogy's place in the file, and its three or four inputs."""
    file = File(path, known=["a", "b", "c", "d"], least_known=3)
    start = table_start(file)
    if start.heading and start.is_doubtful:
        raise RoleRulesError(
            f"{place(path, start.heading.number)}: this may be the headings below a title, or an "
            "analogy. Remove any title, and start the file with the headings a, b, c and perhaps d."
        )
    rows = read_rows(file, start)
    if start.heading:
        names = [cell.lower() for cell in rows[0].cells]
        if missing := [name for name in "abc" if name not in names]:
            raise RoleRulesError(f"{place(path, rows[0].number)}: no column {missing[0]!r}")
        order = [names.index(name) for name in "abcd" if name in names]
        padded = [Row(number, cells + [""] * len(names)) for number, cells in rows[1:]]
        rows = [Row(number, [cells[column] for column in order]) for number, cells in padded]
    if not rows:
        raise RoleRulesError(f"{path} holds no analogies")
    analogies = []
    for number, cells in rows:
        terms = [tuple(cell.split()) for cell in (*cells[:3], *filter(None, cells[3:]))]
        if len(terms) not in (3, 4) or not all(terms):
            is_on_top = start.heading is None and number == rows[0].number
            advice = ". A title needs those headings below it." if is_on_top else ""
            raise RoleRulesError(
                f"{place(path, number)}: expected the columns a, b, c and perhaps d, but found "
                f"{counted(len([term for term in terms if term]), 'input')}{advice}"
            )
        analogies.append((place(path, number), terms))
    return analogies
