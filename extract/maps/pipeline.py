"""The map's method, step by step. `docs/maps.md` explains each step."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ..support.progress import Progress
from ..support.threads import with_one_blas_thread
from .claims.finding import map_claims
from .opened import Map
from .prompts.prompt import Prompts
from .settings import MapSettings
from .steps.drawing import draw_fitted, draw_trials
from .steps.effects import head_sites, measure_effects, patch_together, stream_sites
from .steps.formulas import find_formulas
from .steps.job import open_job
from .steps.programming import find_program
from .steps.scoring import score_formulas
from .steps.storing import gather, store
from .steps.survey import survey_edits


@with_one_blas_thread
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
            together, located = patch_together(job, survey, effects)
            head_effects = measure_effects(job, drawn, survey, head_sites(job, effects))
            fitted, coverage = draw_fitted(job, drawn, [*effects.results, *head_effects.results])
            site_formulas = find_formulas(job, survey, fitted, effects)
            head_formulas = find_formulas(job, survey, fitted, head_effects)
            sites = score_formulas(job, drawn, survey, fitted, effects.results, site_formulas)
            heads = score_formulas(job, drawn, survey, fitted, head_effects.results, head_formulas)
            result = gather(job, survey, coverage, sites, heads, together, located)
            program, summary, why_none = find_program(job, result, (drawn, fitted), site_formulas)
            result = replace(result, program=summary, why_no_program=why_none)
            formulas = {**site_formulas, **head_formulas}
            store(job, result, map_claims(result), formulas, (drawn, fitted), program)
    return Map.open(job.folder.path, network)
