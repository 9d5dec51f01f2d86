"""Train ROLE a few times, keep one on validation data, and store its snapped roles."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from pydantic import BaseModel

from ..audit.scorer import FitScores
from ..corpus.corpus import Assignment
from ..corpus.roles import format_roles
from ..corpus.splits import Splits
from ..rules.describe import regularities
from ..rules.induce import search_rules
from ..rules.verify import coverage
from ..runs.settings import Settings
from ..support.progress import Progress
from ..syntax.parsed import TAG
from ..tasks.dataset import Dataset
from ..tpr.approximator import Approximator
from ..tpr.role_recipes import RECIPES, RoleRecipe
from .base.stage import Job, Stage

if TYPE_CHECKING:
    from ..tpr.role import RoleLearner

ROLE_FILE = "role.safetensors"
DESCRIBABLE = 0.999  # Exact match on validation data, from a quick induction within the limit.
_SAME_FIT = 0.005  # Among restarts so close to the best R², the shortest rules win.
_QUICK = 0.05


def snapped_file(split: str) -> str:
    return f"snapped.{split}.roles"


class Trained(NamedTuple):
    weights: bytes
    restarts: list[Restart]
    snapped: Splits[Assignment]


class Restart(BaseModel):
    """One training of ROLE, with a quick induction. Its figures are on validation data."""

    regularisation: float
    roles: int
    rules: int
    exact_match: float
    r2: float
    chosen: bool = False


class RoleRecord(BaseModel):
    recipe: str
    assigner_saw: str
    restarts: list[Restart]
    continuous: FitScores
    snapped: FitScores
    discrete: FitScores
    regularities: list[str]


STAGE = Stage(
    "role",
    RoleRecord,
    revision=2,
    settings=("recipe", "restarts", "role_steps", "max_rules", "style", "device"),
)


def why_not(settings: Settings, data: Dataset) -> str:
    """Why a run trains no ROLE, if it trains none."""
    if data.task.hosting is not None:
        return "ROLE did not run: it needs one vector for each input, and this run has many."
    return "ROLE did not run, as --no-role asks." * settings.no_role


def train_roles(approximator: Approximator, settings: Settings, progress: Progress) -> Trained:
    """This never calls the network, so another process may do it."""
    from ..tpr.role_storage import role_bytes

    recipe = RECIPES[settings.recipe]
    recipe = replace(recipe, steps=settings.role_steps or recipe.steps)
    recipe = approximator.method.role_recipe(recipe)
    model, restarts = _best_of_restarts(approximator, recipe, settings, progress)
    # In the order in which a file of these roles would be read.
    snapped = approximator.data.splits.map(lambda part: Assignment.of(model.assign(part).rows()))
    return Trained(role_bytes(model), restarts, snapped)


@STAGE.stored
def learn(job: Job, trained: Trained | None) -> RoleRecord:
    """`trained` is the second process's work, if there was one."""
    from ..tpr.role_storage import load_role

    study, splits, folder = job.study, job.study.data.splits, job.folder
    trained = trained or train_roles(study.approximator, job.settings, job.progress)
    job.progress.begin("Scoring ROLE")
    model = load_role(folder.write(ROLE_FILE, trained.weights))
    for name, roles in trained.snapped.items():
        folder.write(snapped_file(name), format_roles(roles))
    discrete = study.scorer.scores(study.approximator.fit(model), "test")
    continuous, snapped = (model.encode(splits.test, snapped=flag) for flag in (False, True))
    train, everything = splits.train.corpus, study.data.everything
    all_roles = Assignment.of(row for _, roles in trained.snapped.items() for row in roles.rows())
    kind = "tag" if train.word_features and TAG in everything.user_columns else "class"
    return RoleRecord(
        recipe=job.settings.recipe,
        assigner_saw=f"only the {kind} of {' and '.join(model.hidden)} words"
        if model.hidden
        else "every word",
        restarts=trained.restarts,
        continuous=study.scorer.scores_of_states(continuous, model.recipe.roles),
        snapped=study.scorer.scores_of_states(snapped, discrete.roles),
        discrete=discrete,
        regularities=regularities(everything, all_roles),
    )


def _best_of_restarts(
    approximator: Approximator, recipe: RoleRecipe, settings: Settings, progress: Progress
) -> tuple[RoleLearner, list[Restart]]:
    """Prefer roles that short rules describe; among those, the rules that fit the encodings best.

    Stronger regularisation gives fewer and simpler roles, so each restart halves it after a
    success and doubles it after a failure. Without a success, up to twice as many are tried.
    """
    from ..tpr.role_training import CHECKS, train_role

    data = approximator.data
    wanted = settings.restarts or recipe.restarts
    limit = 2 * wanted if recipe.adapts and not settings.restarts else wanted
    train, validation = data.splits.train, data.splits.validation
    models: list[RoleLearner] = []
    restarts: list[Restart] = []
    while len(models) < (wanted if any(r.exact_match >= DESCRIBABLE for r in restarts) else limit):
        progress.begin(
            f"Training ROLE, restart {len(models) + 1}", CHECKS if recipe.steps else None
        )
        seed = data.seed * 1000 + len(models)
        model = train_role(
            train,
            validation,
            data.hidden,
            recipe,
            seed=seed,
            device=settings.device,
            bag=approximator.method.bag,
            on_check=progress.advance,
        )
        roles: Assignment = model.assign(train)
        rules = search_rules(
            train,
            roles,
            data.task,
            data.hidden,
            max_rules=settings.max_rules,
            seed=seed,
            effort=_QUICK,
            polish=False,
            style=settings.style,
        )
        restart = Restart(
            regularisation=recipe.regularisation,
            roles=roles.roles_used,
            rules=len(rules),
            exact_match=coverage(rules, validation, model.assign(validation)).exact_match,
            r2=approximator.fit(rules).r_squared(validation),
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
