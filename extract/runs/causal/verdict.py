"""Turn an audit's figures into a verdict. `docs/audit.md` states these thresholds."""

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
    WRONG_ROLE,
    Audit,
    TrialScores,
    Verdict,
    WeakestSlice,
)
from .scope import COMPETENT, part_of, scope_of
from .systematicity import ADDITIVE, BINDING, LOOKUP, PREDICTED, SEEN

PARTLY = 0.5  # The share of the ceiling that partial support needs, in substitution and one swap.
MARGIN = 0.25  # One swap must beat no edit and a random vector by this share of the ceiling.

NO_DECODER = (
    "There is no decoder, so no causal claim can be made. A good fit is no evidence by itself: "
    "the encodings of an untrained network can be fitted well too."
)
NOT_UNIQUE = "The roles are sufficient, not unique: another scheme may do as well."


def judge(audit: Audit) -> tuple[Verdict, list[str], list[str]]:
    """Return the verdict, the reasons that decide or narrow it, and the further reasons."""
    substitution = audit.substitution
    if substitution is None:
        return "no causal claim", [NO_DECODER], []
    if obstacle := _obstacle(audit, substitution):
        return "not supported", [obstacle], []
    if not audit.swaps:
        no_swap = "No word of the test inputs can be swapped so that the output should change."
        score = percent(substitution.score.value)
        return "no causal claim", [f"{no_swap} Substitution is {score}."], []
    single, *longer = audit.swaps
    informative = [single, *filter(_is_informative, [*longer, *audit.repeats])]
    worst = min(informative, key=_share_of_ceiling)
    # `lowest` is only quoted. Changes of structure affect the verdict through `scope.short`.
    lowest = min([worst, *filter(_is_informative, audit.structural)], key=_share_of_ceiling)
    surgery = f"Surgery, where it falls furthest short ({lowest.name}),"
    if _share_of_ceiling(lowest) >= 1:
        surgery = f"Surgery ({lowest.name})"
    scores = [_score_sentence("Substitution", substitution), _score_sentence(surgery, lowest)]
    weakest = list(_weakest_input_note(audit.weakest_slice if audit.roles > 1 else None))
    unknown = list(_unknown_binding_note(audit))
    if shortfall := _shortfall(substitution, single):
        return "not supported", [*scores, shortfall], [*weakest, *unknown]
    scope = scope_of(audit)
    supported, short, unsure, untested = scope.sentences
    if bag := _why_only_a_bag(audit, substitution):
        further = [short, unsure, untested, *scores, *unknown, *_scoring_notes(audit)]
        return "no role structure beyond a bag of words", [bag], list(filter(None, further))
    needed = ""  # What full support would need, if the scheme lacks it.
    if scope.short or min(_share_of_ceiling(substitution), _share_of_ceiling(worst)) < SUPPORTED:
        needed = (
            f"Full support needs {SUPPORTED:.0%} of the true encoding's score for every kind of "
            "edit and of input."
        )
    elif min(single.score.count, substitution.score.count) < MIN_TRIALS:
        needed = f"Full support needs at least {MIN_TRIALS} trials."
    main = [supported, short, unsure, untested, needed, *weakest, *_word_order_note(audit)]
    further = [*scores, *unknown, *_withheld_pairs_note(audit)]
    further += [*_rival_notes(audit, worst, informative), *_scoring_notes(audit), NOT_UNIQUE]
    return "partly supported" if needed else "supported", [text for text in main if text], further


def _shortfall(substitution: TrialScores, single: TrialScores) -> str | None:
    """Say why there is not even partial support, or return None if there is."""
    if min(_share_of_ceiling(substitution), _share_of_ceiling(single)) < PARTLY:
        return (
            f"Partial support needs {PARTLY:.0%} of the true encoding's score in substitution and "
            "at one swap."
        )
    control = max(single.controls[name].value for name in (NO_EDIT, RANDOM_VECTOR))
    if single.score.value - control < MARGIN * single.ceiling:
        return (
            f"One swap succeeds {percent(single.score.value)} of the time, "
            f"too close to the {percent(control)} of no edit or a random vector."
        )
    return None


def _obstacle(audit: Audit, substitution: TrialScores) -> str | None:
    """Say why no role scheme could be supported on this network, or return None if one could."""
    if substitution.measure == "accuracy" and substitution.ceiling < COMPETENT:
        return (
            "The network cannot do the task: "
            f"it gets {percent(substitution.ceiling)} of the test "
            "inputs right from its own encodings."
        )
    unpatched = audit.swaps[0].unpatched if audit.swaps else None
    if audit.site_is_used is False and unpatched:
        return (
            "The site does not carry the information: when one word is swapped, even the edited "
            f"input's true states, patched in, give its output only "
            f"{percent(audit.swaps[0].ceiling)} of the time, where the model on that input gives "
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


def _is_informative(figure: TrialScores) -> bool:
    """Tell whether enough inputs allow a kind of edit, and its true encodings mostly succeed."""
    return (figure.score.inputs or 0) >= MIN_TRIALS and figure.ceiling >= COMPETENT


def _weakest_input_note(weakest: WeakestSlice | None) -> Iterator[str]:
    if weakest is not None and weakest.name != ALL_INPUTS and weakest.score < 1:
        yield (
            f"It does worst on {weakest.name}, such as {quoted(weakest.example)}. There the "
            f"network's own encodings succeed in {percent(weakest.ceiling)} of "
            f"{counted(weakest.count, 'trial')}, and {weakest.trial} in {percent(weakest.score)} "
            f"[{percent(weakest.low)}, {percent(weakest.high)}]."
        )


def _unknown_binding_note(audit: Audit) -> Iterator[str]:
    if count := sum(figure.unknown for figure in audit.figures):
        yield (
            f"Counted as failed: {counted(count, 'trial')} with a word or a role that training "
            "never showed."
        )


def _why_only_a_bag(audit: Audit, substitution: TrialScores) -> str | None:
    """Say why the success of the scheme shows nothing about roles, if it does not."""
    if audit.roles == 1:
        return "All words have one role, so these scores come from knowing which words there are."
    if audit.evidence and audit.evidence.is_refuted:
        verb = "may only stand" if audit.evidence.is_undecided else "only stand"
        return f"The roles {verb} in for interactions between words: {audit.evidence.reason}."
    figures = {"substitution": substitution}
    for figure in audit.swaps:
        if figure.swaps == audit.typical_length:
            figures["surgery"] = figure
    bag = audit.bag_of_words
    compared = [(bag[name], figure) for name, figure in figures.items() if name in bag]
    if any(share < figure.score.low for share, figure in compared):
        return None
    scores = [f"{percent(share)} ({figure.name})" for share, figure in compared]
    return f"One role for all words does as well as these {audit.roles}: {listed(scores)}."


def _word_order_note(audit: Audit) -> Iterator[str]:
    if audit.evidence and audit.evidence.standing == "blind to order":
        yield "The scheme does not depend on the order of words, so it says nothing of order."
    elif audit.evidence and audit.evidence.standing == "untested":
        yield f"Whether word order is stored was not tested: {audit.evidence.reason}."


def withheld_pairs_finding(audit: Audit) -> str:
    """Say whether surgery with withheld pairs does as well as the whole table, if both ran."""
    encoders = audit.systematicity.encoders if audit.systematicity else []
    scores = {entry.encoder: entry.surgery for entry in encoders if entry.surgery}
    if SEEN not in scores:
        return ""
    seen, lookup = scores[SEEN], scores[LOOKUP]
    ways = {BINDING: "low-rank binding", PREDICTED: "the pair predicted from the rest of the table"}
    ways = {name: way for name, way in ways.items() if name in scores}
    goal = SUPPORTED * seen.value
    reaching = [scores[name] for name in ways if scores[name].value >= goal]
    finding = "Whether binding is systematic is left open"
    if seen.count < MIN_TRIALS:
        finding = "There are too few trials to tell whether binding is systematic"
    elif seen.value < COMPETENT:
        finding += ", since surgery mostly fails anyway"
    elif all(scores[name].high < goal for name in ways):
        finding = "Binding is not systematic for the pairs tested"
    elif any(score.low > lookup.high for score in reaching):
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


def _withheld_pairs_note(audit: Audit) -> Iterator[str]:
    """Say how the fit does on withheld pairs: by surgery if possible, or else by substitution."""
    if sentence := withheld_pairs_finding(audit):
        yield sentence
        return
    encoders = audit.systematicity.encoders if audit.systematicity else []
    scores = {entry.encoder: entry.substitution for entry in encoders}
    bound, unbound = scores.get(BINDING), scores.get(ADDITIVE)
    if bound is None or unbound is None:
        by = " by surgery" if SEEN in scores else ""
        yield f"Words in roles that were withheld from the fit were not tested{by}."
        return
    if bound.value >= 0.8:
        how = "mostly carry"
    elif bound.value >= 0.5:
        how = "partly carry"
    else:
        how = "mostly do not carry"
    yield (
        f"Refitted at low rank, the bindings {how} over to a word in a role that was withheld "
        "from the fit: "
        f"substitution is then {percent(bound.value, 0)}, against {percent(unbound.value, 0)} "
        "with no binding."
    )


def _rival_notes(audit: Audit, worst: TrialScores, kinds: Sequence[TrialScores]) -> Iterator[str]:
    """Name each control that beats the scheme on its `worst` kind, or clearly loses on no kind."""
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


def _scoring_notes(audit: Audit) -> Iterator[str]:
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


def _share_of_ceiling(figure: TrialScores) -> float:
    return part_of(figure).share_of_goal


def _score_sentence(subject: str, figure: TrialScores) -> str:
    return (
        f"{subject} is {percent(figure.score.value)}, "
        f"where the true encoding gives {percent(figure.ceiling)}."
    )
