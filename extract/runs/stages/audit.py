"""Audit the fitted rules, and work one chain of swaps as an example."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from ...networks.loading import kind_of
from ..causal.results import Audit
from ..causal.surgery import Surgery, one_at_a_time, operate
from ..features.parsed import USER_PREFIX
from ..fit.unknown import UnknownError
from ..schemes.rule_list import RuleList
from ..settings import CODE_KEYS, Settings, beside
from ..stage import Job, Stage
from . import fitted
from .fitted import FITTED_RULES


class AuditRecord(BaseModel):
    audit: Audit
    example: Surgery | None


STAGE = Stage("audit", AuditRecord, revision=8, after=(fitted.STAGE,))


def replay_command(folder: Path, settings: Settings, *options: str) -> list[str]:
    """The start of a `surgery` command that names all the code that the run needs."""
    words = ["rolerules", "surgery", str(folder), *options]
    for key in CODE_KEYS:
        value = getattr(settings, key)
        if value is not None and not (key == "network" and kind_of(value).is_bundled):
            words += [f"--{key}", value]
    return words


def stored_replay(job: Job, rules: RuleList, *options: str) -> list[str]:
    """To be typed inside the run's folder, wherever that is. Code outside it has a full path."""
    settings, folder = job.settings, job.folder.path.resolve()

    def placed(key: str, value: str) -> str:
        return str(beside(Path.cwd().resolve(), key, value)).removeprefix(f"{folder}{os.sep}")

    # A scheme that the rules have as a feature is named as one more function of features.
    used = [s for s in settings.schemes if USER_PREFIX + s.rpartition(":")[2] in rules.features()]
    named = {key: [getattr(settings, key)] for key in CODE_KEYS}
    named["features"] += used
    code = {
        key: ",".join(placed(key, v) for v in values if v) or None for key, values in named.items()
    }
    return replay_command(Path(), settings.model_copy(update=code), *options)


@STAGE.stored
def test(job: Job, rules: RuleList) -> AuditRecord:
    from ..causal.audit import audit_scheme  # It loads pandas.

    study, replay = job.study, stored_replay(job, rules)
    audit = audit_scheme(study, rules, name=FITTED_RULES, replay=replay, progress=job.progress)
    suite, example = study.test_suite, None
    if suite is not None and len(chains := suite.headline["surgery"]):
        # The first chain, whether or not it succeeds: an example must not be picked by its result.
        chain = one_at_a_time(suite.parsed.inputs[chains.inputs[0]], chains.edited.inputs[0])
        if hosting := study.data.task.hosting:
            chain = [words for words in chain if hosting.layout(words) == hosting.layout(chain[0])]
        with suppress(UnknownError):
            example = operate(
                suite.answer_key, study.approximator.fit(rules), study.data.parse(chain)
            )
    return AuditRecord(audit=audit, example=example)
