"""Store and score the ROLE that was kept, with its snapped roles."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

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
from ..role.restarts import Restart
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
    """The restarts of ROLE, and the test figures of the one that was kept."""

    recipe: str
    assigner_saw: str
    restarts: list[Restart]
    continuous: FitScores  # With ROLE's blend of roles for each word.
    snapped: FitScores  # With each word's strongest role, and ROLE's own vectors.
    discrete: FitScores  # With those roles, and the vectors fitted again.
    regularities: list[str]

    @property
    def features(self) -> list[str]:
        """The formula's features that ROLE was told. There are none unless it was guided."""
        return next((list(restart.features) for restart in self.restarts if restart.chosen), [])


_SETTINGS = ("recipe", "restarts", "role_steps", "max_rules", "style", "device")
STAGE = Stage("role", RoleRecord, revision=7, after=(formula_search.STAGE,), settings=_SETTINGS)


def why_not(settings: Settings, data: Dataset) -> str:
    """Say why a run trains no ROLE. The text is empty if it does train one."""
    if data.task.hosting is not None:
        return "ROLE did not run: it needs one vector for each input, and this run has many."
    return "ROLE did not run, as --no-role asks." if settings.no_role else ""


def is_wanted(settings: Settings, data: Dataset) -> bool:
    return not why_not(settings, data)


def workers_for(
    settings: Settings, jobs: int, *, finding_only: bool
) -> AbstractContextManager[Workers | None]:
    """Make the processes for ROLE's restarts and inductions. Call it early: imports are slow."""
    is_idle = finding_only or settings.no_role or settings.at == ALL or settings.device != "cpu"
    most = 0 if is_idle else max(2, settings.restarts or 3)
    return sharing_cores(min(jobs, usable_cores()), most, SLOW_IMPORTS)


@contextmanager
def searching(job: Job, workers: Workers | None) -> Iterator[RoleSearch]:
    """Start ROLE's restarts on any workers. Inside the block, torch uses a thread less for each."""
    is_needed = is_wanted(job.settings, job.study.data) and not job.folder.is_done(STAGE.name)
    if workers and not is_needed:
        workers.shutdown()
        workers = None
    with torch_threads(lambda now: now - workers.count) if workers else nullcontext():
        yield RoleSearch(job.study.scheme_fitter, job.settings, job.progress, workers)


@STAGE.stored
def learn(job: Job, search: RoleSearch, formula: RuleList) -> RoleRecord:
    """Train, store and score ROLE. The recommended `formula` may guide further restarts."""
    from ..role.storage import load_role

    study = job.study
    splits = study.data.splits
    job.progress.begin("Training ROLE")
    trained = with_guided_restarts(study, search.trained(), formula, job.settings, job.progress)
    job.progress.begin("Scoring ROLE")
    model = load_role(job.folder.write(ROLE_FILE, trained.weights))
    for name, roles in trained.snapped.items():
        job.folder.write(snapped_file(name), format_roles(roles))
    continuous_states = model.encode(splits.test, snapped=False)
    snapped_states = model.encode(splits.test, snapped=True)
    with study.comparing():
        discrete = study.scores(study.scheme_fitter.fit(model))
        continuous = study.scores_of_states(continuous_states, model.recipe.roles)
        snapped = study.scores_of_states(snapped_states, discrete.roles)
    everything = study.data.everything
    all_roles = Assignment.of(row for _, roles in trained.snapped.items() for row in roles.rows())
    has_tags = splits.train.corpus.word_features and TAG in everything.user_columns
    kind = "tag" if has_tags else "class"
    hidden = " and ".join(model.content_classes)
    saw = f"only the {kind} of {hidden} words" if hidden else "every word"
    if model.features:
        saw += ", one at a time, with the formula's features"
    return RoleRecord(
        recipe=job.settings.recipe,
        assigner_saw=saw,
        restarts=trained.restarts,
        continuous=continuous,
        snapped=snapped,
        discrete=discrete,
        regularities=regularities(everything, all_roles),
    )


def stored_roles(job: Job) -> Splits[Assignment]:
    """Read the snapped roles of each split back from the folder."""
    parts = job.study.data.splits.items()
    return Splits(*(read_roles(job.folder.path / snapped_file(n), p.corpus) for n, p in parts))
