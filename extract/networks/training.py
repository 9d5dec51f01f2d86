"""Train a network on input-output pairs. Randomness comes from torch's own seed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice

import torch
from torch import Tensor, nn

from ..data.corpus import Corpus
from .gru import END, EncoderDecoder, padded
from .recipes import NetworkRecipe
from .topologies import Transducer
from .transformer import Transformer


def train_network(
    network: EncoderDecoder | Transducer | Transformer,
    corpus: Corpus,
    recipe: NetworkRecipe,
    on_step: Callable[[int], None],
) -> None:
    losses = (
        _transducer_losses(network, corpus, recipe)
        if isinstance(network, Transducer)
        else _teacher_forced_losses(network, corpus, recipe)
    )
    parameters = list(network.train().parameters())
    optimiser = torch.optim.AdamW(
        parameters, recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
    )
    averaged_steps = max(1, round(recipe.steps * recipe.averaged_share))
    total = torch.zeros(sum(parameter.numel() for parameter in parameters), dtype=torch.float64)
    for step, loss in enumerate(islice(losses, recipe.steps), start=1):
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        if recipe.clip_norm is not None:
            nn.utils.clip_grad_norm_(parameters, recipe.clip_norm)
        optimiser.step()
        if step > recipe.steps - averaged_steps:
            total += nn.utils.parameters_to_vector(parameters).detach()
        on_step(step)
    nn.utils.vector_to_parameters((total / averaged_steps).float(), parameters)


def _teacher_forced_losses(
    network: EncoderDecoder | Transformer, corpus: Corpus, recipe: NetworkRecipe
) -> Iterator[Tensor]:
    """Outputs of like length go together, to waste fewer steps."""
    ids, lengths = padded([[network.word_ids[word] for word in row] for row in corpus.inputs])
    targets, spans = padded(
        [[*(network.symbol_ids[symbol] for symbol in row), END] for row in corpus.outputs or ()]
    )
    while True:
        for pool in torch.randperm(len(spans)).split(recipe.batch_size * recipe.pooled_batches):
            batches = pool[spans[pool].argsort(stable=True)].split(recipe.batch_size)
            for rows in (batches[index] for index in torch.randperm(len(batches)).tolist()):
                wanted = targets[rows, : int(spans[rows].max())].T
                logits = network(ids[rows, : int(lengths[rows].max())].T, lengths[rows], wanted)
                real = torch.arange(len(wanted))[:, None] < spans[rows]
                yield _loss(logits, wanted.where(real, -1))


def _transducer_losses(
    network: Transducer, corpus: Corpus, recipe: NetworkRecipe
) -> Iterator[Tensor]:
    """A batch holds inputs of one length."""
    outputs = [[network.symbol_ids[symbol] for symbol in row] for row in corpus.outputs or ()]
    groups = [
        (network.ids(corpus.inputs, rows), merges, torch.tensor([outputs[r] for r in rows]).T)
        for rows, merges in network.by_length(corpus.inputs)
    ]
    while True:
        batches = [
            (group, rows)
            for group in groups
            for rows in torch.randperm(group[0].shape[1]).split(recipe.batch_size)
        ]
        for index in torch.randperm(len(batches)).tolist():
            (ids, merges, wanted), rows = batches[index]
            yield _loss(network(ids[:, rows], merges[..., rows]), wanted[:, rows])


def _loss(logits: Tensor, wanted: Tensor) -> Tensor:
    """Summed over each output of `wanted` [steps, N], in which -1 is padding."""
    total = nn.functional.cross_entropy(
        logits.flatten(0, 1), wanted.flatten(), reduction="sum", ignore_index=-1
    )
    return total / wanted.shape[1]
