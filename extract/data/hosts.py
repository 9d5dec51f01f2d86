"""Which word each state belongs to, its *host*, when there is a state for each word or token."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import BaseModel

from ..support.errors import RoleRulesError

WORD_END = "word"  # The kind of a word's only state, or of its last token.


class Layout(NamedTuple):
    """This counts an input's tokens: "[CLS] play ##ing now [SEP]" is Layout(1, (2, 1), 1)."""

    before: int
    pieces: tuple[int, ...]
    after: int

    @property
    def size(self) -> int:
        return self.before + sum(self.pieces) + self.after


def hosts_of(layout: Layout, in_tokens: bool) -> list[tuple[int, str]]:
    """For each state, return its word's position and its kind. Each kind has its own vectors.

    A token before the words has the position -1, and one after them the number of words. A model's
    very first token is its own kind, since its state often has a hundred times the usual norm.
    """
    hosts = [(-1, f"before {n + 1}") for n in range(layout.before)]
    for place, count in enumerate(layout.pieces):
        hosts += [(place, WORD_END if n == count else f"piece {n}") for n in range(1, count + 1)]
    if in_tokens and hosts and not layout.before:
        first_place, _ = hosts[0]
        hosts[0] = (first_place, "first")
    return hosts + [(len(layout.pieces), f"after {n + 1}") for n in range(layout.after)]


def counted_layout(words: Sequence[str], counts: Mapping[str, Any]) -> Layout:
    """Lay an input out by the fields of a `TokenCounts`. An unknown word raises KeyError."""
    text = " ".join(words)
    if text in counts["exceptions"]:
        return Layout(*counts["exceptions"][text])
    pieces = []
    for place, word in enumerate(words):
        as_first, elsewhere = counts["words"][word]
        pieces.append(as_first if place == 0 else elsewhere)
    return Layout(counts["before"], tuple(pieces), counts["after"])


class TokenCounts(BaseModel):
    """These record how a tokenizer splits a run's words, for use without the tokenizer."""

    before: int
    after: int
    words: dict[str, tuple[int, int]]  # Each word's tokens: at an input's start, and elsewhere.
    exceptions: dict[str, Layout]  # The run's inputs that those numbers get wrong.

    @classmethod
    def of(
        cls,
        measure: Callable[[Sequence[str]], Layout],
        inputs: Sequence[Sequence[str]],
        vocabulary: Iterable[str],
    ) -> TokenCounts:
        """Count each word's tokens with `measure`, which gives an input's real layout."""
        usual = measure(inputs[0])
        # Measure each word twice in a row: first at the start of an input, then in the middle.
        twice = {word: measure((word, word, inputs[0][-1])).pieces for word in sorted(vocabulary)}
        words = {word: (pieces[0], pieces[1]) for word, pieces in twice.items()}
        counts = cls(before=usual.before, after=usual.after, words=words, exceptions={})
        exceptions = {}
        for row in inputs:
            real = measure(row)
            if real != counted_layout(row, vars(counts)):
                exceptions[" ".join(row)] = real
        counts.exceptions = exceptions
        return counts


@dataclass(frozen=True)
class Hosting:
    """This says which states a network has for an input: one for each word, or for each token.

    Tokens are counted by `measure`, or else from `counts`. If it is `causal`, a state holds only
    the words up to its host.
    """

    causal: bool = False
    measure: Callable[[Sequence[str]], Layout] | None = None
    counts: TokenCounts | None = field(default=None, compare=False)

    @property
    def in_tokens(self) -> bool:
        return self.measure is not None or self.counts is not None

    def layout(self, words: Sequence[str]) -> Layout:
        if self.measure is not None:
            return self.measure(words)
        if self.counts is None:
            return Layout(0, (1,) * len(words), 0)
        try:
            return counted_layout(words, vars(self.counts))
        except KeyError as error:
            raise RoleRulesError(
                f"the run does not know how many tokens the word {error} has. "
                "Name the model with --network."
            ) from None

    def sizes(self, inputs: Iterable[Sequence[str]]) -> list[int]:
        """Return how many states each input has."""
        return [self.layout(words).size for words in inputs]
