"""Fit a user's own formula at a site, and score it beside the map's on the same test edits."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..stats.intervals import ratio
from ..support.errors import RoleRulesError
from .claims.words import NO_TEST_EDITS
from .fitting.curves import on_unseen_numbers
from .fitting.fit import SiteFit
from .fitting.rating import Target
from .fitting.setting_up import AtPosition, search_at
from .formats.hypothesis import Hypothesis, Scored
from .patching.language_model import PromptedModel
from .patching.patches import Outcome, Patches, divergence
from .prompts.edits import Drawn
from .prompts.families import Fitted
from .results import MapResult
from .roles.english import in_words
from .roles.parsing import FormulaReader
from .roles.terms import Term, formula_text, size_of
from .sites import Site
from .variables import Groups


def fit_hypothesis(
    text: str,
    site: Site,
    own: SiteFit | None,
    result: MapResult,
    model: PromptedModel,
    trials: tuple[Drawn, Fitted],
) -> Hypothesis:
    """Fit a formula as the map would. `own` is the map's fit at that site, if it has one."""
    drawn, fitted = trials
    settings = result.settings
    untestable = RoleRulesError(
        f"too few of the map's edits do anything at {site} to test a formula"
    )
    validation = Patches(model, drawn.validation, [site], settings)
    at = search_at(site.position, fitted, validation, result.survey, settings)
    if at is None:
        raise untestable
    real = validation.patched(site, at.edits, validation.real_changes(site, at.edits))
    if not divergence(validation.before[at.edits], real).any():
        raise untestable
    prompts = at.rater.fitter.prompts
    states = dict(model.record(prompts, [site]))
    target = at.rater.target(
        np.concatenate([states[n] for n in range(len(prompts))]),
        validation.slopes(site, at.edits, real),
    )
    mapped = [*(part.term for part in own.parts)] if own else []
    mapped += [term for each in result.sites for term in each.terms]
    slots = list(dict.fromkeys(s for prompt in prompts for s in prompt.scene(site.position).texts))
    terms = FormulaReader(at.proposals, slots, partial(_groups, at, target, mapped)).read(text)
    fit = at.rater.fitted(terms, target)

    fresh = [edit for edit in drawn.test if fitted.tests(edit)]
    if not fresh:
        raise RoleRulesError(f"no formula can be tested. {NO_TEST_EDITS}")
    test = Patches(model, fresh, [site], settings)
    rows = test.reaching(site.position)
    if len(rows) < 2:
        raise untestable
    outcome = test.outcome(site, rows, fit.change(test.pairs(rows)))
    if outcome.recovered is None:
        raise untestable

    def outcome_of(other: SiteFit) -> Outcome:
        return test.outcome(site, rows, other.change(test.pairs(rows)), outcome.real)

    def scored(each: SiteFit, its: Outcome) -> Scored:
        held = [part.term for part in each.parts]
        assert its.recovered
        return Scored(
            formula=formula_text(held),
            english=in_words(held, site.position),
            size=size_of(held),
            recovered=its.recovered.value,
            low=its.recovered.low,
            high=its.recovered.high,
            recovered_by_kind=its.by_kind(test.kinds[rows], settings.mattering),
        )

    rival = outcome_of(own) if own else None
    curved = on_unseen_numbers(fit, settings.folds)
    return Hypothesis(
        **dict(scored(fit, outcome)),
        site=str(site),
        test_edits=len(rows),
        on_unseen_numbers=outcome_of(curved).recovered if curved else None,
        own=scored(own, rival) if own and rival else None,
        difference=ratio(rival.missed - outcome.missed, outcome.wanted) if rival else None,
    )


def _groups(
    at: AtPosition, target: Target, mapped: Sequence[Term], slots: tuple[str, ...]
) -> Groups:
    """Take the groups that the map has for some slots, or else find them or use the labels."""
    known = (groups for term in mapped for of, groups in term.all_groups if set(of) == set(slots))
    return next(known, ()) or next(at.search.candidate_groups((Term(slots),), 0, target), ())
