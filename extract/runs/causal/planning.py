"""Size the trials in advance so that a whole run fits a budget, whatever scheme it finds.

A budget counts rows: a row is one decoded input. No size depends on what was decoded before, so a
resumed run gives the same results.
"""

import math
from bisect import bisect_right

from ..fit.compact import MOST_TRIES
from .allowance import DRAWS, ROLE_SIZES, Allowance
from .results import MIN_TRIALS
from .slices import further_trials
from .suite import TYPICAL_CHAIN, TrialSuite

_CHECKS = 60  # Rows for checking the network, and for recognising it later.
_SEARCH_SHARE = 0.45  # The search's share of the budget. What it gets, the audit does not.
_RATINGS = 40  # The search's rows should last for about so many full ratings.
_ENTRANTS = 32  # Candidates that each race of the search decodes.
_CONTROLS = 5  # Controls that decode states of their own.
_LOGIT_PASSES = 4  # Passes through the model that scoring a trial's logits takes.
_ENCODERS = 4  # Fits that are tried on the trials with withheld pairs.
# Beside the formula, these always get substitution and surgery: the bag of words, the baseline,
# the equation, and the search's own choice if the user took another.
_ALWAYS_COMPARED = 4
_EXAMPLE = 2 * (TYPICAL_CHAIN + 1)  # Rows for the report's example of surgery.
_FEW_TRIALS = 60  # With fewer for each main kind, the minor kinds get none.
_MOST_TRIALS = 10_000  # No budget gives a main kind as many trials as this.


def planned(suite: TrialSuite, budget: int, baselines: int) -> Allowance:
    """Find the largest allowance that fits a budget of rows, with `baselines` hand-made schemes."""
    search = int(_SEARCH_SHARE * (budget - _CHECKS))
    rating = min(Allowance().rating, search // _RATINGS)
    if rating < MIN_TRIALS:  # So few would tell the search nothing, so the audit gets its rows.
        search = rating = 0
    # The equation's tries share the trials of one rating, of each of two kinds.
    tuning = rating // MOST_TRIES if rating >= MOST_TRIES * MIN_TRIALS else 0
    # They also decode the table, and the network's own outputs: before and after an edit.
    tuning_rows = tuning * (2 * (MOST_TRIES + 1) + 3 + baselines)
    # Comparisons that decode further schemes: of the hand-made ones, the frontier and the formula's
    # parts. With one state for each input, ROLE and its rules make two more.
    comparisons = 3 if suite.answer_key.task.hosting else 5

    def largest(minor_share: float, schemes: int) -> Allowance:
        """Find the most main trials that fit if `schemes` further schemes are compared in all."""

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

        def rows_needed(main: int) -> int:
            others = _ALWAYS_COMPARED + schemes // comparisons * comparisons
            return _audit_rows(suite, allowance(main)) + others * 2 * main + tuning_rows

        most = bisect_right(range(1, _MOST_TRIALS), budget - _CHECKS - search, key=rows_needed)
        return allowance(max(1, most))

    ample = largest(minor_share=0.5, schemes=10)
    return ample if ample.main >= _FEW_TRIALS else largest(minor_share=0, schemes=5)


def _audit_rows(suite: TrialSuite, allowance: Allowance) -> int:
    """Return the most rows that an audit can decode under an allowance.

    A trial decodes the scheme's states and the edited input. It also decodes the true states if the
    network resumes, and the original input if no correct output is known.
    """
    network = suite.answer_key.network
    true_state_passes = 1 if network.resumes else 0
    control_passes = _CONTROLS + (_LOGIT_PASSES if network.has_logits else 0)

    def rows(trials: int, passes: int) -> int:
        return trials * passes + control_passes * allowance.controls(trials)

    surgery = with_answers = 0
    for kind, edits in suite.edits.items():
        count = min(len(edits.changes), suite.limit(kind, allowance))
        surgery += rows(count, (2 if edits.by_correctness else 3) + true_state_passes)
        if edits.by_correctness:
            with_answers += count
    substituted = min(allowance.main, len(suite.parsed))
    substitution = rows(substituted, 3) + allowance.controls(substituted)
    # The network's own output for each input on which a trial fails.
    unedited = min(len(suite.parsed) - substituted, with_answers)
    further = (3 + true_state_passes) * further_trials(suite, allowance)
    # For withheld pairs: each role size on validation inputs, and each encoder in two kinds of
    # trial. Up to four more rows give the expected outputs.
    withheld = DRAWS * allowance.withheld * (len(ROLE_SIZES) + 1 + 2 * _ENCODERS + 4)
    return surgery + substitution + unedited + further + withheld + _EXAMPLE
