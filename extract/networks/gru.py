"""The GRU encoder-decoder that the bundled tasks use: one layer, no attention."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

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
        self.dropout = nn.Dropout(dropout)

    def final_states(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """Map word ids [N, T] to encodings [N, width]."""
        states: Tensor = self.encoder(self.dropout(self.words(ids)))[0]
        return states[torch.arange(len(ids)), lengths - 1]

    def forward(self, ids: Tensor, lengths: Tensor, targets: Tensor) -> Tensor:
        """Return teacher-forced logits [N, steps, symbols + 1] for targets [N, steps]."""
        previous = nn.functional.pad(targets[:, :-1], (1, 0), value=END)
        start = self.final_states(ids, lengths)[None]
        states, _ = self.decoder(self.dropout(self.symbols(previous)), start)
        logits: Tensor = self.readout(self.dropout(states))
        return logits

    @torch.no_grad()
    def encode(self, inputs: Sequence[Sequence[str]]) -> Tensor:
        ids, lengths = padded([[self.word_ids[word] for word in words] for words in inputs])
        device = self.readout.weight.device
        return self.final_states(ids.to(device), lengths.to(device))

    @torch.no_grad()
    def decode(self, encodings: Tensor, inputs: Sequence[Sequence[str]]) -> list[list[str]]:
        """Decode greedily. The decoder finds its own end, so it ignores `inputs`."""
        device = self.readout.weight.device
        state = torch.as_tensor(encodings, dtype=torch.float32, device=device)
        weights = dict(self.decoder.named_parameters())
        # An audit decodes about 10**5 vectors. The input half of every gate depends on the
        # previous symbol alone, so looking it up halves the arithmetic of nn.GRU.
        from_symbol = self.symbols.weight @ weights["weight_ih_l0"].T + weights["bias_ih_l0"]
        width = state.shape[1]
        running = torch.arange(len(state), device=device)
        previous = torch.full_like(running, END)
        emitted = torch.full((len(state), self.max_steps), END, device=device)
        for step in range(self.max_steps):
            given = from_symbol.index_select(0, previous)
            held = torch.addmm(weights["bias_hh_l0"], state, weights["weight_hh_l0"].T)
            gates = (given[:, : 2 * width] + held[:, : 2 * width]).sigmoid_()
            new = torch.addcmul(given[:, 2 * width :], gates[:, :width], held[:, 2 * width :])
            state = torch.lerp(new.tanh_(), state, gates[:, width:])
            previous = self.readout(state).argmax(-1)
            emitted[running, step] = previous
            alive = (previous != END).nonzero()[:, 0]
            if not len(alive):
                break
            running, previous, state = running[alive], previous[alive], state.index_select(0, alive)
        names = ["", *self.symbol_ids]
        lengths = (emitted != END).sum(1).tolist()
        return [
            [names[index] for index in row[:length]]
            for row, length in zip(emitted.tolist(), lengths, strict=True)
        ]
