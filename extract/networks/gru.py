"""The GRU encoder-decoder that the bundled tasks use: one layer, no attention."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from .recurrence import run_gru

END = 0  # The decoder's first input, and the output that ends a sequence.


def padded(rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
    """Return ids [N, longest], padded with END, and lengths [N]."""
    longest = max(map(len, rows))
    ids = torch.tensor([[*row, *[END] * (longest - len(row))] for row in rows])
    return ids, torch.tensor([len(row) for row in rows])


class EncoderDecoder(nn.Module):
    """Two GRUs joined by a single vector, the encoding."""

    def __init__(
        self,
        words: Sequence[str],
        symbols: Sequence[str],
        *,
        width: int,
        max_steps: int,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.word_ids = {word: index for index, word in enumerate(words)}
        self.symbol_ids = {symbol: index for index, symbol in enumerate(symbols, start=END + 1)}
        self.max_steps = max_steps
        self.words = nn.Embedding(len(words), width)
        self.encoder = nn.GRU(width, width, batch_first=True)
        self.symbols = nn.Embedding(len(symbols) + 1, width)
        self.decoder = nn.GRU(width, width, batch_first=True)
        self.readout = nn.Linear(width, len(symbols) + 1)
        self.dropout = dropout
        self._spellings: dict[bytes, tuple[str, ...]] = {}

    def forward(self, ids: Tensor, lengths: Tensor, targets: Tensor) -> Tensor:
        """For training: teacher-forced logits [steps, N, symbols + 1].

        `ids` is [longest, N], and `targets` [steps, N].
        """
        encoded = run_gru(self.encoder, self._dropped(self.words(ids)), None)
        start = encoded[lengths - 1, torch.arange(len(lengths))]
        previous = nn.functional.pad(targets[:-1], (0, 0, 1, 0), value=END)
        states = run_gru(self.decoder, self._dropped(self.symbols(previous)), start)
        logits: Tensor = self.readout(self._dropped(states))
        return logits

    def _dropped(self, values: Tensor) -> Tensor:
        """Dropout. torch's own draws its mask several times as slowly on a CPU."""
        return values * (torch.rand_like(values) >= self.dropout).mul(1 / (1 - self.dropout))

    @torch.no_grad()
    def encode(self, inputs: Sequence[Sequence[str]]) -> Tensor:
        ids, lengths = padded([[self.word_ids[word] for word in words] for words in inputs])
        device = self.readout.weight.device
        states: Tensor = self.encoder(self.words(ids.to(device)))[0]
        return states[torch.arange(len(ids)), lengths - 1]

    @torch.no_grad()
    def decode(self, encodings: Tensor, inputs: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
        """Decode greedily. The decoder finds its own end, so it ignores `inputs`."""
        device = self.readout.weight.device
        emitted = self._emit(torch.as_tensor(encodings, dtype=torch.float32, device=device))
        rows = emitted.view([("", np.void, emitted.itemsize * self.max_steps)])[:, 0].tolist()
        return [self._spelled(row) for (row,) in rows]

    def _spelled(self, row: bytes) -> tuple[str, ...]:
        if row not in self._spellings:
            names, ids = ["", *self.symbol_ids], np.frombuffer(row, np.int32).tolist()
            self._spellings[row] = tuple(names[index] for index in ids if index != END)
        return self._spellings[row]

    def _emit(self, start: Tensor) -> NDArray[np.int32]:
        """Symbol ids [N, max_steps], padded with END.

        A run decodes about 10**6 vectors. The input half of every gate depends on the previous
        symbol alone, so it is looked up. On a CPU, NumPy does the rest faster than torch.
        """
        gru, width = dict(self.decoder.named_parameters()), start.shape[1]
        given = self.symbols.weight @ gru["weight_ih_l0"].T + gru["bias_ih_l0"]
        bias = gru["bias_hh_l0"].view(3, width)
        # sigmoid(x) = (1 + tanh(x / 2)) / 2, and every half is taken out of the loop.
        given = given.view(-1, 3, width).transpose(0, 1)
        tensors = (
            start,
            (gru["weight_hh_l0"] / 2).view(3, width, width).transpose(1, 2).contiguous(),
            (given[:2] + bias[:2, None]) / 2,
            given[2].contiguous(),
            bias[2] / 2,
            self.readout.weight.T.contiguous(),
            self.readout.bias.detach(),
            torch.arange(len(start), device=start.device),
            torch.full((len(start), self.max_steps), END, device=start.device),
        )
        xp: Any = np if start.is_cpu else torch
        arrays: list[Any] = [tensor.numpy() if start.is_cpu else tensor for tensor in tensors]
        state, weights, to_gates, to_new, new_bias, readout, readout_bias, running, emitted = arrays
        previous = emitted[:, 0]
        for step in range(self.max_steps):
            reset, update, new = state @ weights
            for gate, table in zip((reset, update), to_gates, strict=True):
                gate += table[previous]
                xp.tanh(gate, out=gate)
                gate += 1
            new += new_bias
            new *= reset
            new += to_new[previous]
            xp.tanh(new, out=new)
            update *= 0.5
            update *= state - new
            state = xp.add(update, new, out=new)
            emitted[running, step] = previous = (state @ readout + readout_bias).argmax(-1)
            if not (alive := previous != END).all():
                running, previous, state = running[alive], previous[alive], state[alive]
            if not len(running):
                break
        return np.asarray(emitted if start.is_cpu else emitted.cpu(), dtype=np.int32)
