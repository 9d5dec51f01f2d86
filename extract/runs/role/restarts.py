"""Train ROLE a few times, and keep one on validation data."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import NamedTuple

from pydantic import BaseModel

from ...data.corpus import Assignment
from ...data.splits import Splits
from ...support.progress import Progress
from ...support.threads import with_one_blas_thread
from ..fit.approximator import Approximator
from ..fit.bag import BagOfWords
from ..schemes.language import Rule
from ..schemes.verify import coverage
from .induction.induce import search_rules
from .induction.shortest import RuleOptions
from .recipes import RECIPES, RoleRecipe, for_large_vocabulary

DESCRIBABLE = 0.999  # Exact match on validation data, from a quick induction within the limit.
_SAME_FIT = 0.005  # Among restarts so close to the best R², the shortest rules win.
_QUICK_EFFORT = 0.05
_MOST = 6  # Restarts, while none is describable.


class RoleOptions(NamedTuple):
    """None leaves a number to the recipe."""

    rules: RuleOptions
    recipe: str = "classes"
    restarts: int | None = None
    steps: int | None = None
    device: str = "cpu"


class Restart(BaseModel):
    """One training of ROLE, with a quick induction. Its figures are on validation data."""

    regularisation: float
    roles: int
    rules: int
    exact_match: float
    r2: float
    chosen: bool = False
    features: list[str] = []  # Of the formula, if the assigner was told them.
    substitution: float | None = None  # Of the rules, where that had a part in the choice.


class Trained(NamedTuple):
    weights: bytes
    restarts: list[Restart]
    snapped: Splits[Assignment]
    rules: tuple[Rule, ...]  # From the quick induction.

    @property
    def kept(self) -> Restart:
        return max(self.restarts, key=lambda restart: restart.chosen)


def best_of_restarts(
    options: RoleOptions,
    bag: BagOfWords | None,
    start: Callable[[int, RoleRecipe], Future[Trained]],
) -> Trained:
    """Prefer roles that short rules describe; among those, the rules that fit the encodings best.

    There is a `bag` if the vocabulary is large. `start` begins the restart of some number.
    """
    recipe = for_large_vocabulary(RECIPES[options.recipe]) if bag else RECIPES[options.recipe]
    recipe = replace(recipe, steps=options.steps or recipe.steps)
    wanted = options.restarts or recipe.restarts
    most = options.restarts or (_MOST if recipe.adapts else wanted)
    started = list[Future[Trained]]()
    while len(started) < most:
        started.append(start(len(started), recipe))
        if recipe.adapts:  # Weaker regularisation gives richer roles, and stronger simpler ones.
            succeeded = started[-1].result().restarts[0].exact_match >= DESCRIBABLE
            most, factor = (wanted, 0.5) if succeeded else (most, 2.0)
            recipe = replace(recipe, regularisation=recipe.regularisation * factor)
    restarts = [future.result().restarts[0] for future in started]
    bar = min(DESCRIBABLE, max(r.exact_match for r in restarts)) if recipe.adapts else 0.0
    eligible = [found for found in restarts if found.exact_match >= bar]
    best_fit = max(found.r2 for found in eligible)
    chosen = min((r for r in eligible if r.r2 >= best_fit - _SAME_FIT), key=lambda r: r.rules)
    chosen.chosen = True
    return started[restarts.index(chosen)].result()._replace(restarts=restarts)


@with_one_blas_thread
def restart(
    approximator: Approximator,
    options: RoleOptions,
    progress: Progress,
    number: int,
    recipe: RoleRecipe,
) -> Trained:
    from .storage import role_bytes  # These need torch.
    from .training import CHECKS, train_role

    data = approximator.data
    train, validation, seed = data.splits.train, data.splits.validation, data.seed * 1000 + number
    progress.begin(f"Training ROLE, restart {number + 1}", CHECKS if recipe.steps else None)
    model = train_role(
        train,
        validation,
        data.content_classes,
        recipe,
        seed=seed,
        device=options.device,
        bag=approximator.bag,
        on_check=progress.advance,
    )
    roles = data.splits.map(model.assign)
    quick = replace(options.rules, error_budget=None, seed=seed, effort=_QUICK_EFFORT, polish=False)
    quick = replace(quick, features=recipe.features)
    rules = search_rules(train, roles.train, data.content_classes, quick)
    figures = Restart(
        regularisation=recipe.regularisation,
        roles=roles.train.roles_used,
        rules=len(rules),
        exact_match=coverage(rules, validation, roles.validation).exact_match,
        r2=approximator.fit(rules).r_squared(validation),
        features=list(recipe.features),
    )
    return Trained(role_bytes(model), [figures], roles.map(Assignment.as_read), rules.rules)
