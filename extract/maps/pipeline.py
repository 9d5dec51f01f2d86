"""The map's method, step by step. `docs/maps.md` explains each step."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..support.progress import Progress
from ..support.threads import with_one_blas_thread
from .claims.finding import map_finding
from .fitting.search import Chosen
from .opened import Map
from .patching.patches import Patches
from .prompts.prompt import Prompts
from .results import SiteResult
from .settings import MapSettings
from .sites import Site
from .steps.drawing import Drawn, draw_trials
from .steps.effects import head_sites, measure_effects, stream_sites
from .steps.formulas import find_formulas
from .steps.job import Job, open_job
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
            sites, site_formulas = _explain(job, drawn, stream_sites(job, survey))
            heads, head_formulas = _explain(job, drawn, head_sites(job, sites))
            result = gather(job, drawn, survey, sites, heads)
            store(job, result, map_finding(result), {**site_formulas, **head_formulas})
    return Map.open(job.folder.path, network)


def _explain(
    job: Job, drawn: Drawn, sites: Sequence[Site]
) -> tuple[list[SiteResult], Mapping[Site, Chosen]]:
    """Find which of some sites the model uses, and a tested formula for what each one holds."""
    if not sites:
        return [], {}
    patches = Patches(job.model, drawn.validation, sites, job.settings)
    results, slopes = measure_effects(job, patches)
    formulas = find_formulas(job, drawn, patches, slopes)
    return score_formulas(job, drawn, results, formulas), formulas
