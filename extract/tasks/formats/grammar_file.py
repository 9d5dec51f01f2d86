"""A file that holds a grammar, in lark's notation or one that `grammars/notations.py` reads."""

from pathlib import Path

from ..grammars.grammar import Grammar
from ..grammars.imports import read_grammar
from ..task import Task
from .named import TASKS

ORDER = 100  # It takes any file that no other format does.


def load(reference: str) -> Task | None:
    path = Path(reference)
    return task_of_text(read_grammar(path), reference) if path.exists() else None


def task_of_text(text: str, source: str) -> Task:
    name = Path(source).name
    # A file called "scan" must not pass for the bundled task of that name.
    return Task(name + ".lark" if name in TASKS else name, Grammar(text, source))
