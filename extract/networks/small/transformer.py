"""A small Transformer encoder-decoder. Its decoder attends to one state for each word."""

import torch
from torch import Tensor, nn

from ...data.corpus import Words
from ...support import limits
from ..checked import Inputs
from .writer import END, Names, Writer

_HEADS = 4

_Memory = tuple[Tensor, Tensor]  # Keys and values, each [N, heads, places, width / heads].


class _Attention(nn.Module):
    """Adds to a stream [N, places, width] what it reads from the `allowed` places of a memory."""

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
    """Holds self-attention (`within`), any cross-attention (`across`) and an MLP (`mix`)."""

    def __init__(self, width: int, *, reads_encoder: bool) -> None:
        super().__init__()
        self.within = _Attention(width)
        if reads_encoder:
            self.across = _Attention(width)
        self.mix = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def self_memory(self, stream: Tensor) -> _Memory:
        return self.within.memory(self.within.norm(stream))


class Transformer(Writer):
    """An encoder and a decoder, each of `layers` blocks with the norm first."""

    def __init__(
        self, words: Names, symbols: Names, *, width: int, layers: int, max_steps: int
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
        states = self._states(ids.T, lengths)
        stream = self.symbols(previous.T) + self.steps.weight[: len(previous)]
        earlier = torch.ones(len(previous), len(previous), dtype=torch.bool).tril()
        for block in self._decoder:
            stream = block.within(stream, block.self_memory(stream), earlier)
            stream = block.across(stream, block.across.memory(states), _is_word(lengths, len(ids)))
            stream = stream + block.mix(stream)
        logits: Tensor = self.readout(stream).transpose(0, 1)
        return logits

    def _states(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """Run the encoder on ids [N, longest], for states [N, longest, width]."""
        stream = self.words(ids) + self.positions.weight[: ids.shape[1]]
        is_word = _is_word(lengths, ids.shape[1])
        for block in self._encoder:
            stream = block.within(stream, block.self_memory(stream), is_word)
            stream = stream + block.mix(stream)
        states: Tensor = self.norm(stream)
        return states

    @torch.no_grad()
    def encode(self, inputs: Inputs) -> list[Tensor]:
        """Give the encoder's last states: [words, width] for each input."""
        ids, lengths = self.ids(inputs)
        states = self._states(ids.T, lengths)
        return [padded[: len(words)] for padded, words in zip(states, inputs, strict=True)]

    @torch.no_grad()
    def decode(self, encodings: list[Tensor], inputs: Inputs) -> list[Words]:
        """Decode greedily. The decoder finds its own end, so it ignores `inputs`."""
        states = nn.utils.rnn.pad_sequence(encodings, batch_first=True)
        lengths = torch.tensor([len(encoding) for encoding in encodings], device=states.device)
        is_word = _is_word(lengths, states.shape[1])
        running = torch.arange(len(states)).to(lengths)  # The rows that have not yet written END.
        across = [block.across.memory(states) for block in self._decoder]
        within = [(keys[:, :, :0], values[:, :, :0]) for keys, values in across]  # Empty caches.
        emitted = lengths.new_full((len(states), self.max_steps), END)
        previous = emitted[:, 0]
        for step, position in enumerate(self.steps.weight):
            stream = (self.symbols(previous) + position)[:, None]
            for n, block in enumerate(self._decoder):
                keys, values = within[n]
                key, value = block.self_memory(stream)
                within[n] = torch.cat([keys, key], 2), torch.cat([values, value], 2)
                stream = block.across(block.within(stream, within[n], None), across[n], is_word)
                stream = stream + block.mix(stream)
            emitted[running, step] = previous = self.readout(stream[:, 0]).argmax(1)
            alive = previous != END
            if not alive.all():
                running = running[alive]
                previous = previous[alive]
                is_word = is_word[alive]
                across = [(keys[alive], values[alive]) for keys, values in across]
                within = [(keys[alive], values[alive]) for keys, values in within]
            if not len(running):
                break
        return self.spelled(emitted.int().cpu().numpy())


def _is_word(lengths: Tensor, longest: int) -> Tensor:
    """Give the attention mask [N, 1, 1, longest] of the places that are not padding."""
    return (torch.arange(longest, device=lengths.device) < lengths[:, None])[:, None, None]
