"""Bindings for which a fit has no vector, since training never showed their word or their role."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ...data.corpus import Assignment, Pair
from ...support.arrays import renumber
from ...support.errors import RoleRulesError
from ..features.parsed import Parsed
from .bindings import Bindings
from .counts import pairs_of

Unknown = tuple[str, Pair]  # What training never showed, in words, and the binding that needs it.


class UnknownError(RoleRulesError):
    def __init__(self, words: Iterable[str], unknown: Unknown) -> None:
        super().__init__(
            f"training never showed {unknown[0]}, so the fit has no vector for {' '.join(words)!r}"
        )


def unknown_bindings(fit: Bindings, parsed: Parsed, roles: Assignment) -> dict[int, list[Unknown]]:
    """By the number of the state that holds them, sorted. Most states have none."""
    (pairs, numbers), kinds = pairs_of(parsed, roles), parsed.kinds
    states, size = roles.bound[1].input_of, len(kinds.values)
    used, codes = renumber(numbers * size + kinds.codes[states], len(pairs) * size)
    cases = [(pairs[key // size], str(kinds.values[key % size])) for key in used.tolist()]
    lacking = [fit.lacks(*case) for case in cases]
    found: dict[int, list[Unknown]] = {}
    for binding in np.flatnonzero(np.array([*map(bool, lacking)], dtype=bool)[codes]).tolist():
        code = codes[binding]
        found.setdefault(int(states[binding]), []).append((lacking[code], cases[code][0]))
    return {state: sorted(unknown) for state, unknown in found.items()}


def require_known(fit: Bindings, parsed: Parsed, roles: Assignment) -> None:
    for state, unknown in unknown_bindings(fit, parsed, roles).items():
        raise UnknownError(parsed.inputs[parsed.input_of_state[state]], unknown[0])
