"""Train ROLE a few times, and keep one on validation data."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from pydantic import BaseModel

from ....data.corpus import Assignment
from ....data.splits import Splits
from ....fit.approximator import Approximator
from ....role.induction.induce import search_rules
from ....role.recipes import RECIPES, RoleRecipe, for_large_vocabulary
from ....schemes.verify import coverage
from ....support.progress import Progress
from ...settings import Settings

DESCRIBABLE = 0.999  # Exact match on validation data, from a quick induction within the limit.
_SAME_FIT = 0.005  # Among restarts so close to the best R², the shortest rules win.
_QUICK = 0.05
_MOST = 6


class Restart(BaseModel):
    """One training of ROLE, with a quick induction. Its figures are on validation data."""

    regularisation: float
    roles: int
    rules: int
    exact_match: float
    r2: float
    chosen: bool = False


class Trained(NamedTuple):
    weights: bytes
    restarts: list[Restart]
    snapped: Splits[Assignment]


class Plan(NamedTuple):
    """All that decides a restart's result."""

    number: int
    recipe: RoleRecipe

    def followed(self, *, succeeded: bool) -> Plan:
        """Weaker regularisation gives richer roles, and stronger gives simpler ones."""
        factor = (0.5 if succeeded else 2.0) if self.recipe.adapts else 1.0
        weight = self.recipe.regularisation * factor
        return Plan(self.number + 1, replace(self.recipe, regularisation=weight))


def best_of_restarts(
    approximator: Approximator, settings: Settings, train: Callable[..., Trained]
) -> Trained:
    """Prefer roles that short rules describe; among those, the rules that fit the encodings best.

    Without a success, up to six are tried. `train` gets a plan to carry out, and then
    those that would follow if each went as the last did.
    """
    recipe = RECIPES[settings.recipe]
    recipe = for_large_vocabulary(recipe) if approximator.bag else recipe
    recipe = replace(recipe, steps=settings.role_steps or recipe.steps)
    wanted = settings.restarts or recipe.restarts
    most = _MOST if recipe.adapts and not settings.restarts else wanted
    plans, succeeded, done = [Plan(0, recipe)], True, list[Trained]()
    while plans[0].number < most:
        while plans[-1].number + 1 < (wanted if succeeded else most):
            plans.append(plans[-1].followed(succeeded=succeeded))
        done.append(train(*plans))
        if succeeded := done[-1].restarts[0].exact_match >= DESCRIBABLE:
            most = wanted
        plans = [plans[0].followed(succeeded=succeeded)]
    restarts = [trained.restarts[0] for trained in done]
    bar = min(DESCRIBABLE, max(r.exact_match for r in restarts)) if recipe.adapts else 0.0
    eligible = [found for found in restarts if found.exact_match >= bar]
    best_fit = max(found.r2 for found in eligible)
    chosen = min((r for r in eligible if r.r2 >= best_fit - _SAME_FIT), key=lambda r: r.rules)
    chosen.chosen = True
    return done[restarts.index(chosen)]._replace(restarts=restarts)


def restart(
    approximator: Approximator, settings: Settings, plan: Plan, progress: Progress
) -> Trained:
    from ....role.storage import role_bytes
    from ....role.training import CHECKS, train_role

    data, (number, recipe) = approximator.data, plan
    train, validation, seed = data.splits.train, data.splits.validation, data.seed * 1000 + number
    progress.begin(f"Training ROLE, restart {number + 1}", CHECKS if recipe.steps else None)
    model = train_role(
        train,
        validation,
        data.hidden,
        recipe,
        seed=seed,
        device=settings.device,
        bag=approximator.bag,
        on_check=progress.advance,
    )
    roles = data.splits.map(model.assign)
    rules = search_rules(
        train,
        roles.train,
        data.task,
        data.hidden,
        max_rules=settings.max_rules,
        seed=seed,
        effort=_QUICK,
        polish=False,
        style=settings.style,
    )
    figures = Restart(
        regularisation=recipe.regularisation,
        roles=roles.train.roles_used,
        rules=len(rules),
        exact_match=coverage(rules, validation, roles.validation).exact_match,
        r2=approximator.fit(rules).r_squared(validation),
    )
    return Trained(role_bytes(model), [figures], roles.map(Assignment.as_read))
