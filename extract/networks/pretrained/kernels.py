"""Run a model with faster kernels that compute the same: oneDNN's products, and a fused GELU."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from timeit import repeat
from typing import Any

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


def _linear(states: Tensor, matrix: Any, bias: Tensor | None = None) -> Any:
    return torch.ops.mkldnn._linear_pointwise(states.contiguous(), matrix, bias, "none", [], "")


class _Product(torch.autograd.Function):
    """A linear module, with a gradient for its input only. oneDNN's product has none of its own."""

    @staticmethod
    def forward(context: Any, states: Tensor, matrix: Tensor, packed: Any, bias: Any) -> Any:
        context.matrix = matrix
        return _linear(states, packed, bias)

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> Any:
        return _linear(slopes, context.matrix.T), None, None, None


def _forward(module: nn.Module, matrix: Tensor, packed: Any, states: Tensor) -> Any:
    if not states.numel():
        return type(module).forward(module, states)
    bias = None if module.bias is None else module.bias.data
    return _Product.apply(states, matrix, packed, bias)  # type: ignore[no-untyped-call]


@torch.no_grad()
def _is_faster(module: nn.Module, matrix: Tensor) -> bool:
    states = torch.ones(_ROWS, matrix.shape[1])
    ways = partial(module.forward, states), partial(_linear, states, _packed(matrix))
    usual, packed = (min(repeat(way, number=1, repeat=5)) for way in ways)
    return usual > _CLEAR_GAIN * packed


def _faster_forwards(model: Any) -> dict[nn.Module, Any]:
    """Give the modules that can run faster. Products need room for packed copies of the weights."""
    import psutil  # It comes with the `hf` extra, whose absence loading a model reports.

    matrices = {module: m for module in model.modules() if (m := _matrix(module)) is not None}
    has_room = 2 * sum(m.nbytes for m in matrices.values()) < psutil.virtual_memory().available
    may_pack = has_room and torch.backends.mkldnn.is_available()
    forwards: dict[nn.Module, Any] = {}
    if matrices and may_pack and _is_faster(*next(iter(matrices.items()))):
        forwards = {
            module: partial(_forward, module, m, _packed(m)) for module, m in matrices.items()
        }
    for module in model.modules():
        if type(module).__name__ == "NewGELUActivation" and "forward" not in vars(module):
            forwards[module] = partial(nn.functional.gelu, approximate="tanh")  # In one step.
    return forwards


def speed_up(model: Any) -> None:
    """Give the faster kernels for good to a model that is not a user's own."""
    for module, forward in _faster_forwards(model).items():
        module.forward = forward


@contextmanager
def fastest_kernel(model: Any) -> Iterator[None]:
    """Give a model the faster kernels within the block."""
    with ExitStack() as undo:
        for module, forward in _faster_forwards(model).items():
            module.forward = forward
            undo.callback(delattr, module, "forward")
        yield
