"""The terms of a site's formula: which of a prompt's words it holds, and bound to what.

A formula is a sum of terms. A term has a vector for each pair of a word and a role.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from ...support.wording import listed, visible
from ..prompts.prompt import Prompt
from .slot_roles import bound, source_of

Binding = tuple[str | None, str]  # A word and its role. A term that holds no word has None.
_MOST_ROLES = 8  # Where one slot's word is the role of another's.

# These complete "each word is bound to …". The {} is the slot that a factor names.
_ABOUT = {
    "count": "how often it has appeared",
    "slot": "its slot",
    "same": "whether it is the word that {} repeats",
    "paired": "whether it goes with the word that {} repeats",
    "source": "which slot {} repeats",
    "word": "the word in {}",
    "template": "the template",
}
# These complete "the word that …", for the roles that single out a word.
_SINGLED = {
    ("count", "once"): "has appeared once",
    ("count", "twice"): "has appeared twice",
    ("same", "same"): "{} repeats",
    ("same", "other"): "{} does not repeat",
    ("paired", "paired"): "goes with the word that {} repeats",
    ("paired", "other"): "does not go with the word that {} repeats",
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

    @property
    def binds(self) -> bool:
        return bool(self.slots and self.factors)

    def __str__(self) -> str:
        fillers = f"{'group' if self.groups else 'word'}({', '.join(self.slots)})"
        return " * ".join([*[fillers] * bool(self.slots), *map(str, self.factors)])

    @cached_property
    def _filler(self) -> dict[str | None, str]:
        return {word: group[0] for group in self.groups for word in group}

    def bindings(self, prompt: Prompt, position: str) -> list[Binding]:
        """A group goes by its first word."""
        found = bound(self.slots, self.factors, prompt.slots_up_to(position), prompt.layout)
        return [(self._filler.get(word, word), role) for word, role in found]

    def english(self, position: str = "") -> str:
        """It completes "the site holds …"."""
        own = self.slots[0] if len(self.slots) == 1 else None
        it = own if self.slots else position
        roles = " and to ".join(
            _ABOUT[feature].format("it" if of == it else braced(of)) for feature, of in self.factors
        )
        if not self.slots:
            return roles
        if own:
            word = "its own word" if own == position else f"the word in {braced(own)}"
            return "the group of " * bool(self.groups) + word + f", bound to {roles}" * bool(roles)
        words = "groups of the " * bool(self.groups) + f"words in {listed(map(braced, self.slots))}"
        return f"the {words}, each bound to {roles}" if roles else f"the {words}"

    def word_with(self, role: str) -> str | None:
        """Such as: the word in {a} or {b} that has appeared once."""
        if len(self.factors) != 1 or (key := (self.factors[0].feature, role)) not in _SINGLED:
            return None
        which = _SINGLED[key].format(braced(self.factors[0].of))
        return f"the word in {listed(map(braced, self.slots), 'or')} that {which}"


def in_words(terms: Sequence[Term], position: str = "") -> str:
    return "; and ".join(term.english(position) for term in terms)


def braced(slot: str) -> str:
    return f"{{{visible(slot)}}}"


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
        found = ((words, source_of(words, slot)) for words in filled)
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
        # Each pair must be met a few times. With many roles, a table would stand in for any rule.
        most = min(_MOST_ROLES, len(prompts) / len(texts[slot]) / 4)
        factors += [Factor("word", o) for o in slots if o != slot and len(texts[o]) <= most]
        yield from (Term((slot,), (factor,)) for factor in factors)
