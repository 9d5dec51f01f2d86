"""Find the parts of a model's blocks, by watching one pass. No type of model is named.

Attention and the MLP are the two modules whose outputs a block adds to the stream. The heads are
read at the input of the projection that mixes them.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from itertools import combinations
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ...networks.pretrained.stream import Stream
from ...support.errors import RoleRulesError
from ..sites import ATTENTION, HEAD, MLP, ModelPart

Change = Callable[[Tensor], Tensor]  # Of some states [texts, tokens, parts, width].


class _Call(NamedTuple):
    """A module's first input and first output, each as [tokens, width]."""

    module: nn.Module
    input: Tensor
    output: Tensor


class Parts:
    """Reads and changes some `kinds` of parts. `predict` runs the model on one prompt."""

    def __init__(
        self, stream: Stream, kinds: Collection[str], predict: Callable[[], object]
    ) -> None:
        self._modules: dict[str, dict[int, nn.Module]] = {kind: {} for kind in kinds}
        self._heads: int = getattr(stream.reader.config, "num_attention_heads", 0)
        self._head_size = 0  # The largest. Smaller heads are filled up with zeros.
        for block, calls in enumerate(_watched(stream.blocks, predict) if kinds else ()):
            where = f"block {block} of this {type(stream.reader).__name__}"
            has_attention = any(_is_attention(call.module) for call in calls[:-1])
            if HEAD in kinds and has_attention:
                projection = _projection(calls, self._heads, where)
                self._modules[HEAD][block] = projection.module
                self._head_size = max(self._head_size, projection.input.shape[1] // self._heads)
            if ATTENTION in kinds and has_attention:
                self._modules[ATTENTION][block] = _summands(calls, where)[0].module
            if MLP in kinds:
                self._modules[MLP][block] = _summands(calls, where)[1].module
        if not all(self._modules.values()):
            raise RoleRulesError(f"cannot find any attention in a {type(stream.reader).__name__}")

    def blocks_with(self, kind: str) -> list[int]:
        return list(self._modules[kind])

    def of_kind(self, kind: str) -> list[ModelPart]:
        """List one block's parts of a kind."""
        return [ModelPart(kind, n) for n in (range(self._heads) if kind == HEAD else [None])]

    def hook(self, kind: str, block: int, texts: int, change: Change) -> Any:
        """Apply `change` in a pass of so many `texts`. Some modules lay those end to end."""

        def before(module: nn.Module, arguments: tuple[Tensor]) -> tuple[Tensor]:
            size = arguments[0].shape[-1] // self._heads
            heads = arguments[0].reshape(texts, -1, self._heads, size)
            changed = change(nn.functional.pad(heads, (0, self._head_size - size)))
            return (changed[..., :size].reshape(arguments[0].shape),)

        def after(module: nn.Module, arguments: Any, output: Any) -> Any:
            states = output if isinstance(output, Tensor) else output[0]
            changed = change(states.reshape(texts, -1, 1, states.shape[-1])).reshape(states.shape)
            return changed if isinstance(output, Tensor) else (changed, *output[1:])

        module = self._modules[kind][block]
        if kind == HEAD:
            return module.register_forward_pre_hook(before)
        return module.register_forward_hook(after)


def _first_tensor(values: Any) -> Tensor:
    """Copy it, since a block may go on to change it in place."""
    every = values if isinstance(values, tuple | list) else [values]
    tensors = (value for value in every if isinstance(value, Tensor) and value.ndim > 1)
    return next(tensors, torch.zeros(1, 1)).flatten(0, -2).clone()


def _watched(blocks: Any, predict: Callable[[], object]) -> list[list[_Call]]:
    """List each block's modules that run once, in the order in which they end. It is the last."""
    inputs: dict[nn.Module, Tensor] = {}
    calls: list[_Call] = []

    def before(module: nn.Module, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
        inputs[module] = _first_tensor([*arguments, *options.values()])

    def after(module: nn.Module, arguments: Any, output: Any) -> None:
        calls.append(_Call(module, inputs[module], _first_tensor(output)))

    with ExitStack() as hooks:
        for module in blocks.modules():
            hooks.enter_context(module.register_forward_pre_hook(before, with_kwargs=True))
            hooks.enter_context(module.register_forward_hook(after))
        predict()
    counts = Counter(call.module for call in calls)
    inside = (set(block.modules()) for block in blocks)
    return [[c for c in calls if c.module in each and counts[c.module] == 1] for each in inside]


def _is_attention(module: nn.Module) -> bool:
    return re.search("Attention|Attn", type(module).__name__) is not None


def _projection(calls: Sequence[_Call], heads: int, where: str) -> _Call:
    """Find the last matrix of a block's attention. It must turn whole heads into the stream."""
    attention = [call.module for call in calls[:-1] if _is_attention(call.module)]
    inside = {module for each in attention for module in each.modules()}
    for call in reversed(calls):
        axes = getattr(getattr(call.module, "weight", None), "ndim", 0)
        if call.module in inside and axes > 1:
            has_heads = heads and call.input.shape[1] % heads == 0
            is_usual = all(getattr(each, "num_heads", heads) == heads for each in attention)
            if axes == 2 and has_heads and is_usual and call.output.shape == calls[-1].output.shape:
                return call
            break
    raise RoleRulesError(f"cannot find the heads of {where}: no one matrix mixes {heads} of them")


def _summands(calls: Sequence[_Call], where: str) -> tuple[_Call, ...]:
    """Find attention and the MLP. A block adds them to its input, and may norm each sum."""
    *inner, block = calls
    like = [call for call in inner if call.output.shape == block.output.shape]
    norms = [call for call in like if "Norm" in type(call.module).__name__]
    if len(norms) == 2 and torch.equal(norms[1].output, block.output):
        first = _added(block.input, norms[0].input, like, 1)
        found = first + _added(norms[0].output, norms[1].input, like, 1)
    else:
        found = _added(block.input, block.output, like, 2)
    if len(found) != 2:
        raise RoleRulesError(
            f"cannot find attention and the MLP in {where}: its output is not its input plus "
            "those of two of its modules. --heads may still work."
        )
    return found


def _added(before: Tensor, after: Tensor, calls: Sequence[_Call], count: int) -> tuple[_Call, ...]:
    """Find `count` modules whose outputs make up a difference, at some scale, or else none.

    Of modules with the same output, the last to end is taken.
    """
    difference = after.float() - before.float()
    tolerance = max(1e-4, 2 * torch.finfo(after.dtype).eps)

    def misfit(chosen: tuple[_Call, ...], is_scaled: bool) -> float:
        total = torch.stack([call.output.float() for call in chosen]).sum(0)
        is_doubled = count == 2 and torch.equal(chosen[0].output, chosen[1].output)
        if is_scaled and total.any() and not is_doubled:
            total *= difference.norm() / total.norm()
        return float(((difference - total).norm(dim=1) / after.float().norm(dim=1)).max())

    for is_scaled in (False, True):
        misfits = [(misfit(chosen, is_scaled), chosen) for chosen in combinations(calls, count)]
        least, best = min(reversed(misfits), key=lambda each: each[0], default=(1, ()))
        if least <= tolerance:
            return best
    return ()
