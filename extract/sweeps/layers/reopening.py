"""Put a map's model to work again, on a user's own prompts."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from ...networks.loading import kind_of, require_device
from ...networks.site import Setup
from ...support.errors import RoleRulesError
from .made_from import MadeFrom

if TYPE_CHECKING:
    from ...networks.pretrained.language_model import PromptedModel


@contextmanager
def reopened(made_from: MadeFrom, network: Any, device: str = "cpu") -> Iterator[PromptedModel]:
    """`network` is a name, or a model with its tokenizer. It must have the map's weights."""
    from ...networks.pretrained.language_model import PromptedModel, borrowed

    if isinstance(network, str) and not kind_of(network).has_sites:
        raise RoleRulesError(
            f"cannot find {network}. Give --network hf:NAME, or the model's folder."
        )
    require_device(device)
    with borrowed(network, device, Setup(precision=made_from.precision)) as loaded:
        options = {"chat": made_from.chat, "heads": made_from.heads}
        model = PromptedModel(
            *loaded, made_from.task, made_from.contexts, made_from.blocks, **options
        )
        if not np.allclose(model.fingerprint(), made_from.weights, rtol=1e-3, atol=1e-3):
            raise RoleRulesError("this model has other weights than the one that was mapped")
        yield model
