"""Read numbers as people and spreadsheets write them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..support import limits
from ..support.arrays import Floats
from ..support.errors import RoleRulesError, place
from ..support.wording import counted
from .table import Row

_DECIMAL_COMMA = re.compile(r"[-+−]?\d+,\d+([eE][-+]?\d+)?")


def require_width(source: object, width: int) -> None:
    if not 1 <= width <= limits.WIDTH:
        raise RoleRulesError(
            f"{source}: encodings have {width:,} numbers; the limit is 1 to {limits.WIDTH:,}"
        )


def matrix(path: str | Path, rows: Sequence[Row]) -> Floats:
    vectors = [finite_numbers(path, row) for row in rows]
    width = Counter(map(len, vectors)).most_common(1)[0][0]
    require_width(path, width)
    for row, vector in zip(rows, vectors, strict=True):
        if len(vector) != width:
            raise RoleRulesError(
                f"{place(path, row.number)}: {counted(len(vector), 'number')}, "
                f"but the other lines have {width}"
            )
    return np.stack(vectors)


def finite_numbers(path: str | Path, row: Row) -> Floats:
    text = " ".join(row.cells).strip("[]").replace(";", " ").replace(", ", " ")
    values = text.split()
    if len(values) == 1 and (text.count(",") > 1 or "." in text or row.cells[0].startswith("[")):
        values = text.split(",")
    with np.errstate(over="ignore"):
        try:
            vector = np.array(values, dtype=np.float32)
        except ValueError:
            vector = np.array([_number(value) for value in values], dtype=np.float32)
    if len(bad := np.flatnonzero(~np.isfinite(vector))):
        raise RoleRulesError(
            f"{place(path, row.number)}: number {bad[0] + 1} is {values[bad[0]]!r}, "
            "which is not a finite number"
        )
    return vector


def is_number(text: str) -> bool:
    return _number(text) is not None


def _number(text: str) -> float | None:
    if _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        return None


def counts_up(cells: Sequence[str]) -> bool:
    """Whether three or more cells number their rows, from 0 or 1."""
    return len(cells) >= 3 and any(cells == [*map(str, range(a, a + len(cells)))] for a in (0, 1))
