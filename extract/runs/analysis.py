"""Make a run from Python. `docs/python.md` shows these in use."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..support.progress import Progress
from ..support.threads import at_full_speed
from .opened import Run
from .schemes.rule_list import RuleList
from .settings import CODE_KEYS, read_settings, split_objects
from .stage import Job
from .stages.fitted import FITTED_RULES


class Finding(NamedTuple):
    """The result of `find`. `text` is the finding as one paragraph; `file` holds the rules."""

    text: str
    formula: str
    rules: RuleList
    file: Path


@at_full_speed
def run(
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    config: str | Path | None = None,
    jobs: int = 1,
    progress: Progress | None = None,
    recorded: str | Path | None = None,
    **settings: Any,
) -> Run:
    """Do the whole analysis. The settings are those of `rolerules run`, and override `config`.

    In place of a name, a split may be a list of inputs or a `Corpus`, its encodings an array, the
    network an object, the grammar a `Task`, `interpreter` and `features` functions, `schemes`
    a dict of functions, and `word_vectors` a dict of arrays. `jobs` is the number of cores to use,
    and changes no result. `recorded` names a file of states that `layers` wrote. They are used only
    if they come from this run's network and inputs.
    """
    states = None if recorded is None else Path(recorded)
    job, objects = _analyse(
        settings, config, out, progress, overwrite=overwrite, jobs=jobs, recorded=states
    )
    task = job.study.data.task
    code = {key: objects.get(key, getattr(job.settings, key)) for key in CODE_KEYS}
    if "grammar" in objects:
        code.update(interpreter=task.interpreter, features=task.features)
    if job.study.test_suite is None:  # A network with no decoder is not needed once it has encoded.
        code["network"] = None
    finished = Run(job.folder.path, device=job.settings.device, **code)
    finished.task = replace(finished.task, schemes=task.schemes)
    return finished


@at_full_speed
def find(
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    config: str | Path | None = None,
    jobs: int = 1,
    progress: Progress | None = None,
    **settings: Any,
) -> Finding:
    """Do `run` only as far as the finding. `run` with the same arguments goes on from there."""
    job, _ = _analyse(
        settings, config, out, progress, overwrite=overwrite, jobs=jobs, finding_only=True
    )
    fitted = job.records["fitted"]
    rules = fitted.rule_list(job.study.data.task)
    return Finding(fitted.finding, fitted.formula, rules, job.folder.path / FITTED_RULES)


def _analyse(
    given: Mapping[str, Any],
    config: str | Path | None,
    out: str | Path | None,
    progress: Progress | None,
    **options: Any,
) -> tuple[Job, dict[str, Any]]:
    """Run the pipeline. Return its job, and the settings that were given as Python objects."""
    from .launching import run_pipeline  # Commands on rules start faster without it.

    values = read_settings(config) if config else {}
    values |= {key: value for key, value in given.items() if value is not None}
    settings, objects = split_objects(values)
    folder = None if out is None else Path(out)
    job = run_pipeline(settings, objects, folder, progress=progress or Progress(), **options)
    return job, objects
