"""Nested arithmetic: a recursive task in which a digit's sign depends on all that encloses it."""

from collections.abc import Sequence

from ...data.corpus import Corpus
from ...data.splits import Splits, shuffled_key
from ..grammars.language import sample_language
from ..task import Task, bundled_grammar, with_outputs

_EXPRESSIONS = 10_000
_MAX_WORDS = 11  # Four digits.


def interpret(words: Sequence[str]) -> list[str]:
    """Multiply the brackets out, and return the terms: 2 - ( 1 - 3 ) gives +2 -1 +3."""
    terms = []
    sign = 1
    enclosing = [1]  # The sign before each bracket that is open.
    for word in words:
        if word == "(":
            enclosing.append(sign)
        elif word == ")":
            enclosing.pop()
        elif word in ("+", "-"):
            sign = enclosing[-1] * (1 if word == "+" else -1)
        else:
            terms.append(f"{sign * int(word):+}")
    return terms


def _task() -> Task:
    grammar = bundled_grammar("arithmetic.lark")

    def data() -> Splits[Corpus]:
        sample = sample_language(grammar, _EXPRESSIONS, max_words=_MAX_WORDS, seed=0)
        return with_outputs(sorted(sample, key=shuffled_key), interpret, "arithmetic")

    digits = ("DIGIT",)
    return Task(
        "arithmetic",
        grammar,
        content_classes=digits,
        swappable=digits,
        interpreter=interpret,
        data=data,
    )


TASKS = {"arithmetic": _task}
