"""Find the task that a reference names, and apply a user's options to it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..data.trees import TreeFunction
from ..support.discovery import modules_in
from ..support.errors import RoleRulesError, suggest
from ..support.usercode import load_function, split_references
from .bundled.none import NO_GRAMMAR
from .formats.grammar_file import task_of_text
from .formats.named import TASKS
from .task import FeatureFunction, Interpreter, Task

__all__ = ["DEFAULT_TASK", "NO_GRAMMAR", "is_bundled", "load_task", "task_of_text", "tree_of_task"]

DEFAULT_TASK = "scan"


def load_task(
    grammar: str | Path | Task = DEFAULT_TASK,
    *,
    hidden: Sequence[str] | None = None,
    swappable: Sequence[str] | None = None,
    interpreter: Interpreter | str | None = None,
    features: FeatureFunction | str | None = None,
) -> Task:
    """Load a bundled task by name, a `.lark` file, or "none" for features of position alone.

    The options replace what the task declares. A function may be given as `FILE.py:NAME`.
    """
    task = grammar if isinstance(grammar, Task) else _find(str(grammar))
    if isinstance(interpreter, str):
        interpreter = load_function(interpreter)
    if isinstance(features, str):
        features = _merged_features(features)
    if all(option is None for option in (hidden, swappable, interpreter, features)):
        return task
    return replace(
        task,
        content_classes=task.content_classes if hidden is None else tuple(hidden),
        swappable=task.swappable if swappable is None else tuple(swappable),
        interpreter=interpreter or task.interpreter,
        features=features or task.features,
    )


def is_bundled(name: str) -> bool:
    """Tell whether this is a bundled task, whose name alone says which grammar it has."""
    return name in TASKS


def tree_of_task(name: str) -> TreeFunction | None:
    return TASKS[name]().background.tree if is_bundled(name) else None


def _find(reference: str) -> Task:
    for task_format in modules_in(f"{__package__}.formats"):
        task = task_format.load(reference)
        if isinstance(task, Task):
            return task
    raise RoleRulesError(
        f"there is no grammar file {reference!r}. The bundled names are {', '.join(TASKS)}."
        + suggest(reference, list(TASKS))
    )


def _merged_features(references: str) -> FeatureFunction:
    """Merge some functions, each `FILE.py:NAME` with commas between, into one feature function.

    A function that returns a list, not a dict of lists, gives one feature named after itself.
    """
    names = split_references(references)
    functions = [(name.rpartition(":")[2], load_function(name)) for name in names]

    def features(words: list[str]) -> dict[str, Sequence[object]]:
        merged: dict[str, Sequence[object]] = {}
        for name, function in functions:
            given = function(list(words))
            merged.update(given if hasattr(given, "keys") else {name: given})
        return merged

    return features
