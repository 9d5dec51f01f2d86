"""Prompts from templates whose slots are filled from lists."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import chain, product
from random import Random
from string import Formatter

from pydantic import BaseModel

from ...support import limits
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

    @cached_property
    def places_by_label(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for number, label in enumerate(self.labels):
            places.setdefault(label, []).append(number)
        return places

    @cached_property
    def labels_by_value(self) -> dict[str, set[str]]:
        labels: dict[str, set[str]] = {}
        for value, label in zip(self.values, self.labels, strict=False):
            labels.setdefault(value, set()).add(label)
        return labels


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


def filled(template: str, word: Callable[[str], str]) -> str:
    """The template with each slot's word."""
    return "".join(text + (word(name) if name else "") for text, name in pieces(template))


def texts(template: str, words: Callable[[str], Sequence[str]]) -> Iterator[str]:
    """The template with each choice among its slots' words."""
    choices = []
    for text, name in pieces(template):
        choices += [[text], words(name) if name else [""]]
    return map("".join, product(*choices))


def distinct_texts(given: Iterable[str]) -> list[str]:
    """It stops just past the limit, as slots within slots can make more than memory holds."""
    distinct: dict[str, None] = {}
    for text in given:
        distinct[text] = None
        if len(distinct) > limits.SLOT_VALUES:
            break
    return list(distinct)


class Template(Prompts):
    templates: list[str]
    slots: dict[str, Slot]

    @cached_property
    def words(self) -> dict[str, list[str]]:
        """Every text that each slot can come to hold."""

        @cache
        def words_of(name: str) -> list[str]:
            values = self.slots[name].values
            return distinct_texts(chain.from_iterable(texts(value, words_of) for value in values))

        return {name: words_of(name) for name in self.slots}

    @cached_property
    def _units(self) -> dict[str, list[str]]:
        units: dict[str, list[str]] = {}
        for name, slot in self.slots.items():
            units.setdefault(slot.unit, []).append(name)
        return units

    @cached_property
    def _places(self) -> dict[str, dict[tuple[str, ...], list[int]]]:
        """For each unit, where each row of values stands in its slots' lists."""
        places: dict[str, dict[tuple[str, ...], list[int]]] = {unit: {} for unit in self._units}
        for unit, names in self._units.items():
            rows = zip(*(self.slots[name].values for name in names), strict=False)
            for number, row in enumerate(rows):
                places[unit].setdefault(row, []).append(number)
        return places

    @property
    def lists(self) -> dict[str, list[str]]:
        return {
            unit: self.words[unit]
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
        kinds = {name: frozenset(words) for name, words in self.words.items()}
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
        labels = self.slots[slot].labels_by_value.get(word, set()) if slot in self.slots else set()
        return min(labels) if len(labels) == 1 else None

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
            others = list(first.places_by_label)
            if unit in chosen and len(others) > 1:
                others.remove(first.labels[chosen[unit]])
            label, shares, found = random.choice(others), dict[str, float](), {}
            for name in names:
                slot = self.slots[name]
                options = slot.places_by_label.get(label) or range(len(slot.values))
                found[name] = options[
                    int(shares.setdefault(slot.tie, random.random()) * len(options))
                ]
            return found
        rivals = [name for name in chosen if self.slots[name].list_name == first.list_name]
        taken = {tuple(self.slots[m].values[chosen[name]] for m in names) for name in rivals}
        barred = sorted(number for row in taken for number in self._places[unit][row])
        if free := len(first.values) - len(barred):
            place = random.randrange(free)  # Among the free ones. Listing those would take long.
            for number in barred:
                if number <= place:
                    place += 1
            return dict.fromkeys(names, place)
        other = random.choice([name for name in rivals if name != unit] or [unit])
        return {unit: chosen[other], other: chosen[unit]}  # The list is used up, so two swap.

    def _filled(self, layout: int, chosen: Mapping[str, int]) -> Prompt:
        def word(name: str) -> str:
            return filled(self.slots[name].values[chosen[name]], word)

        parts = (p._replace(text=word(p.text)) if p.slot else p for p in self._layouts[layout])
        return Prompt(tuple(parts), layout, chosen)

    def _rewriter(self, prompt: Prompt, edited: Prompt, number: int) -> Callable[[str], str]:
        """Only a slot whose value names another follows that one."""
        layout = self._layouts[edited.layout]
        changed = layout[number].text
        before, now = self._held(prompt), self._held(edited)
        copied = {}
        for name in now.keys() - {changed}:
            if values := self._copying(name, now):
                also_before = [value for value in values if value in self._copying(name, before)]
                copied[name] = (also_before or values)[0]

        def rewritten(word: str) -> str:
            def text_of(name: str) -> str:
                if name == changed:
                    return word
                return filled(copied[name], text_of) if name in copied else now[name]

            return "".join(text_of(part.text) if part.slot else part.text for part in layout)

        return rewritten

    def _held(self, prompt: Prompt) -> dict[str, str]:
        """Each slot's text, by its name in the file."""
        parts = zip(self._layouts[prompt.layout], prompt.parts, strict=True)
        return {named.text: part.text for named, part in parts if part.slot}

    def _copying(self, name: str, held: Mapping[str, str]) -> list[str]:
        """A slot's values that copy from other slots, and would give the text that it holds."""
        return [
            value
            for value in self.slots[name].values
            if references(value)
            and held.keys() >= set(references(value))
            and filled(value, held.__getitem__) == held[name]
        ]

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

    @cached_property
    def _known_patterns(self) -> dict[str, str]:
        return {
            name: "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
            for name, words in self.words.items()
        }

    def _pattern(self, parts: list[Part], unknown: list[str]) -> str:
        def options(part: Part) -> str:
            if not part.slot:
                return re.escape(part.text)
            known = self._known_patterns[part.text]
            return f"{known}|.+?" if part.text in unknown else known

        return "".join(f"({options(part)})" for part in parts)
