"""Commands that make a run, or show one."""

from pathlib import Path

from ..runs.settings import Settings
from ..support.errors import RoleRulesError
from ..support.threads import usable_cores
from . import maps
from . import options as o
from .options import flag, option, with_settings
from .progress import ShownProgress

_OUT = option("DIR", "The run's folder. Default: one under reports/.")


@with_settings(*Settings.model_fields)
def run(
    settings: Settings,
    out: Path | None = _OUT,
    overwrite: bool = o.OVERWRITE,
    config: Path | None = o.CONFIG,
    jobs: int | None = option("N", "The cores to use. It changes no result. Default: all.", min=1),
    full: bool = flag("--full", "Print everything: the rules and the tables too."),
    finding_only: bool = flag("--finding-only", "Stop at the finding: no audit, ROLE or report."),
) -> None:
    """From a network to a finding, rules, an equation and an audit.

    With no options, it analyses the bundled SCAN network. The same command resumes a run.
    """
    from ..runs import analysis
    from ..runs.report.terminal import run_text

    given = settings.model_dump(exclude_unset=True)
    given.update(out=out, overwrite=overwrite, config=config, jobs=jobs or usable_cores())
    with ShownProgress() as progress:
        if finding_only:
            text = (
                f"The formula is in {analysis.find(progress=progress, **given).file}. It is not "
                "audited yet:\nthe same command without --finding-only goes on from here."
            )
        else:
            result = analysis.run(progress=progress, **given)
            text = run_text(result.summary, result.path, full=full)
    print(text)


def sweep(
    file: Path = o.argument("FILE.toml", "Settings, and a [grid]."),
    out: Path | None = option("DIR", "Default: reports/ and the file's name."),
    scheduler: str | None = option("ADDRESS", "A Dask scheduler. Default: local processes."),
    workers: int | None = option("N", "How many local processes. Default: one a core.", min=1),
    overwrite: bool = o.REDO,
) -> None:
    """Make a run or a map for each cell of a grid, and compare them.

    The same command resumes it. It exits with 2 if a cell failed, after doing all the others.
    """
    from ..studies.sweeps import sweep as sweeps
    from ..studies.sweeps.maps import MapSweep, map_sweep_text
    from ..studies.sweeps.report import sweep_text

    out = out or Path("reports", file.stem)
    with ShownProgress() as progress:
        result = sweeps.sweep(
            file, out, scheduler=scheduler, workers=workers, overwrite=overwrite, progress=progress
        )
    text = map_sweep_text(result) if isinstance(result, MapSweep) else sweep_text(result)
    print(f"{text}\n\nReport: {out / 'report.html'}")
    if result.failed:
        raise RoleRulesError(f"{len(result.failed)} of {len(result.cells)} cells failed")


def frontier(
    folder: Path = o.FOLDER,
    choose: int | None = option("N", "Print the row of size N."),
    out: Path | None = o.OUT,
) -> None:
    """Show the formula at each size, or take another size."""
    from ..render.terminal import paragraphs, table_text, wrap
    from ..runs.report import formula_tables

    o.require_distinct(out)
    summary = o.open_run(folder).summary
    if choose is None:
        table, note = formula_tables.frontier(summary), formula_tables.content_finding(summary)
        o.emit(paragraphs(table_text(table), wrap(note)), out)
    else:
        o.emit(summary.frontier.row(choose).text, out)


def report(folder: Path = o.FOLDER) -> None:
    """Rebuild the report of a run or a map from its folder."""
    from ..runs.folder.folder import RunFolder
    from ..runs.report.stage import report_files
    from ..storage.locks import locked

    if maps.is_map(folder):
        maps.report(folder)
    else:
        summary = o.open_run(folder).summary
        with locked(folder):
            RunFolder.reopened(folder).rewrite("report", report_files(summary, folder))
    print(folder / "report.html")


@with_settings(*o.RUN_SETTINGS)
def explore(
    settings: Settings,
    folder: Path = o.FOLDER,
    port: int | None = option("N", "Default: the same each time, if it is free.", min=0, max=65535),
) -> None:
    """Serve a page, on this machine only, to experiment in."""
    from ..explore.opening import explorer_of
    from ..explore.server import make_server

    with explorer_of(folder, settings) as explorer, make_server(explorer, port or 0) as server:
        print(f"http://127.0.0.1:{server.server_port}/", flush=True)
        server.serve_forever()


COMMANDS = (sweep, frontier, report, explore)
