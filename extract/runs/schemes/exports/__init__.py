"""The forms that rules can be written in. Each is a module here with `write(rules) -> str`."""

import pkgutil
from importlib import import_module

from ....support.errors import RoleRulesError
from ..rule_list import RuleList

FORMS = tuple(module.name for module in pkgutil.iter_modules(__path__) if not module.ispkg)


def export(rules: RuleList, form: str = "text") -> str:
    """The rules as "text" (a rules file), "english", "json", "python" or "latex"."""
    if form not in FORMS:
        raise RoleRulesError(f"there is no form {form!r}; there are {', '.join(FORMS)}")
    text: str = import_module(f".{form}", __package__).write(rules)
    return text.rstrip("\n") + "\n"
