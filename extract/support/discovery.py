"""Find the modules of a folder, so that adding one to it takes no line elsewhere."""

import pkgutil
from functools import cache
from importlib import import_module
from types import ModuleType

_DEFAULT_ORDER = 50


@cache
def modules_in(package: str) -> list[ModuleType]:
    """Import a package's modules, and sort them by their optional `ORDER`, then by name."""
    listed = pkgutil.iter_modules(import_module(package).__path__)
    modules = [import_module(f"{package}.{module.name}") for module in listed]
    return sorted(modules, key=lambda m: (getattr(m, "ORDER", _DEFAULT_ORDER), m.__name__))
