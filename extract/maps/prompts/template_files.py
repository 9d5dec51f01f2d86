"""Check what a template's file holds, in any format, and say on which line a mistake is."""

import re
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from ...data.table import shortened
from ...support import limits
from ...support.errors import RoleRulesError, place, suggest
from .braces import all_fillings, distinct_texts, references
from .prompt import Prompts
from .template import Slot, Template

_NAMES_SLOT = re.compile(r"\{\w+\}")


class Source(NamedTuple):
    """A file's name and text, for errors that name a line. What comes from Python has no text.

    Its methods take `keys`: the path to a value in the file, such as "slots", "first".
    """

    name: str
    text: str = ""

    def fault(self, cause: str, *keys: str, value: object = None) -> RoleRulesError:
        """Make an error that names the line of `value`, or else of the last key that is found."""
        patterns = [rf"""(^|[\s"'\[.{{,]){re.escape(key)}(?=["']?\s*[=:\].])""" for key in keys]
        if value is not None:
            patterns.append(re.escape(str(value)))
        start = 0
        line = None
        for pattern in patterns:  # Each is sought after the one before, and not in a comment.
            for match in re.compile(pattern, re.MULTILINE).finditer(self.text, start):
                lines = self.text[: match.end()].split("\n")
                if not lines[-1].lstrip().startswith("#"):
                    start = match.end()
                    line = len(lines)
                    break
        return RoleRulesError(f"{place(self.name, line)}: {cause}")

    def texts(self, value: Any, *keys: str) -> list[str]:
        """Check that a value is a list of texts or whole numbers, and return all as text."""
        if not isinstance(value, list | tuple) or not value:
            cause = f"{keys[-1]} must be a list of one text or more, but is {shortened(value)}"
            raise self.fault(cause, *keys)
        for item in value:
            if not isinstance(item, str) and type(item) is not int:
                cause = f"{keys[-1]} holds {shortened(item)}, which is no text. Put it in quotes."
                raise self.fault(cause, *keys)
        return [str(item) for item in value]

    def one_or_more(self, value: Any, *keys: str) -> list[str]:
        """Read a text, or a list of texts, as a list."""
        return self.texts([value] if isinstance(value, str) else value, *keys)

    def labelled(self, value: Any, *keys: str) -> tuple[list[str], list[str]]:
        """Read {label: words} as parallel lists of words and labels. A mere list has no labels."""
        if not isinstance(value, Mapping) or not value:
            return self.texts(value, *keys), []
        lists = {str(label): self.texts(words, *keys, str(label)) for label, words in value.items()}
        pairs = [(word, label) for label, words in lists.items() for word in words]
        return [word for word, _ in pairs], [label for _, label in pairs]

    def slots_in(self, template: str, known: Iterable[str], *keys: str) -> list[str]:
        """List the slots that a template names. Refuse a stray brace, or a slot not `known`."""
        try:
            names = references(template)
        except ValueError as error:
            cause = f"{shortened(template)}: {error}. Write a brace that is text twice."
            raise self.fault(cause, *keys, value=template) from None
        for name in names:
            if name not in known:
                cause = f"there is no slot {name!r}.{suggest(name, known)}"
                raise self.fault(cause, *keys, value=f"{{{name}}}")
        return names


def needed_slots(
    templates: list[str],
    slots: dict[str, Slot],
    source: Source,
    template_keys: tuple[str, ...],
    slot_keys: tuple[str, ...],
    also: Iterable[str] = (),
) -> dict[str, Slot]:
    """Keep the slots that the templates name, in order, and `also` those, and their sources."""
    named = [name for each in templates for name in source.slots_in(each, slots, *template_keys)]
    copies_from: dict[str, list[str]] = {name: [] for name in slots}
    for name, slot in slots.items():
        for value in slot.values:
            copies_from[name] += source.slots_in(value, slots, *slot_keys, slot.list_name)
    try:
        TopologicalSorter(copies_from).prepare()
    except CycleError as error:
        circle = error.args[1]
        cause = f"{circle[0]} is a copy of itself: {' → '.join(circle)}"
        raise source.fault(cause, *slot_keys, circle[0]) from None
    needed = [*named, *also]
    for name in needed:  # The list grows meanwhile, so copies of copies are reached too.
        sources = dict.fromkeys([slots[name].unit, *copies_from[name]])
        needed += [other for other in sources if other not in needed]
    return {name: slots[name] for name in needed}


def check_template(template: Template, source: Source, *slot_keys: str) -> None:
    """Refuse a template that has nothing to edit, or a slot with too many texts."""
    for name, words in template.words.items():
        if len(words) > limits.SLOT_VALUES:
            cause = f"{name} can hold over {limits.SLOT_VALUES:,} texts, which is the limit"
            raise source.fault(cause, *slot_keys, template.slots[name].list_name)
    if not template.slots:
        raise source.fault("the template has no {slot}, so there is nothing to edit", "template")
    if not template.lists:
        raise source.fault("no slot has two values, so there is nothing to edit", "template")


def filled_answers(given: Any, task: Prompts, source: Source, *keys: str) -> list[str]:
    """Read the answers. One that names a slot stands for all its words. Other braces are text."""
    words = task.words if isinstance(task, Template) else task.lists
    answers = []
    for answer in source.texts(given, *keys):
        if _NAMES_SLOT.search(answer) or any(f"{{{name}}}" in answer for name in words):
            source.slots_in(answer, words, *keys)
            answers += distinct_texts(all_fillings(answer, words.__getitem__))
        else:
            answers.append(answer)
    return checked_answers(answers, source, *keys)


def checked_answers(given: Iterable[str], source: Source, *keys: str) -> list[str]:
    """Drop repeated answers. Refuse too few, too many or an empty one."""
    answers = distinct_texts(given)
    if len(answers) < 2 or "" in answers:
        raise source.fault("there must be two answers or more to compare, and none empty", *keys)
    if len(answers) > limits.SLOT_VALUES:
        cause = f"there are over {limits.SLOT_VALUES:,} answers, which is the limit"
        raise source.fault(f"{cause}. With none, the whole vocabulary is compared.", *keys)
    return answers
