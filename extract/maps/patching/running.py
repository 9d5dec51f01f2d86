"""Run a language model on patched prompts, and on through *forks*: starts that answers share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ...networks.pretrained.tokens import Ids
from ..sites import MLP, STREAM, ModelPart
from .readings import Reader, key_value_cache

_COPIES_PER_TOKEN = 8  # Copying this many tokens' keys and values costs as much as running one.
Columns = Sequence[int] | None  # The tokens whose logits are wanted. None stands for all.


class Intervention(NamedTuple):
    """A part's states at a layer are set to `states` [tokens, width], at some rising `tokens`."""

    layer: int
    part: ModelPart
    tokens: Sequence[int]
    states: Tensor


class Row(NamedTuple):
    """A prompt, with any number of interventions.

    They set states, since adding at several layers would count an upstream change twice.
    """

    ids: Ids
    interventions: Sequence[Intervention] = ()


class Runner(Reader):
    """Runs rows. If it `is_fast`, it skips the tokens before their interventions."""

    skips_blocks = False  # Those below the interventions.
    skips_columns = False  # Those of the tokens that are no answers.
    skips_last_mlp = False  # At all tokens but the last, since nothing reads it there.

    def _tokens_to_run(self, row: Row) -> int:
        first = min((each.tokens[0] for each in row.interventions), default=len(row.ids) - 1)
        return len(row.ids) - first if self.is_fast else len(row.ids)

    def _first_layer(self, rows: Sequence[Row]) -> int:
        """Find the lowest intervention in the first stack."""
        layers = (
            each.layer
            for row in rows
            for each in row.interventions
            if each.tokens[0] in self.readout.stacks(row.ids)[0]
        )
        return min([len(self._stream.blocks), *layers])

    def in_batches(
        self, work: Callable[[list[int]], Any], rows: Mapping[int, Row], forks: int
    ) -> dict[int, Any]:
        """Give each row's result from `work`, which takes the numbers of a batch of like rows."""

        def cost(number: int) -> int:
            to_run = self._tokens_to_run(rows[number])
            copying = len(rows[number].ids) // _COPIES_PER_TOKEN
            return max(to_run, copying) + forks * (1 + copying if self.is_fast else to_run)

        def key(number: int) -> object:
            lengths = () if self.is_fast else self.readout.stacks(rows[number].ids)
            return self._first_layer([rows[number]]), *lengths

        return dict(self.room.in_batches(work, list(rows), cost, key))

    def logits(self, rows: Sequence[Row], only: Columns = None) -> Tensor:
        """Give the logits [rows, columns] for one batch, with any gradients."""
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
        options: dict[str, Any] = {}
        if self.is_fast:
            padding = ids.new_tensor([[longest - len(row.ids)] for row in rows])
            positions = torch.arange(longest, device=ids.device) - padding  # Negative for padding.
            options = {"attention_mask": (positions >= 0).long(), "use_cache": True}
            options["position_ids"] = positions[:, -rerun:].clamp(min=0)
            memory = self.memory(readings, min(layer, self.depth - 1), longest - rerun, rerun)
            options[self.readout.cache_name] = key_value_cache(memory)
        tails = [self.states(reading, layer)[-rerun:] for reading in readings]
        stored = nn.utils.rnn.pad_sequence(tails, batch_first=True, padding_side="left")

        def put_stored(stream: Tensor) -> Tensor:
            return stored[:, : stream.shape[1]].to(stream)

        with ExitStack() as undo:
            skip = layer if self.skips_blocks else 0
            undo.enter_context(self._stream.patched({}, slice(None), skip))
            for at, kind in {(i.layer, i.part.kind) for row in rows for i in row.interventions}:
                for stack in range(len(self._stacks) if kind == STREAM.kind else 1):
                    tokens = [self.readout.stacks(row.ids)[stack] for row in rows]
                    change = partial(_intervened, rows, tokens, at, kind)
                    undo.enter_context(self._hook(stack, kind, at, len(rows), change))
            has_mlp = any(i.part.kind == MLP for row in rows for i in row.interventions)
            if self.skips_last_mlp and not has_mlp:
                mlp: Any = self._stream.blocks[-1].mlp
                undo.enter_context(mlp.register_forward_pre_hook(_last_token_only))
            # A stream's newest hook runs first, so the stored states go in before any intervention.
            undo.enter_context(self._stream.hook(layer, put_stored))
            wanted = only if self.skips_columns else None
            is_cut = undo.enter_context(_scoring_only(self.readout.model, wanted))
            logits = self.readout.logits(ids[:, -rerun:], **options)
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
        forks_per_pass = max(1, self.room.tokens * _COPIES_PER_TOKEN // mask.numel())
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
        logits = self.readout.logits(
            ids,
            attention_mask=longer_mask,
            position_ids=longer_mask.cumsum(1)[:, -ids.shape[1] :] - 1,
            use_cache=True,
            **{self.readout.cache_name: cache},
        )
        by_prompt: Tensor = logits.float().unflatten(0, (len(mask), count))
        return by_prompt


def _intervened(
    rows: Sequence[Row], tokens: Sequence[range], layer: int, kind: str, states: Tensor
) -> Tensor:
    """Make the interventions on `states` [rows, the last of each row's `tokens`, parts, width]."""
    places = []
    new = []
    for number, (row, own) in enumerate(zip(rows, tokens, strict=True)):
        for each in row.interventions:
            if (each.layer, each.part.kind) == (layer, kind) and each.tokens[0] in own:
                shift = states.shape[1] - own.stop
                places += [(number, token + shift, each.part.index) for token in each.tokens]
                new.append(each.states.to(states))
    if not places:
        return states
    indices = torch.tensor(places, device=states.device).unbind(1)
    return states.index_put(indices, torch.cat(new))


def _last_token_only(module: nn.Module, arguments: tuple[Tensor]) -> tuple[Tensor]:
    """Cut a module's input. Its block then adds the one output to every token."""
    return (arguments[0][:, -1:].contiguous(),)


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
