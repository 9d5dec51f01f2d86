"""Train on one thread, from a seed, without disturbing the caller's torch settings."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ...support.threads import torch_threads


@contextmanager
def seeded_on_one_thread(seed: int, device: str = "cpu") -> Iterator[None]:
    """Seed torch and use one thread: more are no faster here, and they change the rounding."""
    gpus = [torch.device(device)] if torch.device(device).type == "cuda" else []
    with torch_threads(lambda _: 1), torch.random.fork_rng(devices=gpus), torch.enable_grad():
        # `torch.manual_seed` would seed every GPU's generator too, for good.
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield
