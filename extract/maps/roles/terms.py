"""The terms of a site's formula: which of a prompt's words it holds, and bound to what.

A formula is a sum of terms. A term has a vector for each pair of a word and a role.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ...support.wording import listed
from ..prompts.prompt import Prompt, braced
from .slot_roles import bound

Binding = tuple[str | None, str]  # A word and its role. A term that holds no word has None.

# These complete "each word is bound to …". The {} is the slot that a factor names.
_ABOUT = {
    "count": "how often it has appeared",
    "slot": "its slot",
    "same": "whether it is the word that {} repeats",
    "paired": "whether it goes with the word that {} repeats",
    "source": "which slot {} repeats",
    "word": "the word in {}",
    "template": "which template is used",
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
    """One thing that a role depends on: `count` is Factor("count"), `same(c)` has `of` = "c"."""

    feature: str
    of: str = ""

    def __str__(self) -> str:
        return f"{self.feature}({self.of})" if self.of else self.feature


@dataclass(frozen=True)
class Term:
    """A term holds the words of some `slots`, each bound to its values of the `factors`.

    The words of one of the `groups` share their vectors. A term with no slots holds only a role.
    """

    slots: tuple[str, ...]
    factors: tuple[Factor, ...] = ()
    groups: tuple[tuple[str, ...], ...] = ()

    @property
    def binds(self) -> bool:
        return bool(self.slots and self.factors)

    @property
    def slots_read(self) -> set[str]:
        """The slots whose words pick its vectors, as fillers or as roles."""
        return {*self.slots, *(factor.of for factor in self.factors if factor.feature == "word")}

    def __str__(self) -> str:
        parts = [str(factor) for factor in self.factors]
        if self.slots:
            parts.insert(0, f"{'group' if self.groups else 'word'}({', '.join(self.slots)})")
        return " * ".join(parts)

    @cached_property
    def _first_of_group(self) -> dict[str | None, str]:
        return {word: group[0] for group in self.groups for word in group}

    def bindings(self, prompt: Prompt, position: str) -> list[Binding]:
        """List the (word, role) pairs in a prompt. A group's first word stands for the group."""
        pairs = bound(self.slots, self.factors, prompt.slots_up_to(position), prompt.layout)
        return [(self._first_of_group.get(word, word), role) for word, role in pairs]

    def english(self, position: str = "") -> str:
        """Complete "the site holds …", for a site at this position."""
        if not self.slots:
            return self._roles_english(it=position)
        if len(self.slots) > 1:
            words = f"the words in {listed(map(braced, self.slots))}"
            held = f"the groups of {words}" if self.groups else words
            return f"{held}, each bound to {self._roles_english()}" if self.factors else held
        [slot] = self.slots
        word = "its own word" if slot == position else f"the word in {braced(slot)}"
        held = f"the group of {word}" if self.groups else word
        return f"{held}, bound to {self._roles_english(it=slot)}" if self.factors else held

    def _roles_english(self, it: str | None = None) -> str:
        """Say what the roles depend on. The slot `it` has just been named."""
        return " and to ".join(
            _ABOUT[feature].format("it" if of == it else braced(of)) for feature, of in self.factors
        )

    def word_with(self, role: str) -> str | None:
        """Name the word that a role singles out, as in "the word in {a} that has appeared once"."""
        if len(self.factors) != 1:
            return None
        [(feature, of)] = self.factors
        if (feature, role) not in _SINGLED:
            return None
        which = _SINGLED[feature, role].format(braced(of))
        return f"the word in {listed(map(braced, self.slots), 'or')} that {which}"


def in_words(terms: Sequence[Term], position: str = "") -> str:
    return "; and ".join(term.english(position) for term in terms)
