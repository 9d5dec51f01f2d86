"""The record of one feature, and what a family of features must offer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from ..support.wording import ordinal
from ..tasks.grammars.grammar import Grammar
from ..tasks.grammars.shape import Steps, Value

if TYPE_CHECKING:
    from .parsed import Parsed

Operator = Literal["=", "!=", "<=", ">="]
ValueKind = Literal["number", "word", "class", "label", "slot", "user"]

_VERBS = {"=": "is", "!=": "is not", "<=": "is at most", ">=": "is at least"}
_OVER_INPUT = (
    1.2  # Where there are phrases, counting over the whole input tends to fit by accident.
)


class Claim(NamedTuple):
    """What a test says of a feature's value. `shown` is the values as a reader sees them."""

    operator: Operator
    values: tuple[Value, ...]
    shown: str

    @property
    def verb(self) -> str:
        return _VERBS[self.operator]

    @property
    def negated(self) -> bool:
        return self.operator == "!="

    @property
    def is_about_absence(self) -> bool:
        return self.values == (None,)

    def as_place(self, subject: str, noun: str, *, from_end: bool = False) -> str:
        """Such as: it is the second word of its clause."""
        place = " or ".join(ordinal(int(v or 0), from_end=from_end) for v in self.values)
        if self.operator in ("=", "!="):
            return f"{subject} {self.verb} the {place} {noun}"
        earlier = (self.operator == "<=") != from_end
        return f"{subject} is the {place} {noun} or {'an earlier' if earlier else 'a later'} one"


@dataclass(frozen=True)
class Feature:
    """Something that each word has a value of. None means that there is no such thing.

    `cost` is the work that a test of it asks of a reader, from 0 to about 3. Of tests that say the
    same on the data, the cheapest is printed. `say` puts a test in English, calling the word "it".

    `compute(shape)` gives a `ShapeValue` for each word, and is called once for all inputs of that
    shape. With `reads_words`, it is `compute(shape, words)`, for each input, and with
    `reads_output`, `compute(shape, trace)`. Exported programs carry a copy, so it is a `partial` of
    a module's function, with literals as its positional arguments, and uses only the standard
    library. It is None for a feature that comes with the inputs.

    Where each word has a state, a feature may relate a word to that state's *host*. It is then
    `relate(values, word, host)`, given the input's values of the feature `base`, and two places.
    """

    name: str
    kind: ValueKind
    cost: float
    say: Callable[[Claim], str]
    compute: partial[Any] | None
    reads_words: bool = False
    fault: Callable[[Grammar], str | None] = lambda grammar: None  # Why a grammar lacks it.
    counts_over_input: bool = False
    counted_word: str | None = None  # If it counts one word, a test of it names that word.
    path: tuple[Steps, str] | None = None  # If it is a fact about the word or a constituent.
    topic: str = ""  # What it is, as in "a word is bound to its position in its clause".
    reads_output: bool = False
    is_content: bool = False  # Whether any swap of a word may change it.
    factor_only: bool = False  # Searches try it as a factor of a formula, but not in tests.
    since: int = 1  # The first version of the rule language to have it.
    base: str = ""
    relate: Callable[[Sequence[Value], int, int], Value] | None = None

    @property
    def about(self) -> str:
        return self.topic or f"its {self.name}"

    def cost_in(self, grammar: Grammar) -> float:
        return self.cost + _OVER_INPUT * bool(self.counts_over_input and grammar.phrase_labels)


class Family(Protocol):
    """A module of this package with these two functions."""

    def named(self, name: str, /) -> Feature | None:
        """None if the name is not of this family."""

    def offered(self, parsed: Parsed, /) -> Sequence[str]:
        """The names that a search should try on these inputs."""
