"""Prompts from a grammar's task, with a position for each word."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from random import Random
from typing import Any

from pydantic import Field

from ...data.corpus import Corpus
from ...data.splits import Splits
from ...support.errors import RoleRulesError
from ...support.wording import quoted
from ...tasks.task import Task
from .prompt import LAST, Pair, Part, Prompt, Prompts, numbered_apart, text_with


class Sentences(Prompts):
    """A grammar's inputs as prompts. A slot is named as in NAME2, for an input's second NAME.

    Any other word's position is its place after the slot before it, as in NAME2+1.
    """

    classes: dict[str, list[str]]  # The word classes that fill slots, with their words.
    slots: dict[str, str] = {}  # Each slot's class.
    names: dict[str, str] = {}  # A position that always holds one word is renamed after it.
    final: str = ""  # The position at which all inputs end, if there is one.
    frame: tuple[str, str] = ("", "")  # The text before and after an input.
    task: Any = Field(default=None, exclude=True)
    inputs: Any = Field(default=None, exclude=True)  # By split.

    @classmethod
    def of(cls, task: Task, splits: Splits[Corpus], frame: tuple[str, str]) -> Sentences:
        """Find the slots and the positions' names from a task's training inputs."""
        classes = {
            name: words
            for name, words in task.word_classes(set().union(*splits.train.inputs)).items()
            if len(words) > 1 and task.may_swap(name)
        }
        if not classes:
            raise RoleRulesError(f"{task.name} has no class of two words, so nothing can be edited")
        unnamed = cls(classes=classes)
        slots = {}
        words_at: dict[str, set[str]] = {}  # For the positions that are no slots.
        finals = set()
        for words in splits.train.inputs:
            parts = unnamed._prompt(words).parts
            for part in parts:
                if part.slot:
                    slots[part.slot] = part.kind
                elif part.position:
                    words_at.setdefault(part.position, set()).add(part.text)
            finals.add(parts[-1].position)
        fixed = {position: seen.pop() for position, seen in words_at.items() if len(seen) == 1}
        names = dict(zip(fixed, numbered_apart(list(fixed.values()), [LAST, *slots]), strict=True))
        final = finals.pop() if len(finals) == 1 else ""
        return cls(
            classes=classes,
            slots=slots,
            names=names,
            final=names.get(final, final),
            frame=frame,
            task=task,
            inputs={split: corpus.inputs for split, corpus in splits.items()},
        )

    @cached_property
    def _class_of(self) -> dict[str, str]:
        return {word: name for name, words in self.classes.items() for word in words}

    @property
    def lists(self) -> dict[str, list[str]]:
        return {slot: self.classes[kind] for slot, kind in self.slots.items()}

    @property
    def is_closed(self) -> bool:
        return False

    @property
    def contents(self) -> object:
        return self.inputs, [self.task.interpret(words) for words in self.inputs["validation"]]

    @property
    def legend(self) -> str:
        slot, kind = next(iter(self.slots.items()))
        return f"{{{slot}}} is an input's first {kind}, and a +1 after a name marks the next word."

    @property
    def aliases(self) -> dict[str, str]:
        return {self.final: LAST} if self.final else {}

    def draw(self, random: Random, split: str) -> Prompt:
        return self._prompt(random.choice(self.inputs[split]))

    def edit(self, prompt: Prompt, slot: str, random: Random) -> Prompt | None:
        """Put another word of its class in a slot, so that the input stays valid."""
        parts = [part for part in prompt.parts if part.position]
        words = [part.text for part in parts]
        for index, part in enumerate(parts):
            if part.slot != slot:
                continue
            changed = [index]
            if words.index(part.text) == index:  # Later copies of a word follow its first use.
                changed = [n for n, word in enumerate(words) if word == part.text]
            candidates = self.classes[part.kind]
            for new in random.sample(candidates, len(candidates)):
                edited = tuple(new if n in changed else word for n, word in enumerate(words))
                if new != part.text and self._is_valid(edited):
                    return self._prompt(edited)
        return None

    @property
    def like_slots(self) -> list[list[str]]:
        of_class = ([slot for slot in self.slots if self.slots[slot] == c] for c in self.classes)
        return [slots for slots in of_class if len(slots) > 1]

    def exchanged(self, prompt: Prompt, one: str, other: str) -> Prompt | None:
        words = prompt.words
        if one not in words or other not in words or words[one] == words[other]:
            return None
        swapped = {one: words[other], other: words[one]}
        edited = tuple(swapped.get(part.slot, part.text) for part in prompt.parts if part.position)
        return self._prompt(edited) if self._is_valid(edited) else None

    def _is_valid(self, words: tuple[str, ...]) -> bool:
        is_answered = not self.task.interpreter or self.task.interpret(words) is not None
        return is_answered and bool(self.task.grammar.accepts(words))

    def _rewriter(self, prompt: Prompt, edited: Prompt, index: int) -> Callable[[str], str]:
        """At a word's first use, rewrite its later copies too, unless only the edit made them."""
        before = prompt if len(prompt.parts) == len(edited.parts) else edited
        texts = [(old.text, new.text) for old, new in zip(before.parts, edited.parts, strict=True)]
        copies = [n for n, old_and_new in enumerate(texts) if old_and_new == texts[index]]
        return partial(text_with, edited, copies if copies[0] == index else [index])

    def parse(self, text: str, edited: str) -> Pair:
        one, other = self._unframed(text), self._unframed(edited)
        for word in sorted(set(one) ^ set(other)):
            if word not in self._class_of:
                raise RoleRulesError(f"{quoted(word)} is no word that the map's edits used")
        return self._prompt(one), self._prompt(other)

    def _unframed(self, text: str) -> list[str]:
        """Give the words of the input that stands in a prompt's frame."""
        before, after = self.frame
        if not (text.startswith(before) and text.endswith(after) and text.strip()):
            raise RoleRulesError(f"{quoted(text)} does not fit {quoted(before + '…' + after)}")
        return text.removeprefix(before).removesuffix(after).split()

    def _prompt(self, words: Sequence[str]) -> Prompt:
        """Put an input in the frame, and name each word's position."""
        before, after = self.frame
        parts = [Part(before)]
        counts: Counter[str] = Counter()
        slot = "start"
        since_slot = 0
        for n, word in enumerate(words):
            if n > 0:
                parts.append(Part(" "))
            if kind := self._class_of.get(word):
                counts[kind] += 1
                slot = f"{kind}{counts[kind]}"
                since_slot = 0
                parts.append(Part(word, position=slot, slot=slot, kind=kind))
            else:
                since_slot += 1
                position = f"{slot}+{since_slot}"
                parts.append(Part(word, self.names.get(position, position)))
        if after:
            parts.append(Part(after))
        return self.made(parts)
