"""The `layers` command, whose options are listed by what they are for."""

import inspect
import json
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand

from ..maps.settings import OPTIONS, MapSettings
from ..runs.settings import Settings
from ..studies.layer_options import FOR_GRAMMARS, FOR_PROMPTS, FOR_SCANS, map_flag
from ..support.errors import RoleRulesError
from . import options as o
from .options import option
from .progress import ShownProgress

_SECTIONS = {
    "Options": ("network", "out", "overwrite", "config", "help"),
    "A map": ("prompts", *OPTIONS),
    "A map of a table of pairs": tuple(key for key in FOR_PROMPTS if key != "prompts"),
    "Without --prompts": ("at", *FOR_SCANS),
}
_OWN_HELP = {
    "network": "hf:NAME, or a model's folder. Word by word, any network of `run`.",
    "at": "each maps a grammar's task, or follows a recurrent network. The others scan.",
    "format": "csv, tsv, json, jsonl, parquet and more, if the extension does not tell.",
    "input_column": "The column of the prompts.",
}
_OWN_METAVARS = {"network": "NAME"}
_PARSED_AS = {
    "answers": list[str],
    "chat_options": list[str],
    "variables": list[str],
    "trials": int,
    "sample": int,
    "seed": int,
}


class LayersCommand(TyperCommand):
    """Prints `--help` in sections. Options that `run --help` explains are listed by name only."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters = {parameter.name: parameter for parameter in self.get_params(ctx)}
        for heading, names in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([parameters.pop(name).get_help_record(ctx) for name in names])
        for_grammars = [parameters.pop(name).opts[0] for name in FOR_GRAMMARS]
        for_runs = [parameter.opts[0] for parameter in parameters.values()]
        for heading, flags in (
            ("A grammar's task", for_grammars),
            ("Scans and word by word", for_runs),
        ):
            with formatter.section(f"{heading}, as `rolerules run --help` explains"):
                formatter.write_text(" ".join(flags))


def layers(
    prompts: str | None = option(
        "FILE", "A TOML template, CausalGym's FILE.json:TASK, or a table."
    ),
    edited_column: str | None = option("NAME|N", "The column of their edits."),
    answer_column: str | None = option("NAME|N", "The column of the prompts' correct answers."),
    edited_answer_column: str | None = option("NAME|N", "The same for their edits."),
    out: Path | None = option("DIR", "The folder. Default: one under reports/."),
    overwrite: bool = o.OVERWRITE,
    config: Path | None = o.CONFIG,
    scheduler: str | None = option("ADDRESS", "Send a scan's layers to this Dask scheduler."),
    workers: int | None = option("N", "Scan so many layers at once. Default: one.", min=1),
    **typed: Any,
) -> None:
    """Map what a language model stores where, from a few lines of prompts.

    Without --prompts, it makes the same map of a grammar's task, follows a recurrent network word
    by word, or scans a model with a run for each layer. The same command resumes each.
    """
    from .. import api

    given = {name: _value(name, value) for name, value in typed.items() if value not in (None, [])}
    with ShownProgress() as progress:
        result = api.layers(
            prompts=prompts,
            edited_column=edited_column,
            answer_column=answer_column,
            edited_answer_column=edited_answer_column,
            out=out,
            overwrite=overwrite,
            config=config,
            scheduler=scheduler,
            workers=workers,
            progress=progress,
            **given,
        )
    print(f"{_text(result)}\n\nReport: {Path(result.folder, 'report.html')}")
    if result.failed:
        raise RoleRulesError(f"{len(result.failed)} of the layers failed")


def _text(result: Any) -> str:
    """Give what the terminal shows of any kind of result."""
    from ..maps.report.terminal import map_text
    from ..studies.reading.report import reading_text
    from ..studies.scan.report import scan_text

    if result.kind == "map":
        return map_text(result)
    return scan_text(result) if result.kind == "scan" else reading_text(result)


def _map_parameter(name: str) -> inspect.Parameter:
    """Declare a map's option to typer. It defaults to None, so that `--config` can supply it."""
    field = MapSettings.model_fields[name]
    about = o.with_default(field.description or "", field.default)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=typer.Option(None, map_flag(name), metavar=field.title, help=about),
        annotation=bool if field.title is None else _PARSED_AS.get(name, str),
    )


def _value(name: str, typed: Any) -> Any:
    """Turn what was typed for an option into its value in Python."""
    if name == "layers":
        expected = "--layers takes numbers such as 1,7,11"
        return [o.number(part, expected) for part in typed.split(",")]
    if name == "parts":
        return [part.strip() for part in typed.split(",")]
    if name == "chat_options":
        return dict(_chat_option(text) for text in typed)
    return typed if name in OPTIONS else o.setting_value(name, typed)


def _chat_option(text: str) -> tuple[str, object]:
    """Read NAME=VALUE, with the value as JSON if it can be."""
    name, equals, value = text.partition("=")
    if not equals:
        raise RoleRulesError(f"--chat-option takes NAME=VALUE, but got {text!r}")
    if value.lower() in ("true", "false"):  # As a string, "False" would count as true.
        return name, value.lower() == "true"
    try:
        return name, json.loads(value)
    except json.JSONDecodeError:
        return name, value


def _signature() -> inspect.Signature:
    """List the command's own parameters, a map's options, and the other settings of a run."""
    *own, _typed = inspect.signature(layers, eval_str=True).parameters.values()
    of_run = [name for name in Settings.model_fields if name not in (*OPTIONS, "layer")]
    return inspect.Signature(
        [
            *own,
            *(_map_parameter(name) for name in OPTIONS),
            *(
                o.setting_parameter(name, _OWN_HELP.get(name), _OWN_METAVARS.get(name))
                for name in of_run
            ),
        ]
    )


# typer reads options from the signature. Those that `layers` does not name arrive in `**typed`.
layers.__signature__ = _signature()  # type: ignore[attr-defined]
