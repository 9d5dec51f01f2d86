"""Make a map from a user's options: check that they apply, and read the prompts."""

from __future__ import annotations

from collections.abc import Mapping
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
from ..runs.settings import make_settings
from ..support.errors import RoleRulesError
from ..support.progress import Progress
from .layer_options import (
    FOR_GRAMMARS,
    FOR_PROMPTS,
    non_run_options,
    refuse,
    run_options,
)

if TYPE_CHECKING:
    from ..maps.opened import Map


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
    run_settings = make_settings({**run_options(options), "network": name})
    changed = {*run_settings.model_dump(exclude_defaults=True), *non_run_options(options)}
    run_only = changed - {"network", "at", *OPTIONS, *FOR_PROMPTS}
    refuse(run_only - set(FOR_GRAMMARS), "does not apply to a map")
    settings = MapSettings.of({key: options[key] for key in OPTIONS if key in options})
    if "prompts" in options:
        refuse(run_only, "does not apply to a map of --prompts")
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
