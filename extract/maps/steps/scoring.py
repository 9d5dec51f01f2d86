"""Score each site's formula on the test edits, which had no part in fitting or choosing it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from ...support.arrays import Ints
from ..fitting.description import describe
from ..fitting.fit import SiteFit
from ..fitting.search import Chosen
from ..folder import Arrays
from ..patching.patches import Patches
from ..prompts.edits import Drawn
from ..prompts.families import Fitted
from ..results import SiteResult, Survey
from ..roles.terms import Term
from ..sites import STREAM, Site
from .effects import Effects
from .job import Job
from .site_tests import SiteTest


def score_formulas(
    job: Job,
    drawn: Drawn,
    survey: Survey,
    fitted: Fitted,
    effects: Effects,
    formulas: Mapping[Site, Chosen],
) -> list[SiteResult]:
    """Return the results, with the formula and its scores added at each site that has one."""
    by_site = {result.site: result for result in effects.results}
    if sites := [site for site in by_site if site in formulas]:
        patches = Patches(job.model, drawn.test, sites, job.settings)
        job.progress.begin("Testing the formulas", sum(patches.cost(site) for site in sites))

        def step(number: int, site: Site) -> SiteResult:
            score = partial(_scored, job, survey, fitted, patches, by_site[site], formulas[site])
            return job.folder.step(f"{site.part.kind}-test-{number}", SiteResult, score)[0]

        by_site |= job.by_layer({s: partial(step, n, s) for n, s in enumerate(sites)}, patches)
    return list(by_site.values())


def _scored(
    job: Job, survey: Survey, fitted: Fitted, patches: Patches, result: SiteResult, chosen: Chosen
) -> tuple[SiteResult, Arrays]:
    shown = survey.example.predictions
    example, _ = job.task.parse(shown.prompt, shown.edited)
    result = replace(result, formula=describe(chosen, example, job.contexts, job.settings))
    passage = result.last_token or result.passage
    mattering = passage.kinds_from(job.settings.mattering)
    rows = patches.reaching(result.site.position)
    is_table = _is_table(chosen.fit, result.site, patches, {*survey.strong_kinds, *mattering})
    has_curve = any(term.knots for term in result.terms)
    if is_table and not has_curve:  # It gets only a cheap score, on any prompts.
        is_changed = [bool(chosen.fit.parts[0].changed(pair)) for pair in patches.pairs(rows)]
        rows = np.compress(is_changed, rows)[: job.settings.first_edits]
    else:
        rows = np.compress([fitted.tests(patches.edits[row]) for row in rows], rows)
    if not len(rows):
        return result, {}
    is_close = chosen.loss < job.settings.close_loss and not (chosen.compact or has_curve)
    few = _first_of_each_kind(patches, rows, job.settings.first_edits) if is_close else rows
    test = SiteTest(job, patches, result, chosen, few)
    if len(few) < len(rows) and not test.surely_does_well():
        test = SiteTest(job, patches, result, chosen, rows)
    score = (
        replace(test.score(), is_table=True) if is_table else test.with_evidence(survey, passage)
    )
    return replace(result, score=score, product_tests=test.product_tests()), {}


def _is_table(fit: SiteFit, site: Site, patches: Patches, kinds: set[str]) -> bool:
    """Whether a fit has a vector for each word, and nothing else that matters can vary there."""
    [part, *others] = fit.parts
    term = part.term
    edits = [patches.edits[row] for row in patches.reaching(site.position)]
    met = {binding for edit in edits for binding in part.changed(edit.pair)}
    if others or term != Term(term.slots[:1], knots=term.knots) or not met <= set(fit.bindings(0)):
        return False
    if site == Site(0, site.position, STREAM):
        return True
    pairs = [edit.pair for edit in edits if edit.kind in kinds]
    frames = {
        tuple(part.slot or part.text for part in prompt.parts_up_to(site.position))
        for pair in pairs
        for prompt in pair
    }
    return len(frames) == 1 and all(
        term.bindings(one, site.position) != term.bindings(other, site.position)
        for one, other in pairs
    )


def _first_of_each_kind(patches: Patches, rows: Ints, count: int) -> Ints:
    seen: Counter[str] = Counter()
    kept = []
    for row in rows:
        seen[patches.edits[row].kind] += 1
        if seen[patches.edits[row].kind] <= count:
            kept.append(row)
    return np.array(kept, int)
