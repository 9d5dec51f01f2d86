"""The best formula found of each size, ready to be read, and the size to recommend."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from ...stats.halving import simplest_good
from ...support.progress import Progress
from ..causal.evidence import Evidence
from ..causal.study import Study
from ..features.catalogue import feature_named
from ..schemes.formula import Factor, Formula
from ..schemes.naming import with_names
from .judge import Judge, OutOfTrialsError
from .merging import simplified
from .rare import RareInputs
from .rivals import Rivals, rivals_of
from .search import MAX_FACTORS, FormulaSearch

_GROWING = 0.75  # Of the search's trials. The rest are for merging, and for the choice's rivals.
_MERGED = 2  # Merging is slow, so of larger formulas than this, only the choice gets it.


class Frontier(NamedTuple):
    """`formulas` has each one's validation figures, in the order of their sizes.

    `plain` is the choice without its factors `on_content`, if its figures could be had.
    `set_aside` is the evidence against a larger formula that would have been chosen.
    """

    formulas: dict[Formula, dict[str, float]]
    choice: Formula
    plain: tuple[Formula, dict[str, float]] | None
    on_content: set[str]
    rivals: Rivals
    set_aside: Evidence | None


def search_formulas(
    study: Study, limit: int, one_word_per_role: bool, progress: Progress
) -> Frontier:
    """`limit` is on factors. It recommends no formula that validation inputs refute."""
    judge = Judge(study)
    search, rare = FormulaSearch(judge), RareInputs(judge)
    judge.limit = int(_GROWING * study.allowance.search)
    steps = search.steps(limit, progress)
    judge.limit = study.allowance.search
    size, set_aside = simplest_good([judge.loss(step.formula) for step in steps]), None
    while size and not one_word_per_role:
        evidence = study.weigh(steps[size].formula, "validation", steers=bool(judge.trials))
        if not evidence.is_refuted:
            break
        steps, size, set_aside = steps[:size], size - 1, set_aside or evidence
    progress.begin("Merging values")
    merged = cache(lambda formula: simplified(formula, judge, rare))
    formulas, at_limit = [step.formula for step in steps], size == min(limit, MAX_FACTORS)
    if one_word_per_role:
        formulas = _separated(formulas, search, limit)
        choice = formulas[simplest_good([*map(judge.loss, formulas)])]
        rivals = rivals_of(search, rare, steps[:1], 0, at_limit=at_limit).only_limits()
    else:
        reworded = _with_fewest_roles(formulas[size], search, merged)
        steps[size] = steps[size]._replace(formula=reworded)
        choice = formulas[size] = merged(reworded)
        rivals = rivals_of(search, rare, steps, size, at_limit=at_limit)
        for smaller in range(1, min(size, _MERGED + 1)):
            formulas[smaller] = merged(formulas[smaller])
        formulas = formulas[1:] if size else formulas[:1]  # A bag stands only if nothing beats it.
    named = {formula: with_names(formula, judge.sample) for formula in formulas}
    plain, figures = named[choice], None
    for name in search.on_content & set(choice.features):
        plain = plain.without(plain.features.index(name))
    with suppress(OutOfTrialsError):
        figures = plain, judge.rate(plain).criteria
    rated = {named[formula]: judge.rate(formula).criteria for formula in formulas}
    return Frontier(rated, named[choice], figures, search.on_content, rivals, set_aside)


def _with_fewest_roles(
    formula: Formula, search: FormulaSearch, merged: Callable[[Formula], Formula]
) -> Formula:
    """Given its other factors, several numbers may say the same, yet one merge better."""
    for number in reversed(range(len(formula.factors)) if len(formula.factors) <= _MERGED else ()):
        own = feature_named(formula.features[number])
        others = [
            formula.with_factor(number, Factor(other.name))
            for other in map(feature_named, search.same_as(formula, number))
            if other.kind == "number" and other.name != own.name
            if other.reads_output <= own.reads_output
        ]
        with suppress(OutOfTrialsError):
            options = [formula, *others[:2]]
            formula = min(options, key=lambda f: merged(f).assign(search.sample).roles_used)
    return formula


def _separated(formulas: Sequence[Formula], search: FormulaSearch, limit: int) -> list[Formula]:
    """Where two words of an input share a role, one more factor parts them. Position always can."""
    sample, judge = search.sample, search.judge
    train = judge.study.data.splits.train
    by_size: dict[int, Formula] = {}
    for formula in formulas:
        longer = (formula.times(name) for name in search.features if name not in formula.features)
        options = (f for f in (formula, *longer) if f.factors and not f.assign(sample).sharing())
        fitting = (f for f in options if f.features == ["position"] or search.has_room(f))
        found = next((f for f in fitting if not f.assign(train).sharing()), None)
        if found is not None and (size := len(found.factors)) <= limit:
            with suppress(OutOfTrialsError):
                rivals = (by_size.get(size, found), found)
                by_size[size] = min(rivals, key=lambda rival: judge.loss(rival).value)
    # Inputs of one word offer no position, and need none.
    return [by_size[size] for size in sorted(by_size)] or [Formula()]
