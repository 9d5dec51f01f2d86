"""Open a folder for the explorer: a run's, or a map's."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..layers_results import Layers
from ..maps.folder import LAYERS
from ..maps.reopening import reopened
from ..runs.analysis import Run
from ..runs.settings import CODE_KEYS, Settings
from .explorer import Explorer
from .server import Served


@contextmanager
def explorer_of(folder: Path, settings: Settings) -> Iterator[Served]:
    """A map's model is loaded by the name that it has there, since that runs no code."""
    if not (folder / LAYERS).is_file():
        yield Explorer(Run(folder, **settings.model_dump(include={*CODE_KEYS, "device"})))
        return
    from .map_explorer import MapExplorer

    found = Layers(folder)
    with reopened(found.made_from, settings.network or found.network, settings.device) as model:
        yield MapExplorer(Layers(folder, network=(model.model, model.prompting.tokenizer)), model)
