"""Size the trials in advance so that a whole run fits a budget, whatever scheme it finds.

Nothing then depends on what was decoded before, so a resumed run gives the same results.
"""

from __future__ import annotations

import math
from bisect import bisect_right

from ..fit.compact import MOST_TRIES
from .allowance import DRAWS, ROLE_SIZES, Allowance
from .results import MIN_TRIALS
from .slices import further_trials
from .suite import TYPICAL_CHAIN, TrialSuite

_CHECKS = 60  # Rows for checking the network, and for recognising it later.
_SEARCH_SHARE = 0.45
_RATINGS = 40  # The search's rows should last for about so many full ratings.
_ENTRANTS = 32
_CONTROLS = 5
_LOGIT_PASSES = 4
_ENCODERS = 4  # They meet the trials with withheld pairs.
# Beside the formula, these always get substitution and surgery: the bag of words, the baseline,
# the equation, and the search's own choice if the user took another.
_ALWAYS_COMPARED = 4
_EXAMPLE = 2 * (TYPICAL_CHAIN + 1)
_FEW = 60  # With fewer trials than this for each main kind, the minor kinds get none.
_MOST = 10_000


def planned(suite: TrialSuite, budget: int, baselines: int) -> Allowance:
    """The largest allowance that fits. `suite` has the test inputs.

    `baselines` counts the hand-made schemes.
    """
    search = int(_SEARCH_SHARE * (budget - _CHECKS))
    rating = min(Allowance().rating, search // _RATINGS)
    if rating < MIN_TRIALS:  # So few would tell the search nothing, so the audit gets its rows.
        search = rating = 0
    # The equation's tries share the trials of one rating, of each of two kinds.
    tuning = rating // MOST_TRIES if rating >= MOST_TRIES * MIN_TRIALS else 0
    # They also decode the table, and the network's own outputs: before and after an edit.
    choices = tuning * (2 * (MOST_TRIES + 1) + 3 + baselines)
    # The hand-made schemes, the frontier and the formula's parts; then ROLE and its rules.
    comparisons = 3 if suite.answer_key.task.hosting else 5

    def largest(minor_share: float, schemes: int) -> Allowance:
        def allowance(main: int) -> Allowance:
            return Allowance(
                main=main,
                minor=int(minor_share * main),
                control_share=0.2,
                per_slice=min(Allowance().per_slice, main // 4),
                withheld=math.ceil(main / 2 / DRAWS),
                compared=schemes // comparisons,
                validation=max(MIN_TRIALS, rating // 3),
                rating=rating,
                search=search,
                entrants=_ENTRANTS,
                tuning=tuning,
            )

        def needed(main: int) -> int:
            others = _ALWAYS_COMPARED + schemes // comparisons * comparisons
            return _audit_rows(suite, allowance(main)) + others * 2 * main + choices

        return allowance(
            max(1, bisect_right(range(1, _MOST), budget - _CHECKS - search, key=needed))
        )

    ample = largest(0.5, 10)
    return ample if ample.main >= _FEW else largest(0, 5)


def _audit_rows(suite: TrialSuite, allowance: Allowance) -> int:
    """At most.

    A trial decodes the scheme's states and the edited input. It also decodes the true states if the
    network resumes, and the original input if no correct output is known.
    """
    network, main = suite.answer_key.network, allowance.main

    def rows(trials: int, passes: int) -> int:
        per_control = _CONTROLS + _LOGIT_PASSES * network.has_logits
        return trials * passes + per_control * allowance.controls(trials)

    kinds = [
        (min(len(edits.changes), suite.limit(kind, allowance)), edits.by_correctness)
        for kind, edits in suite.edits.items()
    ]
    surgery = sum(rows(count, 2 + network.resumes + (not known)) for count, known in kinds)
    substituted = min(main, len(suite.parsed))
    substitution = rows(substituted, 3) + allowance.controls(substituted)
    # The network's own output for each input on which a trial fails.
    unedited = min(len(suite.parsed) - substituted, sum(count for count, known in kinds if known))
    further = (3 + network.resumes) * further_trials(suite, allowance)
    # Each size on validation inputs, and each encoder in two kinds of trial. Up to four more rows
    # give the expected outputs.
    withheld = DRAWS * allowance.withheld * (len(ROLE_SIZES) + 1 + 2 * _ENCODERS + 4)
    return surgery + substitution + unedited + further + withheld + _EXAMPLE
