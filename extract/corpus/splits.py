"""Train, validation and test splits, and carving a missing one from what there is."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..support.errors import RoleRulesError
from ..support.wording import counted
from .corpus import Corpus, Words

T = TypeVar("T")
U = TypeVar("U")
SPLITS = ("train", "validation", "test")
TEST_SHARE = 0.2
VALIDATION_SHARE = 0.125  # Of what the test split leaves: a tenth of everything.


@dataclass(frozen=True)
class Splits(Generic[T]):
    train: T
    validation: T
    test: T

    def items(self) -> Iterator[tuple[str, T]]:
        return zip(SPLITS, (self.train, self.validation, self.test), strict=True)

    def map(self, function: Callable[[T], U]) -> Splits[U]:
        return Splits(function(self.train), function(self.validation), function(self.test))


def shuffled_key(words: Words) -> bytes:
    """An order that looks random but depends on no seed, library or order in a file."""
    return hashlib.sha256(" ".join(words).encode()).digest()


def carve(corpus: Corpus, share: float) -> tuple[Corpus, Corpus]:
    """Return what is left and what is carved off. All copies of an input stay together."""
    copies = Counter(corpus.inputs)
    wanted = max(1, round(share * len(corpus)))
    carved: set[Words] = set()
    size = 0
    for words in sorted(copies, key=shuffled_key, reverse=True):
        # One input repeated a thousand times would be most of the carved split.
        if size < wanted and copies[words] <= max(1, wanted // 10):
            carved.add(words)
            size += copies[words]
    if not carved:
        carved = {max(copies, key=shuffled_key)}
    if len(carved) == len(copies):
        raise RoleRulesError(
            f"{corpus.source or 'the data'} has too few distinct inputs to split into "
            "train, validation and test"
        )
    return (
        corpus.take(row for row, words in enumerate(corpus.inputs) if words not in carved),
        corpus.take(row for row, words in enumerate(corpus.inputs) if words in carved),
    )


def complete(
    train: Corpus | None, validation: Corpus | None, test: Corpus | None
) -> tuple[Splits[Corpus], list[str]]:
    """Carve the missing splits, and return a sentence about each."""
    notes = []
    if train is None:
        if validation is not None:
            train, validation = validation, None
        elif test is not None:
            train, test = test, None
        else:
            raise RoleRulesError("no inputs were given")
        notes.append(f"No training split was given, so training uses {train.source}.")
    if test is None:
        train, test = carve(train, TEST_SHARE)
        notes.append(_carved("test", test))
    if validation is None:
        train, validation = carve(train, VALIDATION_SHARE)
        notes.append(_carved("validation", validation))
    return Splits(train, validation, test), notes


def _carved(name: str, corpus: Corpus) -> str:
    return (
        f"No {name} split was given, so {counted(len(corpus), 'input')} were carved from "
        f"{corpus.source or 'the training inputs'}."
    )


def overlap(seen: Corpus, other: Corpus) -> int:
    """How many of `other`'s inputs also stand in `seen`."""
    known = set(seen.inputs)
    return sum(words in known for words in other.inputs)
