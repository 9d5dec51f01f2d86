"""Our GRU code beside torch's: in training, and in greedy decoding. Both are on one thread.

python benchmarks/recurrence.py
"""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from unittest.mock import patch

import torch
from torch import Tensor, nn

import rolerules
from rolerules.networks.gru import END, EncoderDecoder
from rolerules.networks.loading import load_network
from rolerules.networks.recipes import RECIPES
from rolerules.networks.recurrence import run_gru
from rolerules.networks.seeding import repeatably
from rolerules.networks.training import train_network
from rolerules.support.threads import with_one_blas_thread

STEPS = 500
REPEATS = 3


def torch_gru(gru: nn.GRU, inputs: Tensor, start: Tensor | None) -> Tensor:
    return gru(inputs.transpose(0, 1), None if start is None else start[None])[0].transpose(0, 1)


@torch.no_grad()
def torch_decode(network: EncoderDecoder, state: Tensor) -> Tensor:
    """Like ours, it drops each row once its output has ended."""
    emitted = torch.full((len(state), network.max_steps), END)
    running, previous = torch.arange(len(state)), emitted[:, 0]
    for step in range(network.max_steps):
        state = network.decoder(network.symbols(previous)[:, None], state[None])[1][0]
        emitted[running, step] = previous = network.readout(state).argmax(-1)
        alive = previous != END
        running, previous, state = running[alive], previous[alive], state[alive]
        if not len(running):
            break
    return emitted


def passes(run: Callable[..., Tensor], gru: nn.GRU, batch_size: int) -> None:
    """Forwards and backwards over 15 symbols, which is about SCAN's mean output."""
    inputs = torch.randn(15, batch_size, gru.input_size, requires_grad=True)
    for _ in range(STEPS):
        run(gru, inputs, None).sum().backward()


def least_seconds(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(REPEATS):
        with repeatably(0):
            started = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - started)
    return min(seconds)


def show(what: str, ours: float, theirs: float) -> None:
    print(f"{what}: ours {ours:.2f} s, torch's {theirs:.2f} s, {theirs / ours:.1f} times as long")


@with_one_blas_thread
def main() -> None:
    data = rolerules.load_task("scan").data()
    network = load_network("scan").network
    batches = network.encode(data.train.inputs).split(1024)
    show(
        f"decoding {len(data.train):,} encodings",
        least_seconds(lambda: [network.decode(batch, ()) for batch in batches]),
        least_seconds(lambda: [torch_decode(network, batch) for batch in batches]),
    )
    for name in ("averaged", "paper"):
        recipe = RECIPES[name].model_copy(update={"steps": STEPS})
        show(
            f"{STEPS} passes of the GRU alone, in batches of {recipe.batch_size}",
            least_seconds(partial(passes, run_gru, network.decoder, recipe.batch_size)),
            least_seconds(partial(passes, torch_gru, network.decoder, recipe.batch_size)),
        )
        train = partial(train_network, network, data.train, recipe, lambda step: None)
        ours = least_seconds(train)
        with patch("rolerules.networks.gru.run_gru", torch_gru):
            show(f"{STEPS} steps of the recipe {name}", ours, least_seconds(train))


if __name__ == "__main__":
    main()
