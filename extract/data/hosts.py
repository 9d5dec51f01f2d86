"""Where an input's states sit, if it has many: each is *hosted* by a word, or by one token."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import BaseModel

from ..support.errors import RoleRulesError

WORD_END = "word"  # The kind of a word's only state, or of its last token.


class Layout(NamedTuple):
    """How many states come before an input's words, belong to each word, and come after."""

    before: int
    pieces: tuple[int, ...]
    after: int

    @property
    def size(self) -> int:
        return self.before + sum(self.pieces) + self.after


def hosts_of(layout: Layout, in_tokens: bool) -> list[tuple[int, str]]:
    """For each state, its word's place, and its kind. Each kind has vectors of its own.

    A token before the words has the place -1, and one after them the number of words. A model's
    very first token is a kind too, since its state is often a hundred times as long as the others.
    """
    hosts = [(-1, f"before {n + 1}") for n in range(layout.before)]
    for place, count in enumerate(layout.pieces):
        hosts += [(place, WORD_END if n == count else f"piece {n}") for n in range(1, count + 1)]
    if in_tokens and hosts and not layout.before:
        hosts[0] = (hosts[0][0], "first")
    return hosts + [(len(layout.pieces), f"after {n + 1}") for n in range(layout.after)]


def counted_layout(words: Sequence[str], counts: Mapping[str, Any]) -> Layout:
    """`counts` has the fields of `TokenCounts`. Raises KeyError for a word that it lacks."""
    if (text := " ".join(words)) in counts["exceptions"]:
        return Layout(*counts["exceptions"][text])
    pieces = tuple(counts["words"][word][place > 0] for place, word in enumerate(words))
    return Layout(counts["before"], pieces, counts["after"])


class TokenCounts(BaseModel):
    """What a tokenizer does to a run's words, for use where it is not at hand."""

    before: int
    after: int
    words: dict[str, tuple[int, int]]  # The tokens of each as an input's first word, and elsewhere.
    exceptions: dict[str, Layout]  # The run's inputs that those numbers get wrong.

    @classmethod
    def of(
        cls,
        measure: Callable[[Sequence[str]], Layout],
        inputs: Sequence[Sequence[str]],
        vocabulary: Iterable[str],
    ) -> TokenCounts:
        usual, last = measure(inputs[0]), inputs[0][-1]
        twice = {word: measure((word, word, last)).pieces for word in sorted(vocabulary)}
        words = {word: (pieces[0], pieces[1]) for word, pieces in twice.items()}
        found = cls(before=usual.before, after=usual.after, words=words, exceptions={})
        found.exceptions = {
            " ".join(row): real
            for row in inputs
            if (real := measure(row)) != counted_layout(row, vars(found))
        }
        return found


@dataclass(frozen=True)
class Hosting:
    """Without `measure` or `counts`, each word has one state.

    If it is `causal`, a state holds only the words up to its host.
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
        return [self.layout(words).size for words in inputs]
