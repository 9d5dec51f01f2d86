"""Train a network on a bundled task, and save it beside the record of how it was made."""

from __future__ import annotations

import hashlib
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save

from ..corpus.corpus import Corpus
from ..corpus.inputs import format_inputs
from ..corpus.splits import Splits
from ..files import write_atomically
from ..progress import Progress
from .probe import Probe
from .recipes import NetworkRecipe, NetworkRecord
from .seeding import repeatably
from .training import train_encoder_decoder


def produce_network(
    data: Splits[Corpus],
    recipe: NetworkRecipe,
    out: Path,
    *,
    seed: int,
    command: str,
    progress: Progress,
) -> NetworkRecord:
    """Write the weights to `out`, and the record beside them as JSON."""
    progress.begin("Training the network", recipe.steps)
    with repeatably(seed):
        network = train_encoder_decoder(
            data.train.inputs, data.train.outputs or (), recipe, progress.advance
        )
    probe = Probe(network, "the new network")

    def accuracy(corpus: Corpus) -> float:
        outputs = probe.decode(probe.encode(corpus), corpus.inputs)
        return float(np.mean([a == b for a, b in zip(outputs, corpus.outputs or (), strict=True)]))

    record = NetworkRecord(
        command=command,
        recipe=recipe,
        seed=seed,
        words=list(network.word_ids),
        symbols=list(network.symbol_ids),
        max_steps=network.max_steps,
        split_sizes={name: len(corpus) for name, corpus in data.items()},
        split_sha256={name: split_digest(corpus) for name, corpus in data.items()},
        accuracy={name: accuracy(corpus) for name, corpus in data.items()},
        torch_version=torch.__version__,
    )
    write_atomically(out, save({name: t.clone() for name, t in network.state_dict().items()}))
    write_atomically(out.with_suffix(".json"), record.model_dump_json(indent=2) + "\n")
    return record


def split_digest(corpus: Corpus) -> str:
    return hashlib.sha256(format_inputs(corpus).encode()).hexdigest()
