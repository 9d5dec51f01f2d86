"""Train and analyse a grid of digit tasks and architectures, as McCoy et al. (2019) did."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from ..networks.small.producing import produce_network
from ..networks.small.recipes import NetworkRecord, recipe_named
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

_CELL = {"Encoder/decoder": "text", "Task": "text"}
_BY_HAND = {**_CELL, "Network": "exact", **dict.fromkeys(SCHEMES, "count"), "Best": "text"}
_LEARNED = {
    **_CELL,
    **{"ROLE continuous": "share", "ROLE discrete": "share"},
    **{"role.rules": "count", "Exact match": "share", "Its subst.": "share"},
    **{"fitted.rules": "text", "Subst.": "share", "Surgery": "share", "Verdict": "text"},
}


def run_grid(
    tasks: Sequence[str],
    architectures: Sequence[str],
    out: Path,
    steps: int | None,
    seed: int,
    progress: Progress,
    **options: Any,
) -> list[Table]:
    """Returns the tables, which it also writes to `out`. `options` go to each run."""
    for name in tasks:
        if name not in INTERPRETERS:
            hint = suggest(name, INTERPRETERS) or f" There are {', '.join(INTERPRETERS)}."
            raise RoleRulesError(f"there is no digit task {name!r}.{hint}")
    architectures = list(PUBLISHED) if list(architectures) == ["all"] else architectures
    recipes = {name: recipe_named("tpdn", name, steps) for name in architectures}
    if not (tasks and recipes):
        raise RoleRulesError("give at least one task and one architecture")
    names = [f"{name}.{end}" for name in ("schemes", "learned") for end in ("csv", "tex")]
    OwnedFiles(out).require_ours(names[0], names, is_begun=any(out.glob(f"*/{MANIFEST}")))
    by_hand, learned = [], []
    options.update(seed=seed, jobs=usable_cores(), progress=progress)
    for (architecture, recipe), name in product(recipes.items(), dict.fromkeys(tasks)):
        task = load_task(PREFIX + name)
        weights = out / f"{architecture.replace('/', '-')}-{name}-{seed}.safetensors"
        record = weights.with_suffix(".json")
        if record.exists() and read_record(record, NetworkRecord).recipe != recipe:
            raise RoleRulesError(f"{weights} was trained in another way. Give another --out.")
        if not (record.exists() and weights.exists()):
            vacate(weights, None)
            assert task.data is not None
            command = (
                f"rolerules train-network --task {task.name} --architecture {architecture} "
                f"--steps {recipe.steps} --seed {seed} --out {weights.name}"
            )
            train = partial(produce_network, task.name, task.data(), recipe, weights)
            train(seed=seed, command=command, progress=progress)
        # The tree depends on the digits, so ROLE must see them to find it.
        options["hidden"] = [] if "tree" in architecture else None
        run = analysis.run(
            out=out / weights.stem, grammar=task.name, network=str(weights), **options
        )
        by_hand.append([architecture, name, *_by_hand(run.summary, PUBLISHED[architecture][name])])
        learned.append([architecture, name, *_learned(run.summary)])
    title = "Substitution with the hand-made schemes, in % of the test inputs"
    note = "Surgery is for fitted.rules, and the lowest over chain lengths."
    tables = [
        Table(
            "schemes", title, _BY_HAND, by_hand, f"In brackets: {SOURCE}, on their own networks."
        ),
        Table("learned", "Substitution with learned roles", _LEARNED, learned, note),
    ]
    files = {f"{table.name}.csv": table.csv() for table in tables}
    files |= {f"{table.name}.tex": table.latex() for table in tables}
    with locked(out):
        OwnedFiles(out).replace(files, options.get("overwrite", False))
    return tables


def _by_hand(summary: Summary, published: Sequence[float]) -> list[object]:
    scores = {row.name: row.substitution or 0.0 for row in summary.comparison}
    ours, theirs = {n: scores[n] for n in SCHEMES}, dict(zip(SCHEMES, published, strict=True))
    pairs = [f"{percent(ours[name])[:-1]} ({theirs[name]})" for name in SCHEMES]
    return [summary.data.own_accuracy, *pairs, f"{_best(ours)} ({_best(theirs)})"]


def _learned(summary: Summary) -> list[object]:
    scores = {row.name: row.substitution for row in summary.comparison}
    fitted, audit = summary.fitted_rules, summary.audit
    return [
        *(scores.get("ROLE continuous"), scores.get("ROLE discrete")),
        *(getattr(summary.role_rules, n, None) for n in ("rules", "exact_match", "substitution")),
        *(fitted.formula or "none", fitted.substitution, audit.lowest_surgery, audit.verdict),
    ]


def _best(scores: Mapping[str, float]) -> str:
    return "=".join(name for name, share in scores.items() if share == max(scores.values()))
