"""Train and analyse a grid of digit tasks and architectures, as McCoy et al. (2019) did."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from ..networks.small.producing import produce_network
from ..networks.small.recipes import NetworkRecipe, NetworkRecord, recipe_named
from ..render.tables import Table
from ..runs import analysis
from ..runs.folder.manifest import MANIFEST
from ..runs.stored.summary import Summary
from ..storage.locks import locked
from ..storage.ownership import OwnedFiles, vacate
from ..storage.records import read_record
from ..support.errors import RoleRulesError, suggest
from ..support.progress import Progress
from ..support.threads import usable_cores
from ..support.wording import percent
from ..tasks.bundled.digits import INTERPRETERS, PREFIX
from ..tasks.bundled.digits_published import PUBLISHED, SCHEMES, SOURCE
from ..tasks.registry import load_task
from ..tasks.task import Task

# The headings and kinds of the tables' columns.
_CELL = {"Encoder/decoder": "text", "Task": "text"}
_BY_HAND = {**_CELL, "Network": "exact", **dict.fromkeys(SCHEMES, "count"), "Best": "text"}
_ROLE = {"ROLE continuous": "share", "ROLE discrete": "share"}
_ROLE_RULES = {"role.rules": "count", "Exact match": "share", "Its subst.": "share"}
_FITTED = {"fitted.rules": "text", "Subst.": "share", "Surgery": "share", "Verdict": "text"}
_FILES = ("schemes.csv", "schemes.tex", "learned.csv", "learned.tex")


def run_grid(
    tasks: Sequence[str],
    architectures: Sequence[str],
    out: Path,
    steps: int | None,
    seed: int,
    progress: Progress,
    **run_options: Any,
) -> list[Table]:
    """Train and analyse a network for each task and architecture; write and return the tables."""
    for name in tasks:
        if name not in INTERPRETERS:
            hint = suggest(name, INTERPRETERS) or f" There are {', '.join(INTERPRETERS)}."
            raise RoleRulesError(f"there is no digit task {name!r}.{hint}")
    architectures = list(PUBLISHED) if list(architectures) == ["all"] else architectures
    recipes = {name: recipe_named("tpdn", name, steps) for name in architectures}
    if not (tasks and recipes):
        raise RoleRulesError("give at least one task and one architecture")
    OwnedFiles(out).require_ours("schemes.csv", _FILES, is_begun=any(out.glob(f"*/{MANIFEST}")))
    by_hand, learned = [], []
    run_options.update(seed=seed, jobs=usable_cores(), progress=progress)
    for (architecture, recipe), name in product(recipes.items(), dict.fromkeys(tasks)):
        task = load_task(PREFIX + name)
        weights = out / f"{architecture.replace('/', '-')}-{name}-{seed}.safetensors"
        _train_if_missing(weights, task, architecture, recipe, seed, progress)
        # A tree network's parse depends on the digits, so they must not be hidden from ROLE.
        run_options["hidden"] = [] if "tree" in architecture else None
        run = analysis.run(
            out=out / weights.stem, grammar=task.name, network=str(weights), **run_options
        )
        published = PUBLISHED[architecture][name]
        by_hand.append([architecture, name, *_hand_made_scores(run.summary, published)])
        learned.append([architecture, name, *_learned_scores(run.summary)])
    title = "Substitution with the hand-made schemes, in % of the test inputs"
    brackets = f"In brackets: {SOURCE}, on their own networks."
    columns = _CELL | _ROLE | _ROLE_RULES | _FITTED
    note = "Surgery is for fitted.rules, and the lowest over chain lengths."
    tables = [
        Table("schemes", title, _BY_HAND, by_hand, brackets),
        Table("learned", "Substitution with learned roles", columns, learned, note),
    ]
    files = {f"{table.name}.csv": table.csv() for table in tables}
    files |= {f"{table.name}.tex": table.latex() for table in tables}
    with locked(out):
        OwnedFiles(out).replace(files, run_options.get("overwrite", False))
    return tables


def _train_if_missing(
    weights: Path, task: Task, pair: str, recipe: NetworkRecipe, seed: int, progress: Progress
) -> None:
    """Train an encoder/decoder `pair` into `weights`, unless this recipe has already done so."""
    record = weights.with_suffix(".json")
    if record.exists() and read_record(record, NetworkRecord).recipe != recipe:
        raise RoleRulesError(f"{weights} was trained in another way. Give another --out.")
    if not (record.exists() and weights.exists()):
        vacate(weights, None)
        assert task.data is not None
        command = (
            f"rolerules train-network --task {task.name} --architecture {pair} "
            f"--steps {recipe.steps} --seed {seed} --out {weights.name}"
        )
        produce_network(
            task.name, task.data(), recipe, weights, seed=seed, command=command, progress=progress
        )


def _hand_made_scores(summary: Summary, published: Sequence[float]) -> list[object]:
    scores = {row.name: row.substitution or 0.0 for row in summary.comparison}
    ours = {name: scores[name] for name in SCHEMES}
    theirs = dict(zip(SCHEMES, published, strict=True))
    pairs = [f"{percent(ours[name]).removesuffix('%')} ({theirs[name]})" for name in SCHEMES]
    return [summary.data.own_accuracy, *pairs, f"{_best(ours)} ({_best(theirs)})"]


def _learned_scores(summary: Summary) -> list[object]:
    scores = {row.name: row.substitution for row in summary.comparison}
    role = summary.role_rules
    fitted = summary.fitted_rules
    audit = summary.audit
    row: list[object] = [scores.get(name) for name in _ROLE]
    row += [role.rules, role.exact_match, role.substitution] if role else [None, None, None]
    row += [fitted.formula or "none", fitted.substitution, audit.lowest_surgery, audit.verdict]
    return row


def _best(scores: Mapping[str, float]) -> str:
    return "=".join(name for name, share in scores.items() if share == max(scores.values()))
