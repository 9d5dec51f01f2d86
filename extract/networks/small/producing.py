"""Train a network, and save it beside the record of how it was made."""

import copy
import hashlib
from collections.abc import Callable, Collection
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from torch import nn

from ...data.corpus import Corpus
from ...data.inputs import format_inputs
from ...data.splits import Splits
from ...support.errors import RoleRulesError
from ...support.files import write_atomically
from ...support.progress import Progress
from ...support.threads import at_full_speed
from ...tasks.registry import tree_of_task
from ..checked import CheckedNetwork
from .gru import EncoderDecoder
from .recipes import NetworkRecipe, NetworkRecord, checkpoint_path
from .seeding import seeded_on_one_thread
from .topologies import Transducer
from .transformer import Transformer
from .writer import Writer


def build_network(record: NetworkRecord) -> EncoderDecoder | Transformer | Transducer:
    """Build the network that a record describes, untrained."""
    recipe = record.recipe
    names = record.words, record.symbols
    steps = record.max_steps
    if recipe.layers:
        return Transformer(*names, width=recipe.width, layers=recipe.layers, max_steps=steps)
    if recipe.topologies is not None:
        if (tree_of := tree_of_task(record.task)) is None:
            raise RoleRulesError(f"these encoders and decoders cannot do the task {record.task}")
        return Transducer(*names, width=recipe.width, topologies=recipe.topologies, tree_of=tree_of)
    network = EncoderDecoder(*names, width=recipe.width, max_steps=steps, dropout=recipe.dropout)
    if not recipe.reads_output:  # Zero embeddings hide its previous symbol from the decoder.
        network.symbols.weight.requires_grad_(False).zero_()
    return network


def train_network(
    network: Writer | Transducer,
    corpus: Corpus,
    recipe: NetworkRecipe,
    on_step: Callable[[int], None],
) -> None:
    """Train in place, from torch's own seed. The weights end as their mean over the last steps."""
    parameters = list(network.train().parameters())
    optimiser = torch.optim.AdamW(
        parameters, recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
    )
    averaged_steps = max(1, round(recipe.steps * recipe.averaged_share))
    total = torch.zeros(sum(parameter.numel() for parameter in parameters), dtype=torch.float64)
    batches = islice(network.predictions(corpus, recipe), recipe.steps)
    for step, (logits, wanted) in enumerate(batches, start=1):
        loss = nn.functional.cross_entropy(
            logits.flatten(0, 1), wanted.flatten(), reduction="sum", ignore_index=-1
        )
        optimiser.zero_grad()
        torch.autograd.backward(loss / wanted.shape[1])
        if recipe.clip_norm is not None:
            nn.utils.clip_grad_norm_(parameters, recipe.clip_norm)
        optimiser.step()
        if step > recipe.steps - averaged_steps:
            total += nn.utils.parameters_to_vector(parameters).detach()
        on_step(step)
    nn.utils.vector_to_parameters((total / averaged_steps).float(), parameters)


@at_full_speed
def produce_network(
    task: str,
    data: Splits[Corpus],
    recipe: NetworkRecipe,
    out: Path,
    *,
    seed: int,
    command: str,
    progress: Progress,
    checkpoints: Collection[int] = (),
) -> NetworkRecord:
    """Train a network, and write it to `out` with its JSON record. Checkpoints go beside it."""
    words: set[str] = set()  # Of all splits. A word not in training keeps its random embedding.
    longest_output = 0  # Of all splits too, so the decoder may write longer than it was trained to.
    for _, corpus in data.items():
        _require_outputs(corpus, same_length=recipe.topologies is not None)
        words.update(*corpus.inputs)
        longest_output = max([longest_output, *map(len, corpus.outputs or ())])
    record = NetworkRecord(
        command=command,
        task=task,
        recipe=recipe,
        seed=seed,
        words=sorted(words),
        symbols=sorted({symbol for output in data.train.outputs or () for symbol in output}),
        max_steps=longest_output + 1,
        split_sizes={name: len(corpus) for name, corpus in data.items()},
        split_sha256={name: split_digest(corpus) for name, corpus in data.items()},
        accuracy={},
        torch_version=torch.__version__,
    )

    def store(path: Path, step: int | None) -> NetworkRecord:
        checked = CheckedNetwork(copy.deepcopy(network).eval(), "the new network")
        accuracy = {name: _accuracy(checked, corpus) for name, corpus in data.items()}
        scored = record.model_copy(update={"accuracy": accuracy, "checkpoint": step})
        write_atomically(path, save({name: t.clone() for name, t in network.state_dict().items()}))
        write_atomically(path.with_suffix(".json"), scored.model_dump_json(indent=2) + "\n")
        return scored

    def on_step(step: int) -> None:
        progress.advance()
        if step in checkpoints:
            store(checkpoint_path(out, step), step)

    progress.begin(f"Training {out.stem}", recipe.steps)
    with seeded_on_one_thread(seed):
        network = build_network(record)
        train_network(network, data.train, recipe, on_step)
    return store(out, None)


def split_digest(corpus: Corpus) -> str:
    return hashlib.sha256(format_inputs(corpus).encode()).hexdigest()


def _require_outputs(corpus: Corpus, *, same_length: bool) -> None:
    if corpus.outputs is None:
        raise RoleRulesError(f"{corpus.source} has no outputs to train or score a network on")
    for n, output in enumerate(corpus.outputs):
        if same_length and len(output) != len(corpus.inputs[n]):
            raise RoleRulesError(f"{corpus.where(n)}: the output must be as long as the input")


def _accuracy(checked: CheckedNetwork, corpus: Corpus) -> float:
    outputs = checked.decode(checked.encode(corpus), corpus.inputs)
    return float(np.mean([a == b for a, b in zip(outputs, corpus.outputs or (), strict=True)]))
