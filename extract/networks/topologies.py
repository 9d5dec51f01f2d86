"""The unidirectional, bidirectional and tree GRUs of McCoy et al. (2019), in any pair.

Outputs are as long as inputs. A decoder gets zeros as input, and is told the length or the tree.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..data.trees import Node, TreeFunction
from .recipes import Topology
from .recurrence import run_gru

_EMBEDDING = 10
Inputs = Sequence[Sequence[str]]


class _Sequential(nn.Module):
    """With two directions, each has half the width."""

    def __init__(self, width: int, directions: int) -> None:
        super().__init__()
        self.gru = nn.GRU(_EMBEDDING, width // directions, bidirectional=directions == 2)
        self.directions = directions

    def states(self, inputs: Tensor, start: Tensor | None) -> list[Tensor]:
        """Each direction's states [steps, N, ·], in the order in which it makes them."""
        starts = [None, None] if start is None else start.chunk(self.directions, dim=1)
        if not self.training:
            initial = None if start is None else torch.stack(start.chunk(self.directions, dim=1))
            first, *second = self.gru(inputs, initial)[0].chunk(self.directions, dim=2)
            return [first, *(states.flip(0) for states in second)]
        return [
            run_gru(self.gru, inputs.flip(0) if suffix else inputs, initial, suffix)
            for initial, suffix in zip(starts, ("", "_reverse")[: self.directions], strict=False)
        ]


class _SequentialEncoder(_Sequential):
    def forward(self, embedded: Tensor, merges: Tensor) -> Tensor:
        return torch.cat([states[-1] for states in self.states(embedded, None)], dim=1)


class _SequentialDecoder(_Sequential):
    def forward(self, encodings: Tensor, merges: Tensor) -> Tensor:
        silence = encodings.new_zeros(len(merges) + 1, len(encodings), _EMBEDDING)
        first, *second = self.states(silence, encodings.relu())
        return torch.cat([first, *(states.flip(0) for states in second)], dim=2)


class _TreeEncoder(nn.Module):
    """A GRU with a reset gate and an update gate for each child. A leaf's children are zero."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.leaf = nn.Linear(_EMBEDDING, 2 * width)
        self.gates = nn.Linear(2 * width, 5 * width)
        self.new = nn.Linear(2 * width, width)

    def forward(self, embedded: Tensor, merges: Tensor) -> Tensor:
        gate, new = self.leaf(embedded).chunk(2, dim=2)
        states: Tensor = gate.sigmoid() * new.tanh()
        rows = torch.arange(states.shape[1], device=states.device)
        for children in merges:
            left, right = states[children, rows]
            both = torch.cat([left, right], dim=1)
            gates = self.gates(both).sigmoid()
            new = self.new(gates[:, : both.shape[1]] * both).tanh()
            of_left, of_right, of_new = gates[:, both.shape[1] :].chunk(3, dim=1)
            states = torch.cat([states, (of_left * left + of_right * right + of_new * new)[None]])
        return states[-1]


class _TreeDecoder(nn.Module):
    """One GRU step leads to a node's left child, and another to its right."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.sides = nn.ModuleList(nn.GRUCell(_EMBEDDING, width) for _ in range(2))

    def forward(self, encodings: Tensor, merges: Tensor) -> Tensor:
        leaves, rows = len(merges) + 1, torch.arange(len(encodings), device=encodings.device)
        silence = encodings.new_zeros(len(encodings), _EMBEDDING)
        states = encodings.expand(2 * leaves - 1, -1, -1)
        for step in reversed(range(len(merges))):
            below = torch.stack([side(silence, states[leaves + step]) for side in self.sides])
            states = states.index_put((merges[step], rows), below)
        return states[:leaves]


class Transducer(nn.Module):
    """Encoders and decoders take inputs of one length at a time, with their `merges`."""

    def __init__(
        self,
        words: Sequence[str],
        symbols: Sequence[str],
        *,
        width: int,
        topologies: tuple[Topology, Topology],
        tree_of: TreeFunction,
    ) -> None:
        super().__init__()
        self.word_ids = {word: index for index, word in enumerate(words)}
        self.symbol_ids = {symbol: index for index, symbol in enumerate(symbols)}
        self.tree_of, self.follows_tree = tree_of, "tree" in topologies
        encoder, decoder = ({"uni": 1, "bi": 2}.get(name) for name in topologies)
        self.words = nn.Embedding(len(words), _EMBEDDING)
        self.encoder = _SequentialEncoder(width, encoder) if encoder else _TreeEncoder(width)
        self.decoder = _SequentialDecoder(width, decoder) if decoder else _TreeDecoder(width)
        self.readout = nn.Linear(width, len(symbols))

    def by_length(self, inputs: Inputs) -> Iterator[tuple[list[int], Tensor]]:
        """Row numbers, and their merges [length - 1, 2, N].

        A merge names a left and a right child. Leaves are numbered first, then the merges.
        """
        groups: dict[int, list[int]] = {}
        for row, words in enumerate(inputs):
            groups.setdefault(len(words), []).append(row)
        for length, rows in sorted(groups.items()):
            merges = np.zeros((len(rows), length - 1, 2), dtype=np.int64)
            if self.follows_tree and length > 1:
                merges = np.array([_merges(self.tree_of, tuple(inputs[row])) for row in rows])
            yield rows, torch.as_tensor(merges.transpose(1, 2, 0), device=self.words.weight.device)

    def ids(self, inputs: Inputs, rows: Sequence[int]) -> Tensor:
        """[length, N], for rows of one length."""
        ids = np.array([self.word_ids[word] for row in rows for word in inputs[row]])
        return torch.as_tensor(ids.reshape(len(rows), -1).T, device=self.words.weight.device)

    def forward(self, ids: Tensor, merges: Tensor) -> Tensor:
        """Logits [length, N, symbols]."""
        logits: Tensor = self.readout(self.decoder(self.encoder(self.words(ids), merges), merges))
        return logits

    @torch.no_grad()
    def encode(self, inputs: Inputs) -> Tensor:
        encodings = self.readout.weight.new_empty(len(inputs), self.readout.in_features)
        for rows, merges in self.by_length(inputs):
            encodings[rows] = self.encoder(self.words(self.ids(inputs, rows)), merges)
        return encodings

    @torch.no_grad()
    def decode(self, encodings: Tensor, inputs: Inputs) -> list[tuple[str, ...]]:
        names = np.array(list(self.symbol_ids), dtype=object)
        outputs: list[tuple[str, ...]] = [()] * len(inputs)
        for rows, merges in self.by_length(inputs):
            best = self.readout(self.decoder(encodings[rows], merges)).argmax(-1).T
            for row, symbols in zip(rows, names[best.cpu().numpy()].tolist(), strict=True):
                outputs[row] = tuple(symbols)
        return outputs


@lru_cache(maxsize=2**18)
def _merges(tree_of: TreeFunction, words: tuple[str, ...]) -> NDArray[np.int64]:
    root = tree_of(words)
    merges: list[tuple[int, int]] = []

    def number(node: Node | int) -> int:
        if isinstance(node, int):
            return node
        left, *others = map(number, node.children)
        for right in others:
            merges.append((left, right))
            left = root.end + len(merges) - 1
        return left

    number(root)
    return np.array(merges, dtype=np.int64)
