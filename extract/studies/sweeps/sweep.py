"""A whole sweep: run the cells that are not finished, then compare them all."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ...runs.folder.manifest import MANIFEST, Manifest, read_manifest
from ...runs.launching import ROLE_STAGES, STAGES
from ...runs.settings import make_settings
from ...storage.digests import file_digest
from ...storage.locks import LOCK, locked
from ...storage.ownership import OwnedFiles
from ...support.errors import RoleRulesError, log
from ...support.files import writing
from ...support.progress import Progress
from ...support.wording import counted
from .comparison import compare_cells
from .maps import MapSweep, compare_maps, map_sweep_files
from .plan import Cell, read_cells
from .report import sweep_files
from .results import SWEEP, Sweep
from .workers import run_all

CELLS = "cells"
_VISIBLE = "[!.]*"  # A pattern for the names that are not hidden.
_OUTPUTS = (CELLS, SWEEP, "layers.json", "report.html", "report.md", "figures", "tables", "states")


def sweep(
    file: str | Path,
    out: str | Path,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Sweep | MapSweep:
    """Make a run or a map for each cell of a TOML file's grid, and compare them."""
    cells = read_cells(Path(file))
    out = Path(out)
    progress = progress or Progress()
    with open_sweep(out, SWEEP, cells, overwrite) as waiting:
        failures = finish_cells(waiting, out, scheduler, workers or None, overwrite, progress)
        progress.begin("Comparing the cells")
        if cells[0].is_map:
            maps = compare_maps(cells, out / CELLS, failures)
            OwnedFiles(out).replace(map_sweep_files(maps), overwrite)
            return maps
        result = compare_cells(cells, out / CELLS, failures)
        OwnedFiles(out).replace(sweep_files(result), overwrite)
    return result


@contextmanager
def open_sweep(
    out: Path, mark: str, cells: Sequence[Cell], overwrite: bool
) -> Iterator[list[Cell]]:
    """Lock the folder, and give the cells that are not finished.

    `mark` is a file that the results of this kind of sweep have, and those of no other.
    """
    _require_ours(out, mark, overwrite)
    with locked(out):
        with writing(out / CELLS):
            (out / CELLS).mkdir(exist_ok=True)
        finished = {} if overwrite else _finished_manifests(cells, out)
        waiting = [cell for cell in cells if not _is_done(cell, out, finished.get(cell.name))]
        if len(waiting) < len(cells):
            log.info("%d of %d cells are already done", len(cells) - len(waiting), len(cells))
        yield waiting


def _require_ours(out: Path, mark: str, overwrite: bool) -> None:
    """Stop unless the folder is new or a sweep's. `overwrite` allows unrelated files in it."""
    traces = (out / LOCK, out / SWEEP, *out.glob(f"{CELLS}/*/{MANIFEST}"))
    has_traces = any(path.exists() for path in traces)
    # A sweep has begun here if `cells/` exists, and either has a sweep's traces or is still empty.
    is_begun = (out / CELLS).is_dir() and (has_traces or not any(out.glob(f"{CELLS}/{_VISIBLE}")))
    files = OwnedFiles(out)
    files.require_ours(mark, _OUTPUTS, is_begun=is_begun)
    if any(out.glob(_VISIBLE)) and not (overwrite or is_begun or files.digests):
        raise RoleRulesError(f"{out} holds other files. Give a new folder, or add --overwrite.")


def finish_cells(
    cells: Sequence[Cell],
    out: Path,
    scheduler: str | None,
    workers: int | None,
    overwrite: bool,
    progress: Progress,
) -> dict[str, str]:
    """Run the cells, in this process if `workers` is 0. Return each failure's cause, by cell."""
    folder = out.resolve() / CELLS
    failures = {}
    runs = {
        c.name: dict(c.settings, out=folder / c.name, overwrite=overwrite, recorded=c.recorded)
        for c in cells
    }
    progress.begin("Running the cells", len(cells))
    progress.count("cells run", 0, len(cells))
    for done, (name, failure) in enumerate(run_all(runs, scheduler, workers), start=1):
        log.info("%s %s", name, "is done" if failure is None else f"failed: {failure}")
        if failure is not None:
            failures[name] = failure
        progress.count("cells run", done, len(cells))
        progress.advance()
    return failures


def _finished_manifests(cells: Sequence[Cell], out: Path) -> dict[str, Manifest]:
    """Read the manifest of each finished cell, and stop if another version made any of them."""
    manifests = {}
    for cell in cells:
        with suppress(RoleRulesError):  # The cell's own run will say what is wrong.
            manifest = read_manifest(out / CELLS / cell.name)
            if manifest.finished:
                manifests[cell.name] = manifest
    # Stop now: outdated cells would each fail, and a list of failures would replace the old report.
    revisions = {stage.name: stage.revisions for stage in STAGES}
    if outdated := [m for m in manifests.values() if m.is_from_other_code(revisions, ROLE_STAGES)]:
        raise RoleRulesError(
            f"{out} holds {counted(len(outdated), 'cell')} that another version of rolerules made. "
            "Give another --out, or add --overwrite to redo the stages that have changed."
        )
    return manifests


def _is_done(cell: Cell, out: Path, manifest: Manifest | None) -> bool:
    """Tell whether a cell finished with these settings and inputs, and still has its files."""
    if (
        manifest is None
        or cell.is_map
        or manifest.settings != make_settings(cell.settings).model_dump()
    ):
        return False
    if not all((out / CELLS / cell.name / name).is_file() for name in manifest.files):
        return False
    with suppress(OSError):
        return all(file_digest(name) == old for name, old in manifest.input_sha256.items())
    return False
