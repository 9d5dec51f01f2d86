"""Put a map's model to work again, on a user's own prompts."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from ..networks.loading import kind_of, require_device
from ..networks.site import AUTO, Setup
from ..support.errors import RoleRulesError
from .origin import Origin

if TYPE_CHECKING:
    from .patching.language_model import PromptedModel


@contextmanager
def reopened(
    origin: Origin, network: Any, device: str = AUTO, *, may_differ: bool = False
) -> Iterator[PromptedModel]:
    """Set a model up as it was for the map. `network` is a name, or a model with its tokenizer.

    Unless it `may_differ`, it must be the one that was mapped.
    """
    # These load torch, which a map does not need until it measures something.
    from ..networks.pretrained.borrowing import borrowed, in_float32
    from ..networks.pretrained.kernels import fastest_kernel
    from .patching.language_model import PromptedModel

    if isinstance(network, str) and not kind_of(network).has_sites:
        raise RoleRulesError(
            f"cannot find {network}. Give --network hf:NAME, or the model's folder."
        )
    require_device(device)
    with ExitStack() as stack:
        setup = Setup(precision=origin.precision.weights)
        loaded, tokenizer = stack.enter_context(borrowed(network, device, setup))
        if origin.precision.computed == "float32":
            stack.enter_context(in_float32(loaded))
            stack.enter_context(fastest_kernel(loaded))
        model = PromptedModel(
            loaded,
            tokenizer,
            origin.task,
            origin.contexts,
            origin.blocks,
            chat=origin.chat,
            parts=origin.parts,
        )
        if not may_differ:
            _require_mapped_model(origin, model)
        yield model


def _require_mapped_model(origin: Origin, model: PromptedModel) -> None:
    """Stop unless the outputs match. An old map has none stored, so its weights must match."""
    # The fingerprint misses offloaded weights, so it decides only where there are no outputs.
    has_weights = np.allclose(model.fingerprint(), origin.weights, rtol=1e-3, atol=1e-3)
    has_outputs = origin.has_outputs(model.sampled_outputs(origin.contexts))
    if has_outputs and (origin.outputs or has_weights):
        return
    if not has_weights:
        raise RoleRulesError("this model has other weights than the one that was mapped")
    raise RoleRulesError(
        "this model has the mapped one's weights, but predicts otherwise. An adapter, a hook, a "
        "setting or the tokenizer must differ."
    )
