"""A prompt as named parts, and what every source of prompts can do."""

import math
from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from random import Random
from typing import NamedTuple

from pydantic import BaseModel

LAST = "last"  # The position of a prompt's final token.


class Part(NamedTuple):
    """A stretch of a prompt: a slot's word, or fixed text."""

    text: str
    position: str = ""  # Its name on the map, if it is shown there.
    slot: str = ""  # Empty for fixed text.
    kind: str = ""  # Slots of one kind draw on one list of words.


class Tokens(NamedTuple):
    """A prompt's tokens, with the character at which each starts in the prompt's text."""

    ids: tuple[int, ...]
    starts: tuple[int, ...]  # Negative for a token that comes before that text.


Tokenize = Callable[[str], Tokens]


@dataclass(frozen=True)
class Prompt:
    """One text for the model, as a sequence of parts.

    `layout` is the number of its template, and `origin` has the index of each slot's value in its
    list. In a table, `partner` is the text of the other prompt of its row.
    """

    parts: tuple[Part, ...]
    layout: int = 0
    origin: Mapping[str, int] = field(default_factory=dict, compare=False)
    partner: str = ""

    @cached_property
    def text(self) -> str:
        return "".join(part.text for part in self.parts)

    def slots_up_to(self, position: str) -> tuple[Part, ...]:
        """Give the slots up to and at a position, since a state cannot know of a later word."""
        ends = (n + 1 for n, part in enumerate(self.parts) if part.position == position)
        end = next(ends, len(self.parts))
        return tuple(part for part in self.parts[:end] if part.slot)


Pair = tuple[Prompt, Prompt]  # A prompt and its edit.


class Prompts(BaseModel):
    """A task, which draws prompts and edits them. Its stored fields are enough for `parse`."""

    answers: list[str] | None = None
    prefix: str | None = ""  # None stands for the tokenizer's BOS text, unless it adds that itself.

    @property
    @abstractmethod
    def lists(self) -> dict[str, list[str]]:
        """The words that each slot may hold, for the slots that can be edited."""

    @abstractmethod
    def draw(self, random: Random, split: str) -> Prompt:
        """Draw a prompt for the split "train", "validation" or "test"."""

    def first(self) -> Pair | None:
        """Give the prompt and edit that the user's file begins with, if it lists any."""
        return None

    @abstractmethod
    def edit(self, prompt: Prompt, slot: str, random: Random) -> Prompt | None:
        """Draw one slot of a prompt anew, or return None if that gives no other prompt."""

    @abstractmethod
    def parse(self, text: str, edited: str) -> Pair:
        """Split the texts of a prompt and of its edit into their parts."""

    @property
    def is_closed(self) -> bool:
        """Whether a prompt can be made for any listed word. A fixed data set cannot do that."""
        return True

    @property
    def most_edits(self) -> float:
        """The most edits of a slot in validation, and in the test, so some are left to fit on."""
        return math.inf

    @property
    def contents(self) -> object:
        """The data that it draws from besides its stored fields, for a map's digest."""
        return None

    @property
    def legend(self) -> str:
        """A sentence that explains the slots' names, if the user did not choose them."""
        return ""

    @property
    def aliases(self) -> dict[str, str]:
        """A map from the position of a prompt's final part to its other name, `LAST`."""
        return {}

    def choices(self, prompt: Prompt, edited: Prompt) -> dict[str, list[tuple[str, str]]]:
        """List the words that each slot of `edited` could hold, each with the whole new text."""
        choices = {}
        for index, part in enumerate(edited.parts):
            words = self.lists.get(part.kind) or self.lists.get(part.slot)
            if part.slot and part.position and words:
                rewritten = self._rewriter(prompt, edited, index)
                choices[part.slot] = [(word, rewritten(word)) for word in words]
        return choices

    def _rewriter(self, prompt: Prompt, edited: Prompt, index: int) -> Callable[[str], str]:
        """Make a function that puts a word into part `index` and its copies, and gives the text.

        Two slots may hold one word by chance. Subclasses tell that from a copy by `prompt`.
        """
        return partial(text_with, edited, [index])

    def renamed(self, prompt: Prompt, old: str, new: str) -> Prompt:
        """Put the word `new` in every slot that holds `old`."""
        parts = (p._replace(text=new) if p.slot and p.text == old else p for p in prompt.parts)
        return replace(prompt, parts=tuple(parts))

    def label(self, slot: str, word: str) -> str | None:
        """Give the label under which the user's file lists a slot's word, if there is just one."""
        return None

    def places(self, prompt: Prompt, tokenize: Tokenize) -> dict[str, int]:
        """Find the index of each position's last token. An empty word takes the token before it."""
        starts = tokenize(prompt.text).starts
        tokens = {}
        text = ""
        for part in prompt.parts:
            text += part.text
            if part.position:  # A space belongs to the word after it.
                tokens[part.position] = bisect_left(starts, len(text.rstrip(" "))) - 1
        last_token = len(starts) - 1
        last_position = prompt.parts[-1].position
        if last_position in self.aliases and tokens[last_position] == last_token:
            del tokens[last_position]
        return {name: token for name, token in tokens.items() if token >= 0} | {LAST: last_token}


def text_with(prompt: Prompt, indices: Container[int], word: str) -> str:
    """Give the prompt's text with a word in place of the parts at these indices."""
    return "".join(word if n in indices else part.text for n, part in enumerate(prompt.parts))


def numbered_apart(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """Make names distinct: one that came before, or is `taken`, becomes "name (2)" and so on."""
    used = list(taken)
    for name in names:
        options = (name, *(f"{name} ({n})" for n in range(2, len(used) + 3)))
        used.append(next(option for option in options if option not in used))
    return used[len(taken) :]
