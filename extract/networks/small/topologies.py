"""The unidirectional, bidirectional and tree GRUs of McCoy et al. (2019), in any pair.

Outputs are as long as inputs. A decoder gets zeros as input, and is told the length or the tree.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ...data.corpus import Corpus, Words
from ...data.trees import Node, TreeFunction
from ..checked import Inputs
from .recipes import NetworkRecipe, Topology
from .recurrence import run_gru

_EMBEDDING = 10  # The width of a word's vector.


class _SequentialEncoder(nn.Module):
    """Encodes words [length, N, size] as [N, width]. With two directions, each gives half."""

    def __init__(self, width: int, directions: int) -> None:
        super().__init__()
        self.gru = nn.GRU(_EMBEDDING, width // directions, bidirectional=directions == 2)

    def forward(self, embedded: Tensor, merges: Tensor) -> Tensor:
        states = run_gru(self.gru, embedded)
        forwards = self.gru.hidden_size  # The backward direction, if any, ends at the first word.
        return torch.cat([states[-1, :, :forwards], states[0, :, forwards:]], dim=1)


class _SequentialDecoder(_SequentialEncoder):
    """Unrolls encodings [N, width] into states [length, N, width]."""

    def forward(self, encodings: Tensor, merges: Tensor) -> Tensor:
        zeros = encodings.new_zeros(len(merges) + 1, len(encodings), _EMBEDDING)
        return run_gru(self.gru, zeros, encodings.relu())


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
    """Unfolds encodings down a tree, with one GRU for left children and another for right ones."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.sides = nn.ModuleList(nn.GRUCell(_EMBEDDING, width) for _ in range(2))

    def forward(self, encodings: Tensor, merges: Tensor) -> Tensor:
        leaves = len(merges) + 1
        rows = torch.arange(len(encodings), device=encodings.device)
        zeros = encodings.new_zeros(len(encodings), _EMBEDDING)
        states = encodings.expand(2 * leaves - 1, -1, -1)
        for step in reversed(range(len(merges))):
            below = torch.stack([side(zeros, states[leaves + step]) for side in self.sides])
            states = states.index_put((merges[step], rows), below)
        return states[:leaves]


class Transducer(nn.Module):
    """An encoder and a decoder. They take inputs of one length and their trees, as `merges`."""

    decode_batch = 3072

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
        self.tree_of = tree_of if "tree" in topologies else None
        encoder, decoder = ({"uni": 1, "bi": 2}.get(name) for name in topologies)  # Directions.
        self.words = nn.Embedding(len(words), _EMBEDDING)
        self.encoder = _SequentialEncoder(width, encoder) if encoder else _TreeEncoder(width)
        self.decoder = _SequentialDecoder(width, decoder) if decoder else _TreeDecoder(width)
        self.readout = nn.Linear(width, len(symbols))
        self.read_on = self._read_on if encoder == 1 else None

    def by_length(self, inputs: Inputs) -> Iterator[tuple[list[int], Tensor]]:
        """Yield the numbers of equally long inputs, and their merges [length - 1, 2, N].

        A merge joins a left and a right node. Leaves are numbered first, then the merges, so the
        tree (a (b c)) is [(1, 2), (0, 3)]. Without a tree GRU, they are zeros that give the length.
        """
        groups: dict[int, list[int]] = {}
        for n, words in enumerate(inputs):
            groups.setdefault(len(words), []).append(n)
        for length, rows in sorted(groups.items()):
            merges = np.zeros((len(rows), length - 1, 2), dtype=np.int64)
            if self.tree_of and length > 1:
                merges = np.array([_merges(self.tree_of, tuple(inputs[n])) for n in rows])
            yield rows, torch.as_tensor(merges.transpose(1, 2, 0), device=self.words.weight.device)

    def ids(self, inputs: Inputs, rows: Sequence[int]) -> Tensor:
        """Give the word ids [length, N] of the equally long inputs with these numbers."""
        ids = np.array([self.word_ids[word] for n in rows for word in inputs[n]])
        return torch.as_tensor(ids.reshape(len(rows), -1).T, device=self.words.weight.device)

    def forward(self, ids: Tensor, merges: Tensor) -> Tensor:
        """Give the logits [length, N, symbols] for ids [length, N]."""
        logits: Tensor = self.readout(self.decoder(self.encoder(self.words(ids), merges), merges))
        return logits

    def predictions(self, corpus: Corpus, recipe: NetworkRecipe) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield the logits and the wanted ids for endless training batches, each of one length."""
        outputs = [[self.symbol_ids[s] for s in output] for output in corpus.outputs or ()]
        groups = [
            (self.ids(corpus.inputs, rows), merges, torch.tensor([outputs[n] for n in rows]).T)
            for rows, merges in self.by_length(corpus.inputs)
        ]
        while True:
            batches = []
            for ids, merges, wanted in groups:
                for batch in torch.randperm(ids.shape[1]).split(recipe.batch_size):
                    batches.append((ids, merges, wanted, batch))
            for index in torch.randperm(len(batches)).tolist():
                ids, merges, wanted, batch = batches[index]
                yield self(ids[:, batch], merges[..., batch]), wanted[:, batch]

    @torch.no_grad()
    def encode(self, inputs: Inputs) -> Tensor:
        encodings = self.readout.weight.new_empty(len(inputs), self.readout.in_features)
        for rows, merges in self.by_length(inputs):
            encodings[rows] = self.encoder(self.words(self.ids(inputs, rows)), merges)
        return encodings

    @torch.no_grad()
    def _read_on(self, states: Tensor | None, inputs: Inputs) -> Tensor:
        assert isinstance(self.encoder, _SequentialEncoder)
        ids = nn.utils.rnn.pad_sequence([self.ids(inputs, [n])[:, 0] for n in range(len(inputs))])
        by_step = run_gru(self.encoder.gru, self.words(ids), states)
        return by_step[[len(words) - 1 for words in inputs], list(range(len(inputs)))]

    @torch.no_grad()
    def decode(self, encodings: Tensor, inputs: Inputs) -> list[Words]:
        names = np.array(list(self.symbol_ids), dtype=object)
        outputs: list[Words] = [()] * len(inputs)
        for rows, merges in self.by_length(inputs):
            best = self.readout(self.decoder(encodings[rows], merges)).argmax(-1).T
            for n, symbols in zip(rows, names[best.cpu().numpy()].tolist(), strict=True):
                outputs[n] = tuple(symbols)
        return outputs


@lru_cache(maxsize=2**18)
def _merges(tree_of: TreeFunction, words: Words) -> NDArray[np.int64]:
    """List the (left, right) nodes [words - 1, 2] that join, in turn, into an input's tree."""
    root = tree_of(words)
    merges: list[tuple[int, int]] = []

    def add_merges(node: Node | int) -> int:
        """Append the merges that build a node, and give the node's number."""
        if isinstance(node, int):
            return node
        left, *others = map(add_merges, node.children)
        for right in others:
            merges.append((left, right))
            left = root.end + len(merges) - 1
        return left

    add_merges(root)
    return np.array(merges, dtype=np.int64)
