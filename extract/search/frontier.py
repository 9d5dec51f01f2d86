"""The best formula found of each size, ready to be read, and the size to recommend."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from ..features.catalogue import feature_named
from ..fit.approximator import Approximator
from ..schemes.formulas.formula import Factor, Formula
from ..schemes.formulas.naming import with_names
from ..schemes.rule_list import RuleList
from ..schemes.scheme import RoleScheme
from ..support.progress import Progress
from .exceptions import with_exceptions
from .judge import EXACT_R2, Judge
from .merging import simplified
from .rivals import Rivals, rivals_of
from .search import MAX_FACTORS, FormulaSearch

_MERGED = 4  # Merging is slow, so only smaller rows than this and the recommended one get it.


class Frontier(NamedTuple):
    """`rows` are in the order of their sizes. `on_content` has the features that read content."""

    rows: list[RuleList]
    choice: RuleList
    rivals: Rivals | None
    on_content: set[str]


def search_formulas(
    judge: Judge,
    approximator: Approximator,
    limit: int,
    one_word_per_role: bool,
    stands: Callable[[RoleScheme], bool],
    progress: Progress,
) -> Frontier:
    """`limit` is on factors and exceptions together. It recommends only a scheme that `stands`."""
    task = approximator.data.task
    search = FormulaSearch(judge, task, approximator.data.hidden)
    steps = search.steps(limit, progress)
    size = _smallest_good([step.formula for step in steps], judge)
    while size and not one_word_per_role and not stands(steps[size].formula):
        steps, size = steps[:size], size - 1
    progress.begin("Merging values")
    with search.while_rows_last():
        steps[size] = steps[size]._replace(formula=_with_fewest_roles(steps[size].formula, search))
    # Where nothing beats a bag of words, that is the only row.
    kept = steps[1:] if size else steps[:1]
    formulas = []
    for step in kept:
        count = len(step.formula.factors)
        is_merged = count == size or (
            count < min(size, _MERGED) and not (judge.decoded or judge.screened)
        )
        formula = simplified(step.formula, search) if is_merged else step.formula
        formulas.append(with_names(formula, judge.sample))
    if one_word_per_role:
        rows = _separated(formulas, search, approximator, limit)
        return Frontier(rows, rows[_smallest_good(rows, judge)], None, search.on_content)
    rows = [RuleList.of(formula, task) for formula in formulas]
    choice = rows[max(0, size - 1)]
    at_limit = size == min(limit, MAX_FACTORS)
    own = judge.rate(formulas[max(0, size - 1)])
    if (
        size
        and not judge.decoded
        and not task.hosting
        and own.value < judge.ceiling - 2 * own.slack
        and own.r2 < EXACT_R2
    ):
        progress.begin("Looking for exceptions")
        options = with_exceptions(formulas[size - 1], approximator, limit - size)
        count = _smallest_good([formulas[size - 1], *options], judge)
        if count and stands(options[count - 1]):
            rows, choice = rows[:size] + options, options[count - 1]
    return Frontier(rows, choice, rivals_of(search, steps, size, at_limit), search.on_content)


def _smallest_good(schemes: Sequence[RoleScheme], judge: Judge) -> int:
    """The place of the first that is not clearly worse than the best."""
    ratings = [judge.rate(scheme) for scheme in schemes]
    best = max(ratings, key=lambda rating: rating.value)
    return next(n for n, rating in enumerate(ratings) if rating.value >= best.value - best.slack)


def _with_fewest_roles(formula: Formula, search: FormulaSearch) -> Formula:
    """Given its other factors, several features may say the same, yet one merge better."""
    judge = search.judge

    @cache
    def roles(option: Formula) -> int:
        return simplified(option, search).assign(judge.sample).roles_used

    for number in reversed(range(len(formula.factors)) if len(formula.factors) < _MERGED else ()):
        name = formula.features[number]
        same = search.same_as(formula, number)
        is_number = [n for n in same if feature_named(n).kind == "number"]
        others = [
            n
            for n in is_number
            if n != name and feature_named(n).reads_output <= feature_named(name).reads_output
        ]
        if options := [formula.with_factor(number, Factor(other)) for other in others[:2]]:
            formula = min([formula, *options], key=roles)
    return formula


def _separated(
    formulas: Sequence[Formula], search: FormulaSearch, approximator: Approximator, limit: int
) -> list[RuleList]:
    """Where two words of an input share a role, one more factor parts them. Position always can."""
    sample, train, judge = search.sample, approximator.data.splits.train, search.judge
    by_size: dict[int, Formula] = {}
    for formula in (Formula(), *formulas):
        longer = (formula.times(name) for name in search.features if name not in formula.features)
        options = (f for f in (formula, *longer) if f.factors and not f.assign(sample).sharing())
        fitting = (
            f for f in options if f.features == ["position"] or judge.has_room(f.assign(sample))
        )
        found = next((f for f in fitting if not f.assign(train).sharing()), None)
        if found is not None and (size := len(found.factors)) <= limit:
            rivals = (by_size.get(size, found), found)
            by_size[size] = max(rivals, key=lambda f: judge.rate(f).value)
    # Inputs of one word offer no position, and need none.
    found_rows = [by_size[size] for size in sorted(by_size)] or [Formula()]
    return [RuleList.of(formula, approximator.data.task) for formula in found_rows]
