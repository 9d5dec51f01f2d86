"""The stages of a run. Each module here is one, and declares itself as `STAGE`.

`base/` has what they work with, and `stored/` puts their records together and reads them back.
"""

from __future__ import annotations

import pkgutil
from importlib import import_module
from types import ModuleType
from typing import Any

from .base.stage import Stage


def __getattr__(name: str) -> ModuleType:
    """So that a new stage can be called without a line that imports it."""
    if name not in _names():
        raise AttributeError(f"there is no stage {name!r}")
    return import_module(f".{name}", __name__)


def declared_stages() -> list[Stage[Any]]:
    return [import_module(f".{name}", __name__).STAGE for name in _names()]


def _names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if not module.ispkg]
