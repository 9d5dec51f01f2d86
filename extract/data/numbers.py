"""Read numbers as programs and spreadsheets write them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..support import limits
from ..support.arrays import Floats
from ..support.errors import RoleRulesError


def require_width(source: object, width: int) -> None:
    if not 1 <= width <= limits.WIDTH:
        raise RoleRulesError(
            f"{source}: encodings have {width:,} numbers; the limit is 1 to {limits.WIDTH:,}"
        )


def finite_numbers(where: str, values: Sequence[str]) -> Floats:
    with np.errstate(over="ignore"):
        try:
            vector = np.array(values, dtype=np.float32)
        except ValueError:
            vector = np.array([_number(value) for value in values], dtype=np.float32)
    if len(bad := np.flatnonzero(~np.isfinite(vector))):
        raise RoleRulesError(
            f"{where}: number {bad[0] + 1} is {values[bad[0]]!r}, which is not a finite number"
        )
    return vector


def is_number(text: str) -> bool:
    return _number(text) is not None


def _number(text: str) -> float | None:
    """It may have a decimal comma, or the typographic minus sign."""
    try:
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
