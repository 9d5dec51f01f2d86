"""FILE.safetensors: weights from `train-network`, with their record beside them."""

from pathlib import Path

from ...data.text import read_bytes, read_text
from ...support.errors import RoleRulesError
from ..checked import CheckedNetwork
from . import NetworkKind


def load_weights(path: Path, name: str, device: str) -> CheckedNetwork:
    from pydantic import ValidationError
    from safetensors import SafetensorError
    from safetensors.torch import load

    from ..small.producing import build_network
    from ..small.recipes import NetworkRecord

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
    return CheckedNetwork(network.to(device).eval(), name, network.decode_batch)


KIND = NetworkKind(
    matches=lambda reference: reference.endswith(".safetensors"),
    load=lambda reference, device, setup: load_weights(Path(reference), reference, device),
)
