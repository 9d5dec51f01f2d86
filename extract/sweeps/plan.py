"""A sweep's TOML file, and the cells that it stands for. `docs/sweeps.md` has the format."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from ..store.digests import digest
from ..store.settings import checked_values, locate_key, read_toml
from ..support.errors import RoleRulesError, suggest

MAX_CELLS = 10_000
_LABEL = "name"


@dataclass(frozen=True)
class Cell:
    """One run. `labels` says where it lies along each axis, and `name` is its folder's."""

    name: str
    labels: dict[str, str]
    settings: dict[str, Any]
    recorded: str | None = None  # A file that may hold its states already.


def read_cells(path: Path) -> list[Cell]:
    """Keys outside `[grid]` hold for every cell. Each key in it is an axis, and they multiply."""
    values = read_toml(path)
    grid = values.pop("grid", None)
    if not isinstance(grid, dict) or not grid:
        raise RoleRulesError(
            f"{path} has no [grid] table, such as one with 'seed = [0, 1, 2]'."
            + suggest("grid", values)
        )
    base = checked_values(values, path, absolute=True)
    axes = {axis: _points(path, axis, points) for axis, points in grid.items()}
    cells: list[Cell] = []
    for points in product(*axes.values()):
        if len(cells) == MAX_CELLS:
            raise RoleRulesError(f"{path}: the grid is past the limit of {MAX_CELLS:,} cells")
        labels = {axis: label for axis, (label, _) in zip(axes, points, strict=True)}
        keys = [key for _, settings in points for key in settings]
        if twice := next((key for key in keys if keys.count(key) > 1), None):
            raise RoleRulesError(f"{locate_key(path, twice)}: two axes both set {twice}")
        own = {key: value for _, settings in points for key, value in settings.items()}
        cells.append(Cell(_folder_name(labels), labels, {**base, **own}))
    return cells


def _points(path: Path, axis: str, points: object) -> list[tuple[str, dict[str, Any]]]:
    """A point is a value of the setting that names the axis, or a table of several settings."""
    where = locate_key(path, axis.replace("-", "_"))
    if not isinstance(points, list) or not points:
        raise RoleRulesError(f"{where}: the axis {axis} must be a list of values, or of tables")
    found = []
    for number, point in enumerate(points, start=1):
        settings = dict(point) if isinstance(point, dict) else {axis: point}
        label = settings.pop(_LABEL, number) if isinstance(point, dict) else point
        text = ",".join(map(str, label)) if isinstance(label, list) else str(label)
        found.append((text, checked_values(settings, path, absolute=True)))
    if len({label for label, _ in found}) < len(found):
        raise RoleRulesError(f"{where}: the axis {axis} has the same value or name twice")
    return found


def _folder_name(labels: dict[str, str]) -> str:
    """It depends on the cell's labels alone, so a grid can grow without losing finished cells."""
    text = "_".join(f"{axis}-{label}" for axis, label in sorted(labels.items()))
    safe = re.sub(r"[^a-z0-9_.-]+", "-", text.lower()).strip(".-")
    return (
        safe
        if safe == text and len(safe) <= 60
        else f"{safe[-50:].lstrip('.-')}-{digest(labels)[:8]}"
    )
