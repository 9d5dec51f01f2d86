"""Record the used sites' states on the prompts to fit on, and choose a formula for each site."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from ...support.arrays import Floats, Ints
from ...support.files import writing
from ..fitting.fit import SiteFit
from ..fitting.search import Chosen
from ..fitting.setting_up import search_at
from ..folder import Arrays
from ..patching.patches import Patches, Slopes, divergence
from ..prompts.families import Fitted
from ..prompts.prompt import Prompt
from ..results import Survey
from ..sites import Site
from .effects import Effects
from .job import Job


def find_formulas(job: Job, survey: Survey, fitted: Fitted, effects: Effects) -> dict[Site, Chosen]:
    """Choose a formula for each site that the model uses, if the edits can test any there."""
    patches, _, patched = effects
    if not patched or not fitted.families:
        return {}
    sites = list(patched)
    prompts = fitted.prompts
    path = job.folder.work / f"{sites[0].part.kind}-states"
    shape = (len(sites), len(prompts), patches.real_changes(sites[0], np.array([0])).shape[1])
    job.folder.step(path.name, bool, partial(_record, job, prompts, sites, path, shape))

    job.progress.begin(f"Finding formulas for {job.counted(sites)}", sum(map(patches.cost, sites)))
    formulas = {}
    for position, at_position in groupby(sites, lambda site: site.position):
        at = search_at(position, fitted, patches, survey, job.settings)
        if at is None:
            continue
        rows, edits, _, rater, search = at
        for site in at_position:
            index = sites.index(site)
            states = np.array(np.memmap(path, np.float32, "r", shape=shape)[index, rows])
            real = patched[site][edits]
            take_slopes = partial(_slopes, patches, site, edits, real)
            _, slopes = job.folder.step(f"{site.part.kind}-slopes-{index}", bool, take_slopes)
            check = partial(_real_loss, job, patches, site, edits, real)
            if slopes and (chosen := search.best(rater.target(states, Slopes(**slopes)), check)):
                formulas[site] = chosen
            job.progress.advance(patches.cost(site))
    return formulas


def _record(
    job: Job,
    prompts: Sequence[Prompt],
    sites: Sequence[Site],
    path: Path,
    shape: tuple[int, int, int],
) -> tuple[bool, Arrays]:
    """Write the states [sites, prompts, width] to a file, so that memory does not hold them."""
    job.progress.begin(f"Reading {len(prompts):,} prompts", len(prompts))
    with writing(path):
        # Zeros take the space first. Writing through a memory map would crash on a full disk.
        with path.open("wb") as file:
            for _ in sites:
                file.write(np.zeros(shape[1:], np.float32).tobytes())
        for number, states in job.model.record(prompts, sites):
            # A memory map left open would keep every page that it had touched in memory.
            np.memmap(path, np.float32, "r+", shape=shape)[:, number] = states
            job.progress.advance()
    return True, {}  # A step must return a value and arrays, but this one's result is the file.


def _slopes(patches: Patches, site: Site, rows: Ints, real: Floats) -> tuple[bool, Arrays]:
    """Give the arrays of a site's `Slopes`, or none if these edits' real patches do nothing."""
    if not divergence(patches.before[rows], real).any():
        return False, {}
    return True, patches.slopes(site, rows, real)._asdict()


def _real_loss(
    job: Job, patches: Patches, site: Site, rows: Ints, real: Floats, fit: SiteFit
) -> float:
    """Check a grouping of words: give the share that a fit misses of the strongest real patches."""
    few = np.argsort(-divergence(patches.before[rows], real))[: job.settings.group_edits]
    outcome = patches.outcome(site, rows[few], fit.change(patches.pairs(rows[few])), real[few])
    return float(outcome.missed.sum() / outcome.wanted.sum())
