"""Run a language model on from one changed state, and repeat none of the work before it.

A patch at a layer and a token leaves all lower layers and earlier tokens as they were. So a prompt
is read once, and a patch runs only the later blocks on the later tokens, with the stored keys and
values of the earlier ones. A model that this does not suit is run whole.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ...networks.pretrained.readouts import LanguageModel
from ...networks.pretrained.stream import Stream
from ...networks.pretrained.tokens import Ids
from ...support.arrays import shared_start
from ...support.errors import RoleRulesError, is_out_of_memory
from .heads import Heads

_BATCH_TOKENS = 512  # Fewer would leave a CPU waiting for the weights, and more only take memory.
_COPIES_PER_TOKEN = 8  # Copying so many tokens' keys and values costs as much as running one.
_KEPT_BYTES = 2**29  # Of readings. A prompt whose reading was dropped is read again.


class Patch(NamedTuple):
    """`change` [width] is added at one token of a prompt: to the stream, or to a head's output."""

    ids: Ids
    token: int
    change: Tensor


class _Reading(NamedTuple):
    """Of the tokens after the first `shared`, which are those of the opening.

    `stream` is [layers, tokens, width]. `memory` is [blocks, 2, heads, tokens, size]: keys, values.
    `heads` is [blocks, tokens, heads, size], if they are wanted.
    """

    shared: int
    stream: Tensor
    memory: Tensor
    heads: Tensor

    @property
    def size(self) -> int:
        return self.stream.nbytes + self.memory.nbytes + self.heads.nbytes


class Resuming:
    def __init__(self, readout: LanguageModel, blocks: str | None, *, heads: bool) -> None:
        self.model = readout.model
        self._readout = readout
        self._device = readout.device
        self._stream = Stream(readout.model, blocks)
        self.depth, self.is_fast = len(self._stream.blocks), False
        self.heads = Heads(self.model.config, self._stream.blocks) if heads else None
        self._opening: tuple[Ids, _Reading] | None = None
        self._kept: dict[Ids, _Reading] = {}

    @torch.no_grad()
    def prepare(self, prompts: Sequence[Ids]) -> None:
        """Check that patches act, and take the short cuts only if they change nothing."""
        # Two lengths try the padding, and both leave room for a further token.
        longest = max([*prompts, prompts[0][:1] * 3], key=len)
        some = [longest[:-1], prompts[-1][: len(longest) - 2]]
        places = [len(some[0]) - 1, len(some[1]) // 2]

        def unhooked(ids: Ids) -> Tensor:
            tokens = torch.tensor([ids], device=self._device)
            return self._readout.logits(tokens, tokens[:, :0]).float()

        def patches(layer: int, scale: float) -> list[Patch]:
            readings = zip(self.keep(some), places, strict=True)
            states = (self.states(reading, layer)[n].float() for reading, n in readings)
            return [*map(Patch, some, places, (scale * state.flip(0) for state in states))]

        def patched(layer: int, scale: float) -> Tensor:
            return self.logits(patches(layer, scale), layer, None)

        def patched_and_one_token_on(layer: int) -> Tensor:
            further = self.after_forks(patches(layer, 0.1), layer, [longest[-1:]])
            return torch.cat([patched(layer, 0.1), further[:, 0]])

        self._stream.require_one_call_each(lambda: unhooked(some[1]))
        own = torch.cat([*map(unhooked, some)])
        allowed = (2e-3 if self.model.dtype.itemsize > 2 else 0.2) * float(own.std(dim=1).mean())

        def agree(one: Tensor, other: Tensor) -> bool:
            return float((one.log_softmax(1) - other.log_softmax(1)).abs().mean()) <= allowed

        middle = self.depth // 2
        if not agree(written_back := patched(middle, 0), own):
            raise RoleRulesError(
                "writing the model's own states back changes its logits, so they are not its "
                "residual stream. Name its list of Transformer blocks with --blocks."
            )
        for layer in sorted({0, middle, self.depth}):
            if torch.equal(patched(layer, 1), written_back):
                raise RoleRulesError(
                    f"changing the state at layer {layer} leaves the model's logits just as they "
                    "were, so patches do not reach it. Name its list of blocks with --blocks."
                )
        whole = patched_and_one_token_on(middle)
        self.is_fast = True
        self._kept = {}
        try:
            if opening := prompts[0][: shared_start(*(ids[:-1] for ids in prompts))]:
                self._opening = opening, next(self.read([opening]))[1]
            self.is_fast = agree(patched_and_one_token_on(middle), whole)
        except Exception as error:  # Each kind of model fails in its own way on a plain cache.
            if is_out_of_memory(error):
                raise
            self.is_fast = False
        if not self.is_fast:
            self._opening, self._kept = None, {}

    def read(self, prompts: Sequence[Ids]) -> Iterator[tuple[Ids, _Reading]]:
        """In batches that are equally long, and in no particular order. Nothing is kept."""

        def shape(ids: Ids) -> tuple[int, int]:
            opening = self._opening[0] if self._opening else ()
            return len(ids), shared_start(opening, ids[:-1])

        for (length, shared), alike in groupby(sorted(dict.fromkeys(prompts), key=shape), shape):
            group, size = list(alike), max(1, _BATCH_TOKENS // (length - shared))
            for batch in (group[n : n + size] for n in range(0, len(group), size)):
                yield from zip(batch, self._read(batch, shared), strict=True)

    @torch.no_grad()
    def _read(self, batch: Sequence[Ids], shared: int) -> list[_Reading]:
        ids = torch.tensor(batch, device=self._device)
        options: dict[str, Any] = {
            "attention_mask": torch.ones_like(ids),
            "use_cache": self.is_fast,
        }
        if self.is_fast:
            before = self._opening[1].memory[:, :, None, :, :shared] if self._opening else ids[:0]
            cache = _cache(before.expand(-1, -1, len(ids), -1, -1, -1) if shared else [])
            options[self._readout.cache_name] = cache
        outputs: list[Tensor] = []
        with ExitStack() as undo:
            for block in range(self.depth):
                undo.enter_context(
                    self.heads.hook(block, outputs.append) if self.heads else ExitStack()
                )
            layers = self._stream.read(ids[:, shared:], range(self.depth + 1), **options)
        streams = torch.stack([layer.to(ids.device) for layer in layers], dim=1)
        memory = streams[:, :0]
        heads = torch.stack([each.to(ids.device) for each in outputs], dim=1) if outputs else memory
        if self.is_fast:
            both = [
                part[:, :, shared:] for each in cache.layers for part in (each.keys, each.values)
            ]
            memory = torch.stack(both, dim=1).unflatten(1, (self.depth, 2))
        return [
            _Reading(shared, *map(torch.clone, each))
            for each in zip(streams, memory, heads, strict=True)
        ]

    def keep(self, prompts: Sequence[Ids]) -> list[_Reading]:
        """Read those that were not read lately."""
        found = {ids: self._kept.pop(ids) for ids in prompts if ids in self._kept}
        found |= self.read([ids for ids in prompts if ids not in found])
        self._kept |= found
        excess = sum(reading.size for reading in self._kept.values()) - _KEPT_BYTES
        while excess > 0:
            excess -= self._kept.pop(next(iter(self._kept))).size
        return [found[ids] for ids in prompts]

    def states(self, reading: _Reading, layer: int, head: int | None = None) -> Tensor:
        """[tokens, width]: the stream at a layer, or the output of a head of the next block."""

        def of(part: _Reading) -> Tensor:
            return part.stream[layer] if head is None else part.heads[layer, :, head]

        if self._opening is None:
            return of(reading)
        return torch.cat([of(self._opening[1])[: reading.shared], of(reading)])

    def batches(self, patches: Sequence[Patch], forks: int = 0) -> Iterator[list[int]]:
        """Their numbers, with those together that have about as many tokens left to run."""

        def left(number: int) -> int:
            return len(patches[number].ids) - patches[number].token * self.is_fast

        batch: list[int] = []
        for number in sorted(range(len(patches)), key=left):
            copied = len(patches[number].ids) // _COPIES_PER_TOKEN
            each_fork = 1 + copied if self.is_fast else left(number)
            size = max(left(number), copied) + forks * each_fork
            if batch and (len(batch) + 1) * size > _BATCH_TOKENS:
                yield batch
                batch = []
            batch.append(number)
        if batch:
            yield batch

    def logits(
        self,
        patches: Sequence[Patch],
        layer: int,
        only: Sequence[int] | None,
        head: int | None = None,
    ) -> Tensor:
        """For one batch, the next token's [patches, columns], with gradients if those are on."""
        if not self.is_fast and len({len(patch.ids) for patch in patches}) > 1:
            return torch.cat([self.logits([patch], layer, only, head) for patch in patches])
        return self._run(patches, layer, only, head)[0]

    def after_forks(
        self, patches: Sequence[Patch], layer: int, forks: Sequence[Ids], head: int | None = None
    ) -> Tensor:
        """For one batch, the logits [patches, forks, vocabulary] after each fork's further tokens.

        The patched prompt is run once, and all the forks go on from its keys and values.
        """
        if not self.is_fast:
            longer = ([patch._replace(ids=patch.ids + fork) for patch in patches] for fork in forks)
            return torch.stack([self.logits(each, layer, None, head) for each in longer], dim=1)
        _, options = self._run(patches, layer, [0], head)
        mask = options["attention_mask"]
        below = self._memory(self.keep([patch.ids for patch in patches]), 0, mask.shape[1], 0)
        above = options[self._readout.cache_name].layers[layer:]
        memory = [*below[:layer], *((block.keys, block.values) for block in above)]
        most = max(1, _BATCH_TOKENS * _COPIES_PER_TOKEN // mask.numel())
        logits = []
        for _, equally_long in groupby(forks, len):
            tokens = torch.tensor(list(equally_long), device=self._device)
            logits += [self._go_on(memory, mask, some) for some in tokens.split(most)]
        return torch.cat(logits, dim=1)

    def _go_on(self, memory: Sequence[Any], mask: Tensor, forks: Tensor) -> Tensor:
        """[prompts, forks, vocabulary], for `forks` [forks, tokens] after each prompt's memory."""
        ids = forks.repeat(len(mask), 1)
        longer = torch.cat([mask.repeat_interleave(len(forks), 0), torch.ones_like(ids)], dim=1)
        cache = _cache([part.repeat_interleave(len(forks), 0) for part in both] for both in memory)
        predicted = self.model(
            ids,
            attention_mask=longer,
            position_ids=longer.cumsum(1)[:, -ids.shape[1] :] - 1,
            use_cache=True,
            **{self._readout.cache_name: cache, **self._readout.last_only},
        )
        logits: Tensor = predicted.logits[:, -1].float().unflatten(0, (len(mask), len(forks)))
        return logits

    def _run(
        self, patches: Sequence[Patch], layer: int, only: Sequence[int] | None, head: int | None
    ) -> tuple[Tensor, dict[str, Any]]:
        """The logits, and the options of the pass, with the cache that it filled."""
        readings, device = self.keep([patch.ids for patch in patches]), self._device
        longest = max(len(patch.ids) for patch in patches)
        width = max(len(patch.ids) - patch.token * self.is_fast for patch in patches)
        # Prompts are padded on the left, so the last `width` tokens of each line up.
        ids = torch.tensor([(0,) * (longest - len(p.ids)) + p.ids for p in patches], device=device)
        lengths = ids.new_tensor([len(patch.ids) for patch in patches])
        places = torch.arange(longest, device=device) - (longest - lengths)[:, None]
        tails = [self.states(reading, layer)[-width:] for reading in readings]
        stream = torch.stack(
            [nn.functional.pad(tail, (0, 0, width - len(tail), 0)) for tail in tails]
        )
        is_patched = places[:, -width:] == ids.new_tensor([[patch.token] for patch in patches])
        changes = torch.stack([patch.change for patch in patches]).to(device)
        changes = is_patched[:, :, None] * changes[:, None]
        stream = (stream + changes).to(stream.dtype) if head is None else stream

        def with_head(outputs: Tensor) -> Tensor:
            changed = outputs.clone()
            changed[:, :, head] = outputs[:, :, head] + changes.to(outputs.device)
            return changed

        options = {"attention_mask": (places >= 0).long(), "use_cache": self.is_fast}
        if self.is_fast:
            options["position_ids"] = places[:, -width:].clamp(min=0)
            memory = self._memory(readings, min(layer, self.depth - 1), longest - width, width)
            options[self._readout.cache_name] = _cache(memory)
        with (
            self._stream.patched({layer: stream}, slice(None), layer * self.is_fast),
            self.heads.hook(layer, with_head) if self.heads and head is not None else ExitStack(),
            _output_rows(self.model, only if self.is_fast else None) as is_cut,
        ):
            found = self.model(ids[:, -width:], **options, **self._readout.last_only).logits[:, -1]
        logits: Tensor = found[:, only] if only and not is_cut else found
        return logits.float(), options

    def _memory(self, readings: list[_Reading], layer: int, size: int, width: int) -> list[Tensor]:
        """For each block, the keys and values [2, prompts, heads, size, …] of the earlier tokens.

        Blocks below `layer` are skipped, so theirs need only be as long. The first may still run.
        """
        if not size:
            return []
        blocks, _, heads, _, each = (like := readings[0].memory[layer:]).shape
        found = like.new_zeros(blocks, 2, len(readings), heads, size, each)
        for row, (shared, _, own, _) in enumerate(readings):
            count = max(0, shared + own.shape[3] - width)
            padding, shared = size - count, min(shared, count)
            found[:, :, row, :, padding + shared :] = own[layer:, :, :, : count - shared]
            if self._opening:
                opening = self._opening[1].memory[layer:, :, :, :shared]
                found[:, :, row, :, padding : padding + shared] = opening
        return [*(found[0][..., : 1 if n else None] for n in range(layer)), *found]


def _cache(memory: Any) -> Any:
    from transformers import DynamicCache

    cache = DynamicCache()
    for block, (keys, values) in enumerate(memory):
        cache.update(keys, values, block)
    return cache


@contextmanager
def _output_rows(model: Any, tokens: Sequence[int] | None) -> Iterator[bool]:
    """Use only these rows of the output matrix, if it is a plain one. Any scaling still happens."""
    head, given = model.get_output_embeddings(), list[Tensor]()

    def before(module: nn.Module, arguments: tuple[Tensor]) -> tuple[Tensor]:
        given.append(arguments[0])
        return (arguments[0][:0],)

    def after(module: nn.Module, arguments: Any, output: Tensor) -> Tensor:
        bias = None if head.bias is None else head.bias[tokens].float()
        return nn.functional.linear(given.pop().float(), head.weight[tokens].float(), bias)

    with ExitStack() as undo:
        # An offloaded matrix is there only while its module runs.
        is_plain = type(head) is nn.Linear and not head._forward_hooks and not head.weight.is_meta
        if is_cut := bool(tokens) and is_plain:
            undo.enter_context(head.register_forward_pre_hook(before))
            undo.enter_context(head.register_forward_hook(after))
        yield is_cut
