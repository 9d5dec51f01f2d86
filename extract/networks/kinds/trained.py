"""FILE.safetensors: weights from `train-network`, with their record beside them."""

from __future__ import annotations

from pathlib import Path

from pydantic import ValidationError

from ...data.text import read_bytes, read_text
from ...support.errors import RoleRulesError
from ..checked import CheckedNetwork
from ..kind import NetworkKind, NetworkRequest
from ..recipes import NetworkRecord

# These networks are small, and a larger batch shares the last steps of its longest outputs.
_DECODE_BATCH = 3072
_GRU_BATCH = 16_384  # A GRU divides it among the cores.


def load_weights(path: Path, name: str, request: NetworkRequest) -> CheckedNetwork:
    from safetensors import SafetensorError
    from safetensors.torch import load

    from ..gru import EncoderDecoder
    from ..producing import build_network

    weights = read_bytes(path)
    try:
        record = NetworkRecord.model_validate_json(read_text(path.with_suffix(".json")))
        network = build_network(record, request.tree_for(record.task))
        network.load_state_dict(load(weights))
    except (RoleRulesError, ValidationError, SafetensorError, RuntimeError) as error:
        raise RoleRulesError(
            f"{path} is not a network from `rolerules train-network` "
            f"({str(error).splitlines()[0]}). Name your own network as FILE.py:FACTORY."
        ) from None
    batch = _GRU_BATCH if isinstance(network, EncoderDecoder) else _DECODE_BATCH
    return CheckedNetwork(network.to(request.device).eval(), name, batch)


def _load(request: NetworkRequest) -> CheckedNetwork:
    return load_weights(Path(request.reference), request.reference, request)


KIND = NetworkKind(lambda reference: reference.endswith(".safetensors"), _load)
