"""The GRU encoder-decoder that the bundled tasks use: one layer, no attention."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..support.arrays import Floats
from ..support.threads import in_threads, torch_threads
from .recurrence import run_gru

END = 0  # The decoder's first input, and the output that ends a sequence.
_CHUNK = 1024  # Rows. It is fixed, so that rounding does not depend on the number of cores.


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
        with torch_threads(lambda _: 1):  # More would wait for each other, and could round apart.
            states: Tensor = self.encoder(self.words(ids.to(device)))[0]
        return states[torch.arange(len(ids)), lengths - 1]

    @torch.no_grad()
    def decode(self, encodings: Tensor, inputs: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
        """Decode greedily. The decoder finds its own end, so it ignores `inputs`."""
        device = self.readout.weight.device
        start = torch.as_tensor(encodings, dtype=torch.float32, device=device)
        if start.is_cpu:
            parts = in_threads(self._cpu_decoder(), (rows.numpy() for rows in start.split(_CHUNK)))
            emitted = np.concatenate(list(parts))
        else:
            emitted = self._emit(start)
        rows = emitted.view(np.dtype((np.void, emitted.itemsize * self.max_steps)))[:, 0]
        return list(map(self._spelled, rows.tolist()))

    def _spelled(self, row: bytes) -> tuple[str, ...]:
        if row not in self._spellings:
            names, ids = ["", *self.symbol_ids], np.frombuffer(row, np.int32).tolist()
            self._spellings[row] = tuple(names[index] for index in ids if index != END)
        return self._spellings[row]

    def _emit(self, state: Tensor) -> NDArray[np.int32]:
        """Symbol ids [N, max_steps], padded with END."""
        emitted = torch.full((len(state), self.max_steps), END, device=state.device)
        previous, running = emitted[:, 0], torch.ones_like(emitted[:, 0], dtype=torch.bool)
        for step in range(self.max_steps):
            state = self.decoder(self.symbols(previous)[:, None], state[None].contiguous())[1][0]
            previous = self.readout(state).argmax(-1) * running
            emitted[:, step], running = previous, previous != END
            if not running.any():
                break
        return np.asarray(emitted.cpu(), dtype=np.int32)

    def _cpu_decoder(self) -> Callable[[Floats], NDArray[np.int32]]:
        """`_emit` in NumPy, which is faster on a CPU. A run decodes about 10**6 vectors.

        The input half of every gate depends on the previous symbol alone, so it is looked up.
        """
        own = {name: tensor.numpy() for name, tensor in self.state_dict().items()}
        width, steps = self.decoder.hidden_size, self.max_steps
        given = own["symbols.weight"] @ own["decoder.weight_ih_l0"].T + own["decoder.bias_ih_l0"]
        given = given.reshape(-1, 3, width).swapaxes(0, 1)
        bias = own["decoder.bias_hh_l0"].reshape(3, 1, width)
        # sigmoid(x) = (1 + tanh(x / 2)) / 2, and every half is taken out of the loop.
        weights = (own["decoder.weight_hh_l0"] / 2).reshape(3, width, width).swapaxes(1, 2).copy()
        to_gates, to_new, new_bias = (given[:2] + bias[:2]) / 2, given[2].copy(), bias[2] / 2
        readout = own["readout.weight"].T.copy()

        def emit(start: Floats) -> NDArray[np.int32]:
            state, running = start.copy(), np.arange(len(start))
            emitted = np.full((len(start), steps), END, dtype=np.int32)
            previous = emitted[:, 0]
            for step in range(steps):
                sums = state @ weights
                gates, new = sums[:2], sums[2]
                gates += to_gates.take(previous, axis=1)
                np.tanh(gates, out=gates)
                gates += 1
                new += new_bias
                new *= gates[0]
                new += to_new.take(previous, axis=0)
                np.tanh(new, out=new)
                state -= new
                state *= gates[1]
                state *= 0.5
                state += new
                previous = (state @ readout + own["readout.bias"]).argmax(-1)
                emitted[running, step] = previous
                if not (alive := previous != END).all():
                    running, previous = running[alive], previous[alive]
                    state = state.compress(alive, axis=0)
                if not len(running):
                    break
            return emitted

        return emit
