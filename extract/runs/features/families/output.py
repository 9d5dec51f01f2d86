"""`output(position)` and the like: where a word shows up in the output. See `tasks/tracing.py`."""

import re
from dataclasses import replace
from functools import partial

from ....tasks.grammars.shape import Shape
from ....tasks.tracing import Trace
from ..feature import Feature, FeatureClaim
from ..table import WordTable

ORDER = 40
_NAME = re.compile(r"(output|output_order)\((\w+)\)")
_COST = 3.0  # Using a formula with one of these takes an interpreter, or the network.
_TOPICS = {
    "position": "its position in the output",
    "position_from_end": "its position from the end of the output",
    "count": "how often it shows up in the output",
    "length": "the length of the output",
}


def output_facts(fact: str, shape: Shape, trace: Trace) -> list[int | None]:
    """Give each word the value of one fact about the output, such as its first place there."""
    if fact == "length":
        return [trace.length] * len(trace.places)
    if fact == "count":
        return [len(places) for places in trace.places]
    if fact == "position":
        return [places[0] if places else None for places in trace.places]
    return [(trace.length or 0) + 1 - places[-1] if places else None for places in trace.places]


def output_orders(label: str, shape: Shape, trace: Trace) -> list[int | None]:
    """Give each word the rank of its constituent of this label, by where it first shows up."""
    scope = shape.scope((("", label),))
    shown = sorted((places[0], at) for at, places in enumerate(trace.places) if places)
    order = list(dict.fromkeys(scope[at] for _, at in shown if scope[at]))
    return [order.index(node) + 1 if node in order else None for node in scope]


def order_of(label: str) -> str:
    return f"output_order({label})"


def _say_fact(fact: str, claim: FeatureClaim) -> str:
    if fact == "length":
        return f"the length of the output {claim.verb} {claim.shown}"
    if fact == "count":
        return f"the number of times that it shows up in the output {claim.verb} {claim.shown}"
    if claim.is_about_absence:
        return f"it {'shows' if claim.negated else 'does not show'} up in the output"
    from_end = fact != "position"
    subject = f"its {'last' if from_end else 'first'} appearance"
    return claim.as_place(subject, "place of the output", from_end=from_end)


def _say_order(label: str, claim: FeatureClaim) -> str:
    if claim.is_about_absence:
        return f"it is in {'some' if claim.negated else 'no'} {label} that shows up in the output"
    return claim.as_place(f"its {label}", "to show up in the output")


def named(name: str) -> Feature | None:
    if not (match := _NAME.fullmatch(name)):
        return None
    kind, of = match.groups()
    cost = _COST + 0.2 if of == "position_from_end" else _COST
    feature = partial(Feature, name, "number", cost, reads="output", factor_only=True)
    if kind == "output_order":
        about = f"the turn in which its {of} shows up in the output"
        order = feature(about, output_orders, (of,), wording=partial(_say_order, of))
        return replace(order, fault=lambda grammar: grammar.fault_in_label(of))
    if of not in _TOPICS:
        raise ValueError(f"of the output, there are {', '.join(_TOPICS)}")
    return feature(_TOPICS[of], output_facts, (of,), wording=partial(_say_fact, of))


def offered(table: WordTable) -> list[str]:
    if table.task.tracer is None or table.task.hosting is not None:
        return []
    labels = [] if table.grammar.is_flat else table.grammar.phrase_labels
    return [*(f"output({fact})" for fact in _TOPICS), *map(order_of, labels)]
