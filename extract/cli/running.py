"""Commands that make a run, or show one."""

from __future__ import annotations

import inspect
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from ..support.errors import RoleRulesError
from ..support.threads import usable_cores
from . import options as o
from .options import flag, option

File = Annotated[str | None, option("FILE", "This split's inputs.")]
Targets = Annotated[str | None, option("FILE", "This split's outputs, line for line.")]
Array = Annotated[
    str | None, option("FILE", "This split's encodings: .npy, .npz, .safetensors or CSV.")
]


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
    overwrite: o.Overwrite = False,
    config: Annotated[Path | None, option("FILE", "Settings in TOML. Flags override them.")] = None,
    recipe: Annotated[
        str | None, option("classes|paper", "How ROLE is trained. Default: classes.")
    ] = None,
    restarts: Annotated[
        int | None, option("N", "How often ROLE is trained. Default: 2 to 6.")
    ] = None,
    role_steps: Annotated[
        int | None,
        option("N", "Steps in each training of ROLE. Default: 450, or 800 on many words."),
    ] = None,
    style: Annotated[
        str | None, option("outline|shortest", "The form of role.rules. Default: outline.")
    ] = None,
    max_rules: Annotated[int | None, option("N", "The limit for role.rules. Default: 47.")] = None,
    error_budget: o.ErrorBudget = None,
    max_fitted_rules: Annotated[
        int | None, option("N", "The limit on the formula's factors and exceptions together.")
    ] = None,
    choose: Annotated[int | None, option("N", "Take the frontier's row of size N.")] = None,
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
        list[str] | None,
        option("FILE.py:NAME", "Your own role scheme, to compare and as a factor. Repeatable."),
    ] = None,
    layer: Annotated[
        str | None,
        option("N|all", "Of a pretrained model; 0 is the embeddings. Default: the last."),
    ] = None,
    at: Annotated[
        str | None,
        option("all|last|first", "Patch these tokens' states, in place of pooling them."),
    ] = None,
    prompt: Annotated[
        str | None, option("TEXT", "Fixed text around each input, which stands at its {}.")
    ] = None,
    blocks: Annotated[
        str | None, option("NAME", "The model's list of blocks, such as transformer.h.")
    ] = None,
    precision: Annotated[
        str | None, option("float32|float16|bfloat16", "Of a pretrained model. Default: float32.")
    ] = None,
    budget: Annotated[
        int | None,
        option("ROWS", "The most rows to decode. Default: 24,000 where a model resumes."),
    ] = None,
    sample: Annotated[
        int | None, option("N", "Draw so many inputs from the grammar, in place of --train.")
    ] = None,
    no_role: Annotated[
        bool, flag("--no-role", "Find and audit the formula, but train no ROLE.")
    ] = False,
    pooling: Annotated[
        str | None, option("cls|mean|last", "Default: a sentence encoder's own, or else mean.")
    ] = None,
    word_vectors: Annotated[
        str | None, option("FILE|none", "GloVe or word2vec text, for fillers to be a map of.")
    ] = None,
    device: o.Device = None,
    jobs: Annotated[
        int | None, option("N", "The cores to use. It changes no result. Default: all.", min=1)
    ] = None,
    train_targets: Targets = None,
    validation_targets: Targets = None,
    test_targets: Targets = None,
    train_encodings: Array = None,
    validation_encodings: Array = None,
    test_encodings: Array = None,
    input_column: o.InputColumn = None,
    output_column: o.OutputColumn = None,
    format: o.FileFormat = None,
    lowercase: o.Lowercase = False,
    skip_unparsed: o.SkipUnparsed = False,
    full: Annotated[
        bool, flag("--full", "Print everything: the rules and the tables too.")
    ] = False,
    finding_only: Annotated[
        bool, flag("--finding-only", "Stop at the finding: no audit, ROLE or report.")
    ] = False,
) -> None:
    """From a network to a finding, rules, an equation and an audit.

    With no options, it analyses the bundled SCAN network. The same command resumes a run.
    """
    settings = _as_settings(locals())
    for name in ("full", "finding_only"):
        settings.pop(name, None)
    settings["jobs"] = jobs or usable_cores()
    from .. import api
    from ..report.terminal import run_text

    with o.showing_progress() as progress:
        if finding_only:
            found = api.find(progress=progress, **settings)
        else:
            result = api.run(progress=progress, **settings)
    if finding_only:
        print(
            f"The formula is in {found.file}. It is not audited yet:\n"
            "the same command without --finding-only goes on from here."
        )
    else:
        print(run_text(result.summary, result.path, full=full))


def _as_settings(options: dict[str, Any]) -> dict[str, Any]:
    settings = {key: value for key, value in options.items() if value is not False}
    settings.update({key: o.names(settings[key]) for key in ("hidden", "swappable")})
    if (layer := settings.get("layer")) not in (None, "all"):
        (settings["layer"],) = _numbers("--layer", str(layer), most=1)
    return {"schemes": settings.pop("scheme") or None, **settings}


def _numbers(name: str, text: str, most: int | None = None) -> list[int]:
    parts = text.split(",", most - 1 if most else -1)
    if not all(re.fullmatch(r"\s*[-+]?\d{1,9}\s*", part) for part in parts):
        example = "a number or all" if most else "numbers such as 1,7,11"
        raise RoleRulesError(f"{name} takes {example}, but got {text!r}")
    return [*map(int, parts)]


def layers(**options: Any) -> None:
    """Find a formula for each layer of a pretrained model, and see where surgery starts to work.

    It takes the options of `run`. --at defaults to all, and --budget, which is for each layer, to
    3,000. It trains no ROLE. The same command resumes it.
    """
    from ..sweeps.layers import scan
    from ..sweeps.layers.report import layers_text

    chosen = options.pop("layers")
    settings = _as_settings(options)
    with o.showing_progress() as progress:
        found = scan.layers(
            layers=None if chosen is None else _numbers("--layers", chosen),
            progress=progress,
            **settings,
        )
    print(f"{layers_text(found)}\n\nReport: {Path(found.folder, 'report.html')}")
    if found.failed:
        raise RoleRulesError(f"{len(found.failed)} of {len(found.layers)} layers failed")


def _options_of_layers(
    layers: Annotated[str | None, option("1,7,11", "0 is the embeddings. Default: all.")] = None,
    scheduler: Annotated[
        str | None, option("ADDRESS", "Send the layers to this Dask scheduler.")
    ] = None,
    workers: Annotated[
        int | None, option("N", "Run so many layers at once, on Dask. Default: one, here.", min=1)
    ] = None,
) -> None: ...


layers.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [
        parameter
        for function in (_options_of_layers, run)
        for parameter in inspect.signature(function, eval_str=True).parameters.values()
        if parameter.name not in ("layer", "full", "jobs", "finding_only")
    ]
)


def sweep(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", help="Settings, and a [grid].")],
    out: Annotated[Path | None, option("DIR", "Default: reports/ and the file's name.")] = None,
    scheduler: Annotated[
        str | None, option("ADDRESS", "A Dask scheduler. Default: processes on this machine.")
    ] = None,
    workers: Annotated[
        int | None, option("N", "How many local processes. Default: one for each core.", min=1)
    ] = None,
    overwrite: o.Redo = False,
) -> None:
    """Make a run for each cell of a grid, and compare them.

    The same command resumes it. It exits with 2 if a cell failed, after doing all the others.
    """
    from ..sweeps import sweep as sweeps
    from ..sweeps.report import sweep_text

    out = out or Path("reports", file.stem)
    with o.showing_progress() as progress:
        result = sweeps.sweep(
            file, out, scheduler=scheduler, workers=workers, overwrite=overwrite, progress=progress
        )
    print(f"{sweep_text(result)}\n\nReport: {out / 'report.html'}")
    if result.failed:
        raise RoleRulesError(f"{len(result.failed)} of {len(result.cells)} cells failed")


def frontier(
    folder: o.Folder,
    choose: Annotated[int | None, option("N", "Print the row of size N.")] = None,
    out: o.Out = None,
) -> None:
    """Show the formula at each size, or take another size."""
    from ..report import formula_tables
    from ..report.terminal import paragraphs, show, wrap
    from ..store.finished import Run

    o.require_distinct(out)
    summary = Run(folder).summary
    if choose is None:
        o.emit(
            paragraphs(
                show(formula_tables.frontier(summary)),
                wrap(formula_tables.content_finding(summary)),
            ),
            out,
        )
    else:
        o.emit(summary.frontier.row(choose).text, out)


def report(folder: o.Folder) -> None:
    """Rebuild a run's report from its folder."""
    from ..report.stage import report_files
    from ..store.finished import Run
    from ..store.folder import RunFolder, locked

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
    from ..store.finished import Run

    opened = Run(
        folder, network=network, interpreter=interpreter, features=features, device=device or "cpu"
    )
    with make_server(opened, port) as server:
        print(f"http://127.0.0.1:{server.server_port}/", flush=True)
        server.serve_forever()


COMMANDS = (run, layers, sweep, frontier, report, explore)
