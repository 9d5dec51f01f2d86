"""Find the modules of a folder, so that adding one to it takes no line elsewhere."""

from __future__ import annotations

import pkgutil
from functools import cache
from importlib import import_module
from types import ModuleType

_USUAL_ORDER = 50


@cache
def modules_in(package: str) -> list[ModuleType]:
    """Those with a lower `ORDER` come first, and then they go by name. Most need not have one."""
    listed = pkgutil.iter_modules(import_module(package).__path__)
    modules = [import_module(f"{package}.{module.name}") for module in listed]
    return sorted(modules, key=lambda m: (getattr(m, "ORDER", _USUAL_ORDER), m.__name__))
