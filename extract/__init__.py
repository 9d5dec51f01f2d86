"""Turn a neural network's encodings into a short, readable, causally tested program.

Only the names in `__all__` are public. They load on first use, so that the command line starts
without torch.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api import diff, export, find, induce, run, verify
    from .corpus.corpus import Corpus
    from .corpus.inputs import read_inputs
    from .experiments.layers.scan import layers
    from .experiments.sweeps.sweep import sweep
    from .finished import Run
    from .rules.reading import load_rules
    from .rules.rule_list import RuleList
    from .support.errors import RoleRulesError
    from .tasks.registry import load_task

__all__ = [
    "Corpus",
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
    "Corpus": "corpus.corpus",
    "RoleRulesError": "support.errors",
    "RuleList": "rules.rule_list",
    "Run": "finished",
    "layers": "experiments.layers.scan",
    "load_rules": "rules.reading",
    "load_task": "tasks.registry",
    "read_inputs": "corpus.inputs",
    "sweep": "experiments.sweeps.sweep",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES.get(name, 'api')}", __name__), name)


def __dir__() -> list[str]:
    return __all__
