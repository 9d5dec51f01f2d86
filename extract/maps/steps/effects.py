"""Choose the sites to patch, and measure how much of each slot's effect passes through them."""

from collections.abc import Sequence
from functools import partial
from itertools import product

from ..folder import Arrays
from ..patching.patches import Patches, Slopes
from ..results import Effect, SiteResult, Survey
from ..sites import Site
from .job import Job


def stream_sites(job: Job, survey: Survey) -> list[Site]:
    """List every position at every layer, or nothing if the edits do not move the prediction."""
    if max(survey.moved.values()) < job.settings.least_moved:
        return []
    return [Site(layer, position) for position in survey.positions for layer in job.layers]


def head_sites(job: Job, results: Sequence[SiteResult]) -> list[Site]:
    """List every head at the positions where a slot's effect rises after the embeddings."""
    at_layer_0 = {
        result.site.position: result.effects for result in results if result.site.layer == 0
    }
    positions = []
    for result in results:
        position = result.site.position
        # If layer 0 is not mapped, a slot's own position is taken to start with all its effect.
        start = at_layer_0.get(position, {position: 1.0})
        rises = (effect - start.get(slot, 0) for slot, effect in result.effects.items())
        if position not in positions and any(rise >= job.settings.used_site for rise in rises):
            positions.append(position)
    heads = product(positions, range(job.model.depth), range(job.model.heads))
    return [Site(block, position, head) for position, block, head in heads]


def noun_for(sites: Sequence[Site]) -> str:
    """Name some sites' one kind. This also names their saved steps, so each kind needs its own."""
    return "heads" if sites[0].is_head else "sites"


def measure_effects(job: Job, patches: Patches) -> tuple[list[SiteResult], dict[Site, Slopes]]:
    """Patch each site for real, and take the gradients at those that the model uses."""
    sites = patches.sites
    noun = noun_for(sites)
    costs = {site: patches.cost(site) for site in sites}
    job.progress.begin(f"Patching {len(sites)} {noun}", sum(costs.values()))
    steps = {}
    # Going layer by layer mixes cheap and costly sites, which steadies the estimate of time left.
    for number, site in sorted(enumerate(sites), key=lambda numbered: numbered[1].layer):
        measure = partial(_measure, job, patches, site)
        steps[site] = job.folder.step(f"{noun}-effect-{number}", SiteResult, measure)
        job.progress.advance(costs[site])
    results = []
    slopes = {}
    for site in sites:
        result, arrays = steps[site]
        results.append(result)
        if result.is_used:
            slopes[site] = Slopes(**arrays)
    return results, slopes


def _measure(job: Job, patches: Patches, site: Site) -> tuple[SiteResult, Arrays]:
    """Give a site's effects, and the arrays of its `Slopes` if it is used."""
    effects, patched = patches.effects(site)

    def strength(effect: Effect) -> float:
        return abs(effect.value) if site.is_head else effect.value

    leading = max(effects.values(), key=strength, default=Effect(0, 0, 0, edits=0))
    result = SiteResult(
        site=site,
        effects={slot: effect.value for slot, effect in effects.items()},
        slot_edits={slot: effect.edits for slot, effect in effects.items()},
        effect=leading,
        is_used=job.settings.is_used(leading.value, is_head=site.is_head),
    )
    return result, patches.slopes(site, patched)._asdict() if result.is_used else {}
