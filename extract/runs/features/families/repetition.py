"""`count(word)` and `occurrence(word)`: how often the word occurs, and which of those this is."""

from __future__ import annotations

from collections.abc import Sequence

from ....tasks.grammars.shape import Shape
from ..feature import Claim, Feature
from ..table import WordTable

ORDER = 30


def word_counts(shape: Shape, words: Sequence[str]) -> list[int]:
    return [words.count(word) for word in words]


def occurrences(shape: Shape, words: Sequence[str]) -> list[int]:
    return [words[: at + 1].count(word) for at, word in enumerate(words)]


def class_occurrences(shape: Shape) -> list[int]:
    return [shape.classes[: at + 1].count(name) for at, name in enumerate(shape.classes)]


def _say_among_class(claim: Claim) -> str:
    if claim.is_about_absence:
        return "it is a word of the input" if claim.negated else "it is no word of the input"
    return claim.as_place("it", "word of its class")


def _say_count(claim: Claim) -> str:
    return f"the number of times that the word occurs {claim.verb} {claim.shown}"


def _say_occurrence(claim: Claim) -> str:
    if claim.is_about_absence:
        return "always" if claim.negated else "never"
    return claim.as_place("it", "occurrence of the word")


_OF_WORDS = {
    name: Feature(name, "number", 0.9, about, compute, reads="words", wording=say, is_content=True)
    for name, about, compute, say in (
        ("count(word)", "how often it occurs in the input", word_counts, _say_count),
        ("occurrence(word)", "which occurrence of the word it is", occurrences, _say_occurrence),
    )
}


def named(name: str) -> Feature | None:
    if name == "occurrence(class)":  # Searches try it only where each word has a state.
        about = "its rank among the words of its class"
        return Feature(name, "number", 0.3, about, class_occurrences, wording=_say_among_class)
    return _OF_WORDS.get(name)


def offered(table: WordTable) -> list[str]:
    return list(_OF_WORDS)
