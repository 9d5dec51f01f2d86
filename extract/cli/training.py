"""Commands that train networks."""

from __future__ import annotations

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

from ..support.errors import RoleRulesError
from ..support.wording import percent
from . import options as o
from .options import option


def train_network(
    out: Annotated[
        Path, option("FILE.safetensors", "The weights. Their record goes beside them, as JSON.")
    ],
    task: Annotated[str, option("NAME", "A bundled task. Default: scan.")] = "scan",
    train: Annotated[
        Path | None, option("FILE", "Inputs with outputs, in place of the task's split.")
    ] = None,
    test: Annotated[Path | None, option("FILE", "With --train: the test split.")] = None,
    recipe: Annotated[
        str | None,
        option(
            "averaged|steady|paper|tpdn|transformer", "Default: the task's own, or else averaged."
        ),
    ] = None,
    architecture: Annotated[
        str | None, option("ENCODER/DECODER", "For a digit task: each of uni, bi or tree.")
    ] = None,
    steps: Annotated[int | None, option("N", "In place of the recipe's number.", min=1)] = None,
    checkpoint: Annotated[
        list[int] | None, option("STEP", "Also save FILE-STEP.safetensors. Repeatable.", min=1)
    ] = None,
    seed: o.Seed = None,
    overwrite: o.Overwrite = False,
    input_column: o.InputColumn = None,
    output_column: o.OutputColumn = None,
    format: o.FileFormat = None,
) -> None:
    """Train a small encoder-decoder on a bundled task, or on files."""
    from ..data.inputs import read_inputs
    from ..data.splits import complete
    from ..networks.recipes import checkpoint_path, recipe_named
    from ..tasks.registry import load_task

    loaded = load_task(task)
    recipe = recipe or loaded.background.network_recipe
    chosen = recipe_named(recipe, architecture, steps)
    if out.suffix != ".safetensors":
        raise RoleRulesError(f"--out must end in .safetensors, but is {out}")
    if max(checkpoint or [0]) > chosen.steps:
        raise RoleRulesError(f"a checkpoint is past the last step, which is {chosen.steps}")
    for weights in (out, *(checkpoint_path(out, step) for step in checkpoint or ())):
        for path in (weights, weights.with_suffix(".json")):
            o.require_distinct(path, train, test)
            if path.exists() and not overwrite:
                raise RoleRulesError(f"{path} exists. Give another --out, or add --overwrite.")
    if train is not None:
        read = partial(
            read_inputs, input_column=input_column, output_column=output_column, format=format
        )
        data = complete(read(train), None, read(test) if test else None)[0]
    elif loaded.data is None or test is not None:
        raise RoleRulesError("give a bundled --task, or the data with --train")
    else:
        data = loaded.data()
    from ..networks.producing import produce_network

    given = {
        "task": task,
        "train": train,
        "test": test,
        "input-column": input_column,
        "output-column": output_column,
        "format": format,
        "recipe": recipe,
        "architecture": architecture,
        "steps": chosen.steps,
        "seed": seed or 0,
        "out": out.name,
    }
    words = [w for key, v in given.items() if v is not None for w in (f"--{key}", str(v))]
    with o.showing_progress() as progress:
        record = produce_network(
            loaded.name,
            data,
            chosen,
            out,
            tree_of=loaded.background.tree,
            seed=seed or 0,
            command=shlex.join(["rolerules", "train-network", *words]),
            progress=progress,
            checkpoints=checkpoint or (),
        )
    shares = (f"{name} {percent(share, 2)}" for name, share in record.accuracy.items())
    print(f"{out}: {', '.join(shares)}")


def digits(
    tasks: Annotated[
        str, option("A,B", "Of copy, reverse, sort and interleave. Default: all four.")
    ] = "copy,reverse,sort,interleave",
    architectures: Annotated[
        str, option("A,B|all", "Encoder/decoder pairs. Default: uni/uni,bi/bi,tree/tree.")
    ] = "uni/uni,bi/bi,tree/tree",
    out: Annotated[Path, option("DIR", "Default: reports/digits.")] = Path("reports/digits"),
    steps: Annotated[int | None, option("N", "Of training. Default: 6000.", min=1)] = None,
    config: Annotated[Path | None, option("FILE", "Settings for each run, in TOML.")] = None,
    seed: o.Seed = None,
    overwrite: o.Redo = False,
) -> None:
    """Train and analyse networks on the digit tasks, beside the published figures.

    The same command resumes it.
    """
    from ..report.terminal import paragraphs, show
    from ..sweeps.digit_grid import grid_tables, run_grid

    with o.showing_progress() as progress:
        runs = run_grid(
            o.names(tasks) or [],
            o.names(architectures) or [],
            out,
            steps=steps,
            seed=seed or 0,
            config=config,
            overwrite=overwrite,
            progress=progress,
        )
    tables = grid_tables(runs)
    for table in tables:
        o.emit(table.csv(), out / f"{table.name}.csv")
        o.emit(table.latex(), out / f"{table.name}.tex")
    print(paragraphs(*map(show, tables), f"Each run's report is under {out}"))


COMMANDS = (train_network, digits)
