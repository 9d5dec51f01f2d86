"""Copy the source of some of our functions, with every definition of ours that they use."""

import ast
import inspect
import re
import symtable
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib import import_module
from importlib.util import resolve_name
from typing import Any, NamedTuple


class _Module(NamedTuple):
    """A module's top-level names, which are the keys of these dicts."""

    definitions: dict[str, str]  # The source of each name that it defines.
    ours: dict[str, str]  # The home module of each name that it imports from rolerules.
    others: dict[str, str]  # The import statement of each name from another library.


def is_ours(function: object) -> bool:
    """Tell whether a function stands at the top level of a module of ours, so can be copied."""
    if not inspect.isfunction(function):
        return False
    return function.__module__.startswith("rolerules.") and function.__qualname__.isidentifier()


def copy_of(functions: Iterable[Callable[..., Any]]) -> tuple[str, str]:
    """Return the source of the imports, and of the definitions, each below those that it uses."""
    imports: set[str] = set()
    homes: dict[str, str] = {}  # The module that each name was copied from.
    definitions: list[str] = []

    def add(module: str, name: str) -> None:
        names = _top_level_names(module)
        if name in names.others:
            imports.add(names.others[name])
        elif name in names.ours:
            add(names.ours[name], name)
        elif name in names.definitions and homes.get(name) != module:
            if name in homes:
                raise RuntimeError(f"{module} and {homes[name]} both define {name}; rename one")
            homes[name] = module
            source = names.definitions[name]
            for used in sorted(set(_globals_in(symtable.symtable(source, module, "exec")))):
                add(module, used)
            definitions.append(source)

    for function in functions:
        add(function.__module__, function.__name__)
    ordered = sorted(imports, key=lambda line: (line.startswith("from"), line))
    header = "\n".join(["from __future__ import annotations", "", *ordered])
    return header, "\n\n\n".join(definitions)


def _globals_in(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (s.get_name() for s in scope.get_symbols() if s.is_global() and s.is_referenced())
    for inner in scope.get_children():
        yield from _globals_in(inner)


@cache
def _top_level_names(name: str) -> _Module:
    module = import_module(name)
    source = re.sub(r"  # type: ignore.*", "", inspect.getsource(module))
    lines = source.split("\n")
    names = _Module({}, {}, {})
    for node in ast.parse(source).body:
        match node:
            case ast.ImportFrom(level=level) if level:  # A relative import, so one of ours.
                home = resolve_name("." * level + (node.module or ""), module.__package__)
                names.ours.update({alias.name: home for alias in node.names})
            case ast.Import() | ast.ImportFrom():
                start = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    bound = alias.asname or alias.name.partition(".")[0]
                    names.others[bound] = f"{start}import {ast.unparse(alias)}"
            case (
                ast.FunctionDef(name=defined)
                | ast.ClassDef(name=defined)
                | ast.Assign(targets=[ast.Name(id=defined)])
                | ast.AnnAssign(target=ast.Name(id=defined), value=ast.expr())
            ):
                first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
                names.definitions[defined] = "\n".join(lines[first - 1 : node.end_lineno])
    return names
