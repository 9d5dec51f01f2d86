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
LEAST_VALIDATION = 2  # Distinct inputs. One has no variance by which to judge a fit.
_ENOUGH_KEPT = 30  # Without the inputs that it shares, a split must keep this many, or else half.


@dataclass(frozen=True)
class Splits(Generic[T]):
    """This holds one value, such as a corpus, for each of the three splits."""

    train: T
    validation: T
    test: T

    def items(self) -> Iterator[tuple[str, T]]:
        return zip(SPLITS, (self.train, self.validation, self.test), strict=True)

    def map(self, function: Callable[[T], U]) -> Splits[U]:
        return Splits(function(self.train), function(self.validation), function(self.test))


def shuffled_key(words: Words) -> bytes:
    """Return a sort key that looks random but depends on no seed, library or order in a file."""
    return hashlib.sha256(" ".join(words).encode()).digest()


def carve(corpus: Corpus, share: float, least: int = 1) -> tuple[Corpus, Corpus]:
    """Split off a `share` of the inputs, keeping duplicates together. Return (rest, part)."""
    copies = Counter(corpus.inputs)
    wanted = max(least, round(share * len(corpus)))
    carved: set[Words] = set()
    size = 0
    ordered = sorted(copies, key=shuffled_key, reverse=True)
    for words in ordered:
        # Skip an input with so many duplicates that it would fill over a tenth of the part.
        if size < wanted and copies[words] <= max(1, wanted // 10):
            carved.add(words)
            size += copies[words]
    if len(carved) < least:
        carved = set(ordered[:least])
    if len(carved) == len(copies):
        raise RoleRulesError(
            f"{corpus.source or 'the data'} has too few distinct inputs to split into "
            "train, validation and test"
        )
    return (
        corpus.take(row for row, words in enumerate(corpus.inputs) if words not in carved),
        corpus.take(row for row, words in enumerate(corpus.inputs) if words in carved),
    )


def complete_splits(
    train: Corpus | None, validation: Corpus | None, test: Corpus | None
) -> tuple[Splits[Corpus], list[str]]:
    """Carve the missing splits, and keep each input in only one. Returns a note on each step."""
    notes = []
    if train is None:
        if validation is not None:
            train = validation
            validation = None
        elif test is not None:
            train = test
            test = None
        else:
            raise RoleRulesError("no inputs were given")
        notes.append(f"No training split was given, so training uses {train.source}.")
    if test is None:
        train, test = carve(train, TEST_SHARE)
        notes.append(f"No test split was given, so {_carving_note(test)}.")
    elif shared := overlap(train, test):
        notes.append(
            f"Left out of the test split: {shared:,} of its {len(test):,} inputs, which are "
            "training inputs too."
        )
        test = unseen_test(train, test)
    why = "No validation split was given"
    if validation is not None:
        kept = _without(validation, train, test)
        if _are_too_few(kept, validation) or len(set(kept.inputs)) < LEAST_VALIDATION:
            why = "The validation split has too few inputs that no other has"
            validation = None
        elif shared := len(validation) - len(kept):
            notes.append(
                f"Left out of the validation split: {shared:,} of its {len(validation):,} inputs, "
                "which are training or test inputs too."
            )
            validation = kept
    if validation is None:
        train, validation = carve(train, VALIDATION_SHARE, LEAST_VALIDATION)
        notes.append(f"{why}, so {_carving_note(validation)}.")
    return Splits(train, validation, test), notes


def unseen_test(train: Corpus, test: Corpus) -> Corpus:
    """Return the test split without the training inputs, which a fit could know by heart."""
    kept = _without(test, train)
    if _are_too_few(kept, test):
        raise RoleRulesError(
            f"{test.source or 'the test split'}: {len(test) - len(kept):,} of its {len(test):,} "
            f"inputs also stand in {train.source or 'the training split'}, which leaves too few "
            "to test on. Give other test inputs, or none to have some carved from training."
        )
    return kept


def _without(corpus: Corpus, *others: Corpus) -> Corpus:
    """Return the corpus without those inputs that also stand in one of the others."""
    known = {words for other in others for words in other.inputs}
    rows = [row for row, words in enumerate(corpus.inputs) if words not in known]
    return corpus if len(rows) == len(corpus) else corpus.take(rows)


def _are_too_few(kept: Corpus, whole: Corpus) -> bool:
    return len(kept) < min(_ENOUGH_KEPT, len(whole) / 2)


def _carving_note(corpus: Corpus) -> str:
    source = corpus.source or "the training inputs"
    verb = "were" if len(corpus) > 1 else "was"
    return f"{counted(len(corpus), 'input')} {verb} carved from {source}"


def overlap(seen: Corpus, other: Corpus) -> int:
    """Count how many of `other`'s inputs also stand in `seen`."""
    return len(other) - len(_without(other, seen))
