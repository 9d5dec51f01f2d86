"""A sweep's TOML file, and the cells that it stands for. `docs/sweeps.md` has the format."""

import math
import re
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from ...runs.settings import locate_key, make_settings, read_toml
from ...storage.digests import digest
from ...support.errors import RoleRulesError, suggest
from ..layer_options import checked_options

MAX_CELLS = 10_000


@dataclass(frozen=True)
class Cell:
    """One run or map. `labels` says where it lies along each axis; `name` is its folder's."""

    name: str
    labels: dict[str, str]
    settings: dict[str, Any]
    recorded: str | None = None  # A file that may hold its states already.

    @property
    def is_map(self) -> bool:
        return "prompts" in self.settings


def read_cells(path: Path) -> list[Cell]:
    """Read a sweep's file into a cell for each combination of the values on its `[grid]`'s axes."""
    values = read_toml(path)
    grid = values.pop("grid", None)
    if not isinstance(grid, dict) or not grid:
        raise RoleRulesError(
            f"{path} has no [grid] table, such as one with 'seed = [0, 1, 2]'."
            + suggest("grid", values)
        )
    base = checked_options(values, path, path.absolute().parent)  # These hold for every cell.
    axes = {axis: _points(path, axis, points) for axis, points in grid.items()}
    if math.prod(map(len, axes.values())) > MAX_CELLS:
        raise RoleRulesError(f"{path}: the grid is past the limit of {MAX_CELLS:,} cells")
    cells = []
    for chosen in product(*axes.values()):
        labels = dict(zip(axes, chosen, strict=True))
        varied: dict[str, Any] = {}
        for axis, label in labels.items():
            if clashes := varied.keys() & axes[axis][label]:
                key = min(clashes)
                raise RoleRulesError(f"{locate_key(path, key)}: two axes both set {key}")
            varied |= axes[axis][label]
        cells.append(Cell(_folder_name(labels), labels, base | varied))
    if len({cell.is_map for cell in cells}) > 1:
        raise RoleRulesError(f"{path}: some cells have prompts and some none, so are not alike")
    for cell in cells:
        if not cell.is_map:
            make_settings(cell.settings, path)
    return cells


def _points(path: Path, axis: str, points: object) -> dict[str, dict[str, Any]]:
    """Return each point's settings by its label. A point is a value for `axis`, or a table."""
    where = locate_key(path, axis)
    if not isinstance(points, list) or not points:
        raise RoleRulesError(f"{where}: the axis {axis} must be a list of values, or of tables")
    by_label = {}
    for number, point in enumerate(points, start=1):
        settings = dict(point) if isinstance(point, dict) else {axis: point}
        label = settings.pop("name", number) if isinstance(point, dict) else point
        text = ",".join(map(str, label)) if isinstance(label, list) else str(label)
        by_label[text] = checked_options(settings, path, path.absolute().parent)
    if len(by_label) < len(points):
        raise RoleRulesError(f"{where}: the axis {axis} has the same value or name twice")
    return by_label


def _folder_name(labels: dict[str, str]) -> str:
    """Name a cell's folder by its labels alone, so that a grid can grow and keep finished cells."""
    text = "_".join(f"{axis}-{label}" for axis, label in sorted(labels.items()))
    safe = re.sub(r"[^a-z0-9_.-]+", "-", text.lower()).strip(".-")
    is_usable_as_it_is = safe == text and len(safe) <= 60
    return safe if is_usable_as_it_is else f"{safe[-50:].lstrip('.-')}-{digest(labels)[:8]}"
