"""Read a template from one task of CausalGym's JSON."""

import json
from collections.abc import Mapping
from typing import Any

from ...support.errors import suggest
from ...support.wording import counted, listed
from .braces import escaped
from .template import Slot, Template
from .template_files import Source, check_template, checked_answers, needed_slots


def is_causalgym(document: Any) -> bool:
    return isinstance(document, dict) and any(
        isinstance(task, dict) and "templates" in task for task in document.values()
    )


def from_causalgym(tasks: Mapping[str, Any], name: str | None, source: Source) -> Template:
    """Read the task `name`, or else the only one. Its labels' words are the right answers."""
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
    deciding = source.one_or_more(task.get("label"), name, "label")  # Variables that set the label.
    slots = {v: _slot(v, words, source, name) for v, words in task["variables"].items()}
    for variable in deciding:
        if variable not in slots or set(slots[variable].labels) != set(task["labels"]):
            wanted = listed(task["labels"] or ["…"])
            cause = f"{variable!r} must be a variable with a list for {wanted}"
            raise source.fault(cause, name, "label")
    templates = source.texts(task["templates"], name, "templates")
    slots = needed_slots(templates, slots, source, (name, "templates"), (name, "variables"))
    _join_units(slots, [variable for variable in deciding if variable in slots], source, name)
    space = " " if task.get("result_prepend_space") else ""
    words, labels = source.labelled(task["labels"], name, "labels")
    answers = checked_answers([space + word for word in words], source, name, "labels")
    template = Template(templates=templates, slots=slots, answers=answers, prefix=None)
    for word, label in zip(words, labels, strict=True):
        template.by_label.setdefault(label, []).append(space + word)
    check_template(template, source, name, "variables")
    return template


def _slot(variable: str, given: Any, source: Source, task_name: str) -> Slot:
    """Make a variable's slot. Braces in its words are text, and "v.verb" is tied to "v.rest"."""
    words, labels = source.labelled(given, task_name, "variables", variable)
    values = [escaped(word) for word in words]
    tie = variable.partition(".")[0]
    return Slot(values=values, labels=labels, list_name=variable, unit=variable, tie=tie)


def _join_units(slots: dict[str, Slot], deciding: list[str], source: Source, task: str) -> None:
    """Make tied slots one unit. The label's `deciding` slots and their ties form a single unit."""
    deciding_ties = {slots[variable].tie for variable in deciding}
    for variable, slot in slots.items():
        if slot.tie in deciding_ties:
            slot.switches = True
            slot.unit = deciding[0]
            continue
        slot.unit = next(other for other in slots if slots[other].tie == slot.tie)
        if len(slot.values) != len(slots[slot.unit].values):
            cause = f"{slot.unit} and {variable} are drawn together"
            cause += ", but their lists differ in length"
            raise source.fault(cause, task, "variables", variable)
