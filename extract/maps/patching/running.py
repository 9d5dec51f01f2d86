"""Run a language model on patched prompts, and on through *forks*: starts that answers share."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ...networks.pretrained.batching import batches
from ...networks.pretrained.stream import with_states
from ...networks.pretrained.tokens import Ids
from ..sites import ModelPart
from .readings import BATCH_TOKENS, Reader, key_value_cache

_COPIES_PER_TOKEN = 8  # Copying this many tokens' keys and values costs as much as running one.
Columns = Sequence[int] | None  # The tokens whose logits are wanted. None stands for all.


class Intervention(NamedTuple):
    """A part's states at a layer are set to `states` [tokens, width], from the token `start` on."""

    layer: int
    part: ModelPart
    start: int
    states: Tensor


class Row(NamedTuple):
    """A prompt, with any number of interventions.

    They set states, since adding at several layers would count an upstream change twice.
    """

    ids: Ids
    interventions: Sequence[Intervention] = ()


class Runner(Reader):
    """Runs rows. If it `is_fast`, it skips the blocks and tokens before their interventions."""

    def _tokens_to_run(self, row: Row) -> int:
        first = min((each.start for each in row.interventions), default=len(row.ids) - 1)
        return len(row.ids) - first if self.is_fast else len(row.ids)

    def _first_layer(self, rows: Sequence[Row]) -> int:
        return min((each.layer for row in rows for each in row.interventions), default=self.depth)

    def batches(self, rows: Sequence[Row], forks: int = 0) -> Iterator[list[int]]:
        """Group the rows' numbers by the tokens left to run, with room for so many `forks`."""
        to_run = [self._tokens_to_run(row) for row in rows]

        def cost(number: int) -> int:
            copying = len(rows[number].ids) // _COPIES_PER_TOKEN
            per_fork = 1 + copying if self.is_fast else to_run[number]
            return max(to_run[number], copying) + forks * per_fork

        return batches(sorted(range(len(rows)), key=lambda n: to_run[n]), cost, BATCH_TOKENS)

    def logits(self, rows: Sequence[Row], only: Columns = None) -> Tensor:
        """Give the next token's logits [rows, columns] for one batch, with any gradients."""
        if not self.is_fast and len({len(row.ids) for row in rows}) > 1:
            # Padding is one of the short cuts, so the prompts go one by one.
            return torch.cat([self.logits([row], only) for row in rows])
        logits, _ = self._run(rows, only)
        return logits

    def _run(self, rows: Sequence[Row], only: Columns) -> tuple[Tensor, dict[str, Any]]:
        """Run one forward pass. Give the logits, and its arguments with the filled cache."""
        readings = self.keep([row.ids for row in rows])
        layer = self._first_layer(rows)
        # Prompts are padded on the left, so the last `rerun` tokens of each line up.
        rerun = max(self._tokens_to_run(row) for row in rows)
        longest = max(len(row.ids) for row in rows)
        padded = [(0,) * (longest - len(row.ids)) + row.ids for row in rows]
        ids = torch.tensor(padded, device=self.readout.device)
        padding = ids.new_tensor([[longest - len(row.ids)] for row in rows])
        positions = torch.arange(longest, device=ids.device) - padding  # Negative for padding.
        options = {"attention_mask": (positions >= 0).long(), "use_cache": self.is_fast}
        if self.is_fast:
            options["position_ids"] = positions[:, -rerun:].clamp(min=0)
            memory = self.memory(readings, min(layer, self.depth - 1), longest - rerun, rerun)
            options[self.readout.cache_name] = key_value_cache(memory)
        tails = [self.states(reading, layer)[-rerun:] for reading in readings]
        stream = nn.utils.rnn.pad_sequence(tails, batch_first=True, padding_side="left")
        with ExitStack() as undo:
            undo.enter_context(self._stream.patched({}, slice(None), layer if self.is_fast else 0))
            for at, kind in {(i.layer, i.part.kind) for row in rows for i in row.interventions}:
                undo.enter_context(self._hooks[kind](at, partial(_intervened, rows, at, kind)))
            # A stream's newest hook runs first, so the stored states go in before any intervention.
            undo.enter_context(self._stream.hook(layer, partial(with_states, stream, slice(None))))
            wanted = only if self.is_fast else None
            is_cut = undo.enter_context(_scoring_only(self.readout.model, wanted))
            output = self.readout.model(ids[:, -rerun:], **options, **self.readout.last_only)
        logits = output.logits[:, -1]
        if only and not is_cut:
            logits = logits[:, only]
        return logits.float(), options

    def after_forks(self, rows: Sequence[Row], forks: Sequence[Ids]) -> Tensor:
        """Give a batch's logits [rows, forks, vocabulary] after each fork's tokens."""
        logits = []
        if not self.is_fast:
            for fork in forks:
                logits.append(self.logits([row._replace(ids=row.ids + fork) for row in rows]))
            return torch.stack(logits, dim=1)
        # This pass only fills the cache that all forks go on from, so one logit is enough.
        _, options = self._run(rows, [0])
        mask = options["attention_mask"]  # [prompts, tokens]
        readings = self.keep([row.ids for row in rows])
        layer = self._first_layer(rows)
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


def _intervened(rows: Sequence[Row], layer: int, kind: str, states: Tensor) -> Tensor:
    """Make the rows' interventions on `states` [rows, their last tokens, parts, width]."""
    places = []
    new = []
    for number, row in enumerate(rows):
        for each in row.interventions:
            if (each.layer, each.part.kind) == (layer, kind):
                first = each.start - len(row.ids) + states.shape[1]
                places += [(number, first + n, each.part.index) for n in range(len(each.states))]
                new.append(each.states.to(states))
    indices = torch.tensor(places, device=states.device).unbind(1)
    return states.index_put(indices, torch.cat(new))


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
