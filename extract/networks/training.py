"""Train an encoder-decoder on input-output pairs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import torch
from torch import Tensor, nn

from .gru import END, EncoderDecoder, padded
from .recipes import NetworkRecipe


def train_encoder_decoder(
    inputs: Sequence[Sequence[str]],
    outputs: Sequence[Sequence[str]],
    recipe: NetworkRecipe,
    on_step: Callable[[], None],
) -> EncoderDecoder:
    """Return the trained network, in evaluation mode. Randomness comes from torch's own seed."""
    network = EncoderDecoder(
        sorted({word for words in inputs for word in words}),
        sorted({symbol for symbols in outputs for symbol in symbols}),
        width=recipe.width,
        max_steps=max(map(len, outputs)) + 1,
        dropout=recipe.dropout,
    )
    ids, lengths = padded([[network.word_ids[word] for word in words] for words in inputs])
    targets, spans = padded([[*(network.symbol_ids[s] for s in row), END] for row in outputs])
    parameters = list(network.parameters())
    optimiser = torch.optim.Adam(parameters, lr=recipe.learning_rate, fused=True)
    averaged_steps = max(1, round(recipe.steps * recipe.averaged_share))
    total = torch.zeros(sum(parameter.numel() for parameter in parameters), dtype=torch.float64)
    for step, rows in enumerate(islice(_batches(spans, recipe), recipe.steps), start=1):
        wanted = targets[rows, : int(spans[rows].max())]
        logits = network(ids[rows, : int(lengths[rows].max())], lengths[rows], wanted)
        real = torch.arange(wanted.shape[1]) < spans[rows, None]
        loss = nn.functional.cross_entropy(logits[real], wanted[real], reduction="sum") / len(rows)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        if recipe.clip_norm is not None:
            nn.utils.clip_grad_norm_(parameters, recipe.clip_norm)
        optimiser.step()
        if step > recipe.steps - averaged_steps:
            total += nn.utils.parameters_to_vector(parameters).detach()
        on_step()
    nn.utils.vector_to_parameters((total / averaged_steps).float(), parameters)
    return network.eval()


def _batches(spans: Tensor, recipe: NetworkRecipe) -> Iterator[Tensor]:
    """Yield row numbers without end. Outputs of like length go together, to waste fewer steps."""
    while True:
        for pool in torch.randperm(len(spans)).split(recipe.batch_size * recipe.pooled_batches):
            batches = pool[spans[pool].argsort(stable=True)].split(recipe.batch_size)
            for index in torch.randperm(len(batches)).tolist():
                yield batches[index]
