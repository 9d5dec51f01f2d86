"""What is known about a task: its grammar, and what its author declares."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.resources import files
from typing import Any, NamedTuple

from pydantic import BaseModel

from ..data.corpus import Corpus, Words, as_words
from ..data.hosts import Hosting
from ..data.splits import Splits, complete_splits
from ..data.trees import TreeFunction
from ..support.errors import RoleRulesError, suggest
from ..support.usercode import describe_failure
from .grammars.grammar import Grammar
from .tracing import Tracer, Tracing

# A user's features: from one input's words to named lists, each with one value per word.
FeatureFunction = Callable[[list[str]], Mapping[str, Sequence[object]]]
RoleFunction = Callable[[list[str]], Sequence[object]]
Interpreter = Callable[[list[str]], Sequence[object] | str | None]


def bundled_grammar(file: str, *, flat: bool = False) -> Grammar:
    text = files("rolerules.grammar").joinpath(file).read_text(encoding="utf-8")
    return Grammar(text, file, flat=flat)


def with_outputs(inputs: Sequence[Words], interpret: Interpreter, source: str) -> Splits[Corpus]:
    """Give a bundled task's inputs their outputs, and carve the three splits from them."""
    outputs = [tuple(map(str, interpret(list(words)) or ())) for words in inputs]
    splits, _ = complete_splits(Corpus(inputs, outputs, source=source), None, None)
    return splits


class Published(BaseModel):
    """These are a task's figures from a paper, to show beside a run's own."""

    source: str
    conditions: str
    rules: str
    lines: int | None = None  # The size in `rules`, as a number.
    exact_match: float
    table1: dict[str, float]  # Substitution accuracy by scheme.


class Background(NamedTuple):
    """These facts about a bundled task serve training and reports. No search depends on them."""

    network_recipe: str = "averaged"
    tree: TreeFunction | None = None  # For networks that follow an input's tree.
    published: Published | None = None
    output_verb: str = "shows up in the output"  # As in "the clause that … first".


@dataclass(frozen=True, eq=False)
class Task:
    """A task is a grammar with its author's declarations. A run sets the fields from `schemes` on.

    For a word in one of `content_classes`, ROLE's assigner sees the class but not the word. If
    that is None, a run chooses from the encodings. `swappable` names the classes that
    surgery swaps within; None means all. `interpreter` gives any input its correct output,
    or None if it has none. Exported programs carry a copy of a bundled task's `features`.

    `hosting` is set if the network has a state for each word or token. `looks_ahead(feature)` then
    tells whether a feature depends on later words, which a causal network has not yet read.
    """

    name: str
    grammar: Grammar
    content_classes: tuple[str, ...] | None = None
    swappable: tuple[str, ...] | None = None
    interpreter: Interpreter | None = None
    features: FeatureFunction | None = None
    data: Callable[[], Splits[Corpus]] | None = None
    background: Background = field(default_factory=Background)
    schemes: Mapping[str, RoleFunction] = field(default_factory=dict)
    tracing: Tracing = field(default_factory=Tracing)
    hosting: Hosting | None = None
    looks_ahead: Callable[[str], bool] = lambda name: False

    def __post_init__(self) -> None:
        for name in (*(self.content_classes or ()), *(self.swappable or ())):
            if not self.grammar.is_class(name):
                known = self.grammar.class_names()
                raise RoleRulesError(
                    f"the grammar has no word class {name!r}."
                    + (suggest(name, known) or f" Its classes are {', '.join(known)}.")
                )

    def traced(self, **changes: Any) -> Task:
        """Return the same task, with these fields of `tracing` changed."""
        return replace(self, tracing=self.tracing._replace(**changes))

    @cached_property
    def tracer(self) -> Tracer | None:
        """Make a tracer that asks the interpreter, or else the network, if there is either."""
        if self.interpreter:
            return Tracer(lambda inputs: list(map(self.interpret, inputs)), self.stand_ins_by_class)
        network_outputs = self.tracing.own_outputs
        return Tracer(network_outputs, self.stand_ins_by_class) if network_outputs else None

    @property
    def stand_ins_by_class(self) -> dict[str, list[str]]:
        """Return two words of each class for tracing to swap in, so that one always differs."""
        classes = self.word_classes(self.tracing.stand_ins or self.grammar.vocabulary)
        return {name: words[:2] for name, words in classes.items()}

    def interpret(self, words: Words) -> Words | None:
        if self.interpreter is None:
            return None
        try:
            output = self.interpreter(list(words))
            if output is None:
                return None
            return as_words(output) if isinstance(output, str) else tuple(map(str, output))
        except Exception as error:
            raise RoleRulesError(
                f"the interpreter failed on {' '.join(words)!r}: {describe_failure(error)}"
            ) from error

    def may_swap(self, word_class: str | None) -> bool:
        return self.swappable is None or word_class in self.swappable

    def word_classes(self, vocabulary: Iterable[str]) -> dict[str, list[str]]:
        """Group the given words by class."""
        classes: dict[str, list[str]] = {}
        for word in sorted(vocabulary):
            classes.setdefault(self.grammar.class_of(word), []).append(word)
        return classes

    def content_among(self, vocabulary: Iterable[str]) -> Collection[str]:
        """Return the declared content classes, or else every class of three words or more."""
        if self.content_classes is not None:
            return self.content_classes
        return [name for name, words in self.word_classes(vocabulary).items() if len(words) > 2]
