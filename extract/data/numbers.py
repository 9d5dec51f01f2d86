"""Read numbers as programs and spreadsheets write them."""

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
    """Read texts as a float32 vector, or refuse the first that is no finite number."""
    with np.errstate(over="ignore"):
        try:
            vector = np.array(values, dtype=np.float32)
        except ValueError:
            vector = np.array([_number(value) for value in values], dtype=np.float32)
    bad = np.flatnonzero(~np.isfinite(vector))
    if len(bad) > 0:
        raise RoleRulesError(
            f"{where}: number {bad[0] + 1} is {values[bad[0]]!r}, which is not a finite number"
        )
    return vector


def is_number(text: str) -> bool:
    return _number(text) is not None


def _number(text: str) -> float | None:
    """Read a number, perhaps with a decimal comma or a typographic minus, or return None."""
    try:
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
