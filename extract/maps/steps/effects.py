"""Choose the sites to patch, and measure how much of each kind of edit passes through them."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

from ...support.arrays import Floats
from ..folder import Arrays
from ..patching.passing import Trials
from ..patching.patches import Patches
from ..patching.turns import by_turns
from ..prompts.edits import Drawn
from ..prompts.prompt import DECODER
from ..results import Effect, Joint, Passage, SiteResult, Survey
from ..sites import STREAM, Site
from .job import Job


class Effects(NamedTuple):
    """What real patches do at some sites. Those that are to get a formula are in `patched`."""

    patches: Patches
    results: Sequence[SiteResult]
    patched: Mapping[Site, Floats]  # The logits [edits, answers], with the last token patched.


def stream_sites(job: Job, survey: Survey) -> list[Site]:
    """List every position at every layer, or nothing if the edits do not move the prediction."""
    if survey.strongest < job.settings.least_moved:
        return []
    return [Site(layer, position) for position in survey.positions for layer in job.layers]


def part_sites(job: Job, kind: str, effects: Effects) -> list[Site]:
    """List a kind's parts that write to a used site, or to an unmapped layer of a used position."""
    is_used = {result.site: result.is_used for result in effects.results}
    positions = dict.fromkeys(s.position for s in is_used if is_used[s] and s.position != DECODER)
    return [
        Site(block, position, part)
        for position, block in product(positions, job.model.parts.blocks_with(kind))
        if is_used.get(Site(block + 1, position), True)
        for part in job.model.parts.of_kind(kind)
    ]


def measure_effects(job: Job, drawn: Drawn, survey: Survey, sites: Sequence[Site]) -> Effects:
    """Patch each of some sites, which are of one kind, on the validation edits."""
    patches = Patches(job.model, drawn.validation if sites else (), sites, job.settings)
    if not sites:
        return Effects(patches, [], {})
    kind = sites[0].part.kind
    job.progress.begin(f"Patching {job.counted(sites)}", sum(map(patches.cost, sites)))

    def step(number: int, site: Site) -> tuple[SiteResult, Arrays]:
        measure = partial(_measure, job, survey, patches, site)
        return job.folder.step(f"{kind}-effect-{number}", SiteResult, measure)

    steps = job.by_layer({site: partial(step, n, site) for n, site in enumerate(sites)}, patches)
    patched = {site: steps[site][1]["real"] for site in sites if steps[site][1]}
    return Effects(patches, [steps[site][0] for site in sites], patched)


def _measure(job: Job, survey: Survey, patches: Patches, site: Site) -> tuple[SiteResult, Arrays]:
    """Patch a site as a whole. A formula is of its last token, so that is patched alone too."""
    rows = patches.reaching(site.position)
    is_span = site.part == STREAM and not all(patches.is_one_token(site.position, r) for r in rows)
    trials = Trials(patches, [site], survey, job.settings, last_token=not is_span)
    whole = last = trials.until_sure()
    if is_span and _is_used(job, survey, site, whole):
        trials = trials.of_last_token()
        last = trials.until_sure()
    gets_formula = _is_used(job, survey, site, last) and not job.settings.effects_only
    if gets_formula:
        last = trials.complete()
        gets_formula = _is_used(job, survey, site, last)
    whole = whole if is_span else last
    kind = _leading_kind(survey, site, whole)
    result = SiteResult(
        site=site,
        passage=whole,
        leading_kind=kind,
        effect=whole.effects[kind] if kind else Effect(0, 0, 0, edits=0),
        is_used=gets_formula or _is_used(job, survey, site, whole),
        last_token=last if last is not whole else None,
    )
    return result, {"real": trials.real} if gets_formula else {}


def _leading_kind(survey: Survey, site: Site, passage: Passage) -> str | None:
    strong = {k: passage.effects[k].value for k in survey.strong_kinds if k in passage.effects}
    return max(strong, key=lambda kind: site.part.strength(strong[kind]), default=None)


def _is_used(job: Job, survey: Survey, site: Site, passage: Passage) -> bool:
    """Whether enough of a strong kind's effect passes, or any kind disturbs the prediction."""
    kind = _leading_kind(survey, site, passage)
    least = job.settings.used_effect(site.part)
    if kind and site.part.strength(passage.effects[kind].value) >= least:
        return True
    return any(found.value >= job.settings.disturbing for found in passage.disturbances.values())


def patch_together(job: Job, survey: Survey, effects: Effects) -> tuple[list[Joint], list[Joint]]:
    """At each layer, patch like positions together, and then all the used positions."""
    patches, results, _ = effects
    if not results:
        return [], []
    by_site = {result.site: result for result in results}
    job.progress.begin("Patching positions together", len(job.layers))

    def joint(layer: int, positions: Collection[str], only: Sequence[str] = ()) -> Joint:
        sites = [Site(layer, name) for name in survey.positions if name in positions]
        names = [site.position for site in sites]
        if len(sites) == 1:
            return Joint(layer, names, by_site[sites[0]].passage)
        trials = Trials(patches, sites, survey, job.settings)
        return Joint(layer, names, trials.until_sure(only))

    def at_layer(layer: int) -> tuple[list[Joint], Arrays]:
        used = {r.site.position for r in results if r.site.layer == layer and r.is_used}
        joints = by_turns([partial(joint, layer, like) for like in survey.like_positions])
        for found in joints:
            if _is_used(job, survey, Site(layer, survey.read_at), found.passage):
                used.update(found.positions)
        return [*joints, joint(layer, used or [survey.read_at], survey.strong_kinds)], {}

    together = []
    located = []
    for layer in job.layers:
        joints, _ = job.folder.step(f"together-{layer}", list[Joint], partial(at_layer, layer))
        together += joints[:-1]
        located.append(joints[-1])
        job.progress.advance()
    return together, located
