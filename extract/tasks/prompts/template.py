"""Prompts from templates whose slots are filled from lists."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property
from random import Random
from string import Formatter
from typing import Literal

from pydantic import BaseModel

from ...support.errors import RoleRulesError
from ...support.wording import quoted
from .prompt import LAST, Pair, Part, Prompt, Prompts, numbered_apart, stretch_name


class Slot(BaseModel):
    """A value is itself a template, so "{first}" is a copy of that slot.

    Slots with one `list_name` never hold the same value. Those with one `unit` are drawn and edited
    together, and those with one `tie` too take the same place in their lists. If a unit `switches`,
    its slots share a label, and an edit changes that.
    """

    values: list[str]
    labels: list[str] = []  # One for each value, if any.
    list_name: str
    unit: str
    tie: str
    switches: bool = False


def pieces(template: str) -> list[tuple[str, str | None]]:
    """Each stretch of fixed text with the slot after it. Raises ValueError on a stray brace."""
    found, text = list[tuple[str, str | None]](), ""
    for literal, name, form, conversion in Formatter().parse(template):
        text += literal
        if name is not None:
            if form or conversion or not name:
                raise ValueError("a slot is written {name}, with nothing else between the braces")
            found, text = [*found, (text, name)], ""
    return [*found, (text, None)] if text else found


def references(template: str) -> list[str]:
    return [name for _, name in pieces(template) if name]


class Template(Prompts):
    kind: Literal["template"] = "template"
    templates: list[str]
    slots: dict[str, Slot]

    @cached_property
    def _words(self) -> dict[str, list[str]]:
        """Every text that a slot can come to hold."""

        def texts(template: str) -> list[str]:
            found = [""]
            for text, name in pieces(template):
                found = [a + text + b for a in found for b in (words(name) if name else [""])]
            return found

        def words(name: str) -> list[str]:
            return [*dict.fromkeys(t for value in self.slots[name].values for t in texts(value))]

        return {name: words(name) for name in self.slots}

    @cached_property
    def _units(self) -> dict[str, list[str]]:
        units: dict[str, list[str]] = {}
        for name, slot in self.slots.items():
            units.setdefault(slot.unit, []).append(name)
        return units

    @property
    def lists(self) -> dict[str, list[str]]:
        return {
            unit: self._words[unit]
            for unit, names in self._units.items()
            if any(len(set(self.slots[name].values)) > 1 for name in names)
        }

    @cached_property
    def _layouts(self) -> list[list[Part]]:
        """Fixed text is named by its words, or by the slot before it if the templates differ."""
        keyed, texts = [], dict[str, set[str]]()
        for template in self.templates:
            split = pieces(template)
            slots = numbered_apart(references(template))
            befores = ["start", *(f"after {slot}" for slot in slots)]
            keyed.append([*zip(befores, (t for t, _ in split), split, [*slots, ""], strict=False)])
            for before, text, _, _ in keyed[-1]:
                texts.setdefault(before, set()).add(stretch_name(text))
        wanted = [min(found) if len(found) == 1 else key for key, found in texts.items()]
        taken = [LAST, *(slot for layout in keyed for *_, slot in layout)]
        names = dict(zip(texts, numbered_apart(wanted, taken), strict=True))
        kinds = {name: frozenset(words) for name, words in self._words.items()}
        layouts: list[list[Part]] = [[] for _ in keyed]
        for parts, layout in zip(layouts, keyed, strict=True):
            for before, text, (_, name), slot in layout:
                parts += [Part(text, names[before] if text.strip(" ") else "")] * bool(text)
                if name:
                    kind = next(other for other in kinds if kinds[other] == kinds[name])
                    own = f"{slot} (slot)" if slot == LAST else slot
                    parts.append(Part(name, own, own, kind))
        return layouts

    @property
    def aliases(self) -> dict[str, str]:
        return {layout[-1].position: LAST for layout in self._layouts if layout[-1].position}

    def label(self, slot: str, word: str) -> str | None:
        found = self.slots.get(slot, Slot(values=[], list_name="", unit="", tie=""))
        labels = {b for a, b in zip(found.values, found.labels, strict=False) if a == word}
        return labels.pop() if len(labels) == 1 else None

    def draw(self, random: Random, split: str) -> Prompt:
        chosen: dict[str, int] = {}
        for unit in self._units:
            chosen |= self._drawn(unit, chosen, random)
        return self._filled(random.randrange(len(self.templates)), chosen)

    def edit(self, prompt: Prompt, slot: str, random: Random) -> Prompt | None:
        chosen = dict(prompt.origin)
        edited = self._filled(prompt.layout, chosen | self._drawn(slot, chosen, random))
        return edited if edited.text != prompt.text else None

    def _drawn(self, unit: str, chosen: Mapping[str, int], random: Random) -> dict[str, int]:
        """Other places in their lists for a unit's slots than they have in `chosen`."""
        first, names = self.slots[unit], self._units[unit]
        if first.switches:
            others = [*dict.fromkeys(first.labels)]
            if unit in chosen and len(others) > 1:
                others.remove(first.labels[chosen[unit]])
            label, shares, found = random.choice(others), dict[str, float](), {}
            for name in names:
                slot = self.slots[name]
                places = [n for n, its in enumerate(slot.labels) if its == label]
                options = places or range(len(slot.values))
                found[name] = options[
                    int(shares.setdefault(slot.tie, random.random()) * len(options))
                ]
            return found
        rivals = [name for name in chosen if self.slots[name].list_name == first.list_name]
        taken = {tuple(self.slots[m].values[chosen[name]] for m in names) for name in rivals}
        rows = zip(*(self.slots[name].values for name in names), strict=True)
        if free := [n for n, row in enumerate(rows) if row not in taken]:
            return dict.fromkeys(names, random.choice(free))
        other = random.choice([name for name in rivals if name != unit] or [unit])
        return {unit: chosen[other], other: chosen[unit]}  # The list is used up, so two swap.

    def _filled(self, layout: int, chosen: Mapping[str, int]) -> Prompt:
        def word(name: str) -> str:
            value = pieces(self.slots[name].values[chosen[name]])
            return "".join(text + (word(other) if other else "") for text, other in value)

        parts = (p._replace(text=word(p.text)) if p.slot else p for p in self._layouts[layout])
        return Prompt(tuple(parts), layout, chosen)

    def parse(self, text: str, edited: str) -> Pair:
        return self._parsed(text), self._parsed(edited)

    def _parsed(self, text: str) -> Prompt:
        """A slot may hold a word that is not in its list, but as few do as possible."""
        slots = list(self.slots)
        for unknown in ([], *([slot] for slot in slots), slots):
            for layout, parts in enumerate(self._layouts):
                if found := re.fullmatch(self._pattern(parts, unknown), text, re.DOTALL):
                    words = zip(parts, found.groups(), strict=True)
                    return Prompt(tuple(part._replace(text=word) for part, word in words), layout)
        raise RoleRulesError(
            f"{quoted(text)} does not fit the template {quoted(self.templates[0])}"
        )

    def _pattern(self, parts: list[Part], unknown: list[str]) -> str:
        def options(part: Part) -> str:
            if not part.slot:
                return re.escape(part.text)
            known = map(re.escape, sorted(self._words[part.text], key=len, reverse=True))
            return "|".join([*known, *[".+?"] * (part.text in unknown)])

        return "".join(f"({options(part)})" for part in parts)
