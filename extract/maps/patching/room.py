"""How much work fits on a device."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import torch

from ...networks.pretrained.batching import batches
from ...support.errors import is_out_of_memory

T = TypeVar("T")
R = TypeVar("R")
_CPU_TOKENS = 512  # Smaller batches are slower on a CPU, and larger ones only take more memory.
_CPU_BYTES = 2**29
_FLOATS_PER_STATE = 32  # About how many numbers a gradient keeps for each one of the stream.


class Room:
    """A batch has up to `tokens`, and the stored readings up to `bytes`.

    On a GPU, each gets about a third of the free memory.
    """

    def __init__(self, device: torch.device, config: Any, depth: int) -> None:
        self.tokens = _CPU_TOKENS
        self.bytes = _CPU_BYTES
        if device.type == "cuda":
            self.bytes = torch.cuda.mem_get_info(device)[0] // 3
            per_token = 4 * _FLOATS_PER_STATE * depth * config.hidden_size
            self.tokens = max(_CPU_TOKENS, self.bytes // per_token)

    def in_batches(
        self,
        work: Callable[[list[T]], Sequence[R]],
        items: Sequence[T],
        tokens: Callable[[T], int],
        key: Callable[[T], Any],
    ) -> Iterator[tuple[T, R]]:
        """Give each item with its result. If memory runs out, batches are halved from then on."""
        waiting = list(batches(sorted(items, key=tokens), tokens, self.tokens, key))[::-1]
        while waiting:
            batch = waiting.pop()
            try:
                results = work(batch)
            except (RuntimeError, MemoryError) as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
                self.tokens = len(batch) // 2 * tokens(batch[-1])
                rest = [item for each in (batch, *reversed(waiting)) for item in each]
                waiting = list(batches(rest, tokens, self.tokens, key))[::-1]
            else:
                yield from zip(batch, results, strict=True)
