"""Controls: edits that should fail, and schemes that should do worse."""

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

_RANDOM_FEATURES = 6  # Features that random rules draw on. Each costs time on every edited input.


def control_outputs(
    trials: Trials, fit: Fit, rivals: Mapping[str, Fit]
) -> dict[str, tuple[Ints, Ints]]:
    """Return, for each control, the numbers of the trials it is tried on, and its outputs."""
    few = trials.sample(NULL_TRIALS)
    start, built = few.intervention.start(fit), few.intervention.states(fit)
    edit_sizes = np.linalg.norm(built - start, axis=1)
    noise = np.random.default_rng(few.seed).normal(size=start.shape).astype(np.float32)
    noise *= (edit_sizes / np.linalg.norm(noise, axis=1))[:, None]
    # Surgery starts from the same states whatever the fit, so a second audit decodes none again.
    key = NO_EDIT if few.intervention.is_surgery else (NO_EDIT, fit.key)
    outputs = {NO_EDIT: (few.numbers, few.recalled(key, lambda: start))}
    outputs[RANDOM_VECTOR] = few.numbers, few.decode(start + noise)
    for name, rival in rivals.items():
        tried = trials if name == HAND_MADE else few
        outputs[name] = tried.numbers, tried.outputs(rival)
    if wrong := rivals.get(WRONG_ROLE):
        # A class with one role has no wrong one, and there the control would be the edit itself.
        gaps = np.linalg.norm(few.intervention.states(wrong) - built, axis=1)
        differs = few.edited.by_input(gaps) > 1e-3 * few.edited.by_input(edit_sizes)
        outputs[WRONG_ROLE] = few.numbers, np.where(differs, few.outputs(wrong), NOT_TRIED)
    return outputs


def in_wrong_roles(fit: Fit, grammar: Grammar, seed: int) -> Fit | None:
    """Return the fit with each role replaced by another of the word's class, or None if none is.

    The words of a class move together, so a swap is still a clean swap, but in the wrong place.
    """
    random = np.random.default_rng(seed)
    class_roles = sorted({(grammar.class_of(filler), role) for filler, role in fit.bindings.pairs})
    wrong: dict[tuple[str, str], str] = {}  # From a class and a role to the role that replaces it.
    for word_class, group in groupby(class_roles, key=lambda pair: pair[0]):
        roles = [role for _, role in group]
        ring = [roles[index] for index in random.permutation(len(roles))]
        wrong.update({(word_class, role): ring[index - 1] for index, role in enumerate(ring)})
    if all(role == other for (_, role), other in wrong.items()):
        return None

    def assign(parsed: Parsed) -> Assignment:
        roles = fit.scheme.assign(parsed)
        classes = parsed.column("class")
        sums = roles.summands or tuple((role,) for role in roles.roles)
        keys = classes.codes.astype(np.int64) * len(sums) + roles.codes
        used, codes = renumber(keys, len(classes.values) * len(sums))
        moved: list[tuple[str, ...]] = []
        for key in map(int, used):
            name = str(classes.values[key // len(sums)])
            summands = [wrong.get((name, role), role) for role in sums[key % len(sums)]]
            moved.append(tuple(summands))
        return Assignment(tuple(map("+".join, moved)), codes, parsed.offsets, tuple(moved))

    return Fit(FunctionScheme(assign), fit.bindings)


def random_rules(study: Study, size: int) -> RuleList:
    """Draw `size` rules. Each tests two random structural features for a random word's values."""
    parsed = study.sample
    random = np.random.default_rng(study.data.seed)
    names = []
    for name in feature_names(parsed):
        feature = feature_named(name)
        is_about_words = feature.kind == "word" or feature.is_content or feature.counted_word
        if not (is_about_words or feature.reads_output):
            names.append(name)
    names = random.permutation(names)[:_RANDOM_FEATURES].tolist()
    rules = [Rule("0")]
    for number in range(1, size if names else 0):
        word = random.integers(parsed.word_count)
        columns = {name: parsed.column(name) for name in random.permutation(names)[:2].tolist()}
        tests = (Test(name, "=", (c.values[c.codes[word]],)) for name, c in columns.items())
        rules.insert(0, Rule(str(number), tuple(tests)))
    return RuleList(tuple(rules), study.data.task)


def random_factor(parsed: Parsed, values: int, seed: int) -> Column:
    """Draw a value for each position of each sequence of word classes, so no swap changes it."""

    def drawn(shape: Shape) -> list[str]:
        random = np.random.default_rng([seed, zlib.crc32(" ".join(shape.classes).encode())])
        return [str(value) for value in random.integers(values, size=shape.root.end)]

    roles = parsed.by_shape(drawn)
    return Column(roles.roles, roles.codes)
