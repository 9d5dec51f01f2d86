"""Store and score the ROLE that was kept, with its snapped roles."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
from pydantic import BaseModel

from ...data.corpus import Assignment
from ...data.roles import format_roles, read_roles
from ...data.splits import Splits
from ...networks.site import ALL
from ...support.threads import torch_threads, usable_cores
from ...support.workers import Workers, sharing_cores
from ..causal.study import FitScores
from ..features.dataset import Dataset
from ..features.parsed import TAG
from ..role.guided import with_guided_restarts
from ..role.induction.shortest import RuleOptions
from ..role.restarts import Restart, RoleOptions
from ..role.search import SLOW_IMPORTS, RoleSearch
from ..schemes.regularities import regularities
from ..schemes.rule_list import RuleList
from ..settings import Settings
from ..stage import Job, Stage
from . import search as formula_search

ROLE_FILE = "role.safetensors"


def snapped_file(split: str) -> str:
    return f"snapped.{split}.roles"


class RoleRecord(BaseModel):
    recipe: str
    assigner_saw: str
    restarts: list[Restart]
    continuous: FitScores
    snapped: FitScores
    discrete: FitScores
    regularities: list[str]

    @property
    def features(self) -> list[str]:
        """Those of the formula, if the restart that was kept is a guided one."""
        return [name for restart in self.restarts if restart.chosen for name in restart.features]


STAGE = Stage(
    "role",
    RoleRecord,
    revision=7,
    after=(formula_search.STAGE,),
    settings=("recipe", "restarts", "role_steps", "max_rules", "style", "device"),
)


def why_not(settings: Settings, data: Dataset) -> str:
    """Say why a run trains no ROLE. The text is empty if it does train one."""
    if data.task.hosting is not None:
        return "ROLE did not run: it needs one vector for each input, and this run has many."
    return "ROLE did not run, as --no-role asks." if settings.no_role else ""


def is_wanted(settings: Settings, data: Dataset) -> bool:
    return not why_not(settings, data)


def options_of(settings: Settings) -> RoleOptions:
    rules = RuleOptions(settings.max_rules, settings.error_budget, settings.style, settings.seed)
    return RoleOptions(
        rules, settings.recipe, settings.restarts, settings.role_steps, settings.device
    )


def workers_for(
    settings: Settings, jobs: int, *, finding_only: bool
) -> AbstractContextManager[Workers | None]:
    """For restarts side by side, and then two inductions. Start them early: imports are slow."""
    is_idle = finding_only or settings.no_role or settings.at == ALL or settings.device != "cpu"
    most = 0 if is_idle else max(2, settings.restarts or 3)
    return sharing_cores(min(jobs, usable_cores()), most, SLOW_IMPORTS)


@contextmanager
def searching(job: Job, workers: Workers | None) -> Iterator[RoleSearch]:
    """Any workers start on ROLE now. Meanwhile, a user's network leaves them their cores."""
    if workers and (why_not(job.settings, job.study.data) or job.folder.is_done(STAGE.name)):
        workers.shutdown()
        workers = None
    with torch_threads(lambda now: now - workers.count) if workers else nullcontext():
        yield RoleSearch(job.study.approximator, options_of(job.settings), job.progress, workers)


@STAGE.stored
def learn(job: Job, search: RoleSearch, formula: RuleList) -> RoleRecord:
    """`formula` is the search's own choice."""
    from ..role.storage import load_role

    study, splits, folder = job.study, job.study.data.splits, job.folder
    job.progress.begin("Training ROLE")
    options = options_of(job.settings)
    trained = with_guided_restarts(study, search.trained(), formula, options, job.progress)
    job.progress.begin("Scoring ROLE")
    model = load_role(folder.write(ROLE_FILE, trained.weights))
    for name, roles in trained.snapped.items():
        folder.write(snapped_file(name), format_roles(roles))
    continuous, snapped = (model.encode(splits.test, snapped=flag) for flag in (False, True))
    with study.comparing():
        discrete = study.scores(study.approximator.fit(model))
        blended = study.scores_of_states(continuous, model.recipe.roles)
        strongest = study.scores_of_states(snapped, discrete.roles)
    train, everything = splits.train.corpus, study.data.everything
    all_roles = joined(roles for _, roles in trained.snapped.items())
    kind = "tag" if train.word_features and TAG in everything.user_columns else "class"
    hidden = " and ".join(model.content_classes)
    saw = f"only the {kind} of {hidden} words" if hidden else "every word"
    return RoleRecord(
        recipe=job.settings.recipe,
        assigner_saw=f"{saw}, one at a time, with the formula's features"
        if model.features
        else saw,
        restarts=trained.restarts,
        continuous=blended,
        snapped=strongest,
        discrete=discrete,
        regularities=regularities(everything, all_roles),
    )


def stored_roles(job: Job) -> Splits[Assignment]:
    parts = job.study.data.splits.items()
    return Splits(*(read_roles(job.folder.path / snapped_file(n), p.corpus) for n, p in parts))


def joined(assignments: Iterable[Assignment]) -> Assignment:
    """The inputs of each, one after another."""
    parts, numbers = list(assignments), dict[str, int]()
    codes = [
        np.array([numbers.setdefault(r, len(numbers)) for r in p.roles])[p.codes] for p in parts
    ]
    offsets = np.cumsum(np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]))
    return Assignment(tuple(numbers), np.concatenate(codes), offsets).as_read()
