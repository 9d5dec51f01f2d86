"""Bindings for which a fit has no vector, since training never showed their word or their role."""

from collections.abc import Iterable

import numpy as np

from ...data.corpus import Assignment, Pair
from ...data.hosts import WORD_END
from ...support.arrays import renumber
from ...support.errors import RoleRulesError
from ..features.parsed import Parsed
from .bindings import Bindings
from .counts import pairs_of

Unknown = tuple[str, Pair]  # What training never showed, in words, and the binding that needs it.


class UnknownError(RoleRulesError):
    """An input needs a vector that the fit does not have."""

    def __init__(self, words: Iterable[str], unknown: Unknown) -> None:
        lacking, _ = unknown
        super().__init__(
            f"training never showed {lacking}, so the fit has no vector for {' '.join(words)!r}"
        )


def never_shown(pair: tuple[str, str], has_filler: bool, has_role: bool) -> str:
    """Name the word or the role that training lacks for a pair, or give "" if it has both."""
    filler, role = pair
    if not has_filler:
        return f"the word {filler!r}"
    return "" if has_role else f"the role {role!r}, which {filler!r} has here"


def with_token_kind(kind: str, lacking: str | None) -> str:
    """Add the kind of token to what `never_shown` gave. None means that the kind itself is new.

    An empty text, for nothing lacking, stays empty. The ordinary kind, WORD_END, goes unnamed.
    """
    if lacking is None:
        return f"a token of the kind {kind!r}"
    if lacking and kind != WORD_END:
        return f"{lacking} (in tokens of the kind {kind!r})"
    return lacking


def unknown_bindings(fit: Bindings, parsed: Parsed, roles: Assignment) -> dict[int, list[Unknown]]:
    """List the bindings with no vector, sorted, under the number of each state that has any."""
    pairs, pair_of = pairs_of(parsed, roles)
    _, bound = roles.by_summand
    state_of = bound.input_of  # `roles` has a row for each state, so its "inputs" are states.
    kinds = parsed.kinds.values
    # The fit is asked once for each distinct case of a pair in a kind of token.
    keys = pair_of * len(kinds) + parsed.kinds.codes[state_of]
    used, case_of = renumber(keys, len(pairs) * len(kinds))
    cases: list[Unknown] = []
    for key in used.tolist():
        pair = pairs[key // len(kinds)]
        cases.append((fit.lacks(pair, str(kinds[key % len(kinds)])), pair))
    is_unknown = np.array([bool(lacking) for lacking, _ in cases], dtype=bool)
    by_state: dict[int, list[Unknown]] = {}
    for binding in np.flatnonzero(is_unknown[case_of]).tolist():
        by_state.setdefault(int(state_of[binding]), []).append(cases[case_of[binding]])
    return {state: sorted(unknown) for state, unknown in by_state.items()}


def require_known(fit: Bindings, parsed: Parsed, roles: Assignment) -> None:
    """Raise `UnknownError` for the first input that has a binding with no vector."""
    if by_state := unknown_bindings(fit, parsed, roles):
        state = min(by_state)
        raise UnknownError(parsed.inputs[parsed.input_of_state[state]], by_state[state][0])
