"""Colours for the report's roles. A role's label is always shown too, so colours may repeat."""

from collections.abc import Iterable
from typing import NamedTuple

from ..schemes.labels import TIMES
from ..stages.fitted import FittedRecord

PALETTE = 10  # `page.css` has the classes c0 to c9.
_SHORT = 6  # A longer label gets a letter in a grid.


def colours_of(labels: Iterable[str]) -> dict[str, str]:
    """Give each distinct label a CSS class, in the order in which they first appear."""
    return {label: f"c{n % PALETTE}" for n, label in enumerate(dict.fromkeys(labels))}


class HostGrid(NamedTuple):
    """One factor's label for each word (column) in each state (row). `key` explains the letters."""

    topic: str
    rows: list[list[tuple[str, str]]]  # Each cell's text and colour.
    key: dict[str, str]


def host_grids(fitted: FittedRecord) -> list[HostGrid]:
    """Make each factor's grid for the example. There are none unless each word has a state."""
    if not (fitted.example and fitted.example.held):
        return []
    grids = []
    for number, factor in enumerate(fitted.legend):
        labels = [[role.split(TIMES)[number] for role in roles] for roles in fitted.example.held]
        colours = colours_of(label for row in labels for label in row)
        long = [label for label in colours if len(label) > _SHORT]
        letters = {label: _letter(n) for n, label in enumerate(long)}
        rows = [[(letters.get(label, label), colours[label]) for label in row] for row in labels]
        grids.append(HostGrid(factor.topic, rows, {new: old for old, new in letters.items()}))
    return grids


def _letter(number: int) -> str:
    """Name a number from 0 as A to Z, then A1 to Z1, and so on."""
    lap, place = divmod(number, 26)
    return chr(ord("A") + place) + (str(lap) if lap else "")
