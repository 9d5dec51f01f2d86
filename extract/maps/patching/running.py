"""Run a language model on patched prompts, and on through *forks*: starts that answers share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ...networks.pretrained.batching import batches
from ...networks.pretrained.tokens import Ids
from .readings import BATCH_TOKENS, Reader, key_value_cache

_COPIES_PER_TOKEN = 8  # Copying this many tokens' keys and values costs as much as running one.
Columns = Sequence[int] | None  # The tokens whose logits are wanted. None stands for all.


class Patch(NamedTuple):
    """`change` [width] is added at one token of a prompt: to the stream, or to a head's output."""

    ids: Ids
    token: int
    change: Tensor


class PatchRunner(Reader):
    """Runs patches. If it `is_fast`, it skips the blocks below them and the tokens before them."""

    def _tokens_to_run(self, patch: Patch) -> int:
        return len(patch.ids) - patch.token if self.is_fast else len(patch.ids)

    def batches(self, patches: Sequence[Patch], forks: int = 0) -> Iterator[list[int]]:
        """Group the patches' numbers by the tokens left to run, with room for so many `forks`."""
        to_run = [self._tokens_to_run(patch) for patch in patches]

        def cost(number: int) -> int:
            copying = len(patches[number].ids) // _COPIES_PER_TOKEN
            per_fork = 1 + copying if self.is_fast else to_run[number]
            return max(to_run[number], copying) + forks * per_fork

        return batches(sorted(range(len(patches)), key=lambda n: to_run[n]), cost, BATCH_TOKENS)

    def logits(
        self, patches: Sequence[Patch], layer: int, only: Columns, head: int | None = None
    ) -> Tensor:
        """Give the next token's logits [patches, columns] for one batch, with any gradients."""
        if not self.is_fast and len({len(patch.ids) for patch in patches}) > 1:
            # Padding is one of the short cuts, so the prompts go one by one.
            return torch.cat([self.logits([patch], layer, only, head) for patch in patches])
        logits, _ = self._run(patches, layer, only, head)
        return logits

    def _run(
        self, patches: Sequence[Patch], layer: int, only: Columns, head: int | None
    ) -> tuple[Tensor, dict[str, Any]]:
        """Run one forward pass. Give the logits, and its arguments with the filled cache."""
        readings = self.keep([patch.ids for patch in patches])
        # Prompts are padded on the left, so the last `rerun` tokens of each line up.
        rerun = max(self._tokens_to_run(patch) for patch in patches)
        longest = max(len(patch.ids) for patch in patches)
        padded = [(0,) * (longest - len(patch.ids)) + patch.ids for patch in patches]
        ids = torch.tensor(padded, device=self.readout.device)
        padding = ids.new_tensor([[longest - len(patch.ids)] for patch in patches])
        positions = torch.arange(longest, device=ids.device) - padding  # Negative for padding.
        tails = [self.states(reading, layer)[-rerun:] for reading in readings]
        stream = nn.utils.rnn.pad_sequence(tails, batch_first=True, padding_side="left")
        at_token = positions[:, -rerun:] == ids.new_tensor([[patch.token] for patch in patches])
        changes = torch.stack([patch.change for patch in patches]).to(ids.device)
        changes = torch.where(at_token[:, :, None], changes[:, None], 0)
        if head is None:
            stream = (stream + changes).to(stream.dtype)

        def add_to_head(outputs: Tensor) -> Tensor:
            changed = outputs.clone()
            changed[:, :, head] = outputs[:, :, head] + changes.to(outputs.device)
            return changed

        options = {"attention_mask": (positions >= 0).long(), "use_cache": self.is_fast}
        if self.is_fast:
            options["position_ids"] = positions[:, -rerun:].clamp(min=0)
            memory = self.memory(readings, min(layer, self.depth - 1), longest - rerun, rerun)
            options[self.readout.cache_name] = key_value_cache(memory)
        heads = None if head is None else self.heads
        with (
            self._stream.patched({layer: stream}, slice(None), skip=layer if self.is_fast else 0),
            heads.hook(layer, add_to_head) if heads else nullcontext(),
            _scoring_only(self.readout.model, only if self.is_fast else None) as is_cut,
        ):
            output = self.readout.model(ids[:, -rerun:], **options, **self.readout.last_only)
        logits = output.logits[:, -1]
        if only and not is_cut:
            logits = logits[:, only]
        return logits.float(), options

    def after_forks(
        self, patches: Sequence[Patch], layer: int, forks: Sequence[Ids], head: int | None = None
    ) -> Tensor:
        """Give a batch's logits [patches, forks, vocabulary] after each fork's tokens."""
        logits = []
        if not self.is_fast:
            for fork in forks:
                longer = [patch._replace(ids=patch.ids + fork) for patch in patches]
                logits.append(self.logits(longer, layer, None, head))
            return torch.stack(logits, dim=1)
        # This pass only fills the cache that all forks go on from, so one logit is enough.
        _, options = self._run(patches, layer, [0], head)
        mask = options["attention_mask"]  # [prompts, tokens]
        readings = self.keep([patch.ids for patch in patches])
        unpatched = self.memory(readings, layer=0, length=mask.shape[1], rerun=0)[:layer]
        patched = options[self.readout.cache_name].layers[layer:]
        memory = [*unpatched, *((block.keys, block.values) for block in patched)]
        forks_per_pass = max(1, BATCH_TOKENS * _COPIES_PER_TOKEN // mask.numel())
        for _, equally_long in groupby(forks, len):
            tokens = torch.tensor(list(equally_long), device=self.readout.device)
            logits += [self._go_on(memory, mask, part) for part in tokens.split(forks_per_pass)]
        return torch.cat(logits, dim=1)

    def _go_on(self, memory: Sequence[Any], mask: Tensor, forks: Tensor) -> Tensor:
        """Give logits [prompts, forks, vocabulary] for `forks` [forks, tokens] after `memory`."""
        count = len(forks)
        ids = forks.repeat(len(mask), 1)
        longer_mask = torch.cat([mask.repeat_interleave(count, 0), torch.ones_like(ids)], dim=1)
        cache = key_value_cache(
            (keys.repeat_interleave(count, 0), values.repeat_interleave(count, 0))
            for keys, values in memory
        )
        output = self.readout.model(
            ids,
            attention_mask=longer_mask,
            position_ids=longer_mask.cumsum(1)[:, -ids.shape[1] :] - 1,
            use_cache=True,
            **{self.readout.cache_name: cache, **self.readout.last_only},
        )
        logits: Tensor = output.logits[:, -1].float().unflatten(0, (len(mask), count))
        return logits


@contextmanager
def _scoring_only(model: Any, tokens: Columns) -> Iterator[bool]:
    """Have the model compute only these tokens' logits, if it can. Yield whether it will."""
    matrix = model.get_output_embeddings()
    # An offloaded matrix is there only while its module runs.
    is_simple = type(matrix) is nn.Linear and not (matrix._forward_hooks or matrix.weight.is_meta)
    if not tokens or not is_simple:
        yield False
        return
    inputs: list[Tensor] = []

    def set_input_aside(module: nn.Module, arguments: tuple[Tensor]) -> tuple[Tensor]:
        inputs.append(arguments[0])
        return (arguments[0][:0],)  # With no rows, the whole product costs nothing.

    def score(module: nn.Module, arguments: Any, output: Tensor) -> Tensor:
        bias = None if matrix.bias is None else matrix.bias[tokens].float()
        return nn.functional.linear(inputs.pop().float(), matrix.weight[tokens].float(), bias)

    # With hooks, any scaling that the model applies to its logits still happens.
    with matrix.register_forward_pre_hook(set_input_aside), matrix.register_forward_hook(score):
        yield True
