"""Turn an audit's figures into a verdict. `docs/audit.md` states these thresholds."""

from __future__ import annotations

from ..support.wording import counted, listed, percent
from .intervals import Score
from .results import (
    HAND_MADE,
    NO_EDIT,
    RANDOM_RULES,
    RANDOM_VECTOR,
    TRUE_ENCODING,
    WRONG_ROLE,
    Audit,
    TrialScores,
    Verdict,
    site_is_used,
)

COMPETENT = 0.5  # The network's own accuracy.
SUPPORTED = 0.9  # Of the ceiling, in substitution and at every chain length.
PARTLY = 0.5  # Of the ceiling, in substitution and at one swap.
MARGIN = 0.25  # Of the ceiling: the lead over no edit and over a random vector.
MIN_TRIALS = 30

NO_DECODER = (
    "There is no decoder, so no causal claim can be made. A good fit is no evidence by itself: "
    "the encodings of an untrained network can be fitted well too."
)


def judge(audit: Audit) -> tuple[Verdict, list[str]]:
    substitution = audit.substitution
    if substitution is None:
        return "no causal claim", [NO_DECODER]
    if obstacle := _obstacle(audit, substitution):
        return "not supported", [obstacle]
    if not audit.swaps:
        return "no causal claim", [
            "No word of the test inputs can be swapped so that the output should change. "
            f"Substitution is {percent(substitution.score.value)}."
        ]
    single = audit.swaps[0]
    kinds = [figure for figure in (*audit.swaps, *audit.repeats) if _is_carried(figure)]
    chains = [figure for figure in kinds if figure.score.count >= MIN_TRIALS] or [single]
    worst = min(chains, key=_of_ceiling)
    few = f"; kinds with under {MIN_TRIALS} trials aside" * (len(chains) < len(kinds))
    reasons = [
        _against_ceiling("Substitution", substitution),
        _against_ceiling(f"Surgery, where it falls furthest short ({worst.name}{few}),", worst),
    ]
    if min(_of_ceiling(substitution), _of_ceiling(single)) < PARTLY:
        return "not supported", [
            *reasons,
            f"Partial support needs {PARTLY:.0%} of the ceiling in substitution and at one swap.",
        ]
    null = max(single.controls[name].value for name in (NO_EDIT, RANDOM_VECTOR))
    if single.score.value - null < MARGIN * _ceiling(single):
        return "not supported", [
            *reasons,
            f"One swap succeeds {percent(single.score.value)} of the time, "
            f"too close to the {percent(null)} "
            "of no edit or a random vector.",
        ]
    verdict: Verdict = "supported"
    if min(_of_ceiling(substitution), _of_ceiling(worst)) < SUPPORTED:
        verdict = "partly supported"
        reasons.append(f"Full support needs {SUPPORTED:.0%} of the ceiling in both.")
    elif min(single.score.count, substitution.score.count) < MIN_TRIALS:
        verdict = "partly supported"
        reasons.append(f"Full support needs at least {MIN_TRIALS} trials.")
    return verdict, reasons + _caveats(audit, worst)


def _obstacle(audit: Audit, substitution: TrialScores) -> str | None:
    """Why no role scheme could be supported on this network."""
    if substitution.measure == "accuracy" and _ceiling(substitution) < COMPETENT:
        return (
            "The network cannot do the task: "
            f"it gets {percent(_ceiling(substitution))} of the test "
            "inputs right from its own encodings."
        )
    if audit.site_is_used is False and (unpatched := audit.swaps[0].unpatched):
        return (
            f"{unused_site(audit.swaps[0].controls[TRUE_ENCODING], unpatched)} So no formula can "
            f"be tested here, and a substitution of {percent(substitution.score.value)} "
            "is no evidence."
        )
    if audit.ignores_encoding:
        return (
            "The decoder does not rely on the encoding: with no edit made, it still gives the "
            f"edited input's output {percent(audit.swaps[0].controls[NO_EDIT].value)} of the time. "
            "It must be reading `inputs`."
        )
    other = audit.with_other_encoding
    if other is not None and other.value >= SUPPORTED:
        return (
            "The network cannot be doing a task through its encoding: the output stays the same "
            f"{percent(other.value)} of the time when another input's encoding is put in."
        )
    return None


def _caveats(audit: Audit, worst: TrialScores) -> list[str]:
    caveats = []
    for name, rival in (
        (WRONG_ROLE, "The same edits in a wrong role"),
        (RANDOM_RULES, "Random rules of the same size"),
        (HAND_MADE, f"The best hand-made scheme, {audit.hand_made},"),
    ):
        control = worst.controls.get(name)
        if control is not None and control.high >= worst.score.low:
            how = "did better" if control.low > worst.score.high else "cannot be shown to do worse"
            caveats.append(f"{rival} {how}: {percent(control.value)} at {worst.name}.")
    if lost := [f.name for f in audit.figures if not _is_carried(f)]:
        caveats.append(
            f"The site does not carry these edits, so they are set aside: {listed(lost)}."
        )
    if structural := [figure for figure in audit.structural if _is_carried(figure)]:
        weakest = min(structural, key=lambda figure: figure.score.value)
        caveats.append(
            f"The verdict is about swaps; the weakest structural edit ({weakest.name}) "
            f"scores {percent(weakest.score.value)}."
        )
    if audit.measure == "agreement":
        caveats.append(
            "Correct outputs are not known for the edits, so the scores are agreement with the "
            "network's own output."
        )
    if audit.most_trials:
        caveats.append(budget_note(audit))
    return caveats


def unused_site(patched: Score, unpatched: Score) -> str:
    return (
        "The site does not carry the information: when one word is swapped, even the edited "
        f"input's true states, patched in, give its output only {percent(patched.value)} of the "
        f"time, where the model on that input gives {percent(unpatched.value)}."
    )


def budget_note(audit: Audit) -> str:
    main, minor = audit.most_trials or (0, 0)
    others = f"{minor:,} for" if minor else "none for"
    return (
        f"A budget of {audit.budget:,} rows allowed up to {counted(main, 'trial')} of each main "
        f"kind, and {others} other chain lengths and structural edits; the intervals show the cost."
    )


def _is_carried(figure: TrialScores) -> bool:
    return figure.unpatched is None or site_is_used(
        figure.controls[TRUE_ENCODING], figure.unpatched
    )


def _ceiling(figure: TrialScores) -> float:
    return figure.controls[TRUE_ENCODING].value


def _of_ceiling(figure: TrialScores) -> float:
    return figure.score.value / _ceiling(figure) if _ceiling(figure) else 0.0


def _against_ceiling(subject: str, figure: TrialScores) -> str:
    return (
        f"{subject} is {percent(figure.score.value)}, "
        f"where the true encoding gives {percent(_ceiling(figure))}."
    )
