"""Find a network: by name, by the file of its weights, or through a user's factory."""

from __future__ import annotations

import inspect
import sys
from contextlib import redirect_stdout
from importlib.resources import as_file, files
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from ..corpus.encodings import PICKLE_SUFFIXES
from ..corpus.text import pickle_refusal, read_bytes, read_text
from ..errors import RoleRulesError
from ..usercode import describe_failure, load_function
from .probe import Network, Probe
from .recipes import NetworkRecord

if TYPE_CHECKING:
    from .pretrained import PretrainedEncoder

_HUB = "hf:"


def is_bundled(name: str) -> bool:
    return name.isidentifier() and files("rolerules.models").joinpath(f"{name}.json").is_file()


def is_pretrained(reference: object) -> bool:
    return isinstance(reference, str) and (
        reference.startswith(_HUB) or Path(reference, "config.json").is_file()
    )


def pretrained_in(probe: Probe | None) -> PretrainedEncoder | None:
    from .pretrained import PretrainedEncoder

    return probe.network if probe and isinstance(probe.network, PretrainedEncoder) else None


def load_network(
    reference: str | Network,
    device: str = "cpu",
    *,
    layer: int | None = None,
    pooling: str | None = None,
) -> Probe:
    """`layer` and `pooling` are for a pretrained encoder."""
    if not isinstance(reference, str):
        return Probe(reference, f"the {type(reference).__name__}")
    require_device(device)
    if is_bundled(reference):
        with as_file(files("rolerules.models").joinpath(f"{reference}.safetensors")) as path:
            return Probe(_load_trained(path, device), f"the bundled {reference} network")
    if is_pretrained(reference):
        from .pretrained import PretrainedEncoder

        encoder = PretrainedEncoder(reference.removeprefix(_HUB), layer, pooling, device)
        return Probe(encoder, f"{reference} ({encoder.description})")
    if reference.endswith(".safetensors"):
        return Probe(_load_trained(Path(reference), device), reference)
    if reference.endswith(PICKLE_SUFFIXES):
        raise RoleRulesError(
            f"{pickle_refusal(reference)} For a network, write a function that builds it, "
            "and name that as FILE.py:FACTORY."
        )
    with redirect_stdout(sys.stderr):
        factory = load_function(reference)
        try:
            takes_device = "device" in inspect.signature(factory).parameters
            network = factory(device=device) if takes_device else factory()
            if device != "cpu" and not takes_device and hasattr(network, "to"):
                network = network.to(device)
        except Exception as error:
            raise RoleRulesError(f"{reference} failed: {describe_failure(error)}") from error
    return Probe(network, reference)


def require_device(device: str) -> None:
    if device != "cpu":
        import torch

        try:
            torch.zeros(1, device=device).cpu()
        except (RuntimeError, AssertionError, ImportError) as error:
            cause = str(error).splitlines()[0]
            raise RoleRulesError(f"torch cannot use the device {device!r}: {cause}") from None


def _load_trained(path: Path, device: str) -> Network:
    """Weights from `train-network`, with their record beside them."""
    from safetensors import SafetensorError
    from safetensors.torch import load

    from .producing import build_network

    weights = read_bytes(path)
    try:
        record = NetworkRecord.model_validate_json(read_text(path.with_suffix(".json")))
        network = build_network(record)
        network.load_state_dict(load(weights))
    except (RoleRulesError, ValidationError, SafetensorError, RuntimeError) as error:
        raise RoleRulesError(
            f"{path} is not a network from `rolerules train-network` "
            f"({str(error).splitlines()[0]}). Name your own network as FILE.py:FACTORY."
        ) from None
    return network.to(device).eval()
