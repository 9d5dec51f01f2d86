"""Describe roles by the words that take them: a name for each, and exact regularities."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from ..corpus.corpus import Assignment
from ..support.wording import ordinal, quoted
from ..syntax.features.catalogue import feature_named
from ..syntax.parsed import Parsed
from ..tasks.task import Task
from .candidates import candidates
from .conjunctions import BeamSearch
from .english import say
from .language import Rule, Test
from .problem import MergedWords, Problem

INEXACT = ("mainly ", "partly ", "some uses ")  # How such a name starts.
_TEST_PRICE = 0.04  # A test in a name must account for this share of the role's words.
_PARTS = 3
_COVERED = 0.8
_MAX_AWKWARDNESS = 0.75
_MIN_INPUTS = 5  # A regularity must be seen in so many inputs.


def role_names(
    parsed: Parsed, roles: Assignment, task: Task, hidden: Collection[str]
) -> dict[str, str]:
    """Name each role by up to three kinds of word that take it, in plain, positive terms.

    A name is exact unless it starts with "mainly", or with "partly" where it fits under half.
    """
    plain = [
        candidate
        for candidate in candidates(parsed, task, hidden)
        if candidate.test.operator == "="
        and (candidate.awkwardness <= _MAX_AWKWARDNESS or parsed.grammar.is_flat)
    ]
    rows = MergedWords.of(parsed, roles, plain)
    problem, found = rows.problem(), rows.found
    names = {}
    for code in np.unique(roles.codes).tolist():
        own = roles.codes == code
        parts = [[found[test].test for test in tests] for tests in _parts(problem, code)]
        described = np.any([Rule("", tuple(tests)).matches(parsed) for tests in parts], axis=0)
        fit = (own & described).sum() / max(own.sum(), described.sum())
        name = ("" if fit == 1 else "mainly " if fit >= 0.5 else "partly ") + "; or ".join(
            map(_noun_phrase, parts)
        )
        if not parts:
            uses = np.bincount(parsed.words.codes[own])
            commonest = [word for word in np.argsort(-uses, kind="stable")[:3] if uses[word]]
            name = "some uses of " + ", ".join(
                quoted(str(parsed.words.values[w])) for w in commonest
            )
        names[roles.roles[code]] = name
    return dict(sorted(names.items(), key=lambda item: (len(item[0]), item[0])))


def _parts(problem: Problem, role: int) -> list[tuple[int, ...]]:
    """Conjunctions that each pick out many of the role's remaining words, and few others."""
    if role >= len(problem.labels) or not problem.labels[role].any():
        return []
    left, others = problem.labels[role], problem.everything & ~problem.labels[role]
    if not others.any() or not len(problem.tests):
        return [()] * (not others.any())
    total = float(problem.weigh(left))
    beam, random = BeamSearch(problem, _TEST_PRICE * total), np.random.default_rng(0)
    parts: list[tuple[int, ...]] = []
    while len(parts) < _PARTS and problem.weigh(left) > (1 - _COVERED) * total:
        tests = beam.best(left, others, random)
        rows = problem.passing(tests)
        if problem.weigh(rows & left) <= problem.weigh(rows & others):
            break
        parts.append(tests)
        left = left & ~rows
    return parts


def _noun_phrase(tests: Sequence[Test]) -> str:
    """Such as: last word of the clause before "after"."""
    noun, place, label, beside, rest = "word", "", "", "", []
    for test in tests:
        value, path = test.values[0], feature_named(test.feature).path
        if test.operator != "=" or value is None or path is None:
            rest.append(test)
            continue
        steps, attribute = path
        scope = steps[0][1] if len(steps) == 1 and not steps[0][0] else "" if steps else "input"
        if not steps and attribute in ("word", "class") and noun == "word":
            noun = quoted(str(value)) if attribute == "word" else str(value)
        elif not scope or label not in ("", scope):
            rest.append(test)
        elif attribute.startswith("position") and not place:
            label, place = scope, ordinal(int(value), from_end=attribute != "position")
        elif attribute in ("word_before", "word_after") and not beside:
            side = "after" if attribute == "word_before" else "before"
            label, beside = scope, f" {side} {quoted(str(value))}"
        else:
            rest.append(test)
    if place:
        noun = f"{place} word" if noun == "word" else f"{noun} as {place} word"
    phrase = noun + (f" {'of' if place else 'in'} the {label}{beside}" if label else "")
    if noun == "word":
        phrase = "any " + phrase
    return phrase + (" where " + " and ".join(map(say, rest)) if rest else "")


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
