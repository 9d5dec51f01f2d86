"""Keep a trained ROLE as safetensors."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from ...data.text import read_bytes
from ...support.errors import RoleRulesError
from .learner import RoleLearner
from .recipes import RoleRecipe


def role_bytes(model: RoleLearner) -> bytes:
    """Serialise the weights, with a tensor of JSON that says how to build the model again."""
    layout = {
        "format": 2,  # Version 1 has no features.
        "features": model.features,
        "fillers": model.filler_names,
        "symbols": model.symbol_names,
        "hidden": list(model.content_classes),
        "recipe": asdict(model.recipe),
        "vector_size": model.vectors.shape[1],
    }
    tensors = {name: tensor.cpu().clone() for name, tensor in model.state_dict().items()}
    tensors["layout"] = torch.tensor(list(json.dumps(layout).encode()), dtype=torch.uint8)
    return save(tensors)


def load_role(path: Path) -> RoleLearner:
    try:
        tensors = load(read_bytes(path))
        layout = json.loads(tensors.pop("layout").numpy().tobytes())
        model = RoleLearner(
            layout["fillers"],
            layout["symbols"],
            layout["hidden"],
            len(tensors["output.bias"]),
            RoleRecipe(**layout["recipe"]),
            vector_size=layout["vector_size"],
            has_bag="gains" in tensors,
            features=layout.get("features"),
        )
        model.load_state_dict(tensors)
    except (SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise RoleRulesError(f"{path} does not hold a trained ROLE: {error}") from None
    return model.eval()
