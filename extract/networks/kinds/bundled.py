"""NAME: a trained network that comes with rolerules, and is named after its task."""

from importlib.resources import as_file, files

from ..checked import CheckedNetwork
from ..site import Setup
from . import NetworkKind
from .trained import load_weights


def _matches(name: str) -> bool:
    return name.isidentifier() and files("rolerules.models").joinpath(f"{name}.json").is_file()


def _load(name: str, device: str, setup: Setup) -> CheckedNetwork:
    with as_file(files("rolerules.models").joinpath(f"{name}.safetensors")) as path:
        return load_weights(path, f"the bundled {name} network", device)


KIND = NetworkKind(matches=_matches, load=_load, is_bundled=True)
