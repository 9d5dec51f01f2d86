"""Turn a neural network's encodings into a short, readable, causally tested program.

Only the names in `__all__` are public. They load on first use, so that the command line starts
without torch.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api import Layers, diff, induce, layers, verify
    from .data.corpus import Corpus
    from .data.inputs import read_inputs
    from .runs.analysis import find, run
    from .runs.opened import Run
    from .runs.schemes.exports import export
    from .runs.schemes.reading import load_rules
    from .runs.schemes.rule_list import RuleList
    from .studies.sweeps.sweep import sweep
    from .support.errors import RoleRulesError
    from .tasks.registry import load_task

__all__ = [
    "Corpus",
    "Layers",
    "RoleRulesError",
    "RuleList",
    "Run",
    "diff",
    "export",
    "find",
    "induce",
    "layers",
    "load_rules",
    "load_task",
    "read_inputs",
    "run",
    "sweep",
    "verify",
]

_MODULES = {
    "Run": "runs.opened",
    "export": "runs.schemes.exports",
    "find": "runs.analysis",
    "run": "runs.analysis",
    "Corpus": "data.corpus",
    "RoleRulesError": "support.errors",
    "RuleList": "runs.schemes.rule_list",
    "load_rules": "runs.schemes.reading",
    "load_task": "tasks.registry",
    "read_inputs": "data.inputs",
    "sweep": "studies.sweeps.sweep",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES.get(name, 'api')}", __name__), name)


def __dir__() -> list[str]:
    return __all__
