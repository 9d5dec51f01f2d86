"""The stages of a run. Each module here is one, and declares itself as `STAGE`."""

from importlib import import_module
from types import ModuleType
from typing import Any

from ...support.discovery import modules_in
from ..stage import Stage


def __getattr__(name: str) -> ModuleType:
    """Import a stage's module on first use, so that a new stage needs no line here."""
    if name.startswith("_"):
        raise AttributeError(name)
    return import_module(f".{name}", __name__)


def declared_stages() -> list[Stage[Any]]:
    return [module.STAGE for module in modules_in(__name__)]
