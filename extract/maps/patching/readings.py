"""Read prompts with a language model, and keep what a patch needs in order to resume from them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import torch
from cachetools import LRUCache
from torch import Tensor

from ...networks.pretrained.batching import batches, through_cache
from ...networks.pretrained.readouts import LanguageModel
from ...networks.pretrained.stream import Stream
from ...networks.pretrained.tokens import Ids
from ...support.arrays import common_prefix_length
from ..sites import HEAD, STREAM, ModelPart
from .heads import Heads

BATCH_TOKENS = 512  # Smaller batches are slower on a CPU, and larger ones only take more memory.
_KEPT_BYTES = 2**29  # The size of the cache of readings. A prompt that drops out is read again.

Hook = Callable[[int, Callable[[Tensor], Tensor]], Any]  # It takes a layer, and a change.


class Reading(NamedTuple):
    """What the model computed for a prompt's tokens, less those that it shares with the opening."""

    shared: int  # How many tokens are left out.
    states: dict[str, Tensor]  # For each kind of part, [layers, tokens, parts, width].
    memory: Tensor  # Keys and values [blocks, 2, heads, tokens, size]; empty unless `is_fast`.

    def nbytes(self) -> int:
        return self.memory.nbytes + sum(states.nbytes for states in self.states.values())


class Reader:
    """Reads prompts. If it `is_fast`, the *opening* (the tokens all start with) is read once."""

    def __init__(self, readout: LanguageModel, blocks: str | None, *, heads: bool) -> None:
        self.readout = readout
        self._stream = Stream(readout.model, blocks)
        self.depth = len(self._stream.blocks)
        self.heads = Heads(readout.model.config, self._stream.blocks) if heads else None
        self._hooks: dict[str, Hook] = {STREAM.kind: self._stream_hook}
        if self.heads:
            self._hooks[HEAD] = self.heads.hook
        self._start_afresh(is_fast=False)

    def _stream_hook(self, layer: int, change: Callable[[Tensor], Tensor]) -> Any:
        """Like every hook of a part, it passes [texts, tokens, parts, width] to `change`."""
        return self._stream.hook(layer, lambda stream: change(stream[:, :, None])[:, :, 0])

    def _start_afresh(self, *, is_fast: bool, opening: Ids = ()) -> None:
        """Drop all readings, turn the short cuts on or off, and read the opening, if given."""
        self.is_fast = is_fast
        self._kept: LRUCache[Ids, Reading] = LRUCache(_KEPT_BYTES, getsizeof=Reading.nbytes)
        self._opening_ids = opening
        self._opening = self._read_batch([opening], shared=0)[0] if opening else None

    def read(self, prompts: Sequence[Ids]) -> Iterator[tuple[Ids, Reading]]:
        """Give each distinct prompt with its reading, in no particular order. Nothing is kept."""
        shared = {ids: common_prefix_length(self._opening_ids, ids[:-1]) for ids in prompts}

        def shape(ids: Ids) -> tuple[int, int]:
            return len(ids), shared[ids]

        by_shape = sorted(shared, key=shape)
        for batch in batches(by_shape, lambda ids: len(ids) - shared[ids], BATCH_TOKENS, shape):
            yield from zip(batch, self._read_batch(batch, shared[batch[0]]), strict=True)

    def keep(self, prompts: Sequence[Ids]) -> list[Reading]:
        """Give each prompt's reading, and keep it. Only those not kept already are read."""
        return through_cache(self._kept, prompts, self.read)

    @property
    def kept_tokens(self) -> int:
        """About how many tokens' readings the cache can hold."""
        reading = next(iter(self._kept.values()), None)
        if reading is None:
            return BATCH_TOKENS
        return _KEPT_BYTES * reading.states[STREAM.kind].shape[1] // reading.nbytes()

    @torch.no_grad()
    def _read_batch(self, batch: Sequence[Ids], shared: int) -> list[Reading]:
        """Read equally long prompts, which all begin with `shared` tokens of the opening."""
        ids = torch.tensor(batch, device=self.readout.device)
        options = {"attention_mask": torch.ones_like(ids), "use_cache": self.is_fast}
        if self.is_fast:
            cache = key_value_cache([])
            if shared and self._opening:
                earlier = self._opening.memory[:, :, None, :, :shared]
                cache = key_value_cache(earlier.expand(-1, -1, len(ids), -1, -1, -1))
            options[self.readout.cache_name] = cache
        head_outputs: list[Tensor] = []
        with ExitStack() as hooks:
            if self.heads:
                for block in range(self.depth):
                    hooks.enter_context(self.heads.hook(block, head_outputs.append))
            layers = self._stream.read(ids[:, shared:], range(self.depth + 1), **options)
        by_layer = {STREAM.kind: [layer[:, :, None] for layer in layers], HEAD: head_outputs}
        states = {
            kind: torch.stack([layer.to(ids.device) for layer in found], dim=1)
            for kind, found in by_layer.items()
            if found
        }
        memory = ids[:, :0]  # Empty, for each prompt.
        if self.is_fast:
            parts = []
            for cached in cache.layers:
                parts += [cached.keys[:, :, shared:], cached.values[:, :, shared:]]
            memory = torch.stack(parts, dim=1).unflatten(1, (self.depth, 2))
        # A view would keep its whole batch in memory.
        return [
            Reading(shared, {k: s[row].clone() for k, s in states.items()}, memory[row].clone())
            for row in range(len(batch))
        ]

    def states(self, reading: Reading, layer: int, part: ModelPart = STREAM) -> Tensor:
        """Give a part's states [tokens, width] at a layer, for all of a prompt's tokens."""

        def at_site(stretch: Reading) -> Tensor:
            return stretch.states[part.kind][layer, :, part.index]

        if self._opening is None:
            return at_site(reading)
        return torch.cat([at_site(self._opening)[: reading.shared], at_site(reading)])

    def memory(self, readings: list[Reading], layer: int, length: int, rerun: int) -> list[Tensor]:
        """Give each block's keys and values [2, prompts, heads, length, size], padded on the left.

        They leave out each prompt's last `rerun` tokens. Blocks below `layer` get stand-ins.
        """
        if not length:
            return []
        first = readings[0].memory[layer:]
        blocks, _, heads, _, size = first.shape
        memory = first.new_zeros(blocks, 2, len(readings), heads, length, size)
        for row, reading in enumerate(readings):
            count = max(0, reading.shared + reading.memory.shape[3] - rerun)
            padding = length - count
            shared = min(reading.shared, count)
            after_opening = reading.memory[layer:, :, :, : count - shared]
            memory[:, :, row, :, padding + shared :] = after_opening
            if self._opening:
                opening = self._opening.memory[layer:, :, :, :shared]
                memory[:, :, row, :, padding : padding + shared] = opening
        # A skipped block's cache needs only the right length. Block 0 may run, so needs full size.
        stand_ins = [memory[0] if block == 0 else memory[0][..., :1] for block in range(layer)]
        return [*stand_ins, *memory]


def key_value_cache(memory: Iterable[Any]) -> Any:
    """Make a cache of transformers from each block's pair of keys and values."""
    from transformers import DynamicCache

    cache = DynamicCache()
    for block, (keys, values) in enumerate(memory):
        cache.update(keys, values, block)
    return cache
