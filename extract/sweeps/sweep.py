"""A whole sweep: run the cells that are not finished, then compare them all."""

from __future__ import annotations

from pathlib import Path

from ..errors import RoleRulesError, log
from ..files import write_atomically
from ..progress import Progress
from ..report.sweep_report import sweep_files
from ..runs.folder import MANIFEST, file_digest, locked, read_manifest
from ..runs.settings import make_settings
from .comparison import compare_cells
from .plan import Cell, read_cells
from .results import SWEEP, Sweep
from .workers import run_cells

CELLS = "cells"


def run_sweep(
    path: Path,
    out: Path,
    *,
    scheduler: str | None,
    workers: int | None,
    overwrite: bool,
    progress: Progress,
) -> Sweep:
    cells = read_cells(path)
    is_ours = (out / CELLS).is_dir() or not out.is_dir()
    if not (is_ours or overwrite or all(entry.name.startswith(".") for entry in out.iterdir())):
        raise RoleRulesError(f"{out} holds other files. Give a new folder, or add --overwrite.")
    failures = {}
    with locked(out):
        (out / CELLS).mkdir(exist_ok=True)
        waiting = [cell for cell in cells if overwrite or not _is_done(cell, out / CELLS)]
        if len(waiting) < len(cells):
            log.info("%d of %d cells are already done", len(cells) - len(waiting), len(cells))
        for cell, cause in run_cells(
            waiting,
            out / CELLS,
            scheduler=scheduler,
            workers=workers,
            overwrite=overwrite,
            progress=progress,
        ):
            log.info("%s %s", cell.name, "is done" if cause is None else f"failed: {cause}")
            if cause is not None:
                failures[cell.name] = cause
        progress.begin("Comparing the runs")
        sweep = compare_cells(cells, out / CELLS, failures)
        files = {SWEEP: sweep.model_dump_json(indent=1) + "\n", **sweep_files(sweep)}
        for name, content in files.items():
            write_atomically(out / name, content)
    return sweep


def _is_done(cell: Cell, cells: Path) -> bool:
    """With these settings, and with the files as they are now. Otherwise the run itself decides."""
    folder = cells / cell.name
    if not (folder / MANIFEST).is_file():
        return False
    try:
        manifest = read_manifest(folder)
        unchanged = all(file_digest(f) == old for f, old in manifest.input_sha256.items())
    except (RoleRulesError, OSError):
        return False
    same = make_settings(cell.settings).model_dump(include=set(manifest.settings))
    return manifest.finished and unchanged and manifest.settings == same
