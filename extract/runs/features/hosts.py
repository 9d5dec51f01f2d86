"""Where each word has a state: features of that state's host, and of a word and the host together.

A host's place is -1 for a token before the input, and the input's length for one after it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import methodcaller

from ...data.trees import Node
from ...tasks.grammars.grammar import Grammar
from ...tasks.grammars.shape import Shape, Value
from .feature import Claim, Feature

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


def span_of(shape: Shape, node: Node | None) -> str | None:
    return f"{node.start + 1}..{node.end}" if node else None


def of_any_word(name: str) -> str:
    """F for host(F), and otherwise the name itself."""
    found = _NAME.fullmatch(name)
    return found[2] if found and found[1] == "host" else name


def _of_host(text: str) -> str:
    """The same words, said of the host. What stands in quotes is the user's, and is kept."""
    pattern = rf'"(?:[^"\\]|\\.)*"|\b(?:{"|".join(_REWORDED)})\b'
    said = re.sub(pattern, lambda found: _REWORDED.get(found[0], found[0]), text)
    return said if "host" in said or "the input" in said else f"{said}, seen from the host"


def _host(own: Feature) -> Feature:
    if own.relate is not None:
        raise ValueError(f"{own.name} looks at the host already")

    def fault(grammar: Grammar) -> str | None:
        found = own.fault(grammar)
        hint = r"(?<=Did you mean ')(.*)(?='\?)"
        return re.sub(hint, r"host(\1)", found) if found and own.is_fact else found

    return replace(
        _related(own, own.name, host_value),
        name=f"host({own.name})",
        cost=own.cost + _OF_HOST,
        about=_of_host(own.about),
        wording=lambda claim: _of_host(own.say(claim)),
        fault=fault,
    )


def _same(name: str, of: str) -> Feature:
    base, what = f"span({of})", f"in the host's {of}"
    if of in ("position", "word"):
        base, what = of, "the host itself" if of == "position" else "the same word as the host"

    def say(claim: Claim) -> str:
        return f"it is {'' if ('same' in claim.values) != claim.negated else 'not '}{what}"

    feature = Feature(name, "user", 0.1, f"whether it is {what}", is_content=of == "word")
    fault = feature.fault if base == of else _span(base, of).fault
    return replace(_related(feature, base, is_shared), wording=say, fault=fault)


def _span(name: str, label: str) -> Feature:
    about, fault = f"the positions that its {label} covers", methodcaller("fault_in_label", label)
    return Feature(name, "user", 1.0, about, span_of, (), "node", (("", label),), fault=fault)


def _related(
    feature: Feature, base: str, relate: Callable[[Sequence[Value], int, int], Value]
) -> Feature:
    return replace(feature, compute=None, is_fact=False, factor_only=True, base=base, relate=relate)


def named(name: str, feature_named: Callable[[str], Feature]) -> Feature | None:
    if name == "distance":
        feature = Feature(name, "number", 0.3, "its distance back from the host")
        return _related(feature, "position", distance_back)
    if name == "so_far(word)":
        about = "the number of times that it has occurred up to the host"
        return _related(Feature(name, "number", 0.4, about, is_content=True), "word", count_so_far)
    if not (found := _NAME.fullmatch(name)):
        return None
    kind, of = found.groups()
    return (
        _host(feature_named(of))
        if kind == "host"
        else {"same": _same, "span": _span}[kind](name, of)
    )


def offered(grammar: Grammar, of_words: Sequence[str]) -> list[str]:
    """`of_words` names the features that are worth trying of a word alone."""
    labels = [] if grammar.is_flat else grammar.phrase_labels
    own = [*of_words, "occurrence(class)"]
    together = [f"same({of})" for of in ("position", "word", *labels)]
    return [own[-1], *together, "distance", "so_far(word)", *(f"host({name})" for name in own)]
