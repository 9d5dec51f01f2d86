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
from ..fitting.setting_up import choosing_edits, search_at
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

    job.progress.begin("Taking gradients", sum(map(patches.cost, sites)))
    choosing = {
        s.position: choosing_edits(s.position, fitted, patches, job.settings) for s in sites
    }

    def slopes_of(number: int, site: Site) -> Arrays:
        edits = choosing[site.position]
        take = partial(_slopes, patches, site, edits, patched[site][edits])
        return job.folder.step(f"{site.part.kind}-slopes-{number}", bool, take)[1]

    slopes = job.by_layer({s: partial(slopes_of, n, s) for n, s in enumerate(sites)}, patches)
    job.progress.begin(f"Finding formulas for {job.counted(sites)}", len(sites))
    formulas = {}
    for position, at_position in groupby(sites, lambda site: site.position):
        at = search_at(position, fitted, patches, survey, job.settings)
        for site in at_position:
            if at and slopes[site]:
                stored = np.memmap(path, np.float32, "r", shape=shape)[sites.index(site), at.rows]
                target = at.rater.target(np.array(stored), Slopes(**slopes[site]))
                check = partial(_real_loss, job, patches, site, at.edits, patched[site][at.edits])
                if chosen := at.search.best(target, check):
                    formulas[site] = chosen
            job.progress.advance()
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
    """Check a grouping of words: give the share that a fit misses of some real patches.

    The strongest alone would not do. They all cross the groups, and so hide any misplaced word.
    """
    few = np.flatnonzero(divergence(patches.before[rows], real))[: job.settings.trials]
    outcome = patches.outcome(site, rows[few], fit.change(patches.pairs(rows[few])), real[few])
    return float(outcome.missed.sum() / outcome.wanted.sum())
