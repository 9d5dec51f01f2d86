"""Commands that train networks."""

import shlex
from pathlib import Path

from ..data.inputs import read_inputs
from ..data.splits import complete_splits
from ..runs.settings import Settings, flag_of
from ..storage.ownership import vacate
from ..storage.records import read_record
from ..support.errors import RoleRulesError
from ..support.wording import percent
from ..tasks.registry import DEFAULT_TASK, load_task
from . import options as o
from .options import option, with_settings
from .progress import ShownProgress

_READING = ("input_column", "output_column", "format")


@with_settings("seed", *_READING)
def train_network(
    settings: Settings,
    out: Path = option("FILE.safetensors", "The weights. A JSON record goes beside them.", ...),
    task: str = option("NAME", "A bundled task.", DEFAULT_TASK),
    train: Path | None = option("FILE", "Inputs with outputs, in place of the task's split."),
    test: Path | None = option("FILE", "With --train: the test split."),
    recipe: str | None = option(
        "averaged|steady|paper|tpdn|transformer", "Default: the task's own, or else averaged."
    ),
    architecture: str | None = option("ENCODER/DECODER", "For digits: each of uni, bi or tree."),
    steps: int | None = option("N", "In place of the recipe's number.", min=1),
    checkpoint: list[int] | None = option(
        "STEP", "Also save FILE-STEP.safetensors. Repeatable.", min=1
    ),
    overwrite: bool = o.OVERWRITE,
) -> None:
    """Train a small encoder-decoder on a bundled task, or on files."""
    from ..networks.small.recipes import checkpoint_path, recipe_named

    loaded = load_task(task)
    reading = {name: getattr(settings, name) for name in _READING}
    recipe = recipe or loaded.background.network_recipe
    chosen = recipe_named(recipe, architecture, steps)
    if out.suffix != ".safetensors":
        raise RoleRulesError(f"--out must end in .safetensors, but is {out}")
    if checkpoint and max(checkpoint) > chosen.steps:
        raise RoleRulesError(f"a checkpoint is past the last step, which is {chosen.steps}")
    targets = [out, *(checkpoint_path(out, step) for step in checkpoint or ())]
    for weights in targets:
        for path in (weights, weights.with_suffix(".json")):
            o.require_distinct(path, train, test)
            if path.exists() and not overwrite:
                raise RoleRulesError(f"{path} exists. Give another --out, or add --overwrite.")
    if train is not None:
        test_split = read_inputs(test, **reading) if test else None
        data, _ = complete_splits(read_inputs(train, **reading), None, test_split)
    elif loaded.data is None or test is not None:
        raise RoleRulesError("give a bundled --task, or the data with --train")
    else:
        data = loaded.data()
    from ..networks.small.producing import produce_network

    for weights in targets:
        _back_up_users_files(weights)
    given = {"task": task, "train": train, "test": test, **reading, "recipe": recipe}
    given.update(architecture=architecture, steps=chosen.steps, seed=settings.seed, out=out.name)
    command = ["rolerules", "train-network"]  # For the record, so that it can be repeated.
    for name, value in given.items():
        if value is not None:
            command += [flag_of(name), str(value)]
    with ShownProgress() as progress:
        record = produce_network(
            loaded.name,
            data,
            chosen,
            out,
            seed=settings.seed,
            command=shlex.join(command),
            progress=progress,
            checkpoints=checkpoint or (),
        )
    shares = (f"{name} {percent(share, 2)}" for name, share in record.accuracy.items())
    print(f"{out}: {', '.join(shares)}")


def _back_up_users_files(weights: Path) -> None:
    """Rename the files that would be replaced, unless `train-network` wrote their record."""
    from ..networks.small.recipes import NetworkRecord

    record = weights.with_suffix(".json")
    try:
        read_record(record, NetworkRecord)
    except RoleRulesError:
        vacate(weights, None)
        vacate(record, None)


@with_settings("seed")
def digits(
    settings: Settings,
    tasks: str = option("A,B", "The digit tasks.", "copy,reverse,sort,interleave"),
    architectures: str = option("A,B|all", "Encoder/decoder pairs.", "uni/uni,bi/bi,tree/tree"),
    out: Path = option("DIR", "For the networks, runs and tables.", Path("reports/digits")),
    steps: int | None = option("N", "Of training. Default: 6000.", min=1),
    config: Path | None = option("FILE", "Settings for each run, in TOML."),
    overwrite: bool = o.REDO,
) -> None:
    """Train and analyse networks on the digit tasks, beside the published figures.

    The same command resumes it.
    """
    from ..render.terminal import paragraphs, table_text
    from ..studies.digit_grid import run_grid

    grid = o.names(tasks), o.names(architectures)
    with ShownProgress() as progress:
        tables = run_grid(
            *grid, out, steps, settings.seed, progress, config=config, overwrite=overwrite
        )
    print(paragraphs(*map(table_text, tables), f"Each run's report is under {out}"))


COMMANDS = (train_network, digits)
