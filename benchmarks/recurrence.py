"""Our GRU code beside torch's: in training, and in greedy decoding. CPU time, on one thread.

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
from rolerules.networks.loading import load_network
from rolerules.networks.small.gru import EncoderDecoder
from rolerules.networks.small.producing import train_network
from rolerules.networks.small.recipes import RECIPES
from rolerules.networks.small.seeding import seeded_on_one_thread
from rolerules.networks.small.topologies import Transducer
from rolerules.networks.small.writer import END
from rolerules.support.threads import at_full_speed

STEPS = 300
REPEATS = 3


@torch.no_grad()
def torch_decode(network: EncoderDecoder, state: Tensor) -> Tensor:
    """Like ours, it drops each encoding once its output has ended."""
    emitted = torch.full((len(state), network.max_steps), END)
    running, previous = torch.arange(len(state)), emitted[:, 0]
    for step in range(network.max_steps):
        state = network.decoder(network.symbols(previous)[None], state[None])[1][0]
        emitted[running, step] = previous = network.readout(state).argmax(-1)
        alive = previous != END
        running, previous, state = running[alive], previous[alive], state[alive]
        if not len(running):
            break
    return emitted


def least_seconds(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(REPEATS):
        with seeded_on_one_thread(0):
            started = time.process_time()
            work()
            seconds.append(time.process_time() - started)
    return min(seconds)


def show(what: str, ours: float, theirs: float) -> None:
    print(f"{what}: ours {ours:.2f} s, torch's {theirs:.2f} s, {theirs / ours:.1f} times as long")


@at_full_speed
def main() -> None:
    data = rolerules.load_task("scan").data()
    network = load_network("scan").network
    batches = network.encode(data.train.inputs).split(1024)
    show(
        f"decoding {len(data.train):,} encodings",
        least_seconds(lambda: [network.decode(batch, ()) for batch in batches]),
        least_seconds(lambda: [torch_decode(network, batch) for batch in batches]),
    )
    task = rolerules.load_task("digits-copy")
    digits, copies = list("0123456789"), task.data().train.take(range(2000))
    copier = Transducer(
        digits, digits, width=60, topologies=("uni", "uni"), tree_of=task.background.tree
    )
    commands = data.train.take(range(2000))
    for name, trained, corpus in (
        ("averaged", network, commands),
        ("paper", network, commands),
        ("tpdn", copier, copies),
    ):
        recipe = RECIPES[name].model_copy(update={"steps": STEPS})
        train = partial(train_network, trained, corpus, recipe, lambda step: None)
        ours = least_seconds(train)
        with patch.object(nn.GRU, "train", lambda gru, mode: nn.Module.train(gru, False)):
            theirs = least_seconds(train)  # Outside training mode, `run_gru` is torch's own.
        show(f"{STEPS} steps of the recipe {name}", ours, theirs)


if __name__ == "__main__":
    main()
