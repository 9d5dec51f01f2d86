"""The library's entry points. `docs/python.md` shows them in use."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .corpus.corpus import Assignment, Corpus, InputsLike
from .corpus.inputs import read_inputs
from .corpus.roles import read_roles
from .errors import RoleRulesError
from .progress import Progress
from .rules.language import RuleList
from .rules.verify import Coverage, coverage, require_aligned
from .tasks.registry import DEFAULT_TASK, load_task
from .tasks.task import Task
from .threads import with_one_blas_thread

if TYPE_CHECKING:
    from .rules.diff import Difference
    from .rules.induce import Induction
    from .runs.run import Run
    from .sweeps.results import Sweep

Inputs = str | Path | Corpus | InputsLike
Roles = str | Path | Assignment | Iterable[Sequence[object]]


@with_one_blas_thread
def run(
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    config: str | Path | None = None,
    jobs: int = 1,
    progress: Progress | None = None,
    **settings: Any,
) -> Run:
    """Do the whole analysis. The settings are those of `rolerules run`, and override `config`.

    In place of a name, a split may be a list of inputs or a `Corpus`, its encodings an array, the
    network an object, the grammar a `Task`, `interpreter` and `features` functions, `schemes`
    a dict of functions, and `word_vectors` a dict of arrays. With `jobs=2`, a forked process
    trains ROLE meanwhile, on Linux. That changes no result.
    """
    from .background import has_second_core
    from .pipeline import run_pipeline
    from .runs.gathering import gather
    from .runs.run import Run
    from .runs.settings import FROM_PYTHON, OBJECT_KEYS, make_settings, read_settings

    progress = progress or Progress()
    values = {
        **(read_settings(config) if config else {}),
        **{k: v for k, v in settings.items() if v is not None},
    }
    objects = {
        k: v for k, v in values.items() if k in OBJECT_KEYS and not isinstance(v, str | Path)
    }
    values.update(dict.fromkeys(objects, FROM_PYTHON))
    if isinstance(values.get("schemes"), Mapping):
        objects["schemes"], values["schemes"] = values["schemes"], [FROM_PYTHON]
    checked = make_settings(values)
    progress.begin("Reading, parsing and encoding")
    gathered = gather(checked, objects)
    folder = run_pipeline(
        gathered,
        checked,
        None if out is None else Path(out),
        overwrite=overwrite,
        jobs=jobs if has_second_core() else 1,
        progress=progress,
    )
    code = {
        key: objects.get(key, getattr(checked, key))
        for key in ("network", "interpreter", "features")
    }
    if "grammar" in objects:
        code.update(
            interpreter=gathered.study.task.interpreter, features=gathered.study.task.features
        )
    if not gathered.study.benches:
        code["network"] = None  # The folder has its encodings, and it has nothing more to give.
    return Run(folder, device=checked.device, **code)


def sweep(
    file: str | Path,
    out: str | Path,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Sweep:
    """Make a run for each cell of a TOML file's grid, on Dask, and compare them."""
    from .sweeps.sweep import run_sweep

    return run_sweep(
        Path(file),
        Path(out),
        scheduler=scheduler,
        workers=workers,
        overwrite=overwrite,
        progress=progress or Progress(),
    )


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
) -> Induction:
    """Search for the shortest ordered rules that give these inputs' words these roles."""
    from .rules.induce import induce_rules

    task = load_task(grammar)
    parsed = task.parse(_corpus(inputs))
    given = _roles(roles, parsed.corpus)
    require_aligned(parsed, given)
    hidden = task.content_classes(map(str, parsed.words.values))
    return induce_rules(
        parsed,
        given,
        task,
        hidden,
        max_rules=max_rules,
        error_budget=error_budget,
        seed=seed,
        effort=effort,
    )


def verify(rules: RuleList, inputs: Inputs, roles: Roles) -> Coverage:
    """Execute the rules, and compare their roles with the given ones."""
    parsed = rules.task.parse(_corpus(inputs))
    return coverage(rules, parsed, _roles(roles, parsed.corpus))


def diff(
    first: RuleList | Roles, second: RuleList | Roles, inputs: Inputs | None = None
) -> Difference:
    """Compare two rule lists or stored roles, by default over the rules' whole language."""
    from .rules.diff import compare
    from .rules.verify import parsed_language

    lists = [side for side in (first, second) if isinstance(side, RuleList)]
    language = parsed_language(lists[0].task) if len(lists) == 2 and inputs is None else None
    if inputs is not None:
        parsed = load_task("none").parse(_corpus(inputs))
    elif language is not None:
        parsed = language
    else:
        raise RoleRulesError(
            "give the inputs to compare on (--inputs); "
            "only two rule lists over a finite language need none"
        )
    sides = [
        s.assign(parsed.corpus) if isinstance(s, RuleList) else _roles(s, parsed.corpus)
        for s in (first, second)
    ]
    for side in sides:
        require_aligned(parsed, side)
    return compare(parsed, *sides)


def export(rules: RuleList, form: str = "text") -> str:
    """The rules as "text" (a rules file), "english", "json", "python" or "latex"."""
    from .rules import export as exports
    from .rules.english import in_english
    from .rules.text import format_rules

    if form == "text":
        return format_rules(rules, hidden=rules.task.hidden or ())
    writers: dict[str, Any] = {
        "english": in_english,
        "json": exports.to_json,
        "python": exports.to_python,
        "latex": exports.to_latex,
    }
    if form not in writers:
        raise RoleRulesError(f"there is no form {form!r}; there are text, {', '.join(writers)}")
    return str(writers[form](rules)).rstrip("\n") + "\n"


def _corpus(inputs: Inputs) -> Corpus:
    return read_inputs(inputs) if isinstance(inputs, str | Path) else Corpus.of(inputs)


def _roles(roles: Roles, corpus: Corpus) -> Assignment:
    return read_roles(roles, corpus) if isinstance(roles, str | Path) else Assignment.of(roles)
