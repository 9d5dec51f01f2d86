"""What the GRU and the Transformer share: each writes symbols, one at a time, until its end."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ...data.corpus import Corpus, Words
from ..checked import Inputs
from .recipes import NetworkRecipe

END = 0  # The decoder's first input, and the output that ends a sequence.
Names = Sequence[str]  # A vocabulary, in the order of its ids.


class Writer(nn.Module):
    """The base of networks that write symbols until END. N is the number of inputs in a batch.

    A subclass's `forward(ids, lengths, previous)` gives logits [steps, N, symbols + 1].
    `ids` is [longest, N], and `previous` [steps, N] has the correct symbol before each step.
    """

    words: nn.Embedding
    decode_batch = 3072  # Large, since a batch takes as many steps as its longest output.

    def __init__(self, words: Names, symbols: Names, max_steps: int) -> None:
        super().__init__()
        self.word_ids = {word: index for index, word in enumerate(words)}
        self.symbol_ids = {symbol: index for index, symbol in enumerate(symbols, start=END + 1)}
        self.max_steps = max_steps
        self._spellings: dict[bytes, Words] = {}

    def ids(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        return self._padded([[self.word_ids[word] for word in words] for words in inputs])

    def _padded(self, sequences: list[list[int]]) -> tuple[Tensor, Tensor]:
        """Give the ids [longest, N], padded with END, and the lengths [N]."""
        device = self.words.weight.device
        lengths = [len(ids) for ids in sequences]
        longest = max(lengths)
        padded = [ids + [END] * (longest - len(ids)) for ids in sequences]
        return torch.tensor(padded, device=device).T, torch.tensor(lengths, device=device)

    def spelled(self, emitted: NDArray[np.int32]) -> list[Words]:
        """Turn ids [N, max_steps] into symbols. Rows recur, so are looked up by their bytes."""
        keys = emitted.view(np.dtype((np.void, emitted.itemsize * self.max_steps)))[:, 0].tolist()
        names = ["", *self.symbol_ids]
        for key in set(keys).difference(self._spellings):
            ids = np.frombuffer(key, np.int32).tolist()
            self._spellings[key] = tuple(names[index] for index in ids if index != END)
        return [self._spellings[key] for key in keys]

    def predictions(self, corpus: Corpus, recipe: NetworkRecipe) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield logits [steps, N, symbols + 1] and wanted ids (-1 pads) for endless batches."""
        ids, lengths = self.ids(corpus.inputs)
        outputs = [[self.symbol_ids[s] for s in output] + [END] for output in corpus.outputs or ()]
        targets, steps = self._padded(outputs)
        while True:
            for pool in torch.randperm(len(steps)).split(recipe.batch_size * recipe.pooled_batches):
                # Outputs of like length go together, to waste fewer steps.
                batches = pool[steps[pool].argsort(stable=True)].split(recipe.batch_size)
                for batch in (batches[index] for index in torch.randperm(len(batches)).tolist()):
                    wanted = targets[: int(steps[batch].max()), batch]
                    previous = nn.functional.pad(wanted[:-1], (0, 0, 1, 0), value=END)
                    logits = self(ids[: int(lengths[batch].max()), batch], lengths[batch], previous)
                    is_real = torch.arange(len(wanted))[:, None] < steps[batch]
                    yield logits, wanted.where(is_real, -1)
