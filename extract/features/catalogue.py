"""Find a feature by its name, and list those that some inputs offer."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, cast

from ..tasks.grammars.grammar import Grammar
from .feature import Family, Feature

if TYPE_CHECKING:
    from .parsed import Parsed

# Modules of this package. `structure` stays first: its features win ties of cost, and it is asked
# last for a name, since it takes any that it does not know for a word class.
FAMILIES = ("structure", "given", "slot", "repetition", "output", "hosts")


@cache
def _families() -> list[Family]:
    return [cast(Family, import_module(f".{name}", __package__)) for name in FAMILIES]


@cache
def feature_named(name: str) -> Feature:
    """Raises ValueError for a name that no grammar could have."""
    return next(found for family in reversed(_families()) if (found := family.named(name)))


def feature_names(parsed: Parsed, *, as_factors: bool = False) -> list[str]:
    """The features worth trying on these inputs: those with more than one value."""
    names = (name for family in _families() for name in family.offered(parsed))
    wanted = (name for name in names if as_factors or not feature_named(name).factor_only)
    return [n for n in wanted if parsed.varies(n) and not parsed.looks_ahead(n)]


def fault_in(name: str, grammar: Grammar) -> str | None:
    """Why this is not a feature of the grammar, or None if it is one."""
    try:
        feature = feature_named(name)
    except ValueError as error:
        return f"{name!r} is not a feature: {error}."
    return feature.fault(grammar)
