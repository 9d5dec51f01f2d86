"""Read a template from a TOML file's contents, or from a dict of the same form."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from ...data.table import shortened
from ...support.errors import log, suggest
from ...support.wording import listed
from .attributes import split_attributes
from .braces import all_fillings
from .template import Slot, Template
from .template_files import Source, check_template, checked_answers, filled_answers, needed_slots

_KEYS = ("template", "slots", "answers", "correct", "prefix")


def from_toml(given: Mapping[str, Any], source: Source) -> Template:
    """Check the keys, the slots and the answers, and make the template that they describe."""
    for key in given:
        if key not in _KEYS:
            hint = suggest(str(key), _KEYS) or f" The keys are {listed(_KEYS)}."
            raise source.fault(f"there is no key {key!r}.{hint}", str(key))
    lists = given.get("slots")
    if not isinstance(lists, Mapping):
        raise source.fault("it needs a table [slots], with a list of words for each slot", "slots")
    if "template" not in given:
        raise source.fault('it needs a line template = "…" above [slots]', "template")
    templates = source.one_or_more(given["template"], "template")
    for key in ("prefix", "correct"):
        if not isinstance(given.get(key, ""), str):
            raise source.fault(f"{key} must be text, but is {shortened(given[key])}", key)
    correct = given.get("correct")
    slots = _read_slots(templates, correct or "", lists, source)
    prefix = given.get("prefix", "")
    template = Template(templates=templates, slots=slots, prefix=prefix, correct=correct)
    check_template(template, source, "slots")
    if given.get("answers") is not None:
        template.answers = filled_answers(given["answers"], template, source, "answers")
    elif correct is not None:
        values = all_fillings(correct, template.words.__getitem__)
        template.answers = checked_answers(values, source, "correct")
    return template


def _read_slots(
    templates: list[str], correct: str, lists: Mapping[str, Any], source: Source
) -> dict[str, Slot]:
    """Make the slots that the templates need from the table [slots], and warn of any others."""
    for key in _KEYS:  # TOML puts a key that is written below [slots] into that table.
        if key in lists:
            is_slot = f"{{{key}}}" in str([templates, lists]) or key in lists.values()
            if not is_slot:
                raise source.fault(f"{key} must stand above [slots]", "slots", key)
    slots: dict[str, Slot] = {}
    for name in lists:
        slots |= _unit(str(name), lists, source)
    in_correct = source.slots_in(correct, slots, "correct")
    where = (source, ("template",), ("slots",))
    needed = needed_slots(templates, slots, *where, in_correct)
    attributes = [name for name, slot in slots.items() if slot.unit in needed]
    slots = needed_slots(templates, slots, *where, [*in_correct, *attributes])
    slots_per_list = Counter(slot.list_name for name, slot in slots.items() if slot.unit == name)
    for name in set(lists) - set(slots) - set(slots_per_list):
        log.warning("%s", source.fault(f"no template uses the slot {name!r}", "slots", name))
    for name, count in slots_per_list.items():
        words = next(set(slot.values) for slot in slots.values() if slot.list_name == name)
        if len(words) < count:
            cause = f"{count} slots need different words from a list of {len(words)}"
            raise source.fault(cause, "slots", name)
    return slots


def _unit(name: str, lists: Mapping[str, Any], source: Source) -> dict[str, Slot]:
    """Make a slot and its attributes. A text with no braces, as in `b = "a"`, shares a list."""
    followed = [name]
    value = lists[name]
    while isinstance(value, str) and "{" not in value:
        if value not in lists or value in followed:
            hint = suggest(value, set(lists) - set(followed))
            hint = hint or f' For one word, write ["{value}"].'
            cause = f"{value!r} is no slot with a list that {followed[-1]} could share.{hint}"
            raise source.fault(cause, "slots", followed[-1])
        followed.append(value)
        value = lists[value]
    list_name = followed[-1]
    texts, attributes = split_attributes(
        [value] if isinstance(value, str) else value, source, list_name
    )
    values, labels = source.labelled(texts, "slots", list_name)
    unit = {name: Slot(values=values, labels=labels, list_name=list_name, unit=name, tie=name)}
    for key, column in attributes.items():
        values = source.texts(column, "slots", list_name, key)
        unit[f"{name}.{key}"] = Slot(
            values=values, list_name=f"{list_name}.{key}", unit=name, tie=name
        )
    return unit
