"""The terms of a site's formula: which of a prompt's words it holds, and bound to what.

A formula is a sum of terms. A term has a vector for each pair of a word and a role.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from ..support.wording import listed
from ..tasks.prompts.prompt import Part, Prompt

Words = Sequence[Part]  # The filled slots up to the site's position.
Binding = tuple[str | None, str]  # A word and its role. A term that holds no word has None.


def _source(words: Words, slot: str) -> Part | None:
    """The first other slot with the same word."""
    text = next((word.text for word in words if word.slot == slot), "")
    return next((w for w in words if text and w.text == text and w.slot != slot), None)


def _rank(words: Words, word: Part) -> int:
    return [other for other in words if other.kind == word.kind].index(word)


def _count(prompt: Prompt, words: Words, word: Part, of: str) -> str:
    count = sum(other.text == word.text for other in words)
    return {1: "once", 2: "twice"}.get(count, f"{count} times")


def _same(prompt: Prompt, words: Words, word: Part, of: str) -> str:
    source = _source(words, of)
    return "no repeat" if source is None else "same" if source.text == word.text else "other"


def _paired(prompt: Prompt, words: Words, word: Part, of: str) -> str:
    if (source := _source(words, of)) is None:
        return "no repeat"
    return "paired" if _rank(words, word) == _rank(words, source) else "other"


class _Feature(NamedTuple):
    """`about` completes "each word is bound to …". Its {} is the slot that the factor names."""

    about: str
    value: Callable[[Prompt, Words, Part, str], str]


FEATURES = {
    "count": _Feature("how often it has appeared", _count),
    "slot": _Feature("its slot", lambda prompt, words, word, of: word.slot),
    "same": _Feature("whether it is the word that {} repeats", _same),
    "paired": _Feature("whether it goes with the word that {} repeats", _paired),
    "source": _Feature(
        "which slot {} repeats",
        lambda prompt, words, word, of: found.slot if (found := _source(words, of)) else "none",
    ),
    "word": _Feature(
        "the word in {}",
        lambda prompt, words, word, of: next((w.text for w in words if w.slot == of), ""),
    ),
    "template": _Feature("the template", lambda prompt, words, word, of: str(prompt.layout + 1)),
}


class Factor(NamedTuple):
    feature: str
    of: str = ""

    def __str__(self) -> str:
        return f"{self.feature}({self.of})" if self.of else self.feature


@dataclass(frozen=True)
class Term:
    """The words of `slots`, each bound to its values of the `factors`.

    The words of one of the `groups` share their vectors. With no slots, a term holds one role.
    """

    slots: tuple[str, ...]
    factors: tuple[Factor, ...] = ()
    groups: tuple[tuple[str, ...], ...] = ()

    def __str__(self) -> str:
        fillers = f"{'group' if self.groups else 'word'}({', '.join(self.slots)})"
        return " * ".join([*[fillers] * bool(self.slots), *map(str, self.factors)])

    @cached_property
    def _filler(self) -> dict[str, str]:
        return {word: group[0] for group in self.groups for word in group}

    def bindings(self, prompt: Prompt, position: str) -> list[Binding]:
        """A group goes by its first word."""
        words = prompt.slots_up_to(position)

        def role(word: Part) -> str:
            values = (FEATURES[f.feature].value(prompt, words, word, f.of) for f in self.factors)
            return "·".join(values)

        if not self.slots:
            return [(None, role(Part("")))]
        return [(self._filler.get(w.text, w.text), role(w)) for w in words if w.slot in self.slots]

    def english(self, position: str = "") -> str:
        """It completes "the site holds …"."""
        own = self.slots[0] if len(self.slots) == 1 else None
        it = own if self.slots else position
        roles = " and to ".join(
            FEATURES[feature].about.format("it" if of == it else braced(of))
            for feature, of in self.factors
        )
        if not self.slots:
            return roles
        if own:
            word = "its own word" if own == position else f"the word in {braced(own)}"
            return "the group of " * bool(self.groups) + word + f", bound to {roles}" * bool(roles)
        words = "groups of the " * bool(self.groups) + f"words in {listed(map(braced, self.slots))}"
        return f"the {words}, each bound to {roles}" if roles else f"the {words}, in no order"


def in_words(terms: Sequence[Term], position: str = "") -> str:
    return "; and ".join(term.english(position) for term in terms)


def braced(slot: str) -> str:
    return f"{{{slot}}}"


def offered(prompts: Sequence[Prompt], position: str) -> Iterator[Term]:
    """Every term that a search may try, the plainest first."""
    filled = [prompt.slots_up_to(position) for prompt in prompts]
    kinds, texts = dict[str, str](), dict[str, set[str]]()
    for word in (word for words in filled for word in words):
        kinds[word.slot] = word.kind
        texts.setdefault(word.slot, set()).add(word.text)
    slots = [slot for slot in kinds if len(texts[slot]) > 1]
    lists = [
        tuple(s for s in slots if kinds[s] == kind) for kind in dict.fromkeys(map(kinds.get, slots))
    ]
    latest = slots[::-1]

    def repeats(slot: str) -> bool:
        """An earlier slot."""
        found = ((words, _source(words, slot)) for words in filled)
        return any(s and slot in [w.slot for w in words[words.index(s) :]] for words, s in found)

    copies = [*filter(repeats, latest)]
    yield from (Term((slot,)) for slot in latest)
    yield from (Term((), (Factor("source", slot),)) for slot in copies)
    yield from (Term(each) for each in lists if each[1:])
    for each in (each for each in lists if each[1:]):
        factors = [Factor("count"), Factor("slot")]
        factors += [Factor("same" if slot in each else "paired", slot) for slot in copies]
        yield from (Term(each, (factor,)) for factor in factors)
        yield from (Term(each, pair) for pair in combinations(factors, 2) if factors[1] in pair)
    for slot in latest:
        factors = [Factor("source", other) for other in copies] + [Factor("template")]
        # A table of two words' pairs can be learned only if each pair is met a few times.
        few = (
            o for o in slots if o != slot and 4 * len(texts[o]) * len(texts[slot]) < len(prompts)
        )
        factors += [Factor("word", other) for other in few]
        yield from (Term((slot,), (factor,)) for factor in factors)
