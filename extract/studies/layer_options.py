"""The options of `layers` that are not in `MapSettings`, grouped by what they apply to."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ..maps.settings import OPTIONS, MapSettings
from ..runs.settings import Settings, checked_values, flag_of, locate_key
from ..support.errors import RoleRulesError

FOR_PROMPTS = (
    "prompts",
    "format",
    "input_column",
    "edited_column",
    "answer_column",
    "edited_answer_column",
)
FOR_GRAMMARS = (
    "grammar",
    "swappable",
    "interpreter",
    "prompt",
    "train",
    "validation",
    "test",
    "output_column",
    "lowercase",
    "skip_unparsed",
)
FOR_SCANS = ("scheduler", "workers")
_NOT_FOR_RUNS = {*OPTIONS, *FOR_PROMPTS, *FOR_SCANS} - Settings.model_fields.keys()


def map_flag(key: str) -> str:
    """Name the flag of a map's option. Repeatable flags are singular: `answers` is --answer."""
    repeated = {"answers": "answer", "chat_options": "chat_option", "variables": "variable"}
    return "--" + repeated.get(key, key).replace("_", "-")


def checked_options(values: Mapping[str, Any], source: Path, folder: Path) -> dict[str, Any]:
    """Check the options of a TOML file, which may be a map's. Paths are taken from `folder`."""
    values = {key.replace("-", "_"): value for key, value in values.items()}
    of_map = {*OPTIONS, *FOR_PROMPTS} - Settings.model_fields.keys()
    own = {key: value for key, value in values.items() if key in of_map}
    try:
        MapSettings.of({k: v for k, v in own.items() if k in OPTIONS and k != "chat_options"})
    except RoleRulesError as error:
        raise RoleRulesError(f"{locate_key(source, str(error).split()[0])}: {error}") from None
    for key in own.keys() & {"prompts", "correct"}:
        own[key] = str(folder / own[key]) if isinstance(own[key], str) else own[key]
    if "variables" in own:
        own["variables"] = [str(folder / str(each)) for each in own["variables"]]
    return own | checked_values({k: v for k, v in values.items() if k not in own}, source, folder)


def run_options(options: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if key not in _NOT_FOR_RUNS}


def non_run_options(options: Mapping[str, Any]) -> set[str]:
    """Name the given options that a run does not take. A switch that is off is not counted."""
    return {key for key in options.keys() & _NOT_FOR_RUNS if options[key] is not False}


def refuse(keys: Collection[str], cause: str) -> None:
    if keys:
        key = min(keys)
        raise RoleRulesError(f"{map_flag(key) if key in OPTIONS else flag_of(key)} {cause}")
