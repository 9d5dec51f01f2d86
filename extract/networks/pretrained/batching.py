"""Run a model on many texts: in batches, and without reading a recent text again."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

import torch
from cachetools import LRUCache
from torch import Tensor

from .tokens import Ids

_BATCH_TOKENS = 1024  # Fewer would leave a CPU waiting for the weights, and more only take memory.
_CALL_COST = 1 / 32  # A further call costs about as much as this share of a full batch.

T = TypeVar("T")
Work = Callable[[Tensor, list[int]], Iterable[T]]  # Takes a batch's ids and its texts' indices.


def batches(
    items: Iterable[T],
    tokens: Callable[[T], int],
    limit: int,
    key: Callable[[T], Hashable] = lambda item: None,
) -> Iterator[list[T]]:
    """Cut items into batches of up to `limit` tokens. Only items with the same `key` share one.

    A batch counts as padded to the `tokens` of its last item, so give short items first. It
    also ends where padding it further would cost more than another call.
    """
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    for group in groups.values():
        batch: list[T] = []
        for item in group:
            padding = len(batch) * (tokens(item) - tokens(batch[-1])) if batch else 0
            if batch and ((len(batch) + 1) * tokens(item) > limit or padding > _CALL_COST * limit):
                yield batch
                batch = []
            batch.append(item)
        yield batch


def in_batches(
    work: Work[T], texts: Sequence[Ids], device: torch.device, keys: Sequence[Hashable] = ()
) -> list[T]:
    """Give each text's result from `work`. A batch's texts share a key and a length: no padding."""

    def group(number: int) -> Hashable:
        return len(texts[number]), keys[number] if keys else None

    results: dict[int, T] = {}
    for numbers in batches(range(len(texts)), lambda n: len(texts[n]), _BATCH_TOKENS, group):
        ids = torch.tensor([texts[n] for n in numbers], device=device)
        results.update(zip(numbers, work(ids, numbers), strict=True))
    return [results[n] for n in range(len(texts))]


def through_cache(
    cache: LRUCache[Ids, T], texts: Sequence[Ids], read: Callable[..., Iterable[tuple[Ids, T]]]
) -> list[T]:
    """Give each text's value. Those that the cache lacks are `read` together, and then cached."""
    values = {ids: cache[ids] for ids in texts if ids in cache}
    missing = [ids for ids in dict.fromkeys(texts) if ids not in values]
    for ids, value in read(missing):
        values[ids] = value
        if cache.getsizeof(value) <= cache.maxsize:
            cache[ids] = value
    return [values[ids] for ids in texts]
