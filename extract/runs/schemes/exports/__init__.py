"""The forms that rules can be written in. Each is a module here with `write(rules) -> str`."""

from __future__ import annotations

import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING

from ....support.errors import RoleRulesError

if TYPE_CHECKING:
    from ..rule_list import RuleList

FORMS = tuple(module.name for module in pkgutil.iter_modules(__path__) if not module.ispkg)


def export_rules(rules: RuleList, form: str) -> str:
    if form not in FORMS:
        raise RoleRulesError(f"there is no form {form!r}; there are {', '.join(FORMS)}")
    text: str = import_module(f".{form}", __package__).write(rules)
    return text.rstrip("\n") + "\n"
