"""Train on one thread, from a seed, without disturbing the caller's torch settings."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ..support.threads import torch_threads


@contextmanager
def repeatably(seed: int) -> Iterator[None]:
    """More threads are no faster for such small networks, and they change the rounding."""
    with torch_threads(lambda _: 1), torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(seed)
        yield
