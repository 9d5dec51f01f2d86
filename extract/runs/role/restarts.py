"""Train ROLE a few times, and keep one on validation data."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import NamedTuple

from pydantic import BaseModel

from ...data.corpus import Assignment
from ...data.splits import Splits
from ...support.progress import Progress
from ...support.threads import at_full_speed
from ..fit.bag import BagOfWords
from ..fit.scheme_fitter import SchemeFitter
from ..schemes.language import Rule
from ..schemes.verify import coverage
from ..settings import Settings
from .induction.induce import search_rules
from .induction.shortest import RuleOptions
from .recipes import RECIPES, RoleRecipe, for_large_vocabulary

DESCRIBABLE = 0.999  # Roles are describable if quick rules reach this validation exact match.
_SAME_FIT = 0.005  # Among restarts within this of the best R², the shortest rule list wins.
_QUICK_EFFORT = 0.05  # Enough to rank the restarts. The chosen one gets a longer search later.
_MOST_RESTARTS = 6  # An adapting recipe goes on up to this many, until one is describable.


class Restart(BaseModel):
    """One training of ROLE, with a quick induction. Its figures are on validation data."""

    regularisation: float
    roles: int
    rules: int
    exact_match: float
    r2: float
    chosen: bool = False
    features: list[str] = []  # The formula's features, if the assigner was given them.
    substitution: float | None = None  # The rules' score, if guided restarts were considered.


class Trained(NamedTuple):
    """The chosen ROLE, with the figures of all the restarts that it was chosen from."""

    weights: bytes
    restarts: list[Restart]
    snapped: Splits[Assignment]
    rules: tuple[Rule, ...]  # From the quick induction.

    @property
    def kept(self) -> Restart:
        """The figures of the chosen restart, or of the first while none is chosen."""
        return next((restart for restart in self.restarts if restart.chosen), self.restarts[0])


def rule_options(settings: Settings, features: Sequence[str]) -> RuleOptions:
    """Return the options for ROLE's rules, whose tests may also use these `features`."""
    limits = settings.max_rules, settings.error_budget
    return RuleOptions(*limits, settings.style, settings.seed, features=tuple(features))


def best_of_restarts(
    settings: Settings,
    bag: BagOfWords | None,
    start: Callable[[int, RoleRecipe], Future[Trained]],
) -> Trained:
    """Run the restarts and return the best. `start(number, recipe)` begins one.

    There is a `bag` if the vocabulary is large.
    """
    recipe = for_large_vocabulary(RECIPES[settings.recipe]) if bag else RECIPES[settings.recipe]
    recipe = replace(recipe, steps=settings.role_steps or recipe.steps)
    wanted = settings.restarts or recipe.restarts
    most = settings.restarts or (_MOST_RESTARTS if recipe.adapts else wanted)
    started: list[Future[Trained]] = []
    while len(started) < most:
        started.append(start(len(started), recipe))
        if recipe.adapts:  # Weaker regularisation gives richer roles, and stronger simpler ones.
            is_describable = started[-1].result().kept.exact_match >= DESCRIBABLE
            if is_describable:
                most = wanted
            factor = 0.5 if is_describable else 2.0
            recipe = replace(recipe, regularisation=recipe.regularisation * factor)
    restarts = [future.result().kept for future in started]
    # Prefer roles that short rules describe; among those, the rules that fit the encodings best.
    bar = min(DESCRIBABLE, max(r.exact_match for r in restarts)) if recipe.adapts else 0.0
    eligible = [r for r in restarts if r.exact_match >= bar]
    best_fit = max(r.r2 for r in eligible)
    chosen = min((r for r in eligible if r.r2 >= best_fit - _SAME_FIT), key=lambda r: r.rules)
    chosen.chosen = True
    return started[restarts.index(chosen)].result()._replace(restarts=restarts)


@at_full_speed
def restart(
    scheme_fitter: SchemeFitter,
    settings: Settings,
    progress: Progress,
    number: int,
    recipe: RoleRecipe,
) -> Trained:
    """Train ROLE once, with a seed that `number` sets, and induce rough rules to judge it by."""
    from .storage import role_bytes  # These need torch.
    from .training import CHECKS, train_role

    data = scheme_fitter.data
    train = data.splits.train
    validation = data.splits.validation
    seed = data.seed * 1000 + number
    progress.begin(f"Training ROLE, restart {number + 1}", CHECKS if recipe.steps else None)
    model = train_role(
        train,
        validation,
        data.content_classes,
        recipe,
        seed=seed,
        device=settings.device,
        bag=scheme_fitter.bag,
        on_check=progress.advance,
    )
    roles = data.splits.map(model.assign)
    usual = rule_options(settings, recipe.features)
    quick = replace(usual, error_budget=None, seed=seed, effort=_QUICK_EFFORT, polish=False)
    rules = search_rules(train, roles.train, data.content_classes, quick)
    figures = Restart(
        regularisation=recipe.regularisation,
        roles=roles.train.roles_used,
        rules=len(rules),
        exact_match=coverage(rules, validation, roles.validation).exact_match,
        r2=scheme_fitter.fit(rules).r_squared(validation),
        features=list(recipe.features),
    )
    # Number the roles in the order of their first use, as reading them from a file would.
    snapped = roles.map(lambda split: Assignment.of(split.rows()))
    return Trained(role_bytes(model), [figures], snapped, rules.rules)
