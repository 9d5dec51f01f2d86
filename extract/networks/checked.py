"""Call any network in batches, and check what comes back."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from typing import Any, Protocol, TypeVar

import numpy as np

from ..corpus.corpus import Corpus, Words, as_words
from ..corpus.encodings import require_width
from ..corpus.splits import Splits
from ..corpus.word_vectors import WordVectors
from ..support.arrays import Floats, as_numpy, is_torch
from ..support.errors import RoleRulesError
from ..support.usercode import describe_failure
from ..support.wording import counted

T = TypeVar("T")
_BATCH = 1024
_CHECKED = 16


class Network(Protocol):
    """`encode` gives an array [inputs, d] for lists of words.

    A network may also have `decode(encodings, inputs)`, which gives a list of output symbols for
    each encoding. It may use `inputs` only for a length or a tree's shape.
    """

    def encode(self, inputs: Any, /) -> Any: ...


class CheckedNetwork:
    """A network that takes and gives float32 NumPy arrays, whatever it uses itself."""

    def __init__(self, network: Network, name: str, decode_batch: int = _BATCH) -> None:
        if not callable(getattr(network, "encode", None)):
            raise RoleRulesError(
                f"{name} must have a method encode(inputs), but a {type(network).__name__} has none"
            )
        self.network: Any = network
        self.name, self._decode_batch = name, decode_batch
        self.can_decode = callable(getattr(network, "decode", None))
        self._sample: Any = None  # `decode` gets the kind of array that `encode` gives.

    def encode(self, corpus: Corpus) -> Floats:
        batches = [
            self._encode(corpus, range(start, min(start + _BATCH, len(corpus))))
            for start in range(0, len(corpus), _BATCH)
        ]
        if len({batch.shape[1] for batch in batches}) > 1:
            raise RoleRulesError(
                f"{self.name}: the width of encode's result changes between batches"
            )
        return np.concatenate(batches)

    def decode(self, encodings: Floats, inputs: Sequence[Words]) -> list[Words]:
        if not self.can_decode:
            raise RoleRulesError(f"{self.name} has no method decode(encodings, inputs)")
        if self._sample is None and inputs:
            self.encode(Corpus(inputs[:1]))
        outputs: list[Words] = []
        for start in range(0, len(inputs), self._decode_batch):
            rows = slice(start, start + self._decode_batch)
            batch, vectors = [list(words) for words in inputs[rows]], self._native(encodings[rows])
            try:
                found = _quietly(self.network.decode, vectors, batch)
                found = [
                    _symbols(row) for row in (found.tolist() if hasattr(found, "tolist") else found)
                ]
            except Exception as error:
                raise RoleRulesError(
                    f"{self.name}: decode failed: {describe_failure(error)}"
                ) from error
            if len(found) != len(batch):
                raise RoleRulesError(
                    f"{self.name}: decode gave {counted(len(found), 'output')} for "
                    f"{counted(len(batch), 'encoding')}"
                )
            outputs += found
        return outputs

    def notes(self, splits: Splits[Corpus]) -> list[str]:
        """What a user should know about how it reads these inputs."""
        return []

    def word_vectors(self, words: Sequence[str]) -> WordVectors | None:
        """Its own vectors for these words, if it has any to offer as fillers."""
        return None

    def check(self, corpus: Corpus) -> None:
        """Refuse a network whose encoding of an input is not a function of that input alone."""
        by_length = np.argsort([len(words) for words in corpus.inputs], kind="stable")
        spread = np.linspace(0, len(corpus) - 1, min(_CHECKED, len(corpus))).astype(int)
        sample = corpus.take(np.random.default_rng(0).permutation(by_length[spread]))
        together = self.encode(sample)
        # Half precision rounds differently in batches of different sizes.
        is_half = "16" in str(getattr(self._sample, "dtype", ""))
        tolerance = (0.05 if is_half else 0.002) * float(np.abs(together).max())
        if np.abs(together - self.encode(sample)).max() > tolerance:
            raise RoleRulesError(
                f"{self.name}: the same inputs got different encodings twice in a row. "
                "Is dropout left on? Call .eval() on the model."
            )
        for row in range(len(sample)):
            alone = self._encode(sample, range(row, row + 1))[0]
            if (
                alone.shape != together[row].shape
                or np.abs(alone - together[row]).max() > tolerance
            ):
                raise RoleRulesError(
                    f"{self.name}: the encoding of {' '.join(sample.inputs[row])!r} "
                    f"({sample.where(row)}) depends on the other inputs in its batch. Does padding "
                    "reach the final state, are the rows reordered, or is batch norm left on?"
                )
        if self.can_decode and self.decode(together, sample.inputs) != self.decode(
            together, sample.inputs
        ):
            raise RoleRulesError(
                f"{self.name}: the same encodings got different outputs twice in a row. "
                "Decode greedily, with dropout off."
            )

    def _encode(self, corpus: Corpus, rows: range) -> Floats:
        try:
            raw = _quietly(self.network.encode, [list(corpus.inputs[row]) for row in rows])
        except RoleRulesError:
            raise
        except Exception as error:
            # Halve the batch until the input that fails is found, such as one with an unknown word.
            if len(rows) > 1:
                self._encode(corpus, rows[: len(rows) // 2])
                self._encode(corpus, rows[len(rows) // 2 :])
            which = (
                f"{' '.join(corpus.inputs[rows[0]])!r}" if len(rows) == 1 else "the batch from here"
            )
            raise RoleRulesError(
                f"{corpus.where(rows[0])}: {self.name} cannot encode {which}: "
                f"{describe_failure(error)}"
            ) from error
        try:
            array = as_numpy(raw).astype(np.float32)
        except (TypeError, ValueError, RuntimeError) as error:
            raise RoleRulesError(
                f"{self.name}: encode must return one array [inputs, width], but its "
                f"{type(raw).__name__} cannot be read as one: {error}"
            ) from None
        if array.ndim != 2 or len(array) != len(rows):
            raise RoleRulesError(
                f"{self.name}: encode must return the shape [{len(rows)}, width] for "
                f"{counted(len(rows), 'input')}, but returned {list(array.shape)}"
            )
        require_width(self.name, array.shape[1])
        if len(bad := np.flatnonzero(~np.isfinite(array).all(axis=1))):
            raise RoleRulesError(
                f"{corpus.where(rows[bad[0]])}: {self.name} gave an encoding with NaN or infinity"
            )
        self._sample = raw[:1]
        return array

    def _native(self, encodings: Floats) -> Any:
        if is_torch(self._sample):
            return self._sample.new_tensor(encodings, requires_grad=False)
        is_float = isinstance(self._sample, np.ndarray) and self._sample.dtype.kind not in "iub"
        return encodings.astype(self._sample.dtype if is_float else np.float32)


def _quietly(function: Callable[..., T], *arguments: object) -> T:
    """Call a user's code without gradients, and keep what it prints out of our results."""
    no_gradients: AbstractContextManager[object] = (
        sys.modules["torch"].no_grad() if "torch" in sys.modules else nullcontext()
    )
    with no_gradients, redirect_stdout(sys.stderr):
        return function(*arguments)


def _symbols(row: Any) -> Words:
    if type(row) is tuple and row and type(row[0]) is str:
        return row
    if isinstance(row, str | int):
        return as_words(str(row))
    row = row.tolist() if hasattr(row, "tolist") else row
    return tuple(row) if len(row) and isinstance(row[0], str) else tuple(map(str, row))
