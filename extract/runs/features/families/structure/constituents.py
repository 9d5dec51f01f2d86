"""Steps to a constituent, then a fact about it, as in `clause.length`.

With no steps, it is the whole input. A fact that is not listed here is a word class, and gives the
constituent's word of that class. A step is a side ("" for upwards) and a label.
"""

import re
from functools import partial

from .....data.trees import Node
from .....support.errors import suggest
from .....support.wording import counted, with_article
from .....tasks.grammars.grammar import Grammar
from .....tasks.grammars.shape import DistanceFrom, Shape, ShapeValue, Steps
from ...feature import Feature, FeatureClaim, ValueKind
from .words import OF_WORD

NUMBERS = ("position", "position_from_end", "length", "index")
EDGES = ("first_word", "last_word", "word_before", "word_after")

_STEP = re.compile(r"(left|right|other)\((\w+)\)|(\w+)")
_FACTS: dict[str, tuple[ValueKind, float, str]] = {  # Each one's kind, cost and English.
    "position": ("number", 0.2, "its position in {}"),
    "position_from_end": ("number", 0.2, "its position from the end of {}"),
    "length": ("number", 0.8, "the length of {}"),
    "index": ("number", 0.3, "which part of its parent {} is"),
    "parent": ("label", 0.5, "the rule above {}"),
    "first_word": ("word", 0.6, "the first word of {}"),
    "last_word": ("word", 0.5, "the last word of {}"),
    "word_before": ("word", 0.15, "the word before {}"),
    "word_after": ("word", 0.15, "the word after {}"),
}
_EDGE_VERBS = {
    "first_word": ("starts with", "does not start with"),
    "last_word": ("ends with", "does not end with"),
    "word_before": ("comes just after", "does not come just after"),
    "word_after": ("comes just before", "does not come just before"),
}


def named(name: str) -> Feature:
    """Make the feature of this name. Steps sideways, and later steps upwards, add to its cost."""
    *path, fact = name.split(".")
    steps = tuple(map(_step, path))
    kind, cost, about = _FACTS.get(fact) or ("word", 0.3, f"the {fact} of {{}}")
    return Feature(
        name,
        kind,
        cost + sum(1.0 if side else 0.3 * rank for rank, (side, _) in enumerate(steps)),
        about.replace("{}", _constituent(steps)),
        fact_about,
        (fact,),
        reads="node",
        steps=steps,
        wording=partial(_say, steps, fact),
        fault=partial(_fault, name, steps, fact),
        counts_over_input=not steps and fact in _FACTS,
        is_fact=True,
        factor_only=any(side == "other" for side, _ in steps),
    )


def fact_about(fact: str, shape: Shape, node: Node | None) -> ShapeValue:
    """Return one fact about a constituent, such as its length or its first word."""
    if node is None:
        return None
    if fact in EDGES:
        edges = (node.start, node.end - 1, node.start - 1, node.end)
        return shape.word_at(edges[EDGES.index(fact)])
    if fact in ("position", "position_from_end"):
        return DistanceFrom(node.start - 1 if fact == "position" else node.end)
    if fact == "length":
        return node.end - node.start
    if fact == "index":
        return node.index
    if fact == "parent":
        return (node.parent.alias or node.parent.label) if node.parent else None
    return shape.word_at(shape.heads.get(fact, {}).get(node, -1))


def _step(text: str) -> tuple[str, str]:
    if not (match := _STEP.fullmatch(text)):
        raise ValueError(f"{text!r} is not a step to a constituent")
    return (match[1], match[2]) if match[1] else ("", match[3])


def _fault(name: str, steps: Steps, fact: str, grammar: Grammar) -> str | None:
    """Say why the grammar lacks this feature, with a hint. Return None if it has it."""
    for _, label in steps:
        if label not in grammar.labels:
            whole = partial(re.compile(rf"\b{label}\b").sub, string=name)
            return f"the grammar has no rule {label!r}." + suggest(label, grammar.labels, whole)
    if not steps:
        known = [*OF_WORD, *NUMBERS, *EDGES]
    elif any(side for side, _ in steps):
        known = ["length", "index", "parent", *EDGES]
    else:
        known = [*NUMBERS, "parent", *EDGES]
    if fact in known or grammar.is_class(fact):
        return None
    path = name.removesuffix(fact)
    hint = suggest(fact, [*known, *grammar.class_names()], lambda other: path + other)
    return f"there is no feature {name!r}." + hint


def _constituent(steps: Steps) -> str:
    """Name in English what the steps lead to, such as "the clause to its left"."""
    phrase = "the input"
    for rank, (side, label) in enumerate(steps):
        if side == "other":
            phrase = f"the other {label}" if rank == 0 else f"the {label} beside {phrase}"
        elif side:
            where = f"its {side}" if rank == 0 else f"the {side} of {phrase}"
            phrase = f"the {label} to {where}"
        else:
            phrase = f"its {label}" if rank == 0 else f"the {label} around {phrase}"
    return phrase


def _say(steps: Steps, fact: str, claim: FeatureClaim) -> str:
    """Put a test of this fact in English."""
    scope = _constituent(steps)
    verb = claim.verb
    shown = claim.shown
    if claim.is_about_absence:
        return _say_absent(steps, fact, claim.negated)
    if fact in ("position", "position_from_end"):
        return _say_position(steps, fact == "position_from_end", claim)
    if fact == "length":
        return f"{scope} {verb} {shown} word{'' if shown == '1' else 's'} long"
    if fact == "index":
        return claim.as_place(scope, "part of its parent")
    if fact == "parent":
        return f"{scope} {verb} directly inside the {shown}"
    if fact in EDGES:
        affirmed, denied = _EDGE_VERBS[fact]
        return f"{scope} {denied if claim.negated else affirmed} {shown}"
    if claim.values == (fact.lower(),):  # A class that is named after its word.
        return f"{scope} {'does not have' if claim.negated else 'has'} {shown}"
    return f"the {fact} of {scope} {verb} {shown}"


def _say_absent(steps: Steps, fact: str, negated: bool) -> str:
    """Say in English that the fact has no value, or if `negated`, that it has one."""
    scope = _constituent(steps)
    article = "a" if negated else "no"
    if fact in ("word_before", "word_after"):
        return f"{article} word {'precedes' if fact == 'word_before' else 'follows'} {scope}"
    if fact == "parent":
        return f"{article} constituent encloses {scope}"
    if fact not in _FACTS:
        return f"{scope} has {with_article(fact) if negated else 'no ' + fact}"
    if not steps:
        return "always" if negated else "never"
    side, label = steps[-1]
    quantity = "some" if negated else "no"
    if len(steps) == 1 and not side:
        return f"it is in {quantity} {label}"
    inner = _constituent(steps[:-1]) if steps[:-1] else "it"
    if side == "other":
        return f"there is {quantity} other {label} beside {inner}"
    where = f"to the {side} of" if side else "around"
    return f"there is {quantity} {label} {where} {inner}"


def _say_position(steps: Steps, from_end: bool, claim: FeatureClaim) -> str:
    scope = _constituent(steps)
    bound = int(claim.values[0] or 0)
    if claim.operator in ("=", "!=") or bound <= 1:
        return claim.as_place("it", f"word of {scope}", from_end=from_end)
    count = bound if claim.operator == "<=" else bound - 1
    end = "last" if from_end else "first"
    words = f"among the {end} {count} words" if count > 1 else f"the {end} word"
    if claim.operator == "<=":
        return f"it is {words} of {scope}"
    if not steps:
        return f"it is not {words} of {scope}"
    return f"{scope} has at least {counted(count, 'word')} {'after' if from_end else 'before'} it"
