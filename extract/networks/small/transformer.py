"""A small Transformer encoder-decoder. Its decoder attends to one state for each word."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...data.corpus import Words
from ...support import limits
from ..checked import Inputs
from .writer import END, Writer

_HEADS = 4

_Memory = tuple[Tensor, Tensor]  # Keys and values, each [N, heads, places, width / heads].


class _Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def memory(self, states: Tensor) -> _Memory:
        return _in_heads(self.key(states)), _in_heads(self.value(states))

    def forward(self, stream: Tensor, memory: _Memory, allowed: Tensor | None) -> Tensor:
        queries = _in_heads(self.query(self.norm(stream)))
        read = nn.functional.scaled_dot_product_attention(queries, *memory, allowed)
        added: Tensor = self.out(read.transpose(1, 2).flatten(2))
        return stream + added


def _in_heads(states: Tensor) -> Tensor:
    return states.view(*states.shape[:2], _HEADS, -1).transpose(1, 2)


class _Block(nn.Module):
    def __init__(self, width: int, *, reads_encoder: bool) -> None:
        super().__init__()
        self.within = _Attention(width)
        if reads_encoder:
            self.across = _Attention(width)
        self.mix = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def own_memory(self, stream: Tensor) -> _Memory:
        return self.within.memory(self.within.norm(stream))


class Transformer(Writer):
    def __init__(
        self,
        words: Sequence[str],
        symbols: Sequence[str],
        *,
        width: int,
        layers: int,
        max_steps: int,
    ) -> None:
        super().__init__(words, symbols, max_steps)
        self.words = nn.Embedding(len(words), width)
        self.positions = nn.Embedding(limits.INPUT_WORDS, width)
        self.symbols = nn.Embedding(len(symbols) + 1, width)
        self.steps = nn.Embedding(max_steps, width)
        self._encoder = [_Block(width, reads_encoder=False) for _ in range(layers)]
        self._decoder = [_Block(width, reads_encoder=True) for _ in range(layers)]
        self.blocks = nn.ModuleList(self._encoder + self._decoder)
        self.norm = nn.LayerNorm(width)
        self.readout = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, len(symbols) + 1))

    def forward(self, ids: Tensor, lengths: Tensor, previous: Tensor) -> Tensor:
        states, real = self._states(ids.T, lengths), _real(lengths, len(ids))
        stream = self.symbols(previous.T) + self.steps.weight[: len(previous)]
        earlier = torch.ones(len(previous), len(previous), dtype=torch.bool).tril()
        for block in self._decoder:
            stream = block.within(stream, block.own_memory(stream), earlier)
            stream = block.across(stream, block.across.memory(states), real)
            stream = stream + block.mix(stream)
        logits: Tensor = self.readout(stream).transpose(0, 1)
        return logits

    def _states(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """[N, longest, width], from ids [N, longest]."""
        stream = self.words(ids) + self.positions.weight[: ids.shape[1]]
        for block in self._encoder:
            stream = block.within(stream, block.own_memory(stream), _real(lengths, ids.shape[1]))
            stream = stream + block.mix(stream)
        states: Tensor = self.norm(stream)
        return states

    @torch.no_grad()
    def encode(self, inputs: Inputs) -> list[Tensor]:
        """The encoder's last states: [words, width] for each input."""
        ids, lengths = self.ids(inputs)
        states = self._states(ids.T, lengths)
        return [own[: len(words)] for own, words in zip(states, inputs, strict=True)]

    @torch.no_grad()
    def decode(self, encodings: list[Tensor], inputs: Inputs) -> list[Words]:
        """Decode greedily. The decoder finds its own end, so it ignores `inputs`."""
        states = nn.utils.rnn.pad_sequence(encodings, batch_first=True)
        lengths = torch.tensor([len(own) for own in encodings], device=states.device)
        real, running = _real(lengths, states.shape[1]), torch.arange(len(states)).to(lengths)
        across = [block.across.memory(states) for block in self._decoder]
        within = [(keys[:, :, :0], values[:, :, :0]) for keys, values in across]
        emitted = lengths.new_full((len(states), self.max_steps), END)
        previous = emitted[:, 0]
        for step, place in enumerate(self.steps.weight):
            stream = (self.symbols(previous) + place)[:, None]
            for n, block in enumerate(self._decoder):
                (keys, values), (key, value) = within[n], block.own_memory(stream)
                within[n] = torch.cat([keys, key], 2), torch.cat([values, value], 2)
                stream = block.across(block.within(stream, within[n], None), across[n], real)
                stream = stream + block.mix(stream)
            emitted[running, step] = previous = self.readout(stream[:, 0]).argmax(1)
            if not (alive := previous != END).all():
                running, previous, real = running[alive], previous[alive], real[alive]
                across, within = ([(k[alive], v[alive]) for k, v in m] for m in (across, within))
            if not len(running):
                break
        return self.spelled(emitted.int().cpu().numpy())


def _real(lengths: Tensor, longest: int) -> Tensor:
    """[N, 1, 1, longest]: which places hold a word."""
    return (torch.arange(longest, device=lengths.device) < lengths[:, None])[:, None, None]
