"""Record the used sites' states on the prompts to fit on, and choose a formula for each site."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import groupby
from pathlib import Path

import numpy as np

from ...support.files import writing
from ..fitting.fit import Fitter, SiteFit
from ..fitting.search import Chosen, SiteSearch
from ..folder import Arrays
from ..patching.patches import Patches, Slopes, divergence
from ..prompts.prompt import Prompt
from ..sites import Site
from .drawing import Drawn
from .effects import noun_for
from .job import Job


def find_formulas(
    job: Job, drawn: Drawn, patches: Patches, slopes: Mapping[Site, Slopes]
) -> dict[Site, Chosen]:
    """Choose a formula for each site that has `slopes`, if the edits can test any there."""
    if not slopes:
        return {}
    sites = list(slopes)
    prompts = [prompt for family in drawn.families for prompt in family]
    sizes = [len(family) for family in drawn.families]
    family_numbers = np.repeat(np.arange(len(sizes)), sizes)
    path = job.folder.work / f"{noun_for(sites)}-states"
    shape = (len(sites), len(prompts), slopes[sites[0]].gradients.shape[1])
    job.folder.step(path.name, bool, partial(_record, job, prompts, sites, path, shape))

    job.progress.begin(f"Finding formulas for {len(sites)} {noun_for(sites)}", len(sites))
    formulas = {}
    for position, at_position in groupby(sites, lambda site: site.position):
        rows = np.flatnonzero([position in job.model.places(prompt) for prompt in prompts])
        if not len(rows):
            continue
        fitter = Fitter([prompts[row] for row in rows], family_numbers[rows], position)
        pairs = [patches.edits[number].pair for number in patches.searched(position)]
        search = SiteSearch(fitter, pairs, job.settings)
        for site in at_position:
            index = sites.index(site)
            states = np.array(np.memmap(path, np.float32, "r", shape=shape)[index, rows])
            if chosen := search.best(states, slopes[site], _real_loss(job, patches, site)):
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


def _real_loss(job: Job, patches: Patches, site: Site) -> Callable[[SiteFit], float]:
    """Make the check on grouping words: the share that a fit misses in a few real patches."""
    rows = patches.reaching(site.position)[: job.settings.group_edits]
    real = cache(lambda: patches.patched(site, rows, patches.real_changes(site, rows)))

    def loss(fit: SiteFit) -> float:
        outcome = patches.outcome(site, rows, fit.change(patches.pairs(rows)), real())
        missed = divergence(outcome.real, outcome.other).sum()  # `other` is the fit's patch.
        return float(missed / divergence(outcome.real, outcome.before).sum())

    return loss
