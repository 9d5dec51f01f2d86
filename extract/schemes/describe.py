"""Describe roles by the words that take them: a name for each, and exact regularities."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from ..data.corpus import Assignment
from ..features.catalogue import feature_named
from ..features.parsed import Parsed, feature_names
from ..support.wording import quoted
from ..tasks.task import Task
from .english import say
from .language import Test

INEXACT = "some "  # How a name starts if other words fit it too.
_MAX_TESTS = 3
_MAX_VALUES = 3
_TELLING = 0.3  # A statement must rule out this share of the other words that are left.
_MIN_INPUTS = 5  # A regularity must be seen in so many inputs.


def role_names(
    parsed: Parsed, roles: Assignment, task: Task, content_classes: Collection[str]
) -> dict[str, str]:
    """For each role, up to three things that are true of all its words among these inputs.

    A name starts with "every" if they are true of no other word, and otherwise with "some".
    """
    costs = {name: feature_named(name).cost_in(parsed.grammar) for name in feature_names(parsed)}
    names = {}
    for code in np.unique(roles.codes).tolist():
        own, others = np.flatnonzero(roles.codes == code), roles.codes != code
        true = {}
        for name in costs:
            column = parsed.column(name)
            codes = np.flatnonzero(np.bincount(column.codes[own]))
            test = Test(name, "=", tuple(column.values[code] for code in codes))
            if len(codes) <= _MAX_VALUES and (
                name == "word" or not test.is_on_content(task, content_classes)
            ):
                true[test] = ~test.holds(parsed)
        tests: list[Test] = []
        while len(tests) < _MAX_TESTS and true and others.any():
            worth = {
                test: np.count_nonzero(others & fails)
                / (costs[test.feature] + len(test.values) + 1 + 2 * (None in test.values))
                for test, fails in true.items()
            }
            best = max(worth, key=worth.__getitem__)
            if np.count_nonzero(others & true[best]) < _TELLING * np.count_nonzero(others):
                break
            tests.append(best)
            others &= ~true.pop(best)
        start = f"{INEXACT}words" if others.any() else "every word"
        where = " where " + "; and ".join(map(say, tests)) if tests else ""
        names[roles.roles[code]] = start + (
            where or " with nothing plain in common" * bool(others.any())
        )
    return dict(sorted(names.items(), key=lambda item: (len(item[0]), item[0])))


def regularities(parsed: Parsed, roles: Assignment) -> list[str]:
    """What holds of these roles without exception, like section 5.2's "role 30 iff *and*"."""
    words, classes = parsed.words, parsed.column("class")
    uses = np.bincount(words.codes)
    with_word = np.unique(parsed.input_of * len(words.values) + words.codes) % len(words.values)
    inputs_with = np.bincount(with_word)
    found = []
    for code in sorted(
        np.unique(roles.codes).tolist(), key=lambda c: (len(roles.roles[c]), roles.roles[c])
    ):
        role, is_own = roles.roles[code], roles.codes == code
        present = np.bincount(parsed.input_of[is_own], minlength=len(parsed)) > 0
        if present.sum() < _MIN_INPUTS:
            continue
        fillers = np.unique(words.codes[is_own]).tolist()
        filler_classes = np.unique(classes.codes[is_own]).tolist()
        word = quoted(str(words.values[fillers[0]]))
        if len(fillers) == 1 and is_own.sum() == uses[fillers[0]]:
            found.append(f"A word has role {role} if and only if it is {word}.")
            continue
        if len(fillers) == 1:
            found.append(f"Role {role} goes only to {word}.")
        elif len(filler_classes) == 1 and len(classes.values) > 1:
            found.append(f"Role {role} goes only to {classes.values[filler_classes[0]]} words.")
        for other in np.flatnonzero(inputs_with == present.sum()).tolist():
            if not present.all() and present[parsed.input_of[words.codes == other]].all():
                word = quoted(str(words.values[other]))
                found.append(f"An input has role {role} if and only if it holds {word}.")
    return found
