"""Record the layers, make a run for each as a sweep's cell, and gather what they find."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...layers_results import LayerResult, Layers
from ...maps.folder import LAYERS
from ...networks.loading import kind_of, load_network, require_site
from ...networks.site import ALL, layer_number
from ...runs.analysis import Run
from ...runs.preparing.inputs import gather_inputs, readable
from ...runs.preparing.stored_states import ENCODINGS, has_key, states_key
from ...runs.settings import Settings, beside, make_settings
from ...storage.digests import digest
from ...storage.ownership import OwnedFiles
from ...support.errors import RoleRulesError
from ...support.progress import Progress
from ...support.wording import counted
from ..sweeps.plan import Cell
from ..sweeps.sweep import CELLS, finish_cells, open_sweep
from .recording import record_layers
from .report import layer_files, layer_finding

_ROWS_PER_LAYER = 3000
_STATES = "states"


def scan(
    values: dict[str, Any],
    layers: Sequence[int] | None,
    out: str | Path | None,
    overwrite: bool,
    scheduler: str | None,
    workers: int | None,
    progress: Progress,
) -> Layers:
    """The layers take turns in this process, or go to Dask if `workers` or `scheduler` is given."""
    values = {"at": ALL, "budget": _ROWS_PER_LAYER, "no_role": True, **values}
    values = {
        k: beside(Path.cwd(), k, v)
        for k, v in make_settings(values).model_dump(exclude_defaults=True).items()
    }
    whole = make_settings({**values, "layer": ALL})
    if whole.network is None or not kind_of(whole.network).has_sites:
        raise RoleRulesError("layers needs a pretrained model: --network hf:NAME, or its folder")
    require_site(whole.network, whole.setup)
    folder = default_folder(whole) if out is None else Path(out)
    progress.begin("Reading the inputs and the model")
    splits = gather_inputs(whole, {}).splits
    network = load_network(whole.network, whole.device, whole.setup)
    splits = readable(splits, network)[0]
    last = network.layers - 1
    chosen = sorted({layer_number(n, last, whole.network) for n in layers or range(last + 1)})
    cells = {n: Cell(f"layer-{n}", {"layer": str(n)}, {**values, "layer": n}) for n in chosen}
    with open_sweep(folder, "tables/layers.csv", list(cells.values()), overwrite) as waiting:
        states = OwnedFiles(folder.resolve() / _STATES)
        for name in states.broken():
            states.remove(name)
        files = {
            layer: (
                states.folder / f"{cell.name}.safetensors",
                states_key(splits, whole.network, make_settings(cell.settings).setup),
            )
            for layer, cell in cells.items()
            if cell in waiting
        }
        missing = {
            layer: (path.name, key)
            for layer, (path, key) in files.items()
            if not any(
                has_key(p, key) for p in (path, folder / CELLS / cells[layer].name / ENCODINGS)
            )
        }
        if missing:
            progress.begin(f"Recording {counted(len(missing), 'layer')}")
            network.check(splits.train)
            record_layers(network, splits, states, missing, progress)
        del network
        recorded = [replace(cells[layer], recorded=str(path)) for layer, (path, _) in files.items()]
        workers = workers or (None if scheduler else 0)
        failures = finish_cells(recorded, folder, scheduler, workers, overwrite, progress)
        for layer, (path, _) in files.items():
            if cells[layer].name not in failures:
                states.remove(path.name)  # The cell has its own copy.
        with suppress(OSError):
            states.folder.rmdir()
        found = Layers(
            network=whole.network,
            at=whole.at or ALL,
            budget=whole.budget or 0,
            folder=str(folder),
            layers=[
                LayerResult(layer=layer, failure=failures[cell.name])
                if cell.name in failures
                else LayerResult.of(layer, Run(folder / CELLS / cell.name).summary)
                for layer, cell in cells.items()
            ],
        )
        found.finding = layer_finding(found)
        text = found.model_dump_json(indent=1) + "\n"
        OwnedFiles(folder).replace({LAYERS: text, **layer_files(found)}, overwrite)
    return found


def default_folder(settings: Settings) -> Path:
    return Path("reports", f"layers-{digest(settings.model_dump())[:8]}")
