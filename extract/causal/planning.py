"""Size the audit's trials so that all of it fits a budget, whatever the scheme."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable

from ..networks.budget import AUDIT, COMPARISON
from .slices import further_trials
from .suite import TYPICAL_CHAIN, Allowance, TrialSuite

_CONTROLS = 5
_LOGIT_PASSES = 4
_COMPARED = 8  # Other schemes for which rows are set aside: hand-made ones, and smaller formulas.
_QUOTED = 3  # The bag, the baseline, and the row that was scored before a user chose another.
_EXAMPLE_ROWS = 2 * (TYPICAL_CHAIN + 1)
_FEW = 60  # With fewer trials than this for each main kind, the others get none.
_MOST = 10_000


def plan_audit(suite: TrialSuite) -> None:
    """Give the test suite the largest allowance that fits, and reserve those rows."""
    budget = suite.answer_key.network.budget
    rows = budget.caps[AUDIT] + budget.caps[COMPARISON]

    def largest(allowance: Callable[[int], Allowance], compared: int) -> Allowance:
        def needed(main: int) -> int:
            return _audit_rows(suite, allowance(main)) + compared * _one_scheme(suite, main)

        return allowance(max(1, bisect_right(range(1, _MOST), rows, key=needed)))

    suite.allowance = largest(lambda main: Allowance(main, main // 2), _COMPARED)
    if (suite.allowance.main or 0) < _FEW:
        suite.allowance = largest(lambda main: Allowance(main, 0), _COMPARED // 2 - 1)
    budget.reserve_for_audit(_audit_rows(suite, suite.allowance))


def _one_scheme(suite: TrialSuite, main: int) -> int:
    """Its substitution, and its surgery at the typical length."""
    chain = suite.swap_edits(max(1, suite.typical_length))
    return min(main, len(suite.parsed)) + min(main, len(chain.changes))


def _audit_rows(suite: TrialSuite, allowance: Allowance) -> int:
    """At most. Each kind decodes the scheme's states, the true ones, and the controls."""
    network, main, minor = suite.answer_key.network, allowance.main or 0, allowance.minor or 0

    def rows(trials: int, passes: int) -> int:
        per_control = _CONTROLS + _LOGIT_PASSES * network.has_logits
        return trials * passes + per_control * allowance.controls(trials)

    kinds = [
        (suite.swap_edits(swaps), main if swaps in (1, suite.typical_length) else minor)
        for swaps in suite.chain_lengths
    ]
    kinds += [(edits, main) for edits in suite.repeat_edits.values()]
    kinds += [(edits, minor) for edits in suite.structural_edits.values()]
    surgery = sum(
        rows(min(most, len(edits.changes)), 2 + network.resumes + (not edits.by_correctness))
        for edits, most in kinds
    )
    substitution = rows(min(main, len(suite.parsed)), 3)
    # The network's own output for each input on which a trial fails.
    answered = sum(min(most, len(edits.changes)) for edits, most in kinds if edits.by_correctness)
    unedited = min(max(0, len(suite.parsed) - main), answered)
    further = (2 + network.resumes) * further_trials(suite, main)
    others = _QUOTED * _one_scheme(suite, main) + _EXAMPLE_ROWS
    return surgery + substitution + unedited + further + others
