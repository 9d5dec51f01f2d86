"""Turn an audit's figures into a verdict. `docs/audit.md` states these thresholds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...support.wording import counted, listed, percent, quoted
from .results import (
    ALL_INPUTS,
    HAND_MADE,
    MIN_TRIALS,
    NO_EDIT,
    RANDOM_RULES,
    RANDOM_VECTOR,
    SUPPORTED,
    TRUE_ENCODING,
    WRONG_ROLE,
    Audit,
    TrialScores,
    Verdict,
    WeakestSlice,
)
from .scope import COMPETENT, part_of, scope_of
from .systematicity import ADDITIVE, BINDING, LOOKUP, PREDICTED, SEEN

PARTLY = 0.5  # Of the ceiling, in substitution and at one swap.
MARGIN = 0.25  # Of the ceiling: the lead over no edit and over a random vector.

NO_DECODER = (
    "There is no decoder, so no causal claim can be made. A good fit is no evidence by itself: "
    "the encodings of an untrained network can be fitted well too."
)
NOT_UNIQUE = "The roles are sufficient, not unique: another scheme may do as well."


def judge(audit: Audit) -> tuple[Verdict, list[str], list[str]]:
    """With the reasons that decide it or narrow it, and then the further ones."""
    substitution = audit.substitution
    if substitution is None:
        return "no causal claim", [NO_DECODER], []
    if obstacle := _obstacle(audit, substitution):
        return "not supported", [obstacle], []
    if not audit.swaps:
        no_swap = "No word of the test inputs can be swapped so that the output should change."
        score = percent(substitution.score.value)
        return "no causal claim", [f"{no_swap} Substitution is {score}."], []
    single, kinds = audit.swaps[0], [*audit.swaps, *audit.repeats]
    telling = [figure for figure in kinds if figure is single or _is_telling(figure)]
    worst = min(telling, key=_of_ceiling)
    lowest = min([worst, *filter(_is_telling, audit.structural)], key=_of_ceiling)
    scores = [
        _against_ceiling("Substitution", substitution),
        _against_ceiling(f"Surgery, where it falls furthest short ({lowest.name}),", lowest),
    ]
    weakest, unknown = [*_weakest_slice(audit.weakest_slice)], [*_unknown(audit)]
    if shortfall := _shortfall(substitution, single):
        return "not supported", [*scores, shortfall], [*weakest, *unknown]
    scope = scope_of(audit)
    supported, short, unsure, untested = scope.sentences
    if bag := _as_a_bag(audit, substitution):
        further = [short, unsure, untested, *scores, *weakest, *unknown, *_measure(audit)]
        return "no role structure beyond a bag of words", [bag], [*filter(None, further)]
    needed = ""
    if scope.short or min(_of_ceiling(substitution), _of_ceiling(worst)) < SUPPORTED:
        needed = (
            f"Full support needs {SUPPORTED:.0%} of the true encoding's score for every kind of "
            "edit and of input."
        )
    elif min(single.score.count, substitution.score.count) < MIN_TRIALS:
        needed = f"Full support needs at least {MIN_TRIALS} trials."
    main = [supported, short, unsure, untested, needed, *weakest, *_blindness(audit)]
    further = [*scores, *unknown, *_withheld(audit), *_rivals(audit, worst, telling)]
    return (
        "partly supported" if needed else "supported",
        [*filter(None, main)],
        [*further, *_measure(audit), NOT_UNIQUE],
    )


def _shortfall(substitution: TrialScores, single: TrialScores) -> str | None:
    """Why there is not even partial support."""
    if min(_of_ceiling(substitution), _of_ceiling(single)) < PARTLY:
        return (
            f"Partial support needs {PARTLY:.0%} of the true encoding's score in substitution and "
            "at one swap."
        )
    null = max(single.controls[name].value for name in (NO_EDIT, RANDOM_VECTOR))
    if single.score.value - null < MARGIN * _ceiling(single):
        return (
            f"One swap succeeds {percent(single.score.value)} of the time, "
            f"too close to the {percent(null)} of no edit or a random vector."
        )
    return None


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
            "The site does not carry the information: when one word is swapped, even the edited "
            f"input's true states, patched in, give its output only "
            f"{percent(_ceiling(audit.swaps[0]))} of the time, where the model on that input gives "
            f"{percent(unpatched.value)}. So a substitution of "
            f"{percent(substitution.score.value)} is no evidence for any formula."
        )
    if audit.ignores_encoding:
        return (
            "The decoder does not rely on the encoding: with no edit made, it still gives the "
            f"edited input's output {percent(audit.swaps[0].controls[NO_EDIT].value)} of the time. "
            "It must be reading `inputs`."
        )
    other = audit.with_other_encoding
    if other is not None and other.count >= MIN_TRIALS and other.value >= SUPPORTED:
        return (
            "The network cannot be doing a task through its encoding: the output stays the same "
            f"{percent(other.value)} of the time when another input's encoding is put in."
        )
    return None


def _is_telling(figure: TrialScores) -> bool:
    """Whether enough inputs allow this kind of edit, and its true encodings mostly succeed."""
    return (figure.score.inputs or 0) >= MIN_TRIALS and _ceiling(figure) >= COMPETENT


def _weakest_slice(weakest: WeakestSlice | None) -> Iterator[str]:
    if weakest is not None and weakest.name != ALL_INPUTS:
        yield (
            f"It does worst on {weakest.name}, such as {quoted(weakest.example)}. There the "
            f"network's own encodings succeed in {percent(weakest.ceiling)} of "
            f"{counted(weakest.count, 'trial')}, and {weakest.trial} in {percent(weakest.score)} "
            f"[{percent(weakest.low)}, {percent(weakest.high)}]."
        )


def _unknown(audit: Audit) -> Iterator[str]:
    if count := sum(figure.unknown for figure in audit.figures):
        yield (
            f"Counted as failed: {counted(count, 'trial')} with a word or a role that training "
            "never showed."
        )


def _as_a_bag(audit: Audit, substitution: TrialScores) -> str | None:
    """Why the success of the scheme shows nothing about roles, if it does not."""
    if audit.roles == 1:
        return "All words have one role, so these scores come from knowing which words there are."
    if audit.evidence and audit.evidence.is_refuted:
        verb = "may only stand" if audit.evidence.is_undecided else "only stand"
        return f"The roles {verb} in for interactions between words: {audit.evidence.reason}."
    typical = [figure for figure in audit.swaps if figure.swaps == audit.typical_length]
    own = dict(zip(("substitution", "surgery"), (substitution, *typical), strict=False))
    bag = audit.bag_of_words
    if any(bag[name] < figure.score.low for name, figure in own.items() if name in bag):
        return None
    scores = [f"{percent(bag[name])} ({f.name})" for name, f in own.items() if name in bag]
    return f"One role for all words does as well as these {audit.roles}: {listed(scores)}."


def _blindness(audit: Audit) -> Iterator[str]:
    if audit.evidence and audit.evidence.standing == "blind to order":
        yield "The scheme does not depend on the order of words, so it says nothing of order."
    elif audit.evidence and audit.evidence.standing == "untested":
        yield f"Whether word order is stored was not tested: {audit.evidence.reason}."


def carrying_over(audit: Audit) -> str:
    """Whether surgery with withheld pairs does as well as the whole table on the same trials."""
    encoders = audit.systematicity.encoders if audit.systematicity else []
    scores = {entry.encoder: entry.surgery for entry in encoders if entry.surgery}
    if (seen := scores.get(SEEN)) is None:
        return ""
    ways = {BINDING: "low-rank binding", PREDICTED: "the pair predicted from the rest of the table"}
    ways = {name: way for name, way in ways.items() if name in scores}
    goal, lookup = SUPPORTED * seen.value, scores[LOOKUP]
    reaching = [scores[name] for name in ways if scores[name].value >= goal]
    finding = "Whether binding is systematic is left open"
    if seen.count < MIN_TRIALS:
        finding = "There are too few trials to tell whether binding is systematic"
    elif seen.value < COMPETENT:
        finding += ", since surgery mostly fails anyway"
    elif all(scores[name].high < goal for name in ways):
        finding = "Binding is not systematic for the pairs tested"
    elif any(own.low > lookup.high for own in reaching):
        finding = "Surgery carries over to withheld pairs, as systematic binding predicts"
    elif lookup.value >= goal:
        finding += ", since surgery hardly needs the vectors of the pairs tested"
    figures = [f"{percent(scores[name].value)} with {way}" for name, way in ways.items()]
    figures.append(f"{percent(lookup.value)} with no vector for it")
    return (
        f"{finding}. On {counted(seen.count, 'swap')} to a (word, role) pair that was withheld "
        f"from the fit, surgery gives {listed(figures)}. On the same trials, the table with "
        f"nothing withheld gives {percent(seen.value)}."
    )


def _withheld(audit: Audit) -> Iterator[str]:
    if said := carrying_over(audit):
        yield said
        return
    encoders = audit.systematicity.encoders if audit.systematicity else []
    scores = {entry.encoder: entry.substitution for entry in encoders}
    if (bound := scores.get(BINDING)) is None or (unbound := scores.get(ADDITIVE)) is None:
        by = " by surgery" * (SEEN in scores)
        yield f"Words in roles that were withheld from the fit were not tested{by}."
        return
    how = (
        "mostly carry"
        if bound.value >= 0.8
        else "partly carry"
        if bound.value >= 0.5
        else "mostly do not carry"
    )
    yield (
        f"Refitted at low rank, the bindings {how} over to a word in a role that was withheld "
        "from the fit: "
        f"substitution is then {percent(bound.value, 0)}, against {percent(unbound.value, 0)} "
        "with no binding."
    )


def _rivals(audit: Audit, worst: TrialScores, kinds: Sequence[TrialScores]) -> Iterator[str]:
    for name, rival in (
        (WRONG_ROLE, "The same edits in a wrong role"),
        (RANDOM_RULES, "Random rules of the same size"),
        (HAND_MADE, f"The best hand-made scheme, {audit.hand_made},"),
    ):
        control = worst.controls.get(name)
        if control is None or not control.value:
            continue
        is_better = control.low > worst.score.high
        is_worse = any(name in f.controls and f.controls[name].high < f.score.low for f in kinds)
        if is_better or not is_worse:
            how = "did better" if is_better else "cannot be shown to do worse"
            yield (
                f"{rival} {how} ({worst.name}): {percent(control.value)} of "
                f"{counted(control.count, 'trial')}, against {percent(worst.score.value)}."
            )


def _measure(audit: Audit) -> Iterator[str]:
    if audit.measure == "agreement":
        yield (
            "Correct outputs are not known for the edits, so the scores are agreement with the "
            "network's own output."
        )
    if unanswered := sum(kind.no_answer for kind in audit.left_out):
        yield f"Left out: {counted(unanswered, 'edit')} for which the interpreter has no answer."
    if audit.most_trials:
        main, minor = audit.most_trials
        yield (
            f"A budget of {audit.budget:,} rows, or decoded inputs, allowed up to "
            f"{counted(main, 'trial')} of each main kind, and {minor or 'none'} for other chain "
            "lengths and structural edits."
        )


def _ceiling(figure: TrialScores) -> float:
    return figure.controls[TRUE_ENCODING].value


def _of_ceiling(figure: TrialScores) -> float:
    return part_of(figure).of_goal


def _against_ceiling(subject: str, figure: TrialScores) -> str:
    return (
        f"{subject} is {percent(figure.score.value)}, "
        f"where the true encoding gives {percent(_ceiling(figure))}."
    )
