"""Read prompts with a language model, and keep what a patch needs in order to resume from them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch
from cachetools import LRUCache
from torch import Tensor, nn

from ...networks.pretrained.batching import through_cache
from ...networks.pretrained.stream import Stream
from ...networks.pretrained.tokens import Ids
from ...support.arrays import common_prefix_length
from ..sites import STREAM, ModelPart
from .parts import Change, Parts
from .readouts import Readout
from .room import Room


class Reading(NamedTuple):
    """What the model computed for a prompt's tokens, less those that it shares with the opening."""

    shared: int  # How many tokens are left out.
    states: dict[str, Tensor]  # For each kind of part, [layers, tokens, parts, width].
    memory: Tensor  # Keys and values [blocks, 2, heads, tokens, size]; empty unless `is_fast`.

    def nbytes(self) -> int:
        return self.memory.nbytes + sum(states.nbytes for states in self.states.values())


class Reader:
    """Reads prompts. If it `is_fast`, the *opening* (the tokens all start with) is read once."""

    @torch.no_grad()
    def __init__(
        self, readout: Readout, blocks: str | None, kinds: Collection[str], example: Ids
    ) -> None:
        self.readout = readout
        self.kinds = kinds
        self._stream = Stream(readout.model, blocks)
        self._stacks = [self._stream]
        if readout.decoder:
            self._stacks.append(Stream(readout.model, decoder=readout.decoder))
        self.depth = max(len(stack.blocks) for stack in self._stacks)
        self.room = Room(readout.device, self._stream.reader.config, self.depth)
        predict = partial(self.plain_logits, example)
        for stack in self._stacks:
            stack.require_one_call_each(predict)
        self.parts = Parts(self._stream, kinds, predict)
        self._start_afresh(is_fast=False)

    def plain_logits(self, ids: Ids) -> Tensor:
        """Give [1, columns], with no hook and no short cut."""
        return self.readout.logits(torch.tensor([ids], device=self.readout.device)).float()

    def _hook(self, stack: int, kind: str, layer: int, texts: int, change: Change) -> Any:
        """Hook a kind of part. Above its last block, a shallower stack keeps its final state."""
        if kind != STREAM.kind:
            return self.parts.hook(kind, layer, texts, change)
        stream = self._stacks[stack]
        at = min(layer, len(stream.blocks))
        return stream.hook(at, lambda states: change(states[:, :, None])[:, :, 0])

    def _start_afresh(self, *, is_fast: bool, opening: Ids = ()) -> None:
        """Drop all readings, turn resuming on or off, and read the opening, if given."""
        self.is_fast = is_fast
        self._kept: LRUCache[Ids, Reading] = LRUCache(self.room.bytes, getsizeof=Reading.nbytes)
        self._opening_ids = opening
        self._opening = self._read_batch([opening], shared=0)[0] if opening else None

    def read(self, prompts: Sequence[Ids]) -> Iterator[tuple[Ids, Reading]]:
        """Give each distinct prompt with its reading, in no particular order. Nothing is kept."""
        shared = {ids: common_prefix_length(self._opening_ids, ids[:-1]) for ids in prompts}
        return self.room.in_batches(
            lambda batch: self._read_batch(batch, shared[batch[0]]),
            list(shared),
            tokens=lambda ids: len(ids) - shared[ids],
            key=lambda ids: (*self.readout.stacks(ids), shared[ids]),
        )

    def keep(self, prompts: Sequence[Ids]) -> list[Reading]:
        """Give each prompt's reading, and keep it. Only those not kept already are read."""
        return through_cache(self._kept, prompts, self.read)

    @property
    def kept_tokens(self) -> int:
        """About how many tokens' readings the cache can hold."""
        reading = next(iter(self._kept.values()), None)
        if reading is None:
            return self.room.tokens
        return self.room.bytes * reading.states[STREAM.kind].shape[1] // reading.nbytes()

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
        states = self._recorded(ids[:, shared:], options)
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

    def _recorded(self, ids: Tensor, options: dict[str, Any]) -> dict[str, Tensor]:
        """Give [texts, layers, tokens, parts, width] for each kind. What is lacking has zeros."""
        found: dict[str, dict[int, list[Tensor]]] = {k: {} for k in (STREAM.kind, *self.kinds)}

        def keep(kind: str, layer: int, states: Tensor) -> Tensor:
            found[kind].setdefault(layer, []).append(states.to(ids.device, copy=True))
            return states

        hooked = [(0, kind, n) for kind in self.kinds for n in self.parts.blocks_with(kind)]
        for stack in range(len(self._stacks)):
            hooked += [(stack, STREAM.kind, layer) for layer in range(self.depth + 1)]
        last = self._stacks[-1]
        with last.until(len(last.blocks)), ExitStack() as hooks:
            for stack, kind, layer in hooked:
                keeping = partial(keep, kind, layer)
                hooks.enter_context(self._hook(stack, kind, layer, len(ids), keeping))
            self.readout.logits(ids, **options)
        recorded = {}
        for kind, layers in found.items():
            joined = {layer: torch.cat(stacks, dim=1) for layer, stacks in layers.items()}
            zeros = torch.zeros_like(joined[min(joined)])
            every = torch.stack([joined.get(n, zeros) for n in range(max(joined) + 1)], dim=1)
            recorded[kind] = nn.functional.pad(every, (0, 0, 0, 0, 0, ids.shape[1] - len(zeros[0])))
        return recorded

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
