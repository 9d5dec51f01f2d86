"""A prompt as named parts, and what every source of prompts can do."""

from __future__ import annotations

import math
from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate
from random import Random
from typing import NamedTuple

from pydantic import BaseModel

from ...support.wording import visible

LAST = "last"


class Part(NamedTuple):
    """A slot's word, or fixed text. Slots with the same `kind` draw on one list of words."""

    text: str
    position: str = ""
    slot: str = ""
    kind: str = ""


class Tokens(NamedTuple):
    """`starts` has each token's place in the prompt's text. It is negative before that text."""

    ids: tuple[int, ...]
    starts: tuple[int, ...]


Tokenize = Callable[[str], Tokens]


@dataclass(frozen=True)
class Prompt:
    """`layout` tells apart the templates of one task.

    `origin` is what the task edits it by. In a table, `partner` is the other prompt of its row.
    """

    parts: tuple[Part, ...]
    layout: int = 0
    origin: Mapping[str, int] = field(default_factory=dict, compare=False)
    partner: str = ""

    @cached_property
    def text(self) -> str:
        return "".join(part.text for part in self.parts)

    def slots_up_to(self, position: str) -> tuple[Part, ...]:
        """A state cannot know of a later word."""
        ends = (n + 1 for n, part in enumerate(self.parts) if part.position == position)
        return tuple(part for part in self.parts[: next(ends, None)] if part.slot)


Pair = tuple[Prompt, Prompt]  # A prompt and its edit.


class Prompts(BaseModel):
    """Draws prompts and edits them. Its stored fields are enough to `parse` a user's own."""

    answers: list[str] | None = None
    prefix: str | None = ""  # None stands for the tokenizer's BOS text, unless it adds that itself.

    @property
    @abstractmethod
    def lists(self) -> dict[str, list[str]]:
        """The words that each slot may hold, for the slots that can be edited."""

    @abstractmethod
    def draw(self, random: Random, split: str) -> Prompt:
        """`split` is train, validation or test."""

    def first(self) -> Pair | None:
        """The prompt and edit that a user would know best."""
        return None

    @abstractmethod
    def edit(self, prompt: Prompt, slot: str, random: Random) -> Prompt | None:
        """The prompt with that slot drawn anew, if it can be."""

    @abstractmethod
    def parse(self, text: str, edited: str) -> Pair:
        """A prompt and its edit, from their texts."""

    @property
    def is_closed(self) -> bool:
        """Whether any word can be drawn at will, so that no fit need do without one."""
        return True

    @property
    def most_edits(self) -> float:
        """For validation, and as many for the test, if others are to be left for the fit."""
        return math.inf

    @property
    def contents(self) -> object:
        """What it draws from, besides its stored fields."""
        return None

    @property
    def legend(self) -> str:
        """What the slots are, if the user did not name them."""
        return ""

    @property
    def aliases(self) -> dict[str, str]:
        """Other names of positions."""
        return {}

    def choices(self, prompt: Prompt, edited: Prompt) -> dict[str, list[tuple[str, str]]]:
        """For each slot of an edited prompt, the words that it could hold, with the new texts."""
        choices = {}
        for number, part in enumerate(edited.parts):
            words = self.lists.get(part.kind) or self.lists.get(part.slot)
            if part.slot and part.position and words:
                rewritten = self._rewriter(prompt, edited, number)
                choices[part.slot] = [(word, rewritten(word)) for word in words]
        return choices

    def _rewriter(self, prompt: Prompt, edited: Prompt, number: int) -> Callable[[str], str]:
        """It gives the edited text with another word in one of its parts, and in that one's copies.

        Two slots may hold one word by chance. The unedited `prompt` helps to tell that from a copy.
        """
        return partial(text_with, edited, [number])

    def renamed(self, prompt: Prompt, old: str, new: str) -> Prompt:
        """With another word in every slot that has this one."""
        parts = (p._replace(text=new) if p.slot and p.text == old else p for p in prompt.parts)
        return replace(prompt, parts=tuple(parts))

    def label(self, slot: str, word: str) -> str | None:
        """What the user's file calls a word."""
        return None

    def places(self, prompt: Prompt, tokenize: Tokenize) -> dict[str, int]:
        """Each position's token: its last, or for an empty value the one before it.

        A space belongs to the word after it.
        """
        starts = tokenize(prompt.text).starts
        ends = accumulate(len(part.text) for part in prompt.parts)
        found = {
            part.position: bisect_left(starts, len(prompt.text[:end].rstrip(" "))) - 1
            for part, end in zip(prompt.parts, ends, strict=True)
            if part.position
        }
        final = len(starts) - 1
        if prompt.parts[-1].position in self.aliases and found[prompt.parts[-1].position] == final:
            del found[prompt.parts[-1].position]
        return {name: token for name, token in found.items() if token >= 0} | {LAST: final}


def text_with(prompt: Prompt, numbers: Container[int], word: str) -> str:
    """The prompt's text with a word in place of some of its parts."""
    return "".join(word if n in numbers else part.text for n, part in enumerate(prompt.parts))


def numbered_apart(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """A name that was used before becomes "name (2)"."""
    found = [*taken]
    for name in names:
        options = (name, *(f"{name} ({n})" for n in range(2, len(found) + 3)))
        found.append(next(option for option in options if option not in found))
    return found[len(taken) :]


def stretch_name(text: str) -> str:
    """Fixed text is called by its last few words."""
    words = [word for word in visible(text).split(" ") if word]
    return "… " * (len(words) > 4) + " ".join(words[-4:])
