"""A bundled task, by its name."""

from collections.abc import Callable
from functools import cache

from ...support.discovery import modules_in
from .. import bundled
from ..task import Task

ORDER = 0  # Asked first, so a bundled task wins over a file of the same name.
TASKS: dict[str, Callable[[], Task]] = {
    name: cache(make)
    for module in modules_in(bundled.__name__)
    for name, make in getattr(module, "TASKS", {}).items()
}


def load(reference: str) -> Task | None:
    return TASKS[reference]() if reference in TASKS else None
