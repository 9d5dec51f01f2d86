"""The map's method, step by step. `docs/maps.md` explains each step."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from ..support.progress import Progress
from ..support.threads import at_full_speed
from .claims.finding import map_claims
from .fitting.search import Chosen
from .opened import Map
from .prompts.prompt import Prompts
from .settings import MapSettings
from .sites import Site
from .steps.drawing import draw_fitted, draw_trials
from .steps.effects import measure_effects, part_sites, patch_together, stream_sites
from .steps.formulas import find_formulas
from .steps.job import open_job
from .steps.programming import find_program
from .steps.scoring import score_formulas
from .steps.storing import gather, show_effects, store
from .steps.survey import survey_edits


@at_full_speed
def make_map(
    network: Any,
    task: Prompts,
    settings: MapSettings,
    out: Path | None,
    overwrite: bool,
    progress: Progress,
) -> Map:
    """Map a model, which is given by its name or with its tokenizer."""
    with open_job(network, task, settings, out, overwrite, progress) as job:
        if not job.folder.is_finished:
            drawn = draw_trials(job)
            survey = survey_edits(job, drawn)
            effects = measure_effects(job, drawn, survey, stream_sites(job, survey))
            show_effects(job, survey, effects.results)
            together, located = patch_together(job, survey, effects)
            kinds = (part_sites(job, kind, effects) for kind in job.settings.kinds)
            measured = [effects, *(measure_effects(job, drawn, survey, each) for each in kinds)]
            fitted, coverage = draw_fitted(job, drawn, measured)
            formulas: dict[Site, Chosen] = {}
            for each in measured:
                formulas |= find_formulas(job, survey, fitted, each)
            sites, *parts = (
                score_formulas(job, drawn, survey, fitted, e, formulas) for e in measured
            )
            result = gather(job, survey, coverage, sites, [*chain(*parts)], together, located)
            program, summary, why_none = find_program(job, result, (drawn, fitted), formulas)
            result = replace(result, program=summary, why_no_program=why_none)
            store(job, result, map_claims(result), formulas, (drawn, fitted), program)
    return Map.open(job.folder.path, network)
