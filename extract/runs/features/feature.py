"""The record of one feature."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ...support.wording import ordinal
from ...tasks.grammars.grammar import Grammar
from ...tasks.grammars.shape import Steps, Value

Operator = Literal["=", "!=", "<=", ">="]
ValueKind = Literal["number", "word", "class", "label", "slot", "user"]
Relation = Callable[[Sequence[Value], int, int], Value]

_VERBS = {"=": "is", "!=": "is not", "<=": "is at most", ">=": "is at least"}
_OVER_INPUT = 1.2  # Where there are phrases, counting over the whole input often fits by accident.


class FeatureClaim(NamedTuple):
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
        """Word the claim as a rank, such as "it is the second word of its clause"."""
        place = " or ".join(ordinal(int(v or 0), from_end=from_end) for v in self.values)
        if self.operator in ("=", "!="):
            return f"{subject} {self.verb} the {place} {noun}"
        earlier = (self.operator == "<=") != from_end
        return f"{subject} is the {place} {noun} or {'an earlier' if earlier else 'a later'} one"


@dataclass(frozen=True)
class Feature:
    """A property of each word, such as `clause.length`. It is None for a word in no clause.

    `cost` says how hard a test of it is to read, from 0 to about 3. Among tests that agree on the
    data, the cheapest is printed. `about` names it in English, such as "its position in its
    clause". `wording` puts a test in English, where the default "`about` is 2" would read badly.

    What `compute` is given after its `arguments` depends on `reads`:

        "shape"   the shape         gives a value for each word, once for all inputs of that shape
        "words"   the shape, words  the same, for each input
        "output"  the shape, trace  the same, for each input
        "node"    the shape, node   gives one value, for the words whose `steps` lead to the node.
                                    Where they lead nowhere, the node is None

    Exported programs copy `compute`, so it is a module's function that uses only the standard
    library, and the arguments are literals. It is None for a feature that comes with the inputs.

    Where each word has a state, a feature may relate a word to that state's *host*. It is then
    `relate(values, word, host)`, given the input's values of the feature `base`, and two places.
    """

    name: str
    kind: ValueKind
    cost: float
    about: str
    compute: Callable[..., Any] | None = None
    arguments: tuple[Value, ...] = ()
    reads: Literal["shape", "words", "output", "node"] = "shape"
    steps: Steps = ()
    wording: Callable[[FeatureClaim], str] | None = None
    fault: Callable[[Grammar], str | None] = lambda grammar: None  # Why a grammar lacks it.
    counts_over_input: bool = False
    counted_word: str | None = None  # If it counts one word, a test of it names that word.
    is_fact: bool = False  # Whether its name is a path and a fact, as `clause.length` is.
    is_content: bool = False  # Whether any swap of a word may change it.
    factor_only: bool = False  # Searches try it as a factor of a formula, but not in tests.
    base: str = ""  # The name of the feature whose values `relate` is given.
    relate: Relation | None = None

    @property
    def reads_output(self) -> bool:
        return self.reads == "output"

    def say(self, claim: FeatureClaim) -> str:
        """Put a test in English, calling the word "it"."""
        return self.wording(claim) if self.wording else f"{self.about} {claim.verb} {claim.shown}"

    def cost_in(self, grammar: Grammar) -> float:
        is_doubtful = self.counts_over_input and grammar.phrase_labels
        return self.cost + _OVER_INPUT if is_doubtful else self.cost
