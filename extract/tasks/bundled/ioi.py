"""Indirect objects: "When John and Mary went to the store, John gave a drink to" goes on "Mary"."""

from collections.abc import Sequence

from ...data.corpus import Corpus
from ...data.splits import Splits, shuffled_key
from ..grammars.language import whole_language
from ..task import Task, bundled_grammar, with_outputs

_SENTENCES = 1500


def interpret(words: Sequence[str]) -> list[str] | None:
    """Return the receiver's name, or None unless the giver is one of two distinct names."""
    first = words[1]
    second = words[3]
    giver = words[-5]
    if first == second or giver not in (first, second):
        return None
    return [second if giver == first else first]


def _task() -> Task:
    grammar = bundled_grammar("ioi.lark")

    def data() -> Splits[Corpus]:
        answered = filter(interpret, whole_language(grammar, limit=10**6) or ())
        inputs = sorted(answered, key=lambda words: shuffled_key(words[::-1]))[:_SENTENCES]
        return with_outputs(inputs, interpret, "the indirect objects")

    content = ("NAME", "PLACE", "THING")
    return Task(
        "ioi", grammar, content_classes=content, swappable=content, interpreter=interpret, data=data
    )


TASKS = {"ioi": _task}
