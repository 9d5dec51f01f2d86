"""The public functions. `docs/python.md` shows them in use."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from .data.corpus import Assignment, Corpus, InputsLike
from .data.inputs import read_inputs
from .data.roles import read_roles
from .features.parsed import parse
from .role.induction.induce import Induction, in_fixed_order, induce_rules
from .schemes.diff import Difference, compare
from .schemes.exports import export_rules
from .schemes.rule_list import RuleList
from .schemes.verify import Coverage, coverage, parsed_language, require_aligned, require_one_state
from .store.settings import (
    CODE_KEYS,
    read_settings,
    split_objects,
)
from .store.stages.fitted import FITTED_RULES
from .store.stored_run import StoredRun
from .support.errors import RoleRulesError
from .support.progress import Progress
from .support.threads import with_one_blas_thread
from .tasks.registry import DEFAULT_TASK, load_task
from .tasks.task import Task

if TYPE_CHECKING:
    from .store.stage import Job

Inputs = str | Path | Corpus | InputsLike
Roles = str | Path | Assignment | Iterable[Sequence[object]]


class Run(StoredRun):
    """Opens a run's folder. A user's network, interpreter and features run only if given here.

    Where a method takes a `scheme`, it may be a rule list, a rules file, the name of a hand-made
    scheme such as "LTR", "ROLE" for the snapped roles, a line such as "formula position * length",
    or a function from words to roles.
    The default is the folder's `fitted.rules`, with any edits made to it.
    """

    def _repr_html_(self) -> str:
        from .report.html import notebook_html

        return notebook_html(self.summary)


class Finding(NamedTuple):
    """`text` is the finding as one paragraph, and `file` holds the rules."""

    text: str
    formula: str
    rules: RuleList
    file: Path


@with_one_blas_thread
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
    and changes no result. `recorded` names a file of states that `layers` wrote; it is used only
    if they are this run's.
    """
    states = None if recorded is None else Path(recorded)
    job, objects = _analyse(
        settings, config, out, progress, overwrite=overwrite, jobs=jobs, recorded=states
    )
    task = job.study.data.task
    code = {key: objects.get(key, getattr(job.settings, key)) for key in CODE_KEYS}
    if "grammar" in objects:
        code.update(interpreter=task.interpreter, features=task.features)
    if job.study.test_suite is None:
        code["network"] = None  # The folder has its encodings, and it has nothing more to give.
    finished = Run(job.folder.path, device=job.settings.device, **code)
    finished.task = replace(finished.task, schemes=task.schemes)
    return finished


@with_one_blas_thread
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
    """Also returns the settings that were given as Python objects."""
    from .pipeline import run_pipeline  # Commands on rules start faster without it.

    values = read_settings(config) if config else {}
    settings, objects = split_objects(values | {k: v for k, v in given.items() if v is not None})
    folder, progress = None if out is None else Path(out), progress or Progress()
    job = run_pipeline(settings, objects, folder, progress=progress, **options)
    return job, objects


@with_one_blas_thread
def induce(
    inputs: Inputs,
    roles: Roles,
    grammar: str | Path | Task = DEFAULT_TASK,
    *,
    max_rules: int | None = None,
    error_budget: float | None = None,
    seed: int = 0,
    effort: float = 1.0,
    style: str = "shortest",
) -> Induction:
    """Search for ordered rules that give these inputs' words these roles.

    The style is "shortest", or "outline" for short lines below headings.
    """
    task = load_task(grammar)
    parsed = parse(task, _corpus(inputs))
    given = _roles(roles, parsed.corpus)
    require_aligned(parsed, given)
    corpus, given = in_fixed_order(parsed.corpus, given)
    parsed = parse(task, corpus)
    content_classes = task.content_among(map(str, parsed.words.values))
    return induce_rules(
        parsed,
        given,
        task,
        content_classes,
        max_rules=max_rules,
        error_budget=error_budget,
        seed=seed,
        effort=effort,
        style=style,
    )


def verify(rules: RuleList, inputs: Inputs, roles: Roles) -> Coverage:
    """Execute the rules, and compare their roles with the given ones."""
    parsed = parse(rules.task, _corpus(inputs))
    return coverage(rules, parsed, _roles(roles, parsed.corpus))


def diff(
    first: RuleList | Roles, second: RuleList | Roles, inputs: Inputs | None = None
) -> Difference:
    """Compare two rule lists or stored roles, by default over the rules' whole language."""
    lists = [side for side in (first, second) if isinstance(side, RuleList)]
    parsed = None if inputs is None else parse(load_task("none"), _corpus(inputs))
    if parsed is None and (len(lists) < 2 or (parsed := parsed_language(lists[0].task)) is None):
        raise RoleRulesError(
            "give the inputs to compare on (--inputs); "
            "only two rule lists over a finite language need none"
        )
    for rules in lists:
        require_one_state(rules.task)
    sides = [
        s.assign(parsed.corpus) if isinstance(s, RuleList) else _roles(s, parsed.corpus)
        for s in (first, second)
    ]
    for side in sides:
        require_aligned(parsed, side)
    return compare(parsed, *sides)


def export(rules: RuleList, form: str = "text") -> str:
    """The rules as "text" (a rules file), "english", "json", "python" or "latex"."""
    return export_rules(rules, form)


def _corpus(inputs: Inputs) -> Corpus:
    return read_inputs(inputs) if isinstance(inputs, str | Path) else Corpus.of(inputs)


def _roles(roles: Roles, corpus: Corpus) -> Assignment:
    return read_roles(roles, corpus) if isinstance(roles, str | Path) else Assignment.of(roles)
