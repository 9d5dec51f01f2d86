"""Vectors that no fitted prompt showed: for a word in a new role, and for a new word."""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple

import numpy as np

from ...stats.completion import Completion
from ...support.arrays import Floats
from ..prompts.prompt import Pair, Prompt, Prompts
from ..roles.terms import Binding
from ..settings import MapSettings
from .fit import Fitter, SiteFit, TermColumns


class Withheld(NamedTuple):
    """Two refits of a formula, to test whether it extends to unseen (word, role) pairs."""

    term_number: int  # The term from which the pairs are withheld.
    pairs: list[Binding]
    predicted: SiteFit  # Fitted without the pairs, whose vectors are predicted from the others.
    without_words: SiteFit  # Fitted without any prompt that has one of the pairs' words.


def withhold_pairs(
    fit: SiteFit, fitter: Fitter, states: Floats, penalty: float, settings: MapSettings
) -> Withheld | None:
    """Refit without some pairs of the first term that binds words to roles. None if too few."""
    term = next(number for number, part in enumerate(fit.parts) if part.term.binds)
    # Groups are dropped, or a withheld pair would get its vector from the rest of its group.
    terms = [replace(part.term, groups=()) for part in fit.parts]
    pairs = _draw_pairs(fitter.fit(terms, states, penalty).bindings(term), settings)
    words = {word for word, _ in pairs}

    def fit_without(is_left_out: Callable[[Prompt], bool]) -> SiteFit | None:
        rows = np.flatnonzero([not is_left_out(prompt) for prompt in fitter.prompts])
        return fitter.restricted(rows).fit(terms, states[rows], penalty) if len(rows) > 1 else None

    def has_pair(prompt: Prompt) -> bool:
        return not set(pairs).isdisjoint(terms[term].bindings(prompt, fitter.position))

    def has_word(prompt: Prompt) -> bool:
        return any(part.slot and part.text in words for part in prompt.parts)

    no_pairs = fit_without(has_pair)
    no_words = fit_without(has_word)
    if not pairs or no_pairs is None or no_words is None:
        return None
    return Withheld(term, pairs, _with_predictions(no_pairs, term, pairs), no_words)


def _draw_pairs(seen: Sequence[Binding], settings: MapSettings) -> list[Binding]:
    """Draw a few of the words that have two roles or more, each with one of its roles."""
    roles: dict[str | None, list[str]] = {}
    for word, role in seen:
        roles.setdefault(word, []).append(role)
    eligible = [word for word in roles if word and len(roles[word]) > 1]
    count = min(settings.most_withheld, len(eligible) // settings.words_per_withheld)
    random = Random(settings.seed)
    return [(word, random.choice(roles[word])) for word in random.sample(eligible, count)]


def _with_predictions(fit: SiteFit, term: int, pairs: Sequence[Binding]) -> SiteFit:
    """Predict the vectors of some pairs from those of the pairs that the fit has seen."""
    words = fit.words(term)
    roles = fit.roles(term)
    table = fit.table(term)
    seen = fit.bindings(term)
    named = [(str(word), role) for word, role in seen]
    completion = Completion(named, fit.vectors(term, seen), class_of=lambda word: "")
    for word, role in pairs:
        if word in words and role in roles:
            table[words.index(word), roles.index(role)] = completion.vector(str(word), role)
    return fit.with_table(term, table)


def measuring_edits(
    task: Prompts,
    contexts: Sequence[Prompt],
    word: str,
    kind: str,
    settings: MapSettings,
    barred: Container[str] = (),
) -> list[Pair]:
    """Make the edits from whose real changes of state `with_word` learns a new word's vectors.

    Each swaps the word in for all copies of another, in the slots of the word list `kind` by turns.
    Edits with one of the `barred` texts, such as the test prompts, are left out.
    """
    edits: list[Pair] = []
    for prompt in contexts:
        old = [part.text for part in prompt.parts if part.slot and part.kind == kind]
        if old and word not in old:
            edits.append((prompt, task.renamed(prompt, old[len(edits) % len(old)], word)))
    allowed = [pair for pair in edits if not any(prompt.text in barred for prompt in pair)]
    return allowed[: settings.measuring_prompts]


def with_word(fit: SiteFit, word: str, edits: Sequence[Pair], changes: Floats) -> SiteFit:
    """Add a new word's vectors to a fit, from the real `changes` [edits, width] that it makes."""
    if not edits:
        return fit
    parts = []
    is_new = []
    for part in fit.parts:
        rows = [part.term.bindings(edited, part.position) for _, edited in edits]
        met = TermColumns.seen(part.term, part.position, rows).columns
        new = [column for column in met if column not in part.numbers and word in column]
        parts.append(replace(part, columns=[*part.columns, *new]))
        is_new += [False] * len(part.columns) + [True] * len(new)
    mask = np.array(is_new)
    counts = np.hstack([part.of_edits(edits) for part in parts])
    weights = np.zeros((len(mask), len(fit.bias)), np.float32)
    weights[~mask] = fit.weights
    unexplained = changes - fit.change(edits)  # The old vectors stay, and the new ones fit this.
    weights[mask], *_ = np.linalg.lstsq(counts[:, mask], unexplained)
    return SiteFit(parts, weights, fit.bias)
