"""What else a formula could have been: factors that would do as well, and ones it does not need."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from pydantic import BaseModel

from ..features.catalogue import feature_named
from ..schemes.formula import Factor, Formula
from .judge import FINALISTS, OutOfTrialsError
from .rare import RareInputs
from .search import FormulaSearch, Step

_FAMILIAR = ("position", "length", "previous_word")  # What a reader would ask about first.
_NAMED = 2  # At most so many alternatives are named for a factor. Each costs trials.


class Rivals(BaseModel):
    """The other features that were tried. Figures are of validation data, before any merge."""

    tried: int
    alternatives: dict[str, list[str]]  # For a factor, those that do about as well in its place.
    unneeded: dict[str, float]  # Further factors that do not clearly help, with each one's gain.
    best_addition: str | None  # The feature that the search added next, if it went further.
    by_output: dict[str, float]  # A further factor that would gain, but needs the output.
    at_limit: bool
    passed_over: list[str]  # Features with too many values to fit, or beyond MAX_FEATURES.
    decoded: int | None = None  # If a step had more candidates, only so many were decoded.
    screened: int | None = None  # With no trials, a sketch of the states chose so many to fit.
    by_fit_alone: bool = False  # There were no trials, or too few that the true states pass.
    ran_out: bool = False  # The trials ran out, so some factor, merge or rival was not rated.

    def only_limits(self) -> Rivals:
        """Keep only the limits of the search, which hold of any formula that came from it."""
        empty: dict[str, object] = {"alternatives": {}, "unneeded": {}, "by_output": {}}
        return self.model_copy(update=empty | {"best_addition": None})


def rivals_of(
    search: FormulaSearch, rare: RareInputs, steps: Sequence[Step], size: int, *, at_limit: bool
) -> Rivals:
    """Compare the formula of `size` factors with its longer forms, and with other factors."""
    judge = search.judge
    formula = steps[size].formula
    following = steps[size + 1] if size + 1 < len(steps) else None
    loss = judge.loss(formula)
    informative = {name for group in search.distinct(formula) for name in group}
    longer = {name: formula.times(name) for name in _FAMILIAR if name in informative}
    if following:
        longer[following.formula.features[-1]] = following.formula
    unneeded = {}
    for name, other in longer.items():
        with suppress(OutOfTrialsError):
            if search.has_room(other) and not loss.clearly_exceeds(judge.loss(other)):
                unneeded[name] = judge.gain(other, formula)
    alternatives = _alternatives(search, rare, steps, formula)
    stand_ins = {name for names in alternatives.values() for name in names}
    by_output = {}
    if following and following.by_output and loss.clearly_exceeds(judge.loss(following.by_output)):
        by_output[following.by_output.features[-1]] = judge.gain(following.by_output, formula)
    return Rivals(
        tried=len(set(search.features) - search.untried),
        alternatives=alternatives,
        unneeded={name: gain for name, gain in unneeded.items() if name not in stand_ins},
        best_addition=following.formula.features[-1] if following else None,
        by_output=by_output,
        at_limit=at_limit,
        passed_over=sorted(search.too_large | search.untried, key=search.features.index),
        decoded=judge.entrants if search.hit_decoding_limit else None,
        screened=None if judge.trials or judge.is_narrow else FINALISTS,
        by_fit_alone=not judge.trials,
        ran_out=judge.ran_out,
    )


def _alternatives(
    search: FormulaSearch, rare: RareInputs, steps: Sequence[Step], formula: Formula
) -> dict[str, list[str]]:
    """Find, for each factor, the features that do about as well in its place."""
    alternatives: dict[str, list[str]] = {}
    runners_up = {step.formula.features[-1]: step.rivals for step in steps[1:]}
    for number, name in enumerate(formula.features):
        options = [*search.same_as(formula, number)[: _NAMED + 1], *runners_up.get(name, [])]
        for option in dict.fromkeys(options):
            instead = formula.with_factor(number, Factor(option))
            with suppress(OutOfTrialsError):
                if (
                    len(alternatives.get(name, ())) < _NAMED
                    and option not in formula.features
                    # One slot feature in place of another is too alike to be worth reporting.
                    and not feature_named(name).kind == feature_named(option).kind == "slot"
                    and search.has_room(instead)
                    and not search.judge.loss(instead).clearly_exceeds(search.judge.loss(formula))
                    and rare.are_unharmed(formula, instead, name)
                ):
                    alternatives.setdefault(name, []).append(option)
    return alternatives
