"""The method of a run: its stages, in order.

Each stage stores its record in the run's folder, and reads it back if the folder has it already.
`launching.py` prepares the data, opens the folder and calls `run_stages`.
"""

from ..support.workers import Workers
from . import stages
from .report import stage as report
from .report.terminal import finding_text
from .stage import Job


def run_stages(job: Job, workers: Workers | None, *, finding_only: bool) -> None:
    """Find a formula for the roles and test it. Then do the same for the rules of ROLE's roles."""
    stages.data.store(job)
    task = job.study.data.task

    # If there are worker processes, they train ROLE while this block runs.
    with stages.role.searching(job, workers) as role_search:
        formulas = stages.search.search(job)
        fitted = stages.fitted.choose(job, formulas)
        job.progress.show_finding(finding_text(job.records["data"], fitted, full=finding_only))
        if finding_only:
            return
        rules = fitted.rule_list(task)
        stages.frontier.score(job, formulas)
        stages.baselines.score(job)
        stages.order.compare(job, rules)
        stages.equation.write(job, rules)
        stages.audit.test(job, rules)

    if stages.role.is_wanted(job.settings, job.study.data):
        recommended = formulas.row().rule_list(task)
        learned = stages.role.learn(job, role_search, recommended)
        snapped = stages.role.stored_roles(job)
        lists = stages.role_rules.describe(job, role_search, snapped, learned, rules.formula)
        stages.core.test(job, lists.core.rule_list(task), rules, learned)
        stages.relation.relate(job, rules, snapped, learned)

    report.write_report(job)
