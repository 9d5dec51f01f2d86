"""Where each word has a state: features of that state's host, and of a word and the host together.

A host's place is -1 for a token before the input, and the input's length for one after it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ..tasks.grammars.grammar import Grammar
from ..tasks.grammars.shape import Shape, Value
from .catalogue import feature_named, feature_names
from .feature import Claim, Feature
from .parsed import Parsed

_NAME = re.compile(r"(host|same|span)\((.+)\)")
_OF_HOST = 0.2  # What a reader pays for looking at the host, beyond the feature's own cost.
_REWORDED = {
    "the word itself": "the host's word",
    "the previous word": "the word before the host",
    "the next word": "the word after the host",
    "the word is": "the host is",
    "its": "the host's",
    "it": "the host",
}


def host_value(values: Sequence[Value], word: int, host: int) -> Value:
    return values[host] if 0 <= host < len(values) else None


def is_shared(values: Sequence[Value], word: int, host: int) -> Value:
    own = values[word]
    return "same" if own is not None and own == host_value(values, word, host) else "other"


def distance_back(values: Sequence[Value], word: int, host: int) -> Value:
    return host - word


def count_so_far(values: Sequence[Value], word: int, host: int) -> Value:
    return values[: host + 1].count(values[word])


def constituent_spans(label: str, shape: Shape) -> list[str | None]:
    return [f"{n.start + 1}..{n.end}" if n else None for n in shape.scope((("", label),))]


def of_any_word(name: str) -> str:
    """F for host(F), and otherwise the name itself."""
    feature = feature_named(name)
    return feature.base if feature.relate is host_value else name


def _of_host(text: str) -> str:
    """The same words, said of the host. What stands in quotes is the user's, and is kept."""
    pattern = rf'"(?:[^"\\]|\\.)*"|\b(?:{"|".join(_REWORDED)})\b'
    said = re.sub(pattern, lambda found: _REWORDED.get(found[0], found[0]), text)
    return said if "host" in said or "the input" in said else f"{said}, seen from the host"


def _host(name: str, inner: str) -> Feature:
    own = feature_named(inner)
    if own.relate is not None:
        raise ValueError(f"{inner} looks at the host already")

    def fault(grammar: Grammar) -> str | None:
        found = own.fault(grammar)
        hint = r"(?<=Did you mean ')(.*)(?='\?)"
        return re.sub(hint, r"host(\1)", found) if found and own.path else found

    return replace(
        own,
        fault=fault,
        name=name,
        cost=own.cost + _OF_HOST,
        say=lambda claim: _of_host(own.say(claim)),
        compute=None,
        path=None,
        topic=_of_host(own.about),
        factor_only=True,
        since=2,
        base=inner,
        relate=host_value,
    )


def _same(name: str, of: str) -> Feature:
    base, what = f"span({of})", f"in the host's {of}"
    if of in ("position", "word"):
        base, what = of, "the host itself" if of == "position" else "the same word as the host"

    def say(claim: Claim) -> str:
        return f"it is {'' if ('same' in claim.values) != claim.negated else 'not '}{what}"

    related = _related(name, base, is_shared, f"whether it is {what}", 0.1, say)
    return replace(related, kind="user", fault=feature_named(base).fault, is_content=of == "word")


def _span(name: str, label: str) -> Feature:
    def fault(grammar: Grammar) -> str | None:
        return grammar.fault_in_label(label)

    topic, compute = f"the positions that its {label} covers", partial(constituent_spans, label)
    return Feature(name, "user", 1.0, _saying(topic), compute, fault=fault, topic=topic, since=2)


def _saying(topic: str) -> Callable[[Claim], str]:
    return lambda claim: f"{topic} {claim.verb} {claim.shown}"


def _related(
    name: str,
    base: str,
    relate: Callable[[Sequence[Value], int, int], Value],
    topic: str,
    cost: float,
    say: Callable[[Claim], str] | None = None,
) -> Feature:
    feature = Feature(name, "number", cost, say or _saying(topic), None, topic=topic, since=2)
    return replace(feature, factor_only=True, base=base, relate=relate)


def named(name: str) -> Feature | None:
    if name == "distance":
        return _related(name, "position", distance_back, "its distance back from the host", 0.3)
    if name == "so_far(word)":
        topic = "the number of times that it has occurred up to the host"
        return replace(_related(name, "word", count_so_far, topic, 0.4), is_content=True)
    found = _NAME.fullmatch(name)
    return found and {"host": _host, "same": _same, "span": _span}[found[1]](name, found[2])


def offered(parsed: Parsed) -> list[str]:
    if parsed.plain is parsed:
        return []
    labels = [] if parsed.grammar.is_flat else parsed.grammar.phrase_labels
    own = [*feature_names(parsed.plain, as_factors=True), "occurrence(class)"]
    together = [f"same({of})" for of in ("position", "word", *labels)]
    return [own[-1], *together, "distance", "so_far(word)", *(f"host({name})" for name in own)]
