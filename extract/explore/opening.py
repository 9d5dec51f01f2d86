"""Open a folder for the explorer: a run's, or a map's."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..api import Run
from ..networks.loading import kind_of, require_device
from ..networks.site import Setup
from ..store.settings import CODE_KEYS, Settings
from ..support.errors import RoleRulesError
from ..sweeps.layers.map_folder import LAYERS
from ..sweeps.layers.results import Layers
from .explorer import Explorer
from .server import Served


@contextmanager
def explorer_of(folder: Path, settings: Settings) -> Iterator[Served]:
    """A map's model is loaded by the name that it has there, since that runs no code."""
    if not (folder / LAYERS).is_file():
        yield Explorer(Run(folder, **settings.model_dump(include={*CODE_KEYS, "device"})))
        return
    from ..networks.pretrained.language_model import borrowed
    from .map_explorer import MapExplorer

    found = Layers(folder)
    setup, network = Setup(precision=found.made_from.precision), settings.network or found.network
    if not kind_of(network).has_sites:
        raise RoleRulesError(
            f"cannot find {network}. Give --network hf:NAME, or the model's folder."
        )
    require_device(settings.device)
    with borrowed(network, None, settings.device, setup) as loaded:
        yield MapExplorer(found, *loaded)
