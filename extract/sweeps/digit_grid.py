"""Train and analyse a grid of digit tasks and architectures, as McCoy et al. (2019) did."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from .. import api
from ..networks.producing import produce_network
from ..networks.recipes import NetworkRecord, recipe_named
from ..report.tables import Table
from ..store.integrity import stranger
from ..store.manifest import MANIFEST, read_record
from ..store.stages.stored.summary import Summary
from ..support.errors import RoleRulesError, suggest
from ..support.progress import Progress
from ..support.threads import usable_cores
from ..support.wording import percent
from ..tasks.bundled.digits import INTERPRETERS, PREFIX
from ..tasks.bundled.digits_published import PUBLISHED, SCHEMES, SOURCE
from ..tasks.registry import load_task

Grid = Mapping[tuple[str, str], Summary]  # By architecture and task.


def run_grid(
    tasks: Sequence[str],
    architectures: Sequence[str],
    out: Path,
    *,
    steps: int | None,
    seed: int,
    config: Path | None,
    overwrite: bool,
    progress: Progress,
) -> Grid:
    for name in tasks:
        if name not in INTERPRETERS:
            hint = suggest(name, INTERPRETERS) or f" There are {', '.join(INTERPRETERS)}."
            raise RoleRulesError(f"there is no digit task {name!r}.{hint}")
    architectures = list(PUBLISHED) if list(architectures) == ["all"] else architectures
    recipes = {name: recipe_named("tpdn", name, steps) for name in architectures}
    if not (tasks and recipes):
        raise RoleRulesError("give at least one task and one architecture")
    tables = [out / f"{name}.{end}" for name in ("schemes", "learned") for end in ("csv", "tex")]
    if not any(out.glob(f"*/{MANIFEST}")) and (found := [*filter(Path.exists, tables)]):
        raise stranger(found[0])
    summaries = {}
    for architecture, recipe in recipes.items():
        for name in tasks:
            task = load_task(PREFIX + name)
            assert task.data is not None
            folder = out / f"{architecture.replace('/', '-')}-{name}-{seed}"
            weights, record = folder.with_suffix(".safetensors"), folder.with_suffix(".json")
            if not record.exists():
                command = (
                    f"rolerules train-network --task {task.name} --architecture {architecture} "
                    f"--steps {recipe.steps} --seed {seed} --out {weights.name}"
                )
                produce_network(
                    task.name,
                    task.data(),
                    recipe,
                    weights,
                    tree_of=task.background.tree,
                    seed=seed,
                    command=command,
                    progress=progress,
                )
            elif read_record(record, NetworkRecord).recipe != recipe:
                raise RoleRulesError(f"{weights} was trained in another way. Give another --out.")
            summaries[architecture, name] = api.run(
                out=folder,
                config=config,
                overwrite=overwrite,
                grammar=task.name,
                network=str(weights),
                # The tree depends on the digits, so ROLE must see them to find it.
                hidden=[] if "tree" in architecture else None,
                seed=seed,
                jobs=usable_cores(),
                progress=progress,
            ).summary
    return summaries


def grid_tables(grid: Grid) -> list[Table]:
    by_hand, learned = [], []
    for (architecture, task), summary in grid.items():
        ours = {row.name: row.substitution or 0.0 for row in summary.table1}
        theirs = dict(zip(SCHEMES, PUBLISHED[architecture][task], strict=True))
        by_hand.append(
            [
                *(architecture, task, summary.data.own_accuracy),
                *(f"{percent(ours[name])[:-1]} ({theirs[name]})" for name in SCHEMES),
                f"{_best({name: ours[name] for name in SCHEMES})} ({_best(theirs)})",
            ]
        )
        described, fitted = summary.role_rules, summary.fitted_rules
        learned.append(
            [
                *(architecture, task, ours["ROLE continuous"], ours["ROLE discrete"]),
                *(
                    getattr(described, name, None)
                    for name in ("rules", "exact_match", "substitution")
                ),
                *(fitted.formula or "none", fitted.substitution, summary.audit.lowest_surgery),
                summary.audit.verdict,
            ]
        )
    cell = {"Encoder/decoder": "text", "Task": "text"}
    return [
        Table(
            "schemes",
            "Substitution with the hand-made schemes, in % of the test inputs",
            {**cell, "Network": "exact", **dict.fromkeys(SCHEMES, "count"), "Best": "text"},
            by_hand,
            f"In brackets: {SOURCE}, on their own networks.",
        ),
        Table(
            "learned",
            "Substitution with learned roles",
            {
                **cell,
                **dict.fromkeys(("ROLE continuous", "ROLE discrete"), "share"),
                **{"role.rules": "count", "Exact match": "share", "Its subst.": "share"},
                **{"fitted.rules": "text", "Subst.": "share", "Surgery": "share"},
                "Verdict": "text",
            },
            learned,
            "Surgery is for fitted.rules, and the lowest over chain lengths.",
        ),
    ]


def _best(scores: Mapping[str, float]) -> str:
    return "=".join(name for name, share in scores.items() if share == max(scores.values()))
