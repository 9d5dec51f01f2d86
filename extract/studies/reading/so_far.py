"""The roles that words have while an input is being read.

A word's final role may depend on a later word: after "jump", it is not yet known whether "twice"
follows. While the words read leave a factor undecided, the word's label for that factor is "open".
"""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from ...data.corpus import Words
from ...runs.features.parsed import Parsed
from ...runs.schemes.formula import Formula
from ...runs.schemes.labels import summand_labels

OPEN = "open"

Labels = tuple[str, ...]  # One word's label for each factor.


class StepLabels(NamedTuple):
    """An input, where `steps[t][i]` has the labels of word i once word t has been read."""

    words: Words
    classes: Words
    steps: list[list[Labels]]


class SoFar:
    """A callable that gives the words of each input their labels after each word is read.

    A label is open after a prefix if two inputs of `train` with that prefix differ in the label. It
    is then open after every prefix with the same word classes.
    """

    def __init__(self, formula: Formula, train: Parsed) -> None:
        self.formula = formula
        # For the word classes of a prefix, the pairs (word i, factor k) that it leaves open.
        self._open: dict[Words, set[tuple[int, int]]] = {}
        first_labels: dict[Words, list[Labels]] = {}  # Of the first input with each prefix.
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

    def __call__(self, parsed: Parsed) -> list[StepLabels]:
        inputs = []
        for words, classes, labels in self._final_labels(parsed):
            steps = []
            undecided: set[tuple[int, int]] = set()
            for end in range(1, len(words) + 1):
                # After a prefix that training never showed, nothing more counts as decided.
                latest = {(end - 1, k) for k in range(len(labels[0]))}
                undecided = self._open.get(classes[:end], undecided | latest)
                steps.append([_masked(labels[i], i, undecided) for i in range(end)])
            inputs.append(StepLabels(words, classes, steps))
        return inputs


def _masked(labels: Labels, i: int, undecided: set[tuple[int, int]]) -> Labels:
    """Replace each undecided label of word i with OPEN."""
    return tuple(OPEN if (i, k) in undecided else label for k, label in enumerate(labels))


class Account(NamedTuple):
    """A hypothesis on the state after word t: word i is bound to each of `roles(input, t, i)`."""

    about: str
    roles: Callable[[StepLabels, int, int], Sequence[Hashable]]


def accounts(formula: Formula) -> dict[str, Account]:
    """Return the accounts of what a word is bound to, by their names and the simplest first."""

    def so_far(labelled: StepLabels, t: int, i: int) -> Sequence[Hashable]:
        return summand_labels(labelled.steps[t][i], formula.terms)

    def times_distance(labelled: StepLabels, t: int, i: int) -> Sequence[Hashable]:
        roles = so_far(labelled, t, i)
        return [*roles, *((role, t - i) for role in roles)]

    def times_latest(labelled: StepLabels, t: int, i: int) -> Sequence[Hashable]:
        roles = so_far(labelled, t, i)
        return [*roles, *((role, (labelled.classes[t], labelled.steps[t][t])) for role in roles)]

    settled = "its final role, as far as the words read have decided that"
    named = {
        "no role": Account("no role", lambda labelled, t, i: [""]),
        "role when read": Account(
            "the role that it had when it was read", lambda labelled, t, i: so_far(labelled, i, i)
        ),
        "distance": Account("how far back it stands", lambda labelled, t, i: [t - i]),
        "role so far": Account(settled, so_far),
        "role so far * distance": Account(f"{settled}, and how far back it stands", times_distance),
        "role so far * latest": Account(
            f"{settled}, and the class and role of the latest word", times_latest
        ),
    }
    return named if formula.factors else {name: named[name] for name in ("no role", "distance")}
