"""The three commands behind `layers`. Each checks that the user's options apply to it, and runs.

`options` holds only what the user gave, under the Python names. It mixes map and run options.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..maps.prompts.correct import settle_correct_answers
from ..maps.prompts.given import settle_variables
from ..maps.prompts.pairs import Columns
from ..maps.prompts.prompt import Prompts
from ..maps.prompts.reading import read_prompts
from ..maps.prompts.template_files import Source, filled_answers
from ..maps.settings import OPTIONS, MapSettings
from ..networks.loading import kind_of
from ..networks.site import EACH
from ..runs.settings import Settings, flag_of, make_settings, split_objects
from ..storage.digests import digest
from ..support.errors import RoleRulesError
from ..support.progress import Progress
from .layer_options import FOR_GRAMMARS, FOR_PROMPTS, FOR_SCANS, map_flag

if TYPE_CHECKING:
    from ..maps.opened import Map
    from .reading.results import WordByWord
    from .scan.results import Scan

_NOT_FOR_RUNS = {*OPTIONS, *FOR_PROMPTS, *FOR_SCANS} - Settings.model_fields.keys()


def is_pretrained(network: Any) -> bool:
    """Whether a network, given by its name or loaded, is a model of transformers."""
    if isinstance(network, str | Path):
        return kind_of(str(network)).has_sites
    return isinstance(network, tuple | list) or hasattr(network, "name_or_path")


def map_command(
    options: Mapping[str, Any], out: Path | None, overwrite: bool, progress: Progress
) -> Map:
    """Map a language model, on the `prompts` or else on a grammar's task."""
    network = options.get("network", "")
    name = str(network) if isinstance(network, str | Path) else None
    if name is not None and not is_pretrained(name):
        raise RoleRulesError("layers needs a pretrained model: --network hf:NAME, or its folder")
    run_settings = make_settings({**_run_options(options), "network": name})
    changed = {*run_settings.model_dump(exclude_defaults=True), *_non_run_options(options)}
    run_only = changed - {"network", "at", *OPTIONS, *FOR_PROMPTS}
    _refuse(run_only - set(FOR_GRAMMARS), "does not apply to a map")
    settings = MapSettings.of({key: options[key] for key in OPTIONS if key in options})
    if "prompts" in options:
        _refuse(run_only, "does not apply to a map of --prompts")
        if run_settings.at not in (None, EACH):
            raise RoleRulesError(
                f"--prompts maps every position, so it takes no --at {run_settings.at}"
            )
        columns = Columns(
            run_settings.input_column,
            *map(options.get, ("edited_column", "answer_column", "edited_answer_column")),
        )
        task: Prompts = read_prompts(options["prompts"], run_settings.format, columns)
    else:
        from .grammar_prompts import grammar_prompts

        task = grammar_prompts(run_settings)
    if settings.answers is not None:
        task.answers = filled_answers(settings.answers, task, Source("--answer"), "answers")
    settle_correct_answers(task, settings)
    settle_variables(task, settings)

    from ..maps.pipeline import make_map  # Imported after the checks, since torch is slow to load.

    return make_map(name or network, task, settings, out, overwrite, progress)


def scan_command(
    options: Mapping[str, Any], out: Path | None, overwrite: bool, progress: Progress
) -> Scan:
    """Make a run for each layer of a pretrained model."""
    from .scan.scan import scan

    _refuse(
        _non_run_options(options) - {"layers", *FOR_SCANS},
        "is for a map. Give --prompts or --at each.",
    )
    return scan(
        _run_options(options),
        MapSettings.of({"layers": options.get("layers")}).layers,
        out,
        overwrite,
        options.get("scheduler"),
        options.get("workers"),
        progress,
    )


def word_by_word_command(
    options: Mapping[str, Any], out: Path | None, overwrite: bool, progress: Progress
) -> WordByWord:
    """Follow a recurrent network as it reads."""
    from .reading.reading import follow_reading

    _refuse(_non_run_options(options), "needs a pretrained model")
    settings, objects = split_objects({**_run_options(options), "at": None})
    out = out or Path("reports", f"layers-{digest(settings.model_dump())[:8]}")
    return follow_reading(settings, objects, out, overwrite, progress)


def _run_options(options: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if key not in _NOT_FOR_RUNS}


def _non_run_options(options: Mapping[str, Any]) -> set[str]:
    """Name the given options that a run does not take. A switch that is off is not counted."""
    return {key for key in options.keys() & _NOT_FOR_RUNS if options[key] is not False}


def _refuse(keys: Collection[str], cause: str) -> None:
    if keys:
        key = min(keys)
        raise RoleRulesError(f"{map_flag(key) if key in OPTIONS else flag_of(key)} {cause}")
