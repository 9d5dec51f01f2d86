"""Work with a model that may be a user's own, and hand it back as it was."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from ...support.errors import RoleRulesError, is_out_of_memory
from ..site import Setup
from .models import load_model
from .stream import input_device

_HALF = (torch.float16, torch.bfloat16)
_SAME_PREDICTION = 1e-3  # The most by which a wrapper's logits may differ from its model's.


@contextmanager
def borrowed(network: Any, device: str, setup: Setup) -> Iterator[tuple[Any, Any]]:
    """Yield (model, tokenizer), ready for hooks and gradients. `network` is a name or that pair."""
    if isinstance(network, str):
        name = network.removeprefix("hf:")
        network = load_model(name, device, setup.precision, with_readout=True, with_mask=True)
    given, tokenizer = network if isinstance(network, tuple | list) else (network, None)
    model = _unwrapped(given)
    if model is None or not tokenizer:
        raise RoleRulesError(
            "network must be hf:NAME, a model's folder, or a model of transformers with its "
            "tokenizer: network=(model, tokenizer)"
        )
    with ExitStack() as undo:
        for module in given.modules():
            undo.callback(setattr, module, "training", module.training)
            # For mixed precision, accelerate wraps a module's `forward` in an autocast of its own.
            if "_original_forward" in vars(module):
                undo.callback(setattr, module, "forward", module.forward)
                module.forward = module._original_forward
        given.eval()
        undo.enter_context(torch.compiler.set_stance("force_eager"))  # Compiled code skips hooks.
        undo.enter_context(torch.inference_mode(False))
        undo.enter_context(torch.autocast(input_device(model).type, enabled=False))
        undo.enter_context(_replacing(model, Tensor.is_inference, _differentiable))
        if model is not given:
            _require_same_prediction(given, model)
        yield model, tokenizer


def _unwrapped(network: Any) -> Any | None:
    """Find the model of transformers inside wrappers such as `torch.compile` and `PeftModel`."""
    if not isinstance(network, nn.Module):
        return None
    # Wrappers forward attribute look-ups, so `hasattr` would find `config` on them too.
    models = (module for module in network.modules() if "config" in vars(module))
    return next((model for model in models if hasattr(model, "base_model")), None)


@torch.no_grad()
def _require_same_prediction(wrapper: Any, model: Any) -> None:
    """Stop unless a wrapper predicts what the model inside it does, since only that is mapped."""
    ids = torch.arange(4, 8, device=input_device(model))[None]  # Any few tokens will do.
    more = {"decoder_input_ids": ids} if model.config.is_encoder_decoder else {}
    inner = model(ids, **more)[0]
    try:
        output = wrapper(ids, **more)
        outer = output if isinstance(output, Tensor) else output[0]
    except (TypeError, KeyError) as error:
        raise RoleRulesError(
            f"cannot get logits from this {type(wrapper).__name__} ({error}). Give the "
            f"{type(model).__name__} inside it."
        ) from None
    if outer.shape != inner.shape or (outer - inner).abs().max() > _SAME_PREDICTION:
        raise RoleRulesError(
            f"this {type(wrapper).__name__} predicts otherwise than the {type(model).__name__} "
            "inside it, as with the virtual tokens of prompt tuning or prefix tuning. A map cannot "
            "follow that. Adapters inside the model's layers, such as LoRA, work."
        )


def _differentiable(tensor: Tensor) -> Tensor:
    """View a tensor made under `inference_mode` as a normal one, which can enter a gradient."""
    normal = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
    return normal.set_(
        tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride()
    )


def half_precision(model: Any) -> str | None:
    """Name the half precision that some of a model's weights have, if any do."""
    halves = (weights.dtype for weights in model.parameters() if weights.dtype in _HALF)
    return next((str(dtype).removeprefix("torch.") for dtype in halves), None)


@contextmanager
def in_float32(model: Any) -> Iterator[None]:
    """For a while, work on float32 copies of half-precision weights."""
    import psutil

    halves = [weights for weights in model.parameters() if weights.dtype in _HALF]
    needed = 2 * sum(weights.nbytes for weights in halves if not weights.is_meta)
    too_large = RoleRulesError(
        f"rounding in {half_precision(model)} would change this map, and there is no room for "
        f"the {needed / 1e9:.2g} GB that the weights take in float32. Free some memory, or use a "
        "larger device."
    )
    # Check first: when main memory runs out, the system kills the process and nothing is raised.
    if 2 * sum(w.nbytes for w in halves if w.is_cpu) > psutil.virtual_memory().available:
        raise too_large
    with ExitStack() as undo:
        try:
            undo.enter_context(_replacing(model, lambda t: t.dtype in _HALF, Tensor.float))
        except (RuntimeError, MemoryError) as error:
            if is_out_of_memory(error):
                raise too_large from None
            raise
        yield


@contextmanager
def _replacing(
    model: Any, is_replaced: Callable[[Tensor], bool], replacement: Callable[[Tensor], Tensor]
) -> Iterator[None]:
    """Temporarily swap each tensor that `is_replaced` for its `replacement`. Weights stay tied."""
    replaced_by_id: dict[int, Tensor] = {}
    with ExitStack() as undo:
        for module in model.modules():
            for table in (module._parameters, module._buffers, vars(module)):
                for name, tensor in list(table.items()):
                    if not isinstance(tensor, Tensor) or not is_replaced(tensor):
                        continue
                    if id(tensor) not in replaced_by_id:
                        new = replacement(tensor.detach())
                        if isinstance(tensor, nn.Parameter):
                            new = nn.Parameter(new, requires_grad=False)
                        replaced_by_id[id(tensor)] = new
                    undo.callback(table.__setitem__, name, tensor)
                    table[name] = replaced_by_id[id(tensor)]
        yield
