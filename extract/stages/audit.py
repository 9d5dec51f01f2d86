"""Audit the fitted rules, and work one chain of swaps as an example."""

from __future__ import annotations

from pathlib import Path

from ..audit.audit import audit_scheme
from ..audit.surgery import one_at_a_time, operate
from ..networks.loading import is_bundled
from ..progress import Progress
from ..rules.language import RuleList
from ..runs.settings import Settings
from ..runs.summary import AuditRecord
from ..study import Study
from .frontier import FITTED_RULES


def replay_command(folder: Path, settings: Settings, *options: str) -> list[str]:
    """The start of a `surgery` command that names all the code that the run needs."""
    words = ["rolerules", "surgery", str(folder), *options]
    for key in ("network", "interpreter", "features"):
        value = getattr(settings, key)
        if value is not None and not (key == "network" and is_bundled(value)):
            words += [f"--{key}", value]
    return words


def audit_rules(
    study: Study, rules: RuleList, settings: Settings, folder: Path, progress: Progress
) -> AuditRecord:
    replay = replay_command(folder, settings)
    audit = audit_scheme(study, rules, name=FITTED_RULES, replay=replay, progress=progress)
    example = None
    if study.benches is not None and len(chains := study.benches.test.typical_chain):
        # The first chain, whether or not it succeeds: an example must not be picked by its result.
        chain = one_at_a_time(study.splits.test.inputs[chains.rows[0]], chains.targets.inputs[0])
        example = operate(study.benches.test.oracle, study.fit(rules), study.parse(chain))
    return AuditRecord(audit=audit, example=example)
