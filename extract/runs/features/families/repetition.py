"""`count(word)` and `occurrence(word)`: how often the word occurs, and which of those this is."""

from collections.abc import Sequence
from functools import partial

from ....tasks.grammars.shape import Shape
from ..feature import Feature, FeatureClaim
from ..table import WordTable

ORDER = 30


def word_counts(shape: Shape, words: Sequence[str]) -> list[int]:
    return [words.count(word) for word in words]


def occurrences(shape: Shape, words: Sequence[str]) -> list[int]:
    return [words[: at + 1].count(word) for at, word in enumerate(words)]


def class_occurrences(shape: Shape) -> list[int]:
    """Give each word its rank, from 1, among the words of its class."""
    return [shape.classes[: at + 1].count(name) for at, name in enumerate(shape.classes)]


def _say_among_class(claim: FeatureClaim) -> str:
    if claim.is_about_absence:
        return "it is a word of the input" if claim.negated else "it is no word of the input"
    return claim.as_place("it", "word of its class")


def _say_count(claim: FeatureClaim) -> str:
    return f"the number of times that the word occurs {claim.verb} {claim.shown}"


def _say_occurrence(claim: FeatureClaim) -> str:
    if claim.is_about_absence:
        return "always" if claim.negated else "never"
    return claim.as_place("it", "occurrence of the word")


def named(name: str) -> Feature | None:
    of_words = partial(Feature, name, "number", 0.9, reads="words", is_content=True)
    if name == "count(word)":
        return of_words("how often it occurs in the input", word_counts, wording=_say_count)
    if name == "occurrence(word)":
        return of_words("which occurrence of the word it is", occurrences, wording=_say_occurrence)
    if name == "occurrence(class)":  # Searches try it only where each word has a state.
        about = "its rank among the words of its class"
        return Feature(name, "number", 0.3, about, class_occurrences, wording=_say_among_class)
    return None


def offered(table: WordTable) -> list[str]:
    return ["count(word)", "occurrence(word)"]
