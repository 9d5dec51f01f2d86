"""Vectors that no fitted prompt showed: for a word in a new role, and for a new word."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple

import numpy as np

from ...support.arrays import Floats
from ..prompts.prompt import Pair, Prompt, Prompts
from ..roles.terms import Binding
from .fit import Fitter, SiteFit, TermColumns

MEASURING_PROMPTS = 12
_WITHHELD, _MOST_WITHHELD = 4, 8  # One word in so many, but no more than this many.
_MOST_KNOWN = 500  # Words from which a pair is predicted. The time grows with their cube.
_PENALTIES = (1e-3, 0.03, 1.0, 1e3)  # For a kernel whose diagonal is about 1.


class Withheld(NamedTuple):
    """Fits that never met some `pairs` of term `number`, and never met their words at all.

    `without_pairs` predicts those pairs' vectors, and `blank` gives each its role's mean.
    """

    number: int
    pairs: list[Binding]
    without_pairs: SiteFit
    blank: SiteFit
    without_words: SiteFit


def withheld(
    fit: SiteFit, fitter: Fitter, states: Floats, penalty: float, seed: int
) -> Withheld | None:
    """For the first term that binds words to roles. None if there is none, or it has few words."""
    if (number := next((n for n, part in enumerate(fit.parts) if part.term.binds), None)) is None:
        return None
    terms = [replace(part.term, groups=()) for part in fit.parts]  # A group would give a word away.
    fit, random = fitter.fit(terms, states, penalty), Random(seed)
    seen: dict[str | None, list[str]] = {}
    for word, role in fit.bindings(number):
        seen.setdefault(word, []).append(role)
    able = [word for word in seen if word and seen[word][1:]]
    chosen = random.sample(able, min(_MOST_WITHHELD, len(able) // _WITHHELD))
    pairs: list[Binding] = [(word, random.choice(seen[word])) for word in chosen]

    def without(shows: Callable[[Prompt], bool]) -> SiteFit | None:
        rows = np.flatnonzero([not shows(prompt) for prompt in fitter.prompts])
        return fitter.of(rows).fit(terms, states[rows], penalty) if len(rows) > 1 else None

    one = without(lambda p: not set(pairs).isdisjoint(terms[number].bindings(p, fitter.position)))
    other = without(lambda prompt: any(part.slot and part.text in chosen for part in prompt.parts))
    if not (pairs and one and other):
        return None
    (words, roles), table = one.keys(number), one.table(number)
    for word, role in pairs:
        if word in words and role in roles:
            table[words.index(word), roles.index(role)] = table[:, roles.index(role)].mean(axis=0)
    return Withheld(
        number, pairs, _completed(one, number, pairs), one.with_table(number, table), other
    )


def _completed(fit: SiteFit, number: int, pairs: Sequence[Binding]) -> SiteFit:
    """Each pair's vector is a linear function of its word's vectors in the other roles.

    That holds in any tensor product whose roles leave room for it. The function is learned from
    the other words: a multiple of each vector, and a kernel regression on what that leaves.
    """
    (words, roles), table, seen = fit.keys(number), fit.table(number), set(fit.bindings(number))
    for word, role in pairs:
        others = [n for n, other in enumerate(roles) if (word, other) in seen]
        needed = [role, *(roles[n] for n in others)]
        known = [n for n, other in enumerate(words) if all((other, r) in seen for r in needed)]
        known = known[:_MOST_KNOWN]
        if not others or len(known) < 2:
            continue
        means, at = table[known].mean(axis=0), (words.index(word), roles.index(role))
        given, own = (table[known] - means)[:, others], (table[at[0]] - means)[others]
        wanted = (table[known] - means)[:, at[1]]
        gains = np.linalg.lstsq(given.swapaxes(1, 2).reshape(-1, len(others)), wanted.ravel())[0]
        flat, left = given.reshape(len(known), -1), wanted - gains @ given
        scale = max(float(np.square(flat).sum(axis=1).mean()), 1e-12)
        kernel = flat @ flat.T / scale + 1  # The constant keeps a left-out word out of the mean.
        inverses = [np.linalg.inv(kernel + each * np.eye(len(known))) for each in _PENALTIES]
        inverse = min(inverses, key=lambda i: np.square(i @ left / i.diagonal()[:, None]).sum())
        table[at] = means[at[1]] + gains @ own + (flat @ own.ravel() / scale + 1) @ inverse @ left
    return fit.with_table(number, table)


def measuring_edits(
    task: Prompts, contexts: Sequence[Prompt], word: str, kind: str, barred: Container[str] = ()
) -> list[Pair]:
    """Edits that put a word in each slot of its list in turn, in place of all copies of another."""
    found: list[Pair] = []
    for prompt in contexts:
        if olds := [part.text for part in prompt.parts if part.slot and part.kind == kind]:
            found += [(prompt, task.renamed(prompt, olds[len(found) % len(olds)], word))] * (
                word not in olds
            )
    return [pair for pair in found if not any(p.text in barred for p in pair)][:MEASURING_PROMPTS]


def with_word(fit: SiteFit, word: str, edits: Sequence[Pair], changes: Floats) -> SiteFit:
    """With vectors for a new word, from the real `changes` [edits, width] that it makes."""
    if not edits:
        return fit
    parts, is_new = [], []
    for part in fit.parts:
        met = TermColumns.seen(part.term, part.position, [edited for _, edited in edits]).columns
        new = [c for c in met if c not in part.numbers and (c[0] == word or word == c[1])]
        parts.append(TermColumns(part.term, part.position, [*part.columns, *new]))
        is_new += [False] * len(part.columns) + [True] * len(new)
    rows, mask = np.hstack([part.of_edits(edits) for part in parts]), np.array(is_new)
    weights = np.zeros((len(mask), len(fit.bias)), np.float32)
    weights[~mask] = fit.weights
    weights[mask] = np.linalg.lstsq(rows[:, mask], changes - fit.change(edits))[0]
    return SiteFit(parts, weights, fit.bias)
