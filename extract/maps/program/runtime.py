"""What runs a program. Each `program.py` has a copy, so it needs only the standard library."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from inspect import signature
from typing import Any

from ..variables import number_of

Words = dict[str, Any]  # Each slot's word, and the number of the template.
Patches = Mapping[tuple[int, str], Words]  # The other prompt at each (layer, position).
Shares = dict[int, dict[str, float]]  # How much of a variable each position holds, by layer.
_COMBINATIONS = 32  # Without a limit, the time would double with each patched word of a list.


def index_of(word: str, words: Sequence[str]) -> int | None:
    return words.index(word) if word and word in words else None


def word_at(words: Sequence[str], index: int | None, offset: int = 0) -> str | None:
    return words[index + offset] if index is not None and 0 <= index + offset < len(words) else None


def as_number(word: object) -> float:
    found = number_of(str(word))
    return math.nan if found is None else found


def compared(one: str, other: str) -> str:
    if as_number(one) == as_number(other):
        return "equal"
    return "less" if as_number(one) < as_number(other) else "greater"


def log_distance(one: object, other: object) -> float:
    distance = abs(as_number(one) - as_number(other))
    return 0 if math.isnan(distance) else math.log1p(distance)


def row_name(*values: object) -> str:
    return " | ".join(map(str, values))


def combined(mixtures: Sequence[Mapping[Any, float]]) -> list[tuple[tuple[Any, ...], float]]:
    """Weigh the combinations of some variables' values. If there are many, keep the likeliest."""
    found: list[tuple[tuple[Any, ...], float]] = [((), 1)]
    for mixture in mixtures:
        found = [
            ((*chosen, value), weight * share)
            for chosen, weight in found
            for value, share in mixture.items()
        ]
        if len(found) > _COMBINATIONS:
            found = sorted(found, key=lambda each: -each[1])[:_COMBINATIONS]
            total = sum(weight for _, weight in found)
            found = [(chosen, weight / total) for chosen, weight in found]
    return found


class CausalModel:
    """Variables and rules, as `functions` whose parameters name their parents.

    A rule's first parameter is `answer`, and its value is what it adds to each answer's score.
    `sites` says where each is held. What is not held at a layer is computed from the parents.
    """

    def __init__(
        self,
        functions: Sequence[Callable[..., Any]],
        sites: dict[str, Shares],
        answers: Mapping[str, float],
    ) -> None:
        self.sites = sites
        self.answers = answers
        self._functions = {function.__name__: function for function in functions}
        parameters = {name: list(signature(f).parameters) for name, f in self._functions.items()}
        self.rules = [name for name in parameters if "answer" in parameters[name]]
        self.parents = {n: [p for p in parameters[n] if p != "answer"] for n in parameters}
        self.computed = lru_cache(2**16)(self._computed)

    def _computed(self, name: str, *parents: object) -> Any:
        function = self._functions[name]
        if name in self.rules:
            return tuple([function(answer.strip(), *parents) for answer in self.answers])
        return function(*parents)

    def unpatched(self, name: str, words: Words) -> Any:
        if name not in self.parents:
            return words.get(name, "")
        return self.computed(name, *[self.unpatched(p, words) for p in self.parents[name]])

    def values(
        self, name: str, words: Words, patches: Patches, only: Collection[str] | None = None
    ) -> dict[Any, float]:
        """Weigh the values that a variable has after some patches, which may set `only` a few."""
        if not patches:
            return {self.unpatched(name, words): 1}
        layer, _ = max(patches)
        values: dict[Any, float] = {}
        kept = 0.0
        rest = 1.0
        for position, share in self.sites.get(name, {}).get(layer, {}).items():
            rest -= share
            if share and (layer, position) in patches and (only is None or name in only):
                value = self.unpatched(name, patches[layer, position])
                values[value] = values.get(value, 0) + share
            else:
                kept += share
        if name not in self.parents:
            kept += rest
        elif rest > 1e-9:
            parents = [self.values(p, words, patches, only) for p in self.parents[name]]
            for chosen, weight in combined(parents):
                value = self.computed(name, *chosen)
                values[value] = values.get(value, 0) + rest * weight
        if kept > 1e-9:
            earlier = {site: other for site, other in patches.items() if site[0] < layer}
            for value, weight in self.values(name, words, earlier, only).items():
                values[value] = values.get(value, 0) + kept * weight
        return values

    def chances(
        self, words: Words, patches: Patches, only: Collection[str] | None = None
    ) -> dict[str, float]:
        scores = list(self.answers.values())
        for rule in self.rules:
            for added, weight in self.values(rule, words, patches, only).items():
                scores = [score + weight * more for score, more in zip(scores, added, strict=True)]
        highest = max(scores)
        powers = [math.exp(score - highest) for score in scores]
        total = sum(powers)
        return {answer: power / total for answer, power in zip(self.answers, powers, strict=True)}


class Reader:
    """Splits a prompt into its slots' words.

    Each of the `frames` is a template's number and its parts: (fixed text, "") or ("", slot). The
    slots that are `tabled` are looked up in a table, so only their listed words have a prediction.
    """

    def __init__(
        self,
        frames: Sequence[tuple[int, Sequence[tuple[str, str]]]],
        lists: Mapping[str, Collection[str]],
        layers: Collection[int],
        positions: Mapping[str, str],
        tabled: Collection[str],
    ) -> None:
        self._tabled = tabled
        self._frames = frames
        self._lists = {slot: set(words) for slot, words in lists.items()}
        self._layers = layers
        self._positions = positions  # Each name's row of the map.
        self.words = lru_cache(2**12)(self._words)

    def _words(self, text: str) -> Words:
        """Match a frame with as few unlisted words as can be."""
        for unlisted in range(len(self._lists) + 1):
            for template, parts in self._frames:
                words = self._matched(text, parts, unlisted)
                if words is not None:
                    self._require_listed(words)
                    return {"template": template + 1, **words}
        raise ValueError(f"{text!r} fits none of the map's prompts")

    def _require_listed(self, words: Words) -> None:
        for slot in words.keys() & self._tabled:
            if not any(words[slot] == listed.strip() for listed in self._lists[slot]):
                raise ValueError(f"the program's tables have no entry for {words[slot]!r}")

    def _matched(self, text: str, parts: Sequence[tuple[str, str]], unlisted: int) -> Words | None:
        if not parts:
            return None if text else {}
        (fixed, slot), *rest = parts
        if not slot:
            fits = text.startswith(fixed)
            return self._matched(text[len(fixed) :], rest, unlisted) if fits else None
        for end in range(len(text), -1, -1):
            left = unlisted if text[:end] in self._lists[slot] else unlisted - 1
            words = self._matched(text[end:], rest, left) if left >= 0 else None
            if words is not None:
                return {slot: text[:end].strip(), **words}
        return None

    def patches(self, texts: Mapping[tuple[int, str], str]) -> Patches:
        for layer, position in texts:
            if layer not in self._layers or position not in self._positions:
                raise ValueError(
                    f"the map has no site {(layer, position)!r}. Its layers are "
                    f"{list(self._layers)}, and its positions {list(self._positions)}."
                )
        return {(n, self._positions[name]): self.words(texts[n, name]) for n, name in texts}
