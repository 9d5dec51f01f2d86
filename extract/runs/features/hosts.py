"""Features that relate a word to the host of a state: the word at which that state stands.

`word` and `host` are places in the input, and `values` has a feature's value at each place. The
host's place is -1 for a token before the input, and the input's length for one after it.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...data.trees import Node
from ...tasks.grammars.grammar import Grammar
from ...tasks.grammars.shape import Shape, Value
from .feature import Feature, FeatureClaim, Relation

_NAME = re.compile(r"(host|same|span)\((.+)\)")
_OF_HOST = 0.2  # How much more `host(F)` costs than the feature F.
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
    value = values[word]
    return "same" if value is not None and value == host_value(values, word, host) else "other"


def distance_back(values: Sequence[Value], word: int, host: int) -> Value:
    return host - word


def count_so_far(values: Sequence[Value], word: int, host: int) -> Value:
    return values[: host + 1].count(values[word])


def span_of(shape: Shape, node: Node | None) -> str | None:
    return f"{node.start + 1}..{node.end}" if node else None


def without_host(name: str) -> str:
    """Return F for the name host(F), and any other name as it is."""
    match = _NAME.fullmatch(name)
    return match[2] if match and match[1] == "host" else name


def _said_of_host(text: str) -> str:
    """Reword a phrase about a word to be about the host. Quoted text is the user's, and is kept."""
    pattern = rf'"(?:[^"\\]|\\.)*"|\b(?:{"|".join(_REWORDED)})\b'
    said = re.sub(pattern, lambda match: _REWORDED.get(match[0], match[0]), text)
    return said if "host" in said or "the input" in said else f"{said}, seen from the host"


def _host(base: Feature) -> Feature:
    """Make `host(F)`, the host's value of the feature F."""
    if base.relate is not None:
        raise ValueError(f"{base.name} looks at the host already")

    def fault(grammar: Grammar) -> str | None:
        message = base.fault(grammar)
        hint = r"(?<=Did you mean ')(.*)(?='\?)"
        return re.sub(hint, r"host(\1)", message) if message and base.is_fact else message

    return replace(
        _related(base, base.name, host_value),
        name=f"host({base.name})",
        cost=base.cost + _OF_HOST,
        about=_said_of_host(base.about),
        wording=lambda claim: _said_of_host(base.say(claim)),
        fault=fault,
    )


def _same(name: str, of: str) -> Feature:
    """Make `same(X)`: whether a word shares its position, word or constituent X with the host."""
    base = of if of in ("position", "word") else f"span({of})"
    phrases = {"position": "the host itself", "word": "the same word as the host"}
    what = phrases.get(of, f"in the host's {of}")

    def say(claim: FeatureClaim) -> str:
        return f"it is {what}" if ("same" in claim.values) != claim.negated else f"it is not {what}"

    feature = Feature(name, "user", 0.1, f"whether it is {what}", is_content=of == "word")
    fault = feature.fault if base == of else _span(base, of).fault
    return replace(_related(feature, base, is_shared), wording=say, fault=fault)


def _span(name: str, label: str) -> Feature:
    about = f"the positions that its {label} covers"
    feature = Feature(name, "user", 1.0, about, span_of, reads="node", steps=(("", label),))
    return replace(feature, fault=lambda grammar: grammar.fault_in_label(label))


def _related(feature: Feature, base: str, relate: Relation) -> Feature:
    """Return the feature, with values that `relate` works out from those of the feature `base`."""
    return replace(feature, compute=None, is_fact=False, factor_only=True, base=base, relate=relate)


def named(name: str, feature_named: Callable[[str], Feature]) -> Feature | None:
    """Return the feature of this name, or None if the name is not one of this module's."""
    if name == "distance":
        feature = Feature(name, "number", 0.3, "its distance back from the host")
        return _related(feature, "position", distance_back)
    if name == "so_far(word)":
        about = "the number of times that it has occurred up to the host"
        return _related(Feature(name, "number", 0.4, about, is_content=True), "word", count_so_far)
    if not (match := _NAME.fullmatch(name)):
        return None
    kind, of = match.groups()
    if kind == "host":
        return _host(feature_named(of))
    return _same(name, of) if kind == "same" else _span(name, of)


def offered(grammar: Grammar, of_words: Sequence[str]) -> list[str]:
    """Name the extra features to try where states have hosts. `of_words` are the usual ones."""
    labels = [] if grammar.is_flat else grammar.phrase_labels
    shared = [f"same({of})" for of in ("position", "word", *labels)]
    of_host = [f"host({name})" for name in (*of_words, "occurrence(class)")]
    return ["occurrence(class)", *shared, "distance", "so_far(word)", *of_host]
