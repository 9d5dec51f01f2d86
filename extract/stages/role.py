"""Train ROLE a few times, keep one on validation data, and store its snapped roles."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ..corpus.corpus import Assignment
from ..corpus.roles import format_roles
from ..corpus.splits import Splits
from ..progress import Progress
from ..rules.describe import regularities
from ..rules.induce import search_rules
from ..rules.verify import coverage
from ..runs.folder import RunFolder
from ..runs.settings import Settings
from ..runs.summary import Restart, RoleRecord
from ..study import Figures, Study
from ..syntax.parsed import TAG
from ..tpr.fit import mean_squared_error, r_squared
from ..tpr.role import RoleLearner
from ..tpr.role_recipes import RECIPES, RoleRecipe, for_large_vocabulary
from ..tpr.role_storage import load_role, role_bytes
from ..tpr.role_training import CHECKS, train_role

ROLE_FILE = "role.safetensors"
DESCRIBABLE = 0.999  # Exact match on validation data, from a quick induction within the limit.
_SAME_FIT = 0.002
_QUICK = 0.05


class Trained(NamedTuple):
    weights: bytes
    restarts: list[Restart]
    snapped: Splits[Assignment]


def train_roles(study: Study, settings: Settings, progress: Progress) -> Trained:
    """This never calls the network, so another process may do it."""
    recipe = RECIPES[settings.recipe]
    recipe = replace(recipe, steps=settings.role_steps or recipe.steps)
    if study.low_rank is not None:
        recipe = for_large_vocabulary(recipe)
    model, restarts = _best_of_restarts(study, recipe, settings, progress)
    # In the order in which a file of these roles would be read.
    snapped = study.splits.map(lambda parsed: Assignment.of(model.assign(parsed).rows()))
    return Trained(role_bytes(model), restarts, snapped)


def score_roles(
    study: Study, settings: Settings, trained: Trained, folder: RunFolder, progress: Progress
) -> RoleRecord:
    progress.begin("Scoring ROLE")
    model = load_role(folder.write(ROLE_FILE, trained.weights))
    for name, roles in trained.snapped.items():
        folder.write(f"snapped.{name}.roles", format_roles(roles))
    discrete = study.figures(study.fit(model), "test")
    train, *others = (parsed.corpus for _, parsed in study.splits.items())
    everything = study.splits.train.like(train.joined(*others))
    all_roles = Assignment.of(row for _, roles in trained.snapped.items() for row in roles.rows())
    kind = "tag" if train.word_features and TAG in everything.user_columns else "class"
    return RoleRecord(
        recipe=settings.recipe,
        assigner_saw=f"only the {kind} of {' and '.join(model.hidden)} words"
        if model.hidden
        else "every word",
        restarts=trained.restarts,
        continuous=_own_figures(study, model, model.recipe.roles, snapped=False),
        snapped=_own_figures(study, model, discrete.roles, snapped=True),
        discrete=discrete,
        regularities=regularities(everything, all_roles),
    )


def _best_of_restarts(
    study: Study, recipe: RoleRecipe, settings: Settings, progress: Progress
) -> tuple[RoleLearner, list[Restart]]:
    """Prefer roles that short rules describe; among those, the rules that fit the encodings best.

    Stronger regularisation gives fewer and simpler roles, so each restart halves it after a
    success and doubles it after a failure. Without a success, up to twice as many are tried.
    """
    wanted = settings.restarts or recipe.restarts
    limit = 2 * wanted if recipe.adapts and not settings.restarts else wanted
    train, validation = study.splits.train, study.splits.validation
    models: list[RoleLearner] = []
    restarts: list[Restart] = []
    while len(models) < (wanted if any(r.exact_match >= DESCRIBABLE for r in restarts) else limit):
        progress.begin(
            f"Training ROLE, restart {len(models) + 1}", CHECKS if recipe.steps else None
        )
        seed = study.seed * 1000 + len(models)
        model = train_role(
            train,
            validation,
            study.hidden,
            recipe,
            seed=seed,
            device=settings.device,
            low_rank=study.low_rank,
            on_check=progress.advance,
        )
        roles: Assignment = model.assign(train)
        rules = search_rules(
            train,
            roles,
            study.task,
            study.hidden,
            max_rules=settings.max_rules,
            seed=seed,
            effort=_QUICK,
            polish=False,
        )
        restart = Restart(
            regularisation=recipe.regularisation,
            roles=roles.roles_used,
            rules=len(rules),
            exact_match=coverage(rules, validation, model.assign(validation)).exact_match,
            r2=r_squared(validation.encodings, study.fit(rules).encode(validation)),
        )
        models.append(model)
        restarts.append(restart)
        if recipe.adapts:
            factor = 0.5 if restart.exact_match >= DESCRIBABLE else 2.0
            recipe = replace(recipe, regularisation=recipe.regularisation * factor)
    bar = min(DESCRIBABLE, max(r.exact_match for r in restarts)) if recipe.adapts else 0.0
    eligible = [restart for restart in restarts if restart.exact_match >= bar]
    best_fit = max(restart.r2 for restart in eligible)
    chosen = min((r for r in eligible if r.r2 >= best_fit - _SAME_FIT), key=lambda r: r.rules)
    chosen.chosen = True
    return models[restarts.index(chosen)], restarts


def _own_figures(study: Study, model: RoleLearner, roles: int, *, snapped: bool) -> Figures:
    """The figures of ROLE's own weights, as opposed to a new fit with its roles."""
    test = study.splits.test
    predicted = model.encode(test, snapped=snapped)
    figures = Figures(
        roles=roles,
        mse=mean_squared_error(test.encodings, predicted),
        r2=r_squared(test.encodings, predicted),
    )
    if study.benches is not None:
        trials = study.benches.test.substitution
        found = trials.score_of(trials.decode(predicted))
        figures.substitution = found.value if found else None
    return figures
