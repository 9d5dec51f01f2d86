"""The roles that words have while an input is being read.

A word's final role may depend on a later word. So far as the words read leave one of its factors
undecided, it has the label "open" there.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from ...data.corpus import Words
from ...runs.features.parsed import Parsed
from ...runs.schemes.formula import Formula
from ...runs.schemes.labels import summand_labels

OPEN = "open"

Labels = tuple[str, ...]  # A word's, one for each factor.


class Labelled(NamedTuple):
    """`steps[t][i]` has the labels of word i once word t has been read."""

    words: Words
    classes: Words
    steps: list[list[Labels]]


class SoFar:
    """A label is open if inputs that begin alike differ in it.

    That is learned from `train`, and holds for all beginnings with the same word classes.
    """

    def __init__(self, formula: Formula, train: Parsed) -> None:
        self.formula = formula
        self._open = defaultdict[Words, set[tuple[int, int]]](set)
        first: dict[Words, list[Labels]] = {}
        for words, classes, labels in self._final(train):
            for end in range(1, len(words) + 1):
                undecided, met = self._open[classes[:end]], first.setdefault(words[:end], labels)
                for i in (i for i in range(end) if met[i] != labels[i]):
                    undecided.update((i, k) for k, own in enumerate(labels[i]) if own != met[i][k])

    def _final(self, parsed: Parsed) -> list[tuple[Words, Words, list[Labels]]]:
        columns = [factor.column(parsed) for factor in self.formula.factors]
        labels = [
            tuple(str(c.values[c.codes[n]]) for c in columns) for n in range(parsed.word_count)
        ]
        return [
            (words, tuple(map(parsed.grammar.class_of, words)), labels[start : start + len(words)])
            for words, start in zip(parsed.inputs, parsed.offsets.tolist(), strict=False)
        ]

    def __call__(self, parsed: Parsed) -> list[Labelled]:
        found = []
        for words, classes, labels in self._final(parsed):
            steps, undecided = [], set[tuple[int, int]]()
            for end in range(1, len(words) + 1):
                # After a beginning that training never showed, nothing more counts as decided.
                latest = {(end - 1, k) for k in range(len(labels[0]))}
                undecided = self._open.get(classes[:end], undecided | latest)
                steps.append(
                    [
                        tuple(
                            OPEN if (i, k) in undecided else own for k, own in enumerate(labels[i])
                        )
                        for i in range(end)
                    ]
                )
            found.append(Labelled(words, classes, steps))
        return found


class Account(NamedTuple):
    """What a word is bound to in the state after word t: `roles(input, t, i)` for word i."""

    about: str
    roles: Callable[[Labelled, int, int], Sequence[Hashable]]


def accounts(formula: Formula) -> dict[str, Account]:
    """The simplest first."""

    def so_far(read: Labelled, t: int, i: int) -> Sequence[Hashable]:
        return summand_labels(read.steps[t][i], formula.terms)

    def times(
        more: Callable[[Labelled, int, int], Hashable],
    ) -> Callable[[Labelled, int, int], Sequence[Hashable]]:
        return lambda *at: [*so_far(*at), *((role, more(*at)) for role in so_far(*at))]

    settled = "its final role, as far as the words read have decided that"
    found = {
        "no role": Account("no role", lambda read, t, i: [""]),
        "role when read": Account(
            "the role that it had when it was read", lambda read, t, i: so_far(read, i, i)
        ),
        "distance": Account("how far back it stands", lambda read, t, i: [t - i]),
        "role so far": Account(settled, so_far),
        "role so far * distance": Account(
            f"{settled}, and how far back it stands", times(lambda read, t, i: t - i)
        ),
        "role so far * latest": Account(
            f"{settled}, and the class and role of the latest word",
            times(lambda read, t, i: (read.classes[t], read.steps[t][t])),
        ),
    }
    return found if formula.factors else {name: found[name] for name in ("no role", "distance")}
