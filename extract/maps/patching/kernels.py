"""Multiply by a model's weights with oneDNN, on a CPU where that is faster than torch's default."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from timeit import repeat
from typing import Any

import psutil
import torch
from torch import Tensor, nn

_LEAST_WEIGHTS = 2**18  # For a smaller matrix, the call costs more than the product.
_ROWS = 256
_CLEAR_GAIN = 1.3  # So that noise in the timing never changes the kernel, and thus the rounding.


def _matrix(module: Any) -> Tensor | None:
    """Give a plain linear module's weights [outputs, inputs], if they are worth packing."""
    is_transposed = type(module).__name__ == "Conv1D"
    if (type(module) is not nn.Linear and not is_transposed) or "forward" in vars(module):
        return None
    weights: Tensor = module.weight.detach()
    is_suited = weights.is_cpu and weights.dtype == torch.float32
    if not is_suited or weights.numel() < _LEAST_WEIGHTS:
        return None
    return weights.T if is_transposed else weights


def _packed(matrix: Tensor) -> Any:
    return torch.ops.mkldnn._reorder_linear_weight(matrix.contiguous(), _ROWS)


def _forward(module: nn.Module, packed: Any, states: Tensor) -> Any:
    if states.requires_grad or not states.numel():
        return type(module).forward(module, states)
    bias = None if module.bias is None else module.bias.data
    return torch.ops.mkldnn._linear_pointwise(states.contiguous(), packed, bias, "none", [], "")


@torch.no_grad()
def _is_faster(module: nn.Module, matrix: Tensor) -> bool:
    states = torch.ones(_ROWS, matrix.shape[1])
    ways = partial(module.forward, states), partial(_forward, module, _packed(matrix), states)
    usual, packed = (min(repeat(way, number=1, repeat=5)) for way in ways)
    return usual > _CLEAR_GAIN * packed


@contextmanager
def fastest_kernel(model: Any) -> Iterator[None]:
    """Use packed copies of the weights within the block, if they are faster and there is room."""
    modules = (module for module in model.modules() if module is not model.get_output_embeddings())
    matrices = {module: matrix for module in modules if (matrix := _matrix(module)) is not None}
    has_room = 2 * sum(m.nbytes for m in matrices.values()) < psutil.virtual_memory().available
    may_pack = has_room and torch.backends.mkldnn.is_available()
    with ExitStack() as undo:
        if matrices and may_pack and _is_faster(*next(iter(matrices.items()))):
            for module, matrix in matrices.items():
                module.forward = partial(_forward, module, _packed(matrix))
                undo.callback(delattr, module, "forward")
        yield
