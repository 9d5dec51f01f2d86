"""Open a folder for the explorer: a run's, or a map's."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..maps.opened import Map
from ..maps.reopening import reopened
from ..networks.site import AUTO
from ..runs.opened import Run
from ..runs.settings import CODE_KEYS, Settings
from ..storage.layers_file import LAYERS, LayersRecord
from ..support.errors import RoleRulesError
from .explorer import Explorer
from .server import Served


@contextmanager
def explorer_of(folder: Path, settings: Settings) -> Iterator[Served]:
    """Give the explorer for a folder. A map's model is loaded by name, since that runs no code."""
    if not (folder / LAYERS).is_file():
        yield Explorer(Run(folder, **settings.model_dump(include={*CODE_KEYS, "device"})))
        return
    from .map_explorer import MapExplorer

    if LayersRecord.read(folder).kind != "map":
        raise RoleRulesError(f"{folder} has no map of a language model. --prompts makes one.")
    mapped = Map.open(folder)
    device = settings.device if "device" in settings.model_fields_set else AUTO
    with reopened(mapped.origin, settings.network or mapped.network, device) as model:
        yield MapExplorer(Map.open(folder, (model.model, model.readout.tokenizer)), model)
