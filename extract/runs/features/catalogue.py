"""Find a feature by its name."""

from functools import cache

from ...support.discovery import modules_in
from ...tasks.grammars.grammar import Grammar
from . import hosts
from .feature import Feature
from .table import WordTable

_FAMILIES = f"{__package__}.families"


@cache
def feature_named(name: str) -> Feature:
    """Ask each family for the feature. Raises ValueError for a name that no grammar could have."""
    answers = (family.named(name) for family in reversed(modules_in(_FAMILIES)))
    return hosts.named(name, feature_named) or next(a for a in answers if a is not None)


def offered_by_families(table: WordTable) -> list[str]:
    return [name for family in modules_in(_FAMILIES) for name in family.offered(table)]


def fault_in(name: str, grammar: Grammar) -> str | None:
    """Say why this is not a feature of the grammar, or return None if it is one."""
    try:
        feature = feature_named(name)
    except ValueError as error:
        return f"{name!r} is not a feature: {error}."
    return feature.fault(grammar)
