"""The roles that words have while an input is being read.

A word's final role may depend on a later word. So far as the words read leave one of its factors
undecided, it has the label "open" there.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from ...data.corpus import Words
from ...runs.features.parsed import Parsed
from ...runs.schemes.formula import Formula
from ...runs.schemes.labels import summand_labels

OPEN = "open"

Labels = tuple[str, ...]  # A word's, one for each factor.


class Labelled(NamedTuple):
    """An input, where `steps[t][i]` has the labels of word i once word t has been read."""

    words: Words
    classes: Words
    steps: list[list[Labels]]


class SoFar:
    """Labels inputs step by step. A label is open if inputs that begin alike differ in it.

    That is learned from `train`, and holds for all beginnings with the same word classes.
    """

    def __init__(self, formula: Formula, train: Parsed) -> None:
        self.formula = formula
        # For the classes of a beginning, the pairs (word i, factor k) that it leaves open.
        self._open: dict[Words, set[tuple[int, int]]] = {}
        first_labels: dict[Words, list[Labels]] = {}  # Of the first input with each beginning.
        for words, classes, labels in self._final_labels(train):
            for end in range(1, len(words) + 1):
                undecided = self._open.setdefault(classes[:end], set())
                first = first_labels.setdefault(words[:end], labels)
                for i in range(end):
                    if labels[i] != first[i]:
                        factors = range(len(labels[i]))
                        undecided.update((i, k) for k in factors if labels[i][k] != first[i][k])

    def _final_labels(self, parsed: Parsed) -> list[tuple[Words, Words, list[Labels]]]:
        """List each input's words, their classes, and their labels once all have been read."""
        columns = [factor.column(parsed) for factor in self.formula.factors]
        labels = [
            tuple(str(c.values[c.codes[n]]) for c in columns) for n in range(parsed.word_count)
        ]
        return [
            (words, tuple(map(parsed.grammar.class_of, words)), labels[start : start + len(words)])
            for words, start in zip(parsed.inputs, parsed.offsets.tolist(), strict=False)
        ]

    def __call__(self, parsed: Parsed) -> list[Labelled]:
        inputs = []
        for words, classes, labels in self._final_labels(parsed):
            steps = []
            undecided: set[tuple[int, int]] = set()
            for end in range(1, len(words) + 1):
                # After a beginning that training never showed, nothing more counts as decided.
                latest = {(end - 1, k) for k in range(len(labels[0]))}
                undecided = self._open.get(classes[:end], undecided | latest)
                steps.append([_masked(labels[i], i, undecided) for i in range(end)])
            inputs.append(Labelled(words, classes, steps))
        return inputs


def _masked(labels: Labels, i: int, undecided: set[tuple[int, int]]) -> Labels:
    """Replace each undecided label of word i with OPEN."""
    return tuple(OPEN if (i, k) in undecided else label for k, label in enumerate(labels))


class Account(NamedTuple):
    """What a word is bound to in the state after word t: `roles(input, t, i)` for word i."""

    about: str
    roles: Callable[[Labelled, int, int], Sequence[Hashable]]


def accounts(formula: Formula) -> dict[str, Account]:
    """Return the accounts of what a word is bound to, by their names and the simplest first."""

    def so_far(read: Labelled, t: int, i: int) -> Sequence[Hashable]:
        return summand_labels(read.steps[t][i], formula.terms)

    def times_distance(read: Labelled, t: int, i: int) -> Sequence[Hashable]:
        roles = so_far(read, t, i)
        return [*roles, *((role, t - i) for role in roles)]

    def times_latest(read: Labelled, t: int, i: int) -> Sequence[Hashable]:
        roles = so_far(read, t, i)
        return [*roles, *((role, (read.classes[t], read.steps[t][t])) for role in roles)]

    settled = "its final role, as far as the words read have decided that"
    named = {
        "no role": Account("no role", lambda read, t, i: [""]),
        "role when read": Account(
            "the role that it had when it was read", lambda read, t, i: so_far(read, i, i)
        ),
        "distance": Account("how far back it stands", lambda read, t, i: [t - i]),
        "role so far": Account(settled, so_far),
        "role so far * distance": Account(f"{settled}, and how far back it stands", times_distance),
        "role so far * latest": Account(
            f"{settled}, and the class and role of the latest word", times_latest
        ),
    }
    return named if formula.factors else {name: named[name] for name in ("no role", "distance")}
