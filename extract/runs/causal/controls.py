"""Controls: edits that should fail, and schemes that should do worse."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from itertools import groupby

import numpy as np

from ...data.corpus import Assignment
from ...support.arrays import Ints, renumber
from ...tasks.grammars.grammar import Grammar
from ...tasks.grammars.shape import Shape
from ..features.catalogue import feature_named
from ..features.parsed import Column, Parsed, feature_names
from ..fit.fit import Fit
from ..schemes.language import Rule, Test
from ..schemes.rule_list import RuleList
from ..schemes.scheme import FunctionScheme
from .allowance import NULL_TRIALS
from .results import HAND_MADE, NO_EDIT, RANDOM_VECTOR, WRONG_ROLE
from .study import Study
from .trials import NOT_TRIED, Trials

_RANDOM_FEATURES = 6  # Each costs time on every edited input.


def control_outputs(
    trials: Trials, own: Fit, rivals: Mapping[str, Fit]
) -> dict[str, tuple[Ints, Ints]]:
    """For each control: the numbers of the trials that it is tried on, and its outputs there."""
    few = trials.sample(NULL_TRIALS)
    start, built = few.intervention.start(own), few.intervention.states(own)
    sizes = np.linalg.norm(built - start, axis=1)
    noise = np.random.default_rng(few.seed).normal(size=start.shape).astype(np.float32)
    noise *= (sizes / np.linalg.norm(noise, axis=1))[:, None]
    found = {NO_EDIT: (few.numbers, few.decode(start))}
    found[RANDOM_VECTOR] = few.numbers, few.decode(start + noise)
    for name, rival in rivals.items():
        tried = trials if name == HAND_MADE else few
        found[name] = tried.numbers, tried.outputs(rival)
    if wrong := rivals.get(WRONG_ROLE):
        # A class with one role has no wrong one, and there the control would be the edit itself.
        gaps = np.linalg.norm(few.intervention.states(wrong) - built, axis=1)
        moved = few.edited.by_input(gaps) > 1e-3 * few.edited.by_input(sizes)
        found[WRONG_ROLE] = few.numbers, np.where(moved, few.outputs(wrong), NOT_TRIED)
    return found


def in_wrong_roles(own: Fit, grammar: Grammar, seed: int) -> Fit | None:
    """The same fit, with each role replaced by another that the word's class takes.

    The words of a class move together, so a swap is still a clean swap, but in the wrong place.
    """
    random = np.random.default_rng(seed)
    places = sorted({(grammar.class_of(filler), role) for filler, role in own.bindings.pairs})
    wrong: dict[tuple[str, str], str] = {}
    for name, group in groupby(places, key=lambda place: place[0]):
        roles = [role for _, role in group]
        ring = [roles[index] for index in random.permutation(len(roles))]
        wrong.update({(name, role): ring[index - 1] for index, role in enumerate(ring)})
    if all(role == other for (_, role), other in wrong.items()):
        return None

    def assign(parsed: Parsed) -> Assignment:
        roles, classes = own.scheme.assign(parsed), parsed.column("class")
        sums = roles.summands or tuple((role,) for role in roles.roles)
        keys = classes.codes.astype(np.int64) * len(sums) + roles.codes
        used, codes = renumber(keys, len(classes.values) * len(sums))
        moved = tuple(
            tuple(wrong.get((str(classes.values[kind]), role), role) for role in sums[code])
            for kind, code in (divmod(int(key), len(sums)) for key in used)
        )
        return Assignment(tuple(map("+".join, moved)), codes, parsed.offsets, moved)

    return Fit(FunctionScheme(assign), own.bindings)


def random_rules(study: Study, size: int) -> RuleList:
    """Each rule tests two random features of structure, for the values that a random word has."""
    data, parsed, random = study.data, study.sample, np.random.default_rng(study.data.seed)
    names = [
        name
        for name in feature_names(parsed)
        if (feature := feature_named(name)).kind != "word"
        and not (feature.reads_output or feature.is_content or feature.counted_word)
    ]
    names = [*random.permutation(names)[:_RANDOM_FEATURES].tolist()]
    rules = [Rule("0")]
    for number in range(1, size if names else 0):
        word, tested = random.integers(parsed.word_count), random.permutation(names)[:2].tolist()
        columns = {name: parsed.column(name) for name in tested}
        tests = (Test(name, "=", (c.values[c.codes[word]],)) for name, c in columns.items())
        rules.insert(0, Rule(str(number), tuple(tests)))
    return RuleList(tuple(rules), data.task)


def random_factor(parsed: Parsed, values: int, seed: int) -> Column:
    """A value drawn for each place in each sequence of word classes, so that swaps keep it."""

    def drawn(shape: Shape) -> list[str]:
        random = np.random.default_rng([seed, zlib.crc32(" ".join(shape.classes).encode())])
        return [*map(str, random.integers(values, size=shape.root.end))]

    roles = parsed.by_shape(drawn)
    return Column(roles.roles, roles.codes)
