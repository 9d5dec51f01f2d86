"""Commands that make a run, or show one."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from ..errors import RoleRulesError
from . import options as o
from .options import flag, option

File = Annotated[str | None, option("FILE", "This split's inputs.")]
Targets = Annotated[str | None, option("FILE", "This split's outputs, line for line.")]
Array = Annotated[
    str | None, option("FILE", "This split's encodings: .npy, .npz, .safetensors or CSV.")
]
Overwrite = Annotated[bool, flag("--overwrite", "Replace a finished result.")]


def run(
    train: File = None,
    validation: File = None,
    test: File = None,
    encodings: Annotated[
        str | None,
        option("PREFIX", "PREFIX.data_from_train, _dev and _test, or an array beside its inputs."),
    ] = None,
    network: o.Network = None,
    grammar: o.Grammar = None,
    seed: o.Seed = None,
    out: Annotated[
        Path | None, option("DIR", "The run's folder. Default: one under reports/.")
    ] = None,
    overwrite: Overwrite = False,
    config: Annotated[Path | None, option("FILE", "Settings in TOML. Flags override them.")] = None,
    recipe: Annotated[
        str | None, option("classes|paper", "How ROLE is trained. Default: classes.")
    ] = None,
    restarts: Annotated[
        int | None, option("N", "How often ROLE is trained. Default: 3 to 6.")
    ] = None,
    role_steps: Annotated[
        int | None, option("N", "Steps in each training of ROLE. Default: 800.")
    ] = None,
    max_rules: Annotated[int | None, option("N", "The limit for role.rules. Default: 40.")] = None,
    error_budget: o.ErrorBudget = None,
    max_fitted_rules: Annotated[
        int | None, option("N", "The limit for fitted.rules. Default: 47.")
    ] = None,
    choose: Annotated[int | None, option("N", "Take the frontier's row of N rules.")] = None,
    one_word_per_role: Annotated[
        bool, flag("--one-word-per-role", "Fit rules that give no role to two words of an input.")
    ] = False,
    hidden: o.Hidden = None,
    swappable: Annotated[
        str | None, option("A,B", "The classes that surgery swaps within.")
    ] = None,
    interpreter: o.Interpreter = None,
    features: o.Features = None,
    scheme: Annotated[
        list[str] | None, option("FILE.py:NAME", "Your own role scheme, for Table 1. Repeatable.")
    ] = None,
    device: o.Device = None,
    train_targets: Targets = None,
    validation_targets: Targets = None,
    test_targets: Targets = None,
    train_encodings: Array = None,
    validation_encodings: Array = None,
    test_encodings: Array = None,
    input_column: o.InputColumn = None,
    output_column: Annotated[
        str | None, option("NAME|N", "The column or JSON key that holds the outputs.")
    ] = None,
    lowercase: o.Lowercase = False,
    skip_unparsed: o.SkipUnparsed = False,
) -> None:
    """From a network to rules, an equation and an audit.

    With no options, it analyses the bundled SCAN network. The same command resumes a run.
    """
    settings = {key: value for key, value in locals().items() if value is not False}
    settings.update(
        hidden=o.names(hidden), swappable=o.names(swappable), schemes=settings.pop("scheme") or None
    )
    from .. import api
    from ..report.terminal import run_text

    with o.showing_progress() as progress:
        result = api.run(progress=progress, **settings)
    print(run_text(result.summary, result.path))


def frontier(
    folder: o.Folder,
    choose: Annotated[int | None, option("N", "Print the rules of the row of N rules.")] = None,
    out: o.Out = None,
) -> None:
    """Show fitted rules by size, or take another size."""
    from ..report import run_tables
    from ..report.terminal import paragraphs, show, wrap
    from ..runs.run import Run
    from ..stages.frontier import row_of

    summary = Run(folder).summary
    if choose is None:
        o.emit(
            paragraphs(
                show(run_tables.frontier(summary)), wrap(run_tables.content_finding(summary))
            ),
            out,
        )
    else:
        o.emit(row_of(summary.frontier, choose).text, out)


def report(folder: o.Folder) -> None:
    """Rebuild a run's report from its folder."""
    from ..report.files import report_files
    from ..runs.folder import RunFolder, locked
    from ..runs.run import Run

    summary = Run(folder).summary
    with locked(folder):
        RunFolder.reopened(folder).rewrite("report", report_files(summary, folder))
    print(folder / "report.html")


def explore(
    folder: o.Folder,
    network: o.Network = None,
    interpreter: o.Interpreter = None,
    features: o.Features = None,
    device: o.Device = None,
    port: Annotated[int, option("N", "Default: any free port.", min=0, max=65535)] = 0,
) -> None:
    """Serve a page, on this machine only, to experiment in."""
    from ..explore.server import make_server
    from ..runs.run import Run

    opened = Run(
        folder, network=network, interpreter=interpreter, features=features, device=device or "cpu"
    )
    with make_server(opened, port) as server:
        print(f"http://127.0.0.1:{server.server_port}/", flush=True)
        server.serve_forever()


def train_network(
    out: Annotated[
        Path, option("FILE.safetensors", "The weights. Their record goes beside them, as JSON.")
    ],
    task: Annotated[str, option("NAME", "A bundled task. Default: scan.")] = "scan",
    recipe: Annotated[
        str, option("averaged|paper", "Default: averaged, that of the bundled networks.")
    ] = "averaged",
    steps: Annotated[int | None, option("N", "In place of the recipe's number.", min=1)] = None,
    seed: o.Seed = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a GRU encoder-decoder on a bundled task."""
    from ..networks.recipes import RECIPES
    from ..tasks.registry import load_task
    from ..wording import percent

    data = load_task(task).data
    if data is None:
        raise RoleRulesError(f"{task} is not a bundled task, so it has no data to train on")
    if recipe not in RECIPES:
        raise RoleRulesError(f"there is no recipe {recipe!r}; there are {', '.join(RECIPES)}")
    if out.suffix != ".safetensors":
        raise RoleRulesError(f"--out must end in .safetensors, but is {out}")
    if not overwrite and (
        taken := [path for path in (out, out.with_suffix(".json")) if path.exists()]
    ):
        raise RoleRulesError(f"{taken[0]} exists. Give another --out, or add --overwrite.")
    from ..networks.producing import produce_network

    chosen = RECIPES[recipe].model_copy(update={"steps": steps} if steps else {})
    command = (
        f"rolerules train-network --task {task} --recipe {recipe} "
        f"--steps {chosen.steps} --seed {seed or 0} --out {out.name}"
    )
    with o.showing_progress() as progress:
        record = produce_network(
            data(), chosen, out, seed=seed or 0, command=command, progress=progress
        )
    print(
        f"{out}: "
        + ", ".join(f"{name} {percent(share, 2)}" for name, share in record.accuracy.items())
    )


COMMANDS = (run, frontier, report, explore, train_network)
