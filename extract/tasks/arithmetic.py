"""Nested arithmetic: a recursive task in which a digit's sign depends on all that encloses it."""

from __future__ import annotations

from collections.abc import Sequence

from ..data.corpus import Corpus
from ..data.splits import Splits, complete, shuffled_key
from .grammars.language import sample_language
from .task import Task, bundled_grammar

_EXPRESSIONS = 10_000
_MAX_WORDS = 11  # Four digits.


def interpret(words: Sequence[str]) -> list[str]:
    """The terms that are left when the brackets are multiplied out: 2 - ( 1 - 3 ) is +2 -1 +3."""
    terms, sign = [], 1
    enclosing = [1]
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
        expressions = sorted(sample, key=shuffled_key)
        terms = [tuple(interpret(expression)) for expression in expressions]
        return complete(Corpus(expressions, terms, source="arithmetic"), None, None)[0]

    return Task(
        "arithmetic",
        grammar,
        hidden=("DIGIT",),
        swappable=("DIGIT",),
        interpreter=interpret,
        data=data,
    )


TASKS = {"arithmetic": _task}
