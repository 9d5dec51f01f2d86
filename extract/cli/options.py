"""How commands declare their options, and what several of them do with those."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from ..runs.settings import Settings, flag_of, make_settings
from ..support.errors import RoleRulesError
from ..support.files import write_atomically
from .maps import is_map

if TYPE_CHECKING:
    from ..runs.opened import Run

Command = Callable[..., None]
# What the command line parses a setting of each type as. All others arrive as text.
_PARSED_AS: dict[object, object] = {
    bool: bool,
    int: int,
    int | None: int,
    float | None: float,
    list[str]: list[str],
}


def argument(metavar: str, about: str, default: object = ...) -> Any:
    return typer.Argument(default, metavar=metavar, help=about, show_default=False)


def option(metavar: str, about: str, default: object = None, **more: Any) -> Any:
    """Declare an option. With `...` as its default, it is required."""
    about = with_default(about, default)
    return typer.Option(default, metavar=metavar, help=about, show_default=False, **more)


def flag(name: str, about: str) -> Any:
    return typer.Option(False, name, help=about, show_default=False)


def share(about: str) -> Any:
    def check(value: float | None) -> float | None:
        if value is not None and not 0 <= value <= 1:
            raise typer.BadParameter(f"expected a share from 0 to 1, such as 0.99, but got {value}")
        return value

    return option("X", about, callback=check)


def with_default(about: str, default: object) -> str:
    is_shown = isinstance(default, str | int | Path) and not isinstance(default, bool)
    return f"{about} Default: {default}." if is_shown else about


FOLDER = argument("DIR", "The folder of a run, or of a map.")
OUT = option("FILE", "Write to this file, not to standard output.")
JSON = flag("--json", "Print every figure as JSON.")
OVERWRITE = flag("--overwrite", "Replace a finished result.")
CONFIG = option("FILE", "Settings in TOML. Flags override them.")
REDO = flag("--overwrite", "Redo the stages that other settings, files or code affect.")


def with_settings(*names: str, **other_help: str) -> Callable[[Command], Command]:
    """Add an option for each named setting. The command gets a `Settings` as its first argument."""
    # A setting named by keyword, as in `network="..."`, has that help text in place of its own.
    parameters = {
        name: setting_parameter(name, other_help.get(name), None) for name in (*names, *other_help)
    }

    def decorate(command: Command) -> Command:
        @wraps(command)
        def call(**options: Any) -> None:
            typed = {name: options.pop(name) for name in parameters}
            given = {name: setting_value(name, v) for name, v in typed.items() if v is not None}
            command(make_settings(given), **options)

        _settings, *own = inspect.signature(command, eval_str=True).parameters.values()
        call.__signature__ = inspect.Signature([*own, *parameters.values()])  # type: ignore[attr-defined]
        return call

    return decorate


def setting_parameter(name: str, about: str | None, metavar: str | None) -> inspect.Parameter:
    """Declare a setting to typer. It defaults to None, so that `--config` can supply it."""
    field = Settings.model_fields[name]
    about = about or with_default(field.description or "", field.default)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=typer.Option(None, flag_of(name), metavar=metavar or field.title, help=about),
        annotation=_PARSED_AS.get(field.annotation, str),
    )


def setting_value(name: str, typed: Any) -> Any:
    """Turn what was typed for a setting into its value in Python."""
    if name == "layer" and typed != "all":
        return number(typed, "--layer takes a number or all")
    return names(typed) if Settings.model_fields[name].annotation == list[str] | None else typed


def number(text: str, expected: str) -> int:
    if not re.fullmatch(r"\s*[-+]?\d{1,9}\s*", text):
        raise RoleRulesError(f"{expected}, but got {text!r}")
    return int(text)


def names(listed: str) -> list[str]:
    return [name for name in listed.replace(",", " ").split() if name != "none"]


# Opening a folder never runs code that the folder names, so the user must name that code again.
RUN_SETTINGS = ("network", "interpreter", "features", "device")


def open_run(folder: Path, settings: Settings | None = None) -> Run:
    from ..runs.opened import Run

    if is_map(folder):
        raise RoleRulesError(
            f"{folder} holds a map, and this command is for a run. A map takes fit, audit, "
            "equation, report and explore."
        )
    return Run(folder, **(settings or Settings()).model_dump(include=set(RUN_SETTINGS)))


def emit(text: str, out: Path | None) -> None:
    if out is None:
        print(text.rstrip("\n"))
    else:
        write_atomically(out, text)


def require_distinct(out: Path | None, *sources: Path | str | None) -> None:
    """Refuse to write over a file that the command reads, or over one that a run depends on.

    A source may be any option's value, such as `FILE.py:NAME`.
    """
    from ..runs.folder.integrity import is_needed_by_run

    if out is None or not out.exists():
        return
    if out.is_dir():
        raise RoleRulesError(f"--out {out} is a folder; give a file's name")
    paths = [str(source) for source in sources if source]
    paths += [file for text in paths for file in re.findall(r"([^,]+\.py):", text)]
    if out.is_file() and any(os.path.exists(path) and out.samefile(path) for path in paths):
        raise RoleRulesError(f"{out} is an input of this command, which would overwrite it")
    if is_needed_by_run(out):
        raise RoleRulesError(f"{out} belongs to a run, and this command would overwrite it")
