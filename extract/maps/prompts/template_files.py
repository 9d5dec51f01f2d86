"""Read a template from TOML or from CausalGym's JSON, and say where a mistake is."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from ...data.table import shortened
from ...support import limits
from ...support.errors import RoleRulesError, log, place, suggest
from ...support.wording import counted, listed
from .prompt import Prompts
from .template import Slot, Template, distinct_texts, references, texts

_KEYS = ("template", "slots", "answers", "prefix")
_NAMES_SLOT = re.compile(r"\{\w+\}")


class Source(NamedTuple):
    """A file's name and text. What comes from Python has no text."""

    name: str
    text: str = ""

    def fault(self, cause: str, *keys: str, value: object = None) -> RoleRulesError:
        """It names the line of the value or last key. Each is sought after the one before."""
        patterns = [rf"""(^|[\s"'\[.{{,]){re.escape(key)}(?=["']?\s*[=:\].])""" for key in keys]
        start, line = 0, None
        for pattern in [*patterns, *[re.escape(str(value))] * (value is not None)]:
            for found in re.compile(pattern, re.MULTILINE).finditer(self.text, start):
                if not self.text[: found.end()].rpartition("\n")[2].lstrip().startswith("#"):
                    start, line = found.end(), self.text.count("\n", 0, found.end()) + 1
                    break
        return RoleRulesError(f"{place(self.name, line)}: {cause}")

    def texts(self, value: Any, *keys: str) -> list[str]:
        """Whole numbers are taken as they are written."""
        if not isinstance(value, list | tuple) or not value:
            cause = f"{keys[-1]} must be a list of one text or more, but is {shortened(value)}"
            raise self.fault(cause, *keys)
        for item in value:
            if not isinstance(item, str) and type(item) is not int:
                cause = f"{keys[-1]} holds {shortened(item)}, which is no text. Put it in quotes."
                raise self.fault(cause, *keys)
        return [str(item) for item in value]

    def labelled(self, value: Any, *keys: str) -> tuple[list[str], list[str]]:
        """A list, or lists by label, as the values and the label of each."""
        if not isinstance(value, Mapping) or not value:
            return self.texts(value, *keys), []
        lists = {str(label): self.texts(each, *keys, str(label)) for label, each in value.items()}
        pairs = [(word, label) for label, words in lists.items() for word in words]
        return [word for word, _ in pairs], [label for _, label in pairs]

    def slots_in(self, template: str, known: Iterable[str], *keys: str) -> list[str]:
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


def from_toml(given: Mapping[str, Any], source: Source) -> Template:
    for key in given:
        if key not in _KEYS:
            hint = suggest(str(key), _KEYS) or f" The keys are {listed(_KEYS)}."
            raise source.fault(f"there is no key {key!r}.{hint}", str(key))
    if not isinstance(lists := given.get("slots"), Mapping):
        raise source.fault("it needs a table [slots], with a list of words for each slot", "slots")
    if "template" not in given:
        raise source.fault('it needs a line template = "…" above [slots]', "template")
    templates = given["template"]
    templates = source.texts([templates] if isinstance(templates, str) else templates, "template")
    for key in _KEYS:
        if (
            key in lists
            and f"{{{key}}}" not in str([templates, lists])
            and key not in lists.values()
        ):
            raise source.fault(f"{key} must stand above [slots]", "slots", key)
    slots = {str(name): _toml_slot(str(name), lists, source) for name in lists}
    slots = _used(templates, slots, source, ("template",), ("slots",))
    for name in set(lists) - set(slots) - {slot.list_name for slot in slots.values()}:
        log.warning("%s", source.fault(f"no template uses the slot {name!r}", "slots", name))
    for name, count in Counter(slot.list_name for slot in slots.values()).items():
        words = {v for slot in slots.values() if slot.list_name == name for v in slot.values}
        if len(words) < count:
            cause = f"{count} slots need different words from a list of {len(words)}"
            raise source.fault(cause, "slots", name)
    if not isinstance(prefix := given.get("prefix", ""), str):
        raise source.fault(f"prefix must be text, but is {shortened(prefix)}", "prefix")
    template = _checked(Template(templates=templates, slots=slots, prefix=prefix), source, "slots")
    if given.get("answers") is not None:
        template.answers = filled_answers(given["answers"], template, source, "answers")
    return template


def _toml_slot(name: str, lists: Mapping[str, Any], source: Source) -> Slot:
    chain = [name]
    while isinstance(value := lists[chain[-1]], str) and "{" not in value:
        if value not in lists or value in chain:
            hint = suggest(value, set(lists) - set(chain)) or f' For one word, write ["{value}"].'
            cause = f"{value!r} is no slot with a list that {chain[-1]} could share.{hint}"
            raise source.fault(cause, "slots", chain[-1])
        chain.append(value)
    values, labels = source.labelled(
        [value] if isinstance(value, str) else value, "slots", chain[-1]
    )
    return Slot(values=values, labels=labels, list_name=chain[-1], unit=name, tie=name)


def _used(
    templates: list[str],
    slots: dict[str, Slot],
    source: Source,
    template_keys: tuple[str, ...],
    slot_keys: tuple[str, ...],
) -> dict[str, Slot]:
    """The slots that the templates need, in their order."""
    first, *others = (source.slots_in(template, slots, *template_keys) for template in templates)
    for template, names in zip(templates[1:], others, strict=True):
        if odd := sorted(set(names) ^ set(first)):
            cause = f"all templates must have the same slots, but not all have {{{odd[0]}}}"
            raise source.fault(cause, *template_keys, value=template)
    needs = {
        name: [
            n for v in slot.values for n in source.slots_in(v, slots, *slot_keys, slot.list_name)
        ]
        for name, slot in slots.items()
    }
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        circle = error.args[1]
        cause = f"{circle[0]} is a copy of itself: {' → '.join(circle)}"
        raise source.fault(cause, *slot_keys, circle[0]) from None
    for name in first:
        first += [other for other in dict.fromkeys(needs[name]) if other not in first]
    return {name: slots[name] for name in first}


def _checked(template: Template, source: Source, *slot_keys: str) -> Template:
    for name, words in template.words.items():
        if len(words) > limits.SLOT_VALUES:
            cause = f"{name} can hold over {limits.SLOT_VALUES:,} texts, which is the limit"
            raise source.fault(cause, *slot_keys, template.slots[name].list_name)
    if not template.slots:
        raise source.fault("the template has no {slot}, so there is nothing to edit", "template")
    if not template.lists:
        raise source.fault("no slot has two values, so there is nothing to edit", "template")
    return template


def filled_answers(given: Any, task: Prompts, source: Source, *keys: str) -> list[str]:
    """An answer that names a slot stands for each word of that slot. Other braces are text."""
    words = task.words if isinstance(task, Template) else task.lists
    answers = []
    for answer in source.texts(given, *keys):
        if _NAMES_SLOT.search(answer) or any(f"{{{name}}}" in answer for name in words):
            source.slots_in(answer, words, *keys)
            answers += distinct_texts(texts(answer, words.__getitem__))
        else:
            answers.append(answer)
    return _checked_answers(answers, source, *keys)


def _checked_answers(given: Iterable[str], source: Source, *keys: str) -> list[str]:
    answers = distinct_texts(given)
    if len(answers) < 2 or "" in answers:
        raise source.fault("there must be two answers or more to compare, and none empty", *keys)
    if len(answers) > limits.SLOT_VALUES:
        cause = f"there are over {limits.SLOT_VALUES:,} answers, which is the limit"
        raise source.fault(f"{cause}. With none, the whole vocabulary is compared.", *keys)
    return answers


def is_causalgym(document: Any) -> bool:
    return isinstance(document, dict) and any(
        isinstance(task, dict) and "templates" in task for task in document.values()
    )


def from_causalgym(tasks: Mapping[str, Any], name: str | None, source: Source) -> Template:
    if name is None and len(tasks) == 1:
        name = next(iter(tasks))
    if name is None or name not in tasks:
        wrong = "name a task, as FILE.json:TASK." if name is None else f"there is no task {name!r}."
        hint = suggest(name or "", tasks) or f" Its {counted(len(tasks), 'task')}: {listed(tasks)}."
        raise source.fault(wrong + hint)
    task = tasks[name]
    for key, kind in (("templates", list), ("variables", dict), ("labels", dict)):
        if not isinstance(task, dict) or not isinstance(task.get(key), kind):
            raise source.fault(f"the task needs {key}, as {json.dumps(kind())}", name, key)
    label = task.get("label")
    deciding = source.texts([label] if isinstance(label, str) else label, name, "label")
    ties = {variable: variable.partition(".")[0] for variable in task["variables"]}
    slots = {}
    for variable, value in task["variables"].items():
        values, labels = source.labelled(value, name, "variables", variable)
        slots[variable] = Slot(
            values=[word.replace("{", "{{").replace("}", "}}") for word in values],
            labels=labels,
            list_name=variable,
            unit=variable,
            tie=ties[variable],
        )
    for variable in deciding:
        if variable not in slots or set(slots[variable].labels) != set(task["labels"]):
            cause = (
                f"{variable!r} must be a variable with a list for {listed(task['labels'] or '…')}"
            )
            raise source.fault(cause, name, "label")
    templates = source.texts(task["templates"], name, "templates")
    slots = _used(templates, slots, source, (name, "templates"), (name, "variables"))
    switching = [v for v in deciding if v in slots]
    for variable, slot in slots.items():
        slot.switches = ties[variable] in map(ties.get, switching)
        tied = next(other for other in slots if ties[other] == ties[variable])
        slot.unit = switching[0] if slot.switches else tied
        if not slot.switches and len(slot.values) != len(slots[tied].values):
            cause = f"{tied} and {variable} are drawn together, but their lists differ in length"
            raise source.fault(cause, name, "variables", variable)
    space = " " * bool(task.get("result_prepend_space"))
    answers = [space + word for word in source.labelled(task["labels"], name, "labels")[0]]
    answers = _checked_answers(answers, source, name, "labels")
    template = Template(templates=templates, slots=slots, answers=answers, prefix=None)
    return _checked(template, source, name, "variables")
