"""A prompt as named parts, and what every source of prompts can do."""

import math
from abc import abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import combinations, pairwise
from random import Random
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from ...support.wording import visible
from ..variables import Scene, Variable

# The positions at which a prediction may be read, and their English.
LAST = "last"
MASK = "mask"
DECODER = "(decoder)"
CLASS = "(class)"
READ_AT = {
    LAST: "the last token",
    MASK: "the mask",
    DECODER: "the decoder's first token",
    CLASS: "the class token",
}
TEMPLATE = "(template)"  # The name of the kind of edit that changes the template.
UNKNOWN = "(unknown)"  # The value of a user's variable for words that it was never given.
_ALL_EXCHANGED = 4  # Of more like slots than this, only neighbours are exchanged.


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
    list. In a table, `partner` is the text of the other prompt of its row. If it
    `is_read_whole`, each position also sees the later words.
    """

    parts: tuple[Part, ...]
    layout: int = 0
    origin: Mapping[str, int] = field(default_factory=dict, compare=False)
    partner: str = ""
    given: Mapping[str, "Given"] = field(default_factory=dict, compare=False, repr=False)
    is_read_whole: bool = field(default=False, compare=False)

    @cached_property
    def text(self) -> str:
        return "".join(part.text for part in self.parts)

    def parts_up_to(self, position: str) -> tuple[Part, ...]:
        """Give the parts that a position sees."""
        if self.is_read_whole:
            return self.parts
        ends = (n + 1 for n, part in enumerate(self.parts) if part.position == position)
        return self.parts[: next(ends, len(self.parts))]

    def slots_up_to(self, position: str) -> tuple[Part, ...]:
        return tuple(part for part in self.parts_up_to(position) if part.slot)

    @cached_property
    def words(self) -> dict[str, str]:
        """Each slot's text."""
        return {part.slot: part.text for part in self.parts if part.slot}

    @cached_property
    def _scenes(self) -> dict[str, Scene]:
        return {}

    def scene(self, position: str) -> Scene:
        if position not in self._scenes:
            words = self.slots_up_to(position)
            self._scenes[position] = Scene(words, self.layout, lambda n: self.given[n].of(self))
        return self._scenes[position]


class Given(BaseModel):
    """A variable that came from the user, as its `values` by the words of the slots it `reads`."""

    name: str
    reads: list[str]
    values: dict[str, str]
    compute: Callable[[Prompt], str] | None = Field(default=None, exclude=True)

    @staticmethod
    def key(words: Mapping[str, str], slots: Sequence[str]) -> str:
        return "\x1f".join([words.get(slot, "") for slot in slots])

    @property
    def variable(self) -> Variable:
        kind = self.name.partition("(")[0]
        is_known = self.name == "correct" or (kind == "label" and kind != self.name)
        return Variable(kind if is_known else "named", tuple(self.reads), self.name)

    def of(self, prompt: Prompt) -> str:
        key = self.key(prompt.words, self.reads)
        if key not in self.values:
            value = self.compute(prompt) if self.compute else ""
            if not value:
                return UNKNOWN
            self.values[key] = value
        return self.values[key]

    def groups_of(self, slots: Sequence[str]) -> dict[str, list[str]]:
        """List the words that have each value, if it reads just one of some slots."""
        groups: dict[str, list[str]] = {}
        if len(self.reads) == 1 and self.reads[0] in slots:
            for word, value in self.values.items():
                groups.setdefault(value, []).append(word)
        return groups


Pair = tuple[Prompt, Prompt]  # A prompt and its edit.


class Kind(NamedTuple):
    """A kind of edit. `make` edits a prompt, or gives None if that prompt allows no such edit."""

    name: str
    slots: tuple[str, ...]  # Those that it changes, besides any copies of them.
    noun: str  # What it changes, in English.
    make: Callable[[Prompt, Random], Prompt | None]


class Choice(NamedTuple):
    """Which of a few `options` a prompt has `taken`, such as the slot that a copy repeats."""

    name: str
    taken: int
    options: int


class Prompts(BaseModel):
    """A task, which draws prompts and edits them. Its stored fields are enough for `parse`."""

    answers: list[str] | None = None
    prefix: str | None = ""  # None stands for the tokenizer's BOS text, unless it adds that itself.
    # A user's function from a prompt's words to its correct answers.
    judge: Callable[[dict[str, str]], list[str]] | None = Field(default=None, exclude=True)
    given: dict[str, Given] = {}  # Its prompts share this.
    is_read_whole: bool = False  # Whether the model's states also see later words.

    def made(self, parts: Iterable[Part], **more: Any) -> Prompt:
        """Make a prompt of this task."""
        return Prompt(tuple(parts), given=self.given, is_read_whole=self.is_read_whole, **more)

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

    @property
    def like_slots(self) -> list[list[str]]:
        """Sets of two slots or more that draw on the same words, and are no copies."""
        return []

    def exchanged(self, prompt: Prompt, one: str, other: str) -> Prompt | None:
        """Exchange the words of two like slots, while copies keep theirs. None if they cannot."""
        return None

    @cached_property
    def kinds(self) -> list[Kind]:
        """The kinds of edit. For a copy, being drawn anew is a change of its source."""

        def redrawing(slot: str) -> Kind:
            return Kind(slot, (slot,), braced(slot), lambda p, random: self.edit(p, slot, random))

        def exchanging(a: str, b: str) -> Kind:
            noun = f"the order of {braced(a)} and {braced(b)}"
            return Kind(f"{a}<>{b}", (a, b), noun, lambda p, _: self.exchanged(p, a, b))

        kinds = [redrawing(slot) for slot in self.lists]
        for like in self.like_slots:
            pairs = combinations(like, 2) if len(like) <= _ALL_EXCHANGED else pairwise(like)
            kinds += [exchanging(a, b) for a, b in pairs]
        return kinds

    def sides(self, prompt: Prompt) -> Sequence[Prompt]:
        """Give a drawn prompt, with any other that the user listed beside it."""
        return [prompt]

    def choices_of(self, prompt: Prompt) -> tuple[Choice, ...]:
        """Give a drawn prompt's choices that decide which slots matter in it."""
        return ()

    def correct_answers(self, prompt: Prompt) -> list[str]:
        """Give a drawn prompt's correct answers, or none if they are not known."""
        return self.judge(self.texts_of(prompt)) if self.judge else []

    def texts_of(self, prompt: Prompt) -> dict[str, str]:
        """Give what a user's function gets for a prompt."""
        return prompt.words

    def own_variables(self) -> dict[str, Callable[[Prompt], str]]:
        """Give the variables that the user's file defines, by name."""
        return {}

    def elsewhere(self, pair: Pair, host: Prompt) -> list[Prompt]:
        """Make the change of an edit in another prompt, if that has the first slot it changes."""
        one, other = pair
        slot = next((s for s in one.words if one.words[s] != other.words.get(s)), "")
        words = [prompt.words.get(slot) for prompt in (host, one, other)]
        old, *new = (word for word in words if word)
        return [self.renamed(host, old, word) for word in new] if all(words) else []

    def rival_answers(self, prompt: Prompt) -> Sequence[str]:
        """Give the answers among which the model must prefer a correct one."""
        return self.answers or ()

    @abstractmethod
    def parse(self, text: str, edited: str) -> Pair:
        """Split the texts of a prompt and of its edit into their parts."""

    def parse_loosely(self, text: str, edited: str) -> Pair:
        """Do the same for texts that may be worded otherwise than the task's."""
        return self.parse(text, edited)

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
                allowed = self._allowed(edited, index, words)
                choices[part.slot] = [(word, rewritten(word)) for word in allowed]
        return choices

    def _allowed(self, edited: Prompt, index: int, words: list[str]) -> list[str]:
        """Keep those of a slot's `words` that part `index` may have, given the other parts."""
        return words

    def _rewriter(self, prompt: Prompt, edited: Prompt, index: int) -> Callable[[str], str]:
        """Make a function that puts a word into part `index` and its copies, and gives the text.

        Two slots may hold one word by chance. Subclasses tell that from a copy by `prompt`.
        """
        return partial(text_with, edited, [index])

    def renamed(self, prompt: Prompt, old: str, new: str) -> Prompt:
        """Put the word `new` in every slot that holds `old`."""
        parts = (p._replace(text=new) if p.slot and p.text == old else p for p in prompt.parts)
        return replace(prompt, parts=tuple(parts), origin={})

    def spans(self, prompt: Prompt, tokenize: Tokenize) -> dict[str, range]:
        """Find each position's tokens: all of a slot's, and the last of a fixed text."""
        starts = tokenize(prompt.text).starts
        spans = {}
        text = ""
        for part in prompt.parts:
            text += part.text
            stop = bisect_left(starts, len(text.rstrip(" ")))  # A space belongs to the next word.
            if not part.position or not stop:
                continue
            first = stop - 1
            if part.slot and not part.text.strip(" "):
                first = stop
            elif part.slot:  # Several tokens start at one character if each has some of its bytes.
                holder = bisect_right(starts, len(text) - len(part.text.lstrip(" "))) - 1
                first = bisect_left(starts, starts[max(0, holder)])
            spans[part.position] = range(first, stop)
        return spans


def braced(slot: str) -> str:
    return f"{{{visible(slot)}}}"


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
