"""Find a task by its name or its grammar file."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path

from ..data.trees import TreeFunction
from ..support.errors import RoleRulesError, suggest
from ..support.usercode import load_function
from .grammars.grammar import Grammar
from .grammars.imports import read_grammar
from .task import FeatureFunction, Interpreter, Task

# Modules of this package. The `TASKS` of each maps names to functions that make the tasks.
MODULES = ("scan", "arithmetic", "digits", "edits", "ioi")
BUNDLED: dict[str, Callable[[], Task]] = {
    name: make
    for module in MODULES
    for name, make in import_module(f".{module}", __package__).TASKS.items()
}
DEFAULT_TASK = "scan"
NO_GRAMMAR = "none"


def load_task(
    grammar: str | Path | Task = DEFAULT_TASK,
    *,
    hidden: Sequence[str] | None = None,
    swappable: Sequence[str] | None = None,
    interpreter: Interpreter | str | None = None,
    features: FeatureFunction | str | None = None,
) -> Task:
    """A bundled task by name, a `.lark` file, or "none" for features of position alone.

    The options replace what the task declares. A function may be given as `FILE.py:NAME`.
    """
    task = grammar if isinstance(grammar, Task) else _find(str(grammar))
    if isinstance(interpreter, str):
        interpreter = load_function(interpreter)
    if isinstance(features, str):
        features = _Features(features)
    if (hidden, swappable, interpreter, features) == (None,) * 4:
        return task
    return replace(
        task,
        hidden=task.hidden if hidden is None else tuple(hidden),
        swappable=task.swappable if swappable is None else tuple(swappable),
        interpreter=interpreter or task.interpreter,
        features=features or task.features,
    )


class _Features:
    """The features of some functions, each `FILE.py:NAME`, with commas between them.

    A role scheme gives one list, which becomes the feature with its name.
    """

    def __init__(self, references: str) -> None:
        each = (
            re.split(r",(?=[^,]*\.py:)", references)
            if references.count(".py:") > 1
            else [references]
        )
        self._functions = [(name.rpartition(":")[2], load_function(name)) for name in each]

    def __call__(self, words: list[str]) -> dict[str, Sequence[object]]:
        found: dict[str, Sequence[object]] = {}
        for name, function in self._functions:
            given = function(list(words))
            found.update(given if hasattr(given, "keys") else {name: given})
        return found


def is_named(name: str) -> bool:
    """Whether the name alone says which grammar it is."""
    return name in BUNDLED or name == NO_GRAMMAR


def tree_of_task(name: str) -> TreeFunction | None:
    return _named(name).tree if is_named(name) else None


def task_of_text(text: str, source: str) -> Task:
    name = Path(source).name
    return Task(name + ".lark" if is_named(name) else name, Grammar(text, source))


def _find(name: str) -> Task:
    if is_named(name):
        return _named(name)
    if not Path(name).exists():
        names = [*BUNDLED, NO_GRAMMAR]
        raise RoleRulesError(
            f"there is no grammar file {name!r}. The bundled names are {', '.join(names)}."
            + suggest(name, names)
        )
    return task_of_text(read_grammar(Path(name)), name)


@cache
def _named(name: str) -> Task:
    return Task(name, Grammar(None, name)) if name == NO_GRAMMAR else BUNDLED[name]()
