"""The GRU encoder-decoder that the bundled tasks use: one layer, no attention."""

import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ...data.corpus import Words
from ...support.arrays import Floats, as_numpy
from ...support.threads import in_threads, torch_threads
from ..checked import Inputs
from .recurrence import run_gru
from .writer import END, Names, Writer

_CHUNK = 1024  # Encodings that one thread decodes. Fixed, so rounding is alike on any core count.


class EncoderDecoder(Writer):
    """Two GRUs joined by a single vector, the encoding."""

    decode_batch = 16 * _CHUNK  # A batch's chunks are decoded in parallel.

    def __init__(
        self, words: Names, symbols: Names, *, width: int, max_steps: int, dropout: float = 0.0
    ) -> None:
        super().__init__(words, symbols, max_steps)
        self.words = nn.Embedding(len(words), width)
        self.encoder = nn.GRU(width, width)
        self.symbols = nn.Embedding(len(symbols) + 1, width)
        self.decoder = nn.GRU(width, width)
        self.readout = nn.Linear(width, len(symbols) + 1)
        self.dropout = dropout

    def forward(self, ids: Tensor, lengths: Tensor, previous: Tensor) -> Tensor:
        start = self._encodings(self._dropped(self.words(ids)), lengths)
        states = run_gru(self.decoder, self._dropped(self.symbols(previous)), start)
        logits: Tensor = self.readout(self._dropped(states))
        return logits

    def _dropped(self, values: Tensor) -> Tensor:
        """Apply dropout in training. torch's own draws its mask several times slower on a CPU."""
        if not self.training:
            return values
        return values * (torch.rand_like(values) >= self.dropout).mul(1 / (1 - self.dropout))

    def _encodings(self, embedded: Tensor, lengths: Tensor, start: Tensor | None = None) -> Tensor:
        return run_gru(self.encoder, embedded, start)[lengths - 1, torch.arange(len(lengths))]

    def encode(self, inputs: Inputs) -> Tensor:
        return self.read_on(None, inputs)

    @torch.no_grad()
    def read_on(self, states: Tensor | None, inputs: Inputs) -> Tensor:
        """Read `inputs` on from `states`, or from the start if None, and give the new states."""
        ids, lengths = self.ids(inputs)
        with torch_threads(lambda _: 1):  # More threads would idle, and could change the rounding.
            return self._encodings(self.words(ids), lengths, states)

    def decode(self, encodings: Tensor, inputs: Inputs) -> list[Words]:
        """Decode greedily. The decoder finds its own end, so it ignores `inputs`."""
        chunks = map(as_numpy, torch.as_tensor(encodings).split(_CHUNK))
        with torch_threads(lambda _: 1):
            return self.spelled(np.concatenate(list(in_threads(self._greedy_decoder(), chunks))))

    def _greedy_decoder(self) -> Callable[[Floats], NDArray[np.int32]]:
        """Make a function from encodings [N, width] to ids [N, max_steps], padded with END."""
        # Much of a run's time is spent here, and NumPy takes half as long as torch's GRU on a CPU.
        saved = {name: as_numpy(tensor) for name, tensor in self.state_dict().items()}
        width = self.decoder.hidden_size
        # What each previous symbol adds to the reset, update and new gates: [3, symbols, width].
        added = saved["symbols.weight"] @ saved["decoder.weight_ih_l0"].T
        added = (added + saved["decoder.bias_ih_l0"]).reshape(-1, 3, width).swapaxes(0, 1)
        bias = saved["decoder.bias_hh_l0"].reshape(3, 1, width)
        # A power of 2 is the quickest function, so sigmoid(x) is 1 / (1 + 2^(-x / ln 2)), and
        # tanh(x) is 2 sigmoid(2x) - 1. The weights and biases are scaled for that in advance.
        scale = np.array([-1, -1, -2], np.float32).reshape(3, 1, 1) / math.log(2)
        weights = saved["decoder.weight_hh_l0"].reshape(3, width, width) * scale
        weights = weights.swapaxes(1, 2).copy()
        to_gates = (added[:2] + bias[:2]) * scale[:2]
        to_new = added[2] * scale[2]
        new_bias = bias[2] * scale[2]
        readout = saved["readout.weight"].T.copy()

        def emit(start: Floats) -> NDArray[np.int32]:
            state = start.copy()
            running = np.arange(len(start))  # The rows that have not yet written END.
            emitted = np.full((len(start), self.max_steps), END, dtype=np.int32)
            previous = emitted[:, 0]  # END is also the decoder's first input.
            for step in range(self.max_steps):
                sums = state @ weights
                gates = sums[:2]
                new = sums[2]
                gates += to_gates.take(previous, axis=1)
                torch.from_numpy(gates).exp2_()
                gates += 1  # Now the reciprocals of the reset gate and the update gate.
                new += new_bias
                new /= gates[0]
                new += to_new.take(previous, axis=0)
                torch.from_numpy(new).exp2_()
                new += 1
                np.divide(2, new, out=new)
                new -= 1
                state -= new  # In place: state = new + update × (state − new).
                state /= gates[1]
                state += new
                previous = (state @ readout + saved["readout.bias"]).argmax(-1)
                emitted[running, step] = previous
                alive = previous != END
                if not alive.all():
                    running, previous = running[alive], previous[alive]
                    state = state.compress(alive, axis=0)
                if not len(running):
                    break
            return emitted

        return emit
