"""Audit the fitted rules, and run one chain of swaps as an example."""

import os
from pathlib import Path

from pydantic import BaseModel

from ...networks.loading import kind_of
from ...support.usercode import split_references
from ..causal.results import Audit
from ..causal.study import Study
from ..causal.surgery import Surgery, one_at_a_time, run_surgery
from ..features.parsed import USER_PREFIX
from ..fit.unknown import UnknownError
from ..schemes.rule_list import RuleList
from ..settings import CODE_KEYS, Settings, resolved_in
from ..stage import Job, Stage
from . import fitted
from .fitted import FITTED_RULES


class AuditRecord(BaseModel):
    """The audit of a rules file, and one chain of swaps to show."""

    audit: Audit
    example: Surgery | None


STAGE = Stage("audit", AuditRecord, revision=9, after=(fitted.STAGE,))


def replay_command(folder: Path, settings: Settings, *options: str) -> list[str]:
    """Return the start of a `surgery` command that names all the code that the run needs."""
    words = ["rolerules", "surgery", str(folder), *options]
    for key in CODE_KEYS:
        value = getattr(settings, key)
        if value is not None and not (key == "network" and kind_of(value).is_bundled):
            words += [f"--{key}", value]
    return words


def stored_replay(job: Job, rules: RuleList, file: str) -> list[str]:
    """Return `replay_command` as typed inside the run's folder, so that the folder can move."""
    settings = job.settings
    inside = f"{job.folder.path.resolve()}{os.sep}"
    code = {}
    for key in CODE_KEYS:
        references = [getattr(settings, key)]
        if key == "features":  # A scheme that the rules use is named as one more such function.
            for scheme in settings.schemes:
                if USER_PREFIX + scheme.rpartition(":")[2] in rules.features():
                    references.append(scheme)
        # Code outside the folder keeps its full path.
        full = [str(resolved_in(Path.cwd().resolve(), key, name)) for name in references if name]
        paths = split_references(",".join(full))
        code[key] = ",".join(path.removeprefix(inside) for path in paths) or None
    options = [] if file == FITTED_RULES else ["--rules", file]
    return replay_command(Path(), settings.model_copy(update=code), *options)


@STAGE.stored
def test(job: Job, rules: RuleList) -> AuditRecord:
    return audited(job, rules, FITTED_RULES)


def audited(job: Job, rules: RuleList, name: str) -> AuditRecord:
    """Audit the rules of the run's file `name`."""
    from ..causal.audit import audit_scheme  # It loads pandas.

    replay = stored_replay(job, rules, name)
    audit = audit_scheme(job.study, rules, name=name, replay=replay, progress=job.progress)
    return AuditRecord(audit=audit, example=_example(job.study, rules))


def _example(study: Study, rules: RuleList) -> Surgery | None:
    """Run the first chain of swaps. It is shown even if it fails, to avoid cherry-picking."""
    suite = study.test_suite
    if suite is None or not len(suite.headline["surgery"]):
        return None
    chains = suite.headline["surgery"]
    chain = one_at_a_time(suite.parsed.inputs[chains.inputs[0]], chains.edited.inputs[0])
    if hosting := study.data.task.hosting:  # A swap must leave each word its number of states.
        chain = [words for words in chain if hosting.layout(words) == hosting.layout(chain[0])]
    try:
        return run_surgery(
            suite.answer_key, study.scheme_fitter.fit(rules), study.data.parse(chain)
        )
    except UnknownError:
        return None
