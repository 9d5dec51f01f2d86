"""Draw interchange interventions, and make them in the real model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from random import Random
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...support.arrays import Floats
from ..fitting.fit import SiteFit
from ..prompts.edits import Edit
from ..prompts.prompt import Prompt
from ..results import MapResult
from ..roles.terms import Term
from ..sites import Site

if TYPE_CHECKING:
    from ..patching.language_model import PromptedModel

ONE_SITE = "one site"
SEVERAL_SITES = "several sites"
ONE_TERM = "one term"
ANY_SITE = "any site"  # The other sorts are at used sites.
REAL_TURNS = (ANY_SITE, ONE_SITE, SEVERAL_SITES, SEVERAL_SITES)
_TRIES = 10


class Interchange(NamedTuple):
    """A prompt, in which some sites of one layer get their states from other prompts.

    With a `term`, they get only that term's vectors.
    """

    prompt: Prompt
    sources: Mapping[Site, Prompt] = {}
    term: Term | None = None

    @property
    def layer(self) -> int:
        return next((site.layer for site in self.sources), -1)

    @property
    def sort(self) -> str:
        if self.term:
            return ONE_TERM
        return ONE_SITE if len(self.sources) == 1 else SEVERAL_SITES


class Made(NamedTuple):
    """Some interchanges, with the model's logits [interchanges, answers] without and with them."""

    interchanges: Sequence[Interchange]
    before: Floats
    real: Floats


def _plain(term: Term) -> Term:
    """Drop the knots, since a curve keeps each seen number's own vector."""
    return replace(term, knots=0)


def draw_interchanges(
    result: MapResult,
    model: PromptedModel,
    edits: Sequence[Edit],
    turns: Sequence[str],
    seed: object,
) -> list[Interchange]:
    """At each layer, draw an interchange of each sort in `turns`, among the prompts of some edits.

    A source is the prompt's own edit or any other prompt, equally often. For a term, it is one in
    which the term differs.
    """
    random = Random(str(seed))
    prompts = [prompt for edit in edits for prompt in edit.pair]
    drawn = []
    for joint, sort in product(result.located, turns):
        prompt, edited = random.sample(random.choice(edits).pair, 2)
        positions = result.survey.positions if sort == ANY_SITE else joint.positions
        size = random.randint(2, len(positions)) if sort == SEVERAL_SITES and positions[1:] else 1
        sites = [Site(joint.layer, position) for position in random.sample(positions, size)]
        sources = {site: random.choice([edited, random.choice(prompts)]) for site in sites}
        term = None
        if sort == ONE_TERM and (holders := _holders(result, joint.layer)):
            term = random.choice(list(holders))
            position = holders[term][0].position
            for _ in range(_TRIES):
                prompt, edited = random.sample(random.choice(edits).pair, 2)
                other = random.choice([edited, random.choice(prompts)])
                if term.bindings(prompt, position) != term.bindings(other, position):
                    break
            sources = dict.fromkeys(holders[term], other)
        shared = {
            site: other
            for site, other in sources.items()
            if site.position in model.spans(prompt).keys() & model.spans(other).keys()
        }
        if shared:
            drawn.append(Interchange(prompt, shared, term))
    return drawn


def _holders(result: MapResult, layer: int) -> dict[Term, list[Site]]:
    """Find the sites of a layer that hold each term. Prefer the terms that share a site.

    Setting one that is a site's whole formula shows no more than a real patch does.
    """
    holders: dict[Term, list[Site]] = {}
    sharing = []
    for site in (site for site in result.sites if site.site.layer == layer):
        for term in map(_plain, site.terms):
            holders.setdefault(term, []).append(site.site)
            if len(site.terms) > 1:
                sharing.append(term)
    return {term: holders[term] for term in sharing} or holders


def make(
    model: PromptedModel, interchanges: Sequence[Interchange], fits: Mapping[Site, SiteFit]
) -> Made:
    """Run the model. `fits` has the formula of each site at which a term is set."""

    def changes(each: Interchange) -> dict[Site, Floats]:
        added = {}
        for site, other in each.sources.items():
            number = [_plain(part.term) for part in fits[site].parts].index(each.term or Term(()))
            [added[site]] = fits[site].only(number).change([(each.prompt, other)])
        return added

    real: dict[int, Floats] = {}
    # Rows of one layer go together, so that they all skip the blocks below it.
    for layer in {each.layer for each in interchanges if each.sources}:
        rows = {n: each for n, each in enumerate(interchanges) if each.layer == layer}
        if whole := [n for n in rows if not rows[n].term]:
            logits = model.interchanged([(rows[n].prompt, rows[n].sources) for n in whole])
            real.update(zip(whole, logits, strict=True))
        if terms := [n for n in rows if rows[n].term]:
            logits = model.added([(rows[n].prompt, changes(rows[n])) for n in terms])
            real.update(zip(terms, logits, strict=True))
    # These come last, or the prompts with no patch would push the others out of the model's cache.
    prompts = list(dict.fromkeys(each.prompt for each in interchanges))
    unpatched = dict(zip(prompts, model.logits(prompts), strict=True))
    before = np.array([unpatched[each.prompt] for each in interchanges])
    return Made(interchanges, before, np.array([real.get(n, row) for n, row in enumerate(before)]))
