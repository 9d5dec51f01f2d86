"""What else a formula could have been: factors that would do as well, and ones it does not need."""

from __future__ import annotations

from collections.abc import Sequence

from pydantic import BaseModel

from ..features.catalogue import feature_named
from ..schemes.formulas.formula import Factor
from .search import Extension, FormulaSearch

_FAMILIAR = ("position", "length", "previous_word")  # What a reader would ask about first.
_TRIED = 3
_NAMED = 2


class Rivals(BaseModel):
    """By their features' names. All figures are of validation data, before any merge."""

    tried: int
    alternatives: dict[str, list[str]]  # For a factor, those that do about as well in its place.
    unneeded: dict[str, float]  # What each adds to the rating.
    best_addition: str | None  # One of those. None if the search stopped at its limit.
    by_output: dict[str, float]  # A further factor that would gain, but needs the output.
    at_limit: bool
    passed_over: list[str]  # Those with too many values to fit, or past the number that is tried.
    decoded: int | None = None  # Within a budget, each step decoded so many of those tried.
    screened: int | None = None  # With wide encodings, each step fitted so many of each form.
    ran_out: bool = False  # Of rows, so that some factor, merge or rival was not rated.


def rivals_of(
    search: FormulaSearch, steps: Sequence[Extension], size: int, at_limit: bool
) -> Rivals:
    """Of the formula with `size` factors."""
    judge, formula = search.judge, steps[size].formula
    own = judge.rate(formula)
    runners_up = {step.formula.features[-1]: step.rivals for step in steps[1:]}
    alternatives = {}
    for number, name in enumerate(formula.features):
        same = search.same_as(formula, number)
        found: list[str] = []
        for other in dict.fromkeys([*same[: _NAMED + 1], *runners_up.get(name, [])[:_TRIED]]):
            # Slots at other levels, or with other words spelled out, are no news.
            if other in formula.features or {feature_named(n).kind for n in (name, other)} == {
                "slot"
            }:
                continue
            instead = formula.with_factor(number, Factor(other))
            with search.while_rows_last():
                if (
                    len(found) < _NAMED
                    and judge.has_room(instead.assign(judge.sample))
                    and judge.rate(instead).value >= own.value - own.slack
                    and judge.holds_on_rare(formula, instead, name)
                ):
                    found.append(other)
        if found:
            alternatives[name] = found
    telling = {name for same in search.distinct(formula) for name in same}
    longer = {name: formula.times(name) for name in _FAMILIAR if name in telling}
    longer = {name: f for name, f in longer.items() if judge.has_room(f.assign(judge.sample))}
    following = [step.formula for step in steps[size + 1 :][:1]]
    longer.update({f.features[-1]: f for f in following})
    gains = {}
    for name, other_formula in longer.items():
        with search.while_rows_last():
            gains[name] = judge.rate(other_formula).value - own.value
    passed = [step.by_output for step in steps[size + 1 :][:1] if step.by_output]
    by_output = {f.features[-1]: judge.rate(f).value - own.value for f in passed}
    return Rivals(
        by_output={name: gain for name, gain in by_output.items() if gain > own.slack},
        tried=len(set(search.features) - search.untried),
        alternatives=alternatives,
        unneeded={name: gain for name, gain in gains.items() if gain <= own.slack},
        best_addition=following[0].features[-1] if following else None,
        at_limit=at_limit,
        decoded=judge.decoded,
        screened=judge.screened,
        ran_out=search.ran_out,
        passed_over=sorted(search.too_large | search.untried, key=search.features.index),
    )
