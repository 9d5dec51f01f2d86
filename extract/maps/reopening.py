"""Put a map's model to work again, on a user's own prompts."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np

from ..networks.loading import kind_of, require_device
from ..networks.site import Setup
from ..support.errors import RoleRulesError
from .made_from import MadeFrom

if TYPE_CHECKING:
    from .patching.language_model import PromptedModel


@contextmanager
def reopened(made_from: MadeFrom, network: Any, device: str = "cpu") -> Iterator[PromptedModel]:
    """`network` is a name, or a model with its tokenizer. It must have the map's weights."""
    from ..networks.pretrained.borrowing import borrowed, in_float32
    from .patching.language_model import PromptedModel

    if isinstance(network, str) and not kind_of(network).has_sites:
        raise RoleRulesError(
            f"cannot find {network}. Give --network hf:NAME, or the model's folder."
        )
    require_device(device)
    with (
        borrowed(network, device, Setup(precision=made_from.precision)) as (loaded, tokenizer),
        in_float32(loaded) if made_from.computed_in == "float32" else nullcontext(),
    ):
        model = PromptedModel(
            loaded,
            tokenizer,
            made_from.task,
            made_from.contexts,
            made_from.blocks,
            chat=made_from.chat_options if made_from.chat else None,
            heads=made_from.heads,
        )
        if not np.allclose(model.fingerprint(), made_from.weights, rtol=1e-3, atol=1e-3):
            raise RoleRulesError("this model has other weights than the one that was mapped")
        if not made_from.has_outputs(model.sampled_outputs(made_from.contexts)):
            raise RoleRulesError(
                "this model has the mapped one's weights, but predicts otherwise. An adapter, a "
                "hook, a setting or the tokenizer must differ."
            )
        yield model
