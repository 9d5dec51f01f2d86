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
    """The words of `classes` fill slots, such as NAME2 for an input's second NAME.

    Any other word's position is its place after the slot before it, as in NAME2+1. `names` gives
    those that always hold one word that word's name. `frame` is the text before and after an input.
    """

    classes: dict[str, list[str]]
    slots: dict[str, str] = {}
    names: dict[str, str] = {}
    final: str = ""
    frame: tuple[str, str] = ("", "")
    task: Any = Field(default=None, exclude=True)
    inputs: Any = Field(default=None, exclude=True)

    @classmethod
    def of(cls, task: Task, splits: Splits[Corpus], frame: tuple[str, str]) -> Sentences:
        classes = {
            name: words
            for name, words in task.word_classes(set().union(*splits.train.inputs)).items()
            if len(words) > 1 and (task.swappable is None or name in task.swappable)
        }
        if not classes:
            raise RoleRulesError(f"{task.name} has no class of two words, so nothing can be edited")
        plain, texts, slots, finals = cls(classes=classes), dict[str, set[str]](), {}, set()
        for words in splits.train.inputs:
            for part in (parts := plain._prompt(words).parts):
                if part.slot:
                    slots[part.slot] = part.kind
                elif part.position:
                    texts.setdefault(part.position, set()).add(part.text)
            finals.add(parts[-1].position)
        fixed = {position: min(found) for position, found in texts.items() if len(found) == 1}
        names = dict(zip(fixed, numbered_apart([*fixed.values()], [LAST, *slots]), strict=True))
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
        return self.inputs, [*map(self.task.interpret, self.inputs["validation"])]

    @property
    def legend(self) -> str:
        slot, kind = next(iter(self.slots.items()))
        return f"{{{slot}}} is an input's first {kind}, and {slot}+1 is the word after it."

    @property
    def aliases(self) -> dict[str, str]:
        return {self.final: LAST} if self.final else {}

    def draw(self, random: Random, split: str) -> Prompt:
        return self._prompt(random.choice(self.inputs[split]))

    def edit(self, prompt: Prompt, slot: str, random: Random) -> Prompt | None:
        """Later copies of a word follow its first. The input must still have an answer."""
        parts = [part for part in prompt.parts if part.position]
        words = [part.text for part in parts]
        for at in (n for n, part in enumerate(parts) if part.slot == slot):
            old, others = words[at], self.classes[parts[at].kind]
            places = (
                [n for n, w in enumerate(words) if w == old] if words.index(old) == at else [at]
            )
            for new in random.sample(others, len(others)):
                edited = tuple(new if n in places else word for n, word in enumerate(words))
                is_answered = not self.task.interpreter or self.task.interpret(edited) is not None
                if new != old and is_answered and self.task.grammar.accepts(edited):
                    return self._prompt(edited)
        return None

    def _rewriter(self, prompt: Prompt, edited: Prompt, number: int) -> Callable[[str], str]:
        """Later copies follow a word's first use, unless it was the edit that made them alike."""
        is_aligned = len(prompt.parts) == len(edited.parts)
        both = zip((prompt if is_aligned else edited).parts, edited.parts, strict=True)
        words = [(old.text, new.text) for old, new in both]
        copies = [n for n, each in enumerate(words) if each == words[number]]
        return partial(text_with, edited, copies if copies[0] == number else [number])

    def parse(self, text: str, edited: str) -> Pair:
        before, after = self.frame
        for each in (text, edited):
            if not (each.startswith(before) and each.endswith(after) and each.strip()):
                raise RoleRulesError(f"{quoted(each)} does not fit {quoted(before + '…' + after)}")
        one, other = (t.removeprefix(before).removesuffix(after).split() for t in (text, edited))
        for word in sorted(set(one) ^ set(other)):
            if word not in self._class_of:
                raise RoleRulesError(f"{quoted(word)} is no word that the map's edits used")
        return self._prompt(one), self._prompt(other)

    def _prompt(self, words: Sequence[str]) -> Prompt:
        parts, counts, slot, since = [Part(self.frame[0])], Counter[str](), "start", 0
        for word in words:
            parts += [Part(" ")] * (len(parts) > 1)
            if kind := self._class_of.get(word):
                counts[kind] += 1
                slot, since = f"{kind}{counts[kind]}", 0
                parts.append(Part(word, slot, slot, kind))
            else:
                since += 1
                parts.append(Part(word, self.names.get(f"{slot}+{since}", f"{slot}+{since}")))
        return Prompt((*parts, *[Part(self.frame[1])] * bool(self.frame[1])))
