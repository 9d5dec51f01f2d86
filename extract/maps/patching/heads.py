"""Read and patch single attention heads, at the input of the projection that mixes them."""

from collections.abc import Callable, Iterable
from typing import Any

from torch import Tensor, nn

from ...support.errors import RoleRulesError

_PROJECTIONS = {
    "gpt2": "attn.c_proj",
    "gpt_neox": "attention.dense",
    **dict.fromkeys(("llama", "mistral", "qwen2", "qwen3"), "self_attn.o_proj"),
}


class Heads:
    """Reads and changes the outputs of each block's `count` query heads, grouped or not."""

    def __init__(self, config: Any, blocks: Iterable[nn.Module]) -> None:
        if (path := _PROJECTIONS.get(config.model_type)) is None:
            raise RoleRulesError(
                "--heads knows the attention of GPT-2, GPT-NeoX, Llama, Mistral, Qwen2 and Qwen3, "
                f"but not that of {config.model_type}"
            )
        self._projections = [block.get_submodule(path) for block in blocks]
        self.count: int = config.num_attention_heads

    def hook(self, block: int, change: Callable[[Tensor], Tensor | None]) -> Any:
        """Pass a block's outputs [texts, tokens, heads, size] to `change`, to read or replace."""

        def before(module: nn.Module, arguments: tuple[Tensor]) -> tuple[Tensor] | None:
            changed = change(arguments[0].unflatten(-1, (self.count, -1)))
            return None if changed is None else (changed.flatten(-2),)

        return self._projections[block].register_forward_pre_hook(before)
