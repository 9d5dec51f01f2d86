"""Record the layers, make a run for each as a sweep's cell, and gather what they find."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...data.corpus import Corpus
from ...data.splits import Splits
from ...networks.checked import CheckedNetwork
from ...networks.loading import kind_of, load_network, require_valid_setup
from ...networks.site import ALL, layer_number
from ...runs.opened import Run
from ...runs.preparing.inputs import gather_inputs, without_long_inputs
from ...runs.preparing.stored_states import ENCODINGS, has_key, states_key
from ...runs.settings import make_settings, resolved_in
from ...storage.digests import digest
from ...storage.layers_file import LAYERS
from ...storage.ownership import OwnedFiles
from ...support.errors import RoleRulesError
from ...support.progress import Progress
from ...support.wording import counted
from ..sweeps.plan import Cell
from ..sweeps.sweep import CELLS, finish_cells, open_sweep
from .recording import record_layers
from .report import scan_files, scan_finding
from .results import LayerResult, Scan

_DEFAULTS = {"at": ALL, "budget": 3000, "no_role": True}  # The budget is for each layer.
_STATES = "states"


def scan(
    options: Mapping[str, Any],
    layers: Sequence[int] | None,
    out: Path | None,
    overwrite: bool,
    scheduler: str | None,
    workers: int | None,
    progress: Progress,
) -> Scan:
    """Make a run for each layer: in turn here, in `workers` processes, or on a Dask `scheduler`."""
    checked = make_settings({**_DEFAULTS, **options}).model_dump(exclude_defaults=True)
    common = {key: resolved_in(Path.cwd(), key, value) for key, value in checked.items()}
    settings = make_settings({**common, "layer": ALL})
    name = settings.network
    if name is None or not kind_of(name).has_sites:
        raise RoleRulesError("layers needs a pretrained model: --network hf:NAME, or its folder")
    require_valid_setup(name, settings.setup)
    folder = out or Path("reports", f"layers-{digest(settings.model_dump())[:8]}")
    progress.begin("Reading the inputs and the model")
    splits = gather_inputs(settings, {}).splits
    network = load_network(name, settings.device, settings.setup)
    splits, _ = without_long_inputs(splits, network)
    chosen = {layer_number(n, network.layers - 1, name) for n in layers or range(network.layers)}
    cells = {
        n: Cell(f"layer-{n}", {"layer": str(n)}, {**common, "layer": n}) for n in sorted(chosen)
    }
    with open_sweep(folder, "tables/layers.csv", list(cells.values()), overwrite) as unfinished:
        waiting = {layer: cell for layer, cell in cells.items() if cell in unfinished}
        states = OwnedFiles(folder.resolve() / _STATES)
        _record_missing(network, name, splits, waiting, states, progress)
        del network  # Each run loads its own.
        recorded = [replace(c, recorded=str(states.folder / _file_of(c))) for c in waiting.values()]
        processes = workers or (None if scheduler else 0)  # With 0, the runs take turns here.
        failures = finish_cells(recorded, folder, scheduler, processes, overwrite, progress)
        for cell in waiting.values():
            if cell.name not in failures:
                states.remove(_file_of(cell))  # The cell has its own copy.
        with suppress(OSError):
            states.folder.rmdir()
        result = Scan(
            network=name,
            at=settings.at or ALL,
            budget=settings.budget or 0,
            folder=str(folder),
            layers=[_result(layer, cell, folder, failures) for layer, cell in cells.items()],
        )
        result = result.model_copy(update={"finding": scan_finding(result)})
        OwnedFiles(folder).replace({LAYERS: result.json_text(), **scan_files(result)}, overwrite)
    return result


def _file_of(cell: Cell) -> str:
    return f"{cell.name}.safetensors"


def _record_missing(
    network: CheckedNetwork,
    name: str,
    splits: Splits[Corpus],
    cells: Mapping[int, Cell],
    states: OwnedFiles,
    progress: Progress,
) -> None:
    """Record, in one pass, each layer whose states neither `states` nor its own run holds."""
    for file in states.damaged_files():
        states.remove(file)
    missing = {}
    for layer, cell in cells.items():
        key = states_key(splits, name, make_settings(cell.settings).setup)
        in_run = states.folder.parent / CELLS / cell.name / ENCODINGS
        if not has_key(states.folder / _file_of(cell), key) and not has_key(in_run, key):
            missing[layer] = (_file_of(cell), key)
    if missing:
        progress.begin(f"Recording {counted(len(missing), 'layer')}")
        network.check(splits.train)
        record_layers(network, splits, states, missing, progress)


def _result(layer: int, cell: Cell, folder: Path, failures: Mapping[str, str]) -> LayerResult:
    if cell.name in failures:
        return LayerResult(layer=layer, failure=failures[cell.name])
    return LayerResult.of(layer, Run(folder / CELLS / cell.name).summary)
