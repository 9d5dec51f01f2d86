"""Call a stage of a run without a folder."""

from types import SimpleNamespace

from rolerules.runs.settings import Settings
from rolerules.runs.stage import Job
from rolerules.support.progress import Progress


def job_of(study, **settings):
    """Make a job whose stages always compute their record, and store nothing."""
    folder = SimpleNamespace(stage=lambda name, kind, compute: compute())
    return Job(SimpleNamespace(study=study), Settings(**settings), folder, Progress())
