"""Prompts from templates whose slots are filled from lists."""

import re
from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial
from itertools import chain
from random import Random

from pydantic import BaseModel, Field

from ...support.errors import RoleRulesError
from ...support.wording import quoted
from .braces import all_fillings, distinct_texts, filled, references
from .layouts import Layout, found_in, lay_out, matched, named_like
from .prompt import LAST, TEMPLATE, Choice, Kind, Pair, Prompt, Prompts

Indices = Mapping[str, int]  # For each slot, the index of its value in its list.


class Slot(BaseModel):
    """A gap in a template. A value is itself a template, so "{first}" is a copy of that slot.

    An attribute of a slot's values, such as "city.language", is a further slot of its unit.
    """

    values: list[str]
    labels: list[str] = []  # One for each value, if any.
    list_name: str  # Slots that share a list never hold the same value.
    unit: str  # The slots of a unit are drawn and edited together. It has the name of one of them.
    tie: str  # Slots of a unit that have the same tie take the same place in their lists.
    switches: bool = False  # Whether its unit's slots share a label, which an edit changes.

    @cached_property
    def is_copy(self) -> bool:
        return any(references(value) for value in self.values)

    @cached_property
    def indices_by_label(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, label in enumerate(self.labels):
            indices.setdefault(label, []).append(index)
        return indices

    @cached_property
    def labels_by_value(self) -> dict[str, set[str]]:
        labels: dict[str, set[str]] = {}
        for value, label in zip(self.values, self.labels, strict=False):
            labels.setdefault(value, set()).add(label)
        return labels


class Template(Prompts):
    """Prompts made by choosing one of the `templates`, and a value for each of its slots."""

    templates: list[str]
    slots: dict[str, Slot]
    correct: str | None = None  # The correct answer, as a template.
    # Or the correct answers for each label of the slots that switch.
    by_label: dict[str, list[str]] = Field(default_factory=dict)

    @cached_property
    def words(self) -> dict[str, list[str]]:
        """Every text that each slot can come to hold."""

        @cache
        def words_of(name: str) -> list[str]:
            fillings = (all_fillings(value, words_of) for value in self.slots[name].values)
            return distinct_texts(chain.from_iterable(fillings))

        return {name: words_of(name) for name in self.slots}

    @cached_property
    def _units(self) -> dict[str, list[str]]:
        """The names of each unit's slots."""
        units: dict[str, list[str]] = {}
        for name, slot in self.slots.items():
            units.setdefault(slot.unit, []).append(name)
        return units

    @cached_property
    def _indices(self) -> dict[str, dict[tuple[str, ...], list[int]]]:
        """For each unit, a map from its slots' values to the list indices that give them."""
        indices: dict[str, dict[tuple[str, ...], list[int]]] = {unit: {} for unit in self._units}
        for unit, names in self._units.items():
            rows = zip(*(self.slots[name].values for name in names), strict=False)
            for index, row in enumerate(rows):
                indices[unit].setdefault(row, []).append(index)
        return indices

    @property
    def lists(self) -> dict[str, list[str]]:
        return {
            unit: self.words[unit]
            for unit, names in self._units.items()
            if any(len(set(self.slots[name].values)) > 1 for name in names)
        }

    @cached_property
    def _layouts(self) -> list[Layout]:
        return lay_out(self.templates, self.words)

    @property
    def aliases(self) -> dict[str, str]:
        return {layout[-1].position: LAST for layout in self._layouts if layout[-1].position}

    def own_variables(self) -> dict[str, Callable[[Prompt], str]]:
        """Each slot's label, and each attribute that the template does not show."""

        def label(name: str, prompt: Prompt) -> str:
            labels = self.slots[name].labels_by_value.get(prompt.words.get(name, ""), set())
            return min(labels) if len(labels) == 1 else ""

        def attribute(name: str, prompt: Prompt) -> str:
            return self.texts_of(prompt).get(name, "")

        shown = {part.slot for layout in self._layouts for part in layout}
        labelled = [name for name, slot in self.slots.items() if slot.labels and name in shown]
        hidden = [name for name in self.slots if name not in shown]
        return {f"label({name})": partial(label, name) for name in labelled} | {
            name: partial(attribute, name) for name in hidden
        }

    def texts_of(self, prompt: Prompt) -> dict[str, str]:
        if not prompt.origin:
            return prompt.words
        return {name: self._word(prompt.origin, name) for name in self.slots}

    def draw(self, random: Random, split: str) -> Prompt:
        chosen: dict[str, int] = {}
        for unit in self._units:
            chosen.update(self._draw_unit(unit, chosen, random))
        return self._prompt(random.randrange(len(self.templates)), chosen)

    def edit(self, prompt: Prompt, slot: str, random: Random) -> Prompt | None:
        chosen = {**prompt.origin, **self._draw_unit(slot, prompt.origin, random)}
        edited = self._prompt(prompt.layout, chosen)
        return edited if edited.text != prompt.text else None

    @cached_property
    def kinds(self) -> list[Kind]:
        changing = Kind(TEMPLATE, (), "the template", self._in_other_template)
        return [*super().kinds, changing] if len(set(self.templates)) > 1 else super().kinds

    def _in_other_template(self, prompt: Prompt, random: Random) -> Prompt | None:
        edited = self._prompt(random.randrange(len(self.templates)), prompt.origin)
        return edited if edited.text != prompt.text else None

    @property
    def like_slots(self) -> list[list[str]]:
        by_words: dict[frozenset[str], list[str]] = {}
        for unit in self.lists:
            slot = self.slots[unit]
            if not slot.is_copy and not slot.switches:
                by_words.setdefault(frozenset(slot.values), []).append(unit)
        return [units for units in by_words.values() if len(units) > 1]

    def exchanged(self, prompt: Prompt, one: str, other: str) -> Prompt | None:
        before = prompt.origin
        chosen = dict(before)
        for unit, source in ((one, other), (other, one)):
            index = before[source]
            if self.slots[unit].list_name != self.slots[source].list_name:
                index = self.slots[unit].values.index(self.slots[source].values[index])
            chosen.update(dict.fromkeys(self._units[unit], index))
        for unit, names in self._units.items():
            if self.slots[unit].is_copy:
                word = self._word(before, unit)
                indices = (chosen[unit], *range(len(self.slots[unit].values)))
                keeping = (n for n in indices if self._word({**chosen, unit: n}, unit) == word)
                if (index := next(keeping, -1)) < 0:
                    return None
                chosen.update(dict.fromkeys(names, index))
        edited = self._prompt(prompt.layout, chosen)
        taken = {(self.slots[unit].list_name, chosen[unit]) for unit in self._units}
        return edited if edited.text != prompt.text and len(taken) == len(self._units) else None

    def choices_of(self, prompt: Prompt) -> tuple[Choice, ...]:
        """The template, and the value of each copy."""
        copies = (unit for unit in self._units if self.slots[unit].is_copy)
        return (
            Choice(TEMPLATE, prompt.layout, len(self.templates)),
            *(Choice(unit, prompt.origin[unit], len(self.slots[unit].values)) for unit in copies),
        )

    def correct_answers(self, prompt: Prompt) -> list[str]:
        if self.judge or not prompt.origin:
            return super().correct_answers(prompt)
        if self.correct is not None:
            return [filled(self.correct, partial(self._word, prompt.origin))]
        labels = (s.labels[prompt.origin[n]] for n, s in self.slots.items() if s.switches)
        return self.by_label.get(next(labels, ""), [])

    def _draw_unit(self, unit: str, chosen: Indices, random: Random) -> Indices:
        """Draw values for a unit's slots, other than any that they have in `chosen`."""
        if self.slots[unit].switches:
            return self._draw_other_label(unit, chosen, random)
        return self._draw_unused_values(unit, chosen, random)

    def _draw_other_label(self, unit: str, chosen: Indices, random: Random) -> Indices:
        """Draw a new label, and for each of the unit's slots a value with that label."""
        labels = list(self.slots[unit].indices_by_label)
        if unit in chosen and len(labels) > 1:
            labels.remove(self.slots[unit].labels[chosen[unit]])
        label = random.choice(labels)
        fractions: dict[str, float] = {}  # For each tie, how far down their lists its slots go.
        drawn = {}
        for name in self._units[unit]:
            slot = self.slots[name]
            options = slot.indices_by_label.get(label) or range(len(slot.values))
            fraction = fractions.setdefault(slot.tie, random.random())
            drawn[name] = options[int(fraction * len(options))]
        return drawn

    def _draw_unused_values(self, unit: str, chosen: Indices, random: Random) -> Indices:
        """Draw one index for all the unit's slots, avoiding values that its list has given out."""
        names = self._units[unit]
        sharers = [s for s in chosen if self.slots[s].list_name == self.slots[unit].list_name]
        used_rows = {tuple(self.slots[name].values[chosen[s]] for name in names) for s in sharers}
        used = sorted(index for row in used_rows for index in self._indices[unit][row])
        free_count = len(self.slots[unit].values) - len(used)
        if not free_count:  # The list is used up, so two slots swap.
            other = random.choice([name for name in sharers if name != unit] or [unit])
            swapped = dict.fromkeys(self._units[self.slots[other].unit], chosen[unit])
            return swapped | dict.fromkeys(names, chosen[other])
        index = random.randrange(free_count)
        for used_index in used:  # Step over the used ones. Listing the free ones would take long.
            if used_index <= index:
                index += 1
        return dict.fromkeys(names, index)

    def _prompt(self, layout: int, chosen: Indices) -> Prompt:
        """Fill in the template with this number, with the chosen values."""
        word_of = partial(self._word, chosen)
        parts = (p._replace(text=word_of(p.text)) if p.slot else p for p in self._layouts[layout])
        return self.made(parts, layout=layout, origin=chosen)

    def _word(self, chosen: Indices, name: str) -> str:
        return filled(self.slots[name].values[chosen[name]], partial(self._word, chosen))

    def _rewriter(self, prompt: Prompt, edited: Prompt, index: int) -> Callable[[str], str]:
        """Rewrite the copies too: slots with a value such as "{first}" that explains their text."""
        layout = self._layouts[edited.layout]
        changed = layout[index].text
        before, now = self._slot_texts(prompt), self._slot_texts(edited)
        copies = {}  # For each slot that is a copy, its value, such as "{first}".
        for name in now.keys() - {changed}:
            if values := self._copying_values(name, now):
                also_before = [v for v in values if v in self._copying_values(name, before)]
                copies[name] = also_before[0] if also_before else values[0]

        def rewritten(word: str) -> str:
            def text_of(name: str) -> str:
                if name == changed:
                    return word
                return filled(copies[name], text_of) if name in copies else now[name]

            return "".join(text_of(part.text) if part.slot else part.text for part in layout)

        return rewritten

    def _allowed(self, edited: Prompt, index: int, words: list[str]) -> list[str]:
        """A copy repeats its source, a list gives out no word twice, and a unit's slots agree."""
        name = self._layouts[edited.layout][index].text
        slot = self.slots[name]
        now = self._slot_texts(edited)
        mates = [other for other in self._units[slot.unit] if other in now and other != name]
        taken = {now[s] for s in now.keys() - mates if self.slots[s].list_name == slot.list_name}

        def texts(value: str) -> set[str]:
            return set(all_fillings(value, lambda s: [now[s]] if s in now else self.words[s]))

        def agrees(number: int, mate: str) -> bool:
            if slot.switches:
                return slot.labels[number] in self.slots[mate].labels_by_value.get(now[mate], ())
            return now[mate] in texts(self.slots[mate].values[number])

        values = (v for n, v in enumerate(slot.values) if all(agrees(n, mate) for mate in mates))
        allowed = set().union(*map(texts, values)) - taken
        return [word for word in words if word in allowed or word == now[name]]

    def _slot_texts(self, prompt: Prompt) -> dict[str, str]:
        """Give each slot's text in a prompt, by the slot's name in the file."""
        parts = zip(self._layouts[prompt.layout], prompt.parts, strict=True)
        return {named.text: part.text for named, part in parts if part.slot}

    def _copying_values(self, name: str, texts: Mapping[str, str]) -> list[str]:
        """List a slot's values that copy from other slots, and would give its text in `texts`."""
        copying = []
        for value in self.slots[name].values:
            sources = set(references(value))
            is_copy = bool(sources) and sources <= texts.keys()
            if is_copy and filled(value, texts.__getitem__) == texts[name]:
                copying.append(value)
        return copying

    def parse(self, text: str, edited: str) -> Pair:
        return self._parsed(text), self._parsed(edited)

    def parse_loosely(self, text: str, edited: str) -> Pair:
        return self._parsed(text, may_differ=True), self._parsed(edited, may_differ=True)

    def _parsed(self, text: str, *, may_differ: bool = False) -> Prompt:
        """Match a text to a template: with listed words only, then with one slot free, then all.

        If its fixed text `may_differ`, the last resort is to find listed words for all the slots.
        """
        slots = list(self.slots)
        for free in ([], *([slot] for slot in slots), slots):
            for number, layout in enumerate(self._layouts):
                parts = matched(layout, text, self._patterns, free)
                if parts is not None:
                    return self.made(parts, layout=number)
        for layout in self._layouts if may_differ else ():
            if found := found_in(layout, text, self._patterns):
                return self.made(named_like(found, layout))
        also = ", and has not just one listed word for each slot" if may_differ else ""
        template = quoted(self.templates[0])
        raise RoleRulesError(f"{quoted(text)} does not fit the template {template}{also}")

    @cached_property
    def _patterns(self) -> dict[str, str]:
        """For each slot, a regular expression for its words that tries the longest first."""
        return {
            name: "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
            for name, words in self.words.items()
        }
