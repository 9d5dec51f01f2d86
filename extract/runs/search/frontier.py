"""The best formula found of each size, ready to be read, and the size to recommend."""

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

_GROWING = 0.75  # The share of trials for adding factors. The rest are for merging and rivals.
_MERGED = 2  # Merging is slow, so a formula with more factors is merged only if it is chosen.


class Frontier(NamedTuple):
    """What the search found. Each dict of numbers holds a formula's validation figures."""

    formulas: dict[Formula, dict[str, float]]  # The best of each size, the smallest first.
    choice: Formula
    plain: tuple[Formula, dict[str, float]] | None  # The choice less its factors on content.
    on_content: set[str]  # The features that read content words.
    rivals: Rivals
    set_aside: Evidence | None  # What refuted a larger formula that would have been chosen.


def search_formulas(
    study: Study, limit: int, one_word_per_role: bool, progress: Progress
) -> Frontier:
    """Find formulas of up to `limit` factors, and choose the simplest good one not refuted."""
    judge = Judge(study)
    search = FormulaSearch(judge)
    rare = RareInputs(judge)
    judge.limit = int(_GROWING * study.allowance.search)
    steps = search.steps(limit, progress)
    judge.limit = study.allowance.search
    size = simplest_good([judge.loss(step.formula) for step in steps])
    set_aside = None
    while size > 0 and not one_word_per_role:
        evidence = study.weigh(steps[size].formula, "validation", helps_decoder=bool(judge.trials))
        if not evidence.is_refuted:
            break
        set_aside = set_aside or evidence
        steps = steps[:size]
        size -= 1
    progress.begin("Merging values")
    merged = cache(lambda formula: simplified(formula, judge, rare))
    formulas = [step.formula for step in steps]
    at_limit = size == min(limit, MAX_FACTORS)
    if one_word_per_role:
        formulas = _separated(formulas, search, limit)
        choice = formulas[simplest_good([judge.loss(formula) for formula in formulas])]
        rivals = rivals_of(search, rare, steps[:1], 0, at_limit=at_limit).only_limits()
    else:
        reworded = _with_fewest_roles(formulas[size], search, merged)
        steps[size] = steps[size]._replace(formula=reworded)
        choice = formulas[size] = merged(reworded)
        rivals = rivals_of(search, rare, steps, size, at_limit=at_limit)
        for smaller in range(1, min(size, _MERGED + 1)):
            formulas[smaller] = merged(formulas[smaller])
        # The first is the bag of words, which is listed only if nothing beats it.
        formulas = formulas[1:] if size > 0 else formulas[:1]
    named = {formula: with_names(formula, study.sample) for formula in formulas}
    structural = named[choice]
    for name in search.on_content & set(choice.features):
        structural = structural.without(structural.features.index(name))
    plain = None
    with suppress(OutOfTrialsError):
        plain = (structural, judge.rate(structural).criteria)
    rated = {named[formula]: judge.rate(formula).criteria for formula in formulas}
    return Frontier(rated, named[choice], plain, search.on_content, rivals, set_aside)


def _with_fewest_roles(
    formula: Formula, search: FormulaSearch, merged: Callable[[Formula], Formula]
) -> Formula:
    """Swap each factor for a numeric feature that says the same, if it merges to fewer roles."""
    if len(formula.factors) > _MERGED:
        return formula
    for number in reversed(range(len(formula.factors))):
        current = feature_named(formula.features[number])
        options = [formula]
        for other in map(feature_named, search.same_as(formula, number)):
            adds_output = other.reads_output and not current.reads_output
            if other.kind == "number" and other.name != current.name and not adds_output:
                options.append(formula.with_factor(number, Factor(other.name)))
        with suppress(OutOfTrialsError):
            formula = min(options[:3], key=lambda f: merged(f).assign(search.sample).roles_used)
    return formula


def _separated(formulas: Sequence[Formula], search: FormulaSearch, limit: int) -> list[Formula]:
    """Add a factor to each formula where two words share a role, and keep the best of each size."""
    train = search.judge.study.data.splits.train
    by_size: dict[int, Formula] = {}

    def separates(formula: Formula) -> bool:
        if not formula.factors or formula.assign(search.sample).sharing():
            return False
        has_room = formula.features == ["position"] or search.has_room(formula)
        return has_room and not formula.assign(train).sharing()

    for formula in formulas:
        longer = (formula.times(name) for name in search.features if name not in formula.features)
        first = next(filter(separates, [formula, *longer]), None)
        if first is not None and len(first.factors) <= limit:
            size = len(first.factors)
            with suppress(OutOfTrialsError):
                rivals = (by_size.get(size, first), first)
                by_size[size] = min(rivals, key=lambda rival: search.judge.loss(rival).value)
    # Position always separates words. Inputs of one word offer no position, and need none.
    return [by_size[size] for size in sorted(by_size)] or [Formula()]
