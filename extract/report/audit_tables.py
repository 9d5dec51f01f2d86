"""An audit's figures as tables."""

from __future__ import annotations

from collections.abc import Sequence

from ..causal.analogies import AnalogyResults
from ..causal.failures import ABLATION_TRIALS
from ..causal.intervals import Estimate
from ..causal.results import CONTROLS, HAND_MADE, NO_EDIT, Audit, Failure, RuleEffect, Slice
from ..causal.suite import TYPICAL_CHAIN
from ..causal.surgery import Surgery
from ..support.wording import counted, percent
from .tables import Table


def surgery(audit: Audit) -> Table:
    by_agreement = [figure.name for figure in audit.figures if figure.measure == "agreement"]
    note = "Whole outputs that are correct"
    if len(by_agreement) == len(audit.figures):
        note = "Whole outputs that agree with the network's own, since no correct ones are known"
    elif by_agreement:
        note += f" (for {', '.join(by_agreement)}: that agree with the network's own)"
    most = {
        name: max((f.controls[name].count for f in audit.figures if name in f.controls), default=0)
        for name in (HAND_MADE, NO_EDIT)
    }
    patched = any(figure.unpatched for figure in audit.figures) * (
        " The model always reads the original input, with its states overwritten. The true "
        "encoding "
        "writes in those of the edited input. Unpatched is the model on the edited input itself."
    )
    unknown = any(figure.unknown for figure in audit.figures) * (
        " Unknown trials need a word or a role that training never showed, and count as failed."
    )
    return Table(
        "surgery",
        f"Substitution and surgery with {audit.scheme}, beside the controls",
        {
            "Trial": "text",
            "Score [95%]": "score",
            "Count": "count",
            **dict.fromkeys(CONTROLS, "share"),
            "unpatched": "share",
            "Unknown": "count",
        },
        [
            [
                f.name,
                f.score,
                f.score.count,
                *(f.controls[c].value if c in f.controls else None for c in CONTROLS),
                f.unpatched and f.unpatched.value,
                f.unknown or None,
            ]
            for f in audit.figures
        ],
        f"{note}. The hand-made control is {audit.hand_made}. The true encoding is scored on every "
        f"trial, that control on up to {most[HAND_MADE]:,}, and the others on up to "
        f"{most[NO_EDIT]:,}.{patched}{unknown}",
    )


def logits(audit: Audit) -> Table:
    def value(estimate: Estimate | None) -> float | None:
        return estimate.value if estimate else None

    return Table(
        "logits",
        "Scores on the logits",
        {
            **{"Trial": "text", "Count": "count", "Recovered [95%]": "score"},
            **{"by true states": "share", "KL [95%]": "estimate"},
            **{"KL, true states": "real", "KL, no edit": "real"},
        },
        [
            [
                *(f.name, s.count, s.recovered, value(s.recovered_ceiling), s.divergence),
                *(value(s.divergence_ceiling), value(s.divergence_unedited)),
            ]
            for f in audit.figures
            if (s := f.logits)
        ],
        "At the first token in which the old and the new output differ. Editing the input changes "
        "the difference of their two logits, and patching recovers a share of that change. KL is "
        "the divergence, in nats, of the patched model from the model on the edited input. A "
        "language model's answer is spelled with or without a space before it, whichever the "
        "model finds likelier after that prompt.",
    )


def left_out(audit: Audit) -> Table:
    return Table(
        "left_out",
        "Edits that were drawn but not scored",
        {"Trial": "text", "No answer": "count", "Other length": "count"},
        [[kind.name, kind.no_answer, kind.other_tokens] for kind in audit.left_out],
        "The interpreter has no answer for the edited input, or its states do not line up with the "
        "original's, because the number of words or of some word's tokens changes.",
    )


def scores(audit: Audit) -> Table:
    return Table(
        "scores",
        "Accuracy and agreement",
        {
            "Trial": "text",
            "Accuracy": "score",
            "Agreement": "score",
            "Outside training": "score",
            "Unchanged edits": "count",
            "Their score": "score",
        },
        [
            [
                f.name,
                f.accuracy,
                f.agreement,
                f.outside_training,
                f.unchanged and f.unchanged.count,
                f.unchanged,
            ]
            for f in audit.figures
        ],
        "Accuracy is against the correct output, agreement against the network's own. An edit "
        "of a test input can lead to a training input; the third score leaves those out. "
        "Edits that leave the expected output unchanged are counted apart.",
    )


def controls(audit: Audit) -> Table:
    return Table(
        "controls",
        "The controls, with their intervals",
        {"Trial": "text", **dict.fromkeys(CONTROLS, "score")},
        [[f.name, *map(f.controls.get, CONTROLS)] for f in audit.figures],
    )


def by_rule(effects: Sequence[RuleEffect], name: str = "by_rule") -> Table:
    return Table(
        name,
        "By rule",
        {
            "Rule no.": "count",
            "Words": "count",
            "Its swaps": "score",
            "R² lost": "real",
            "Subst. lost": "loss",
            "Surgery lost": "loss",
            "Rule": "text",
        },
        [
            [e.number, e.support, e.swaps, e.r2_loss, e.substitution_loss, e.surgery_loss, e.rule]
            for e in effects
        ],
        "What is lost when the rule or factor is removed and the fit is redone, in R² and in "
        "percentage points. A negative loss is a gain. "
        f"Substitution and surgery are on up to {ABLATION_TRIALS:,} trials, and surgery is at "
        f"{TYPICAL_CHAIN} swaps, or the longest chain if that is shorter.",
    )


def by_input(audit: Audit) -> Table:
    return Table(
        "by_input",
        "By the length and the shape of the input",
        {
            **{"Kind": "text", "Swaps [95%]": "score", "True encoding": "share", "Trials": "count"},
            **{"Further": "count", "Substitution": "score", "Its ceiling": "share"},
            **{"Inputs": "count", "Example": "text"},
        },
        [
            [
                *(part.name, part.swaps, part.swaps_ceiling, part.swaps and part.swaps.count),
                *(part.further or None, part.substitution, part.substitution_ceiling),
                *(part.inputs, part.example),
            ]
            for part in audit.by_input
        ],
        "Single swaps. A rare length or shape gets further trials: the single swaps that were "
        "not drawn, and then pairs of swaps.",
    )


def by_slice(slices: Sequence[Slice], what: str) -> Table:
    return Table(
        f"by_{what.split()[-1]}",
        f"Single swaps by the new word's {what}",
        {what.capitalize(): "text", "Count": "count", "Score [95%]": "score"},
        [[part.name, part.score.count, part.score] for part in slices],
    )


def systematicity(audit: Audit) -> Table:
    found = audit.systematicity
    return Table(
        "systematicity",
        "Words in roles that were withheld from the fit",
        {
            "Encoder": "text",
            "Substitution": "score",
            "Count": "count",
            "Surgery": "score",
            "Edits": "count",
            "Each draw (substitution/surgery)": "text",
        },
        [
            [
                e.encoder,
                e.substitution,
                e.substitution and e.substitution.count,
                e.surgery,
                e.surgery and e.surgery.count,
                " / ".join(
                    " ".join(percent(share, 0) for share in shares)
                    for shares in (e.substitution_by_draw, e.surgery_by_draw)
                ),
            ]
            for e in (found.encoders if found else ())
        ],
        "A filler is a word. A lookup table has a free vector for each pair, and so none for a "
        "withheld one. The other scores use such a table with missing pairs predicted from the "
        "rest. Low-rank binding multiplies a small filler vector by a small role vector. "
        f"Pooled over {len(found.withheld)} draws. The intervals hold for these pairs only: "
        "the spread between draws shows how much the choice of pairs matters. "
        "The filler and role sizes, chosen on other withheld "
        f"pairs, were {', '.join(map(str, found.sizes))}."
        if found
        else "",
    )


def failing_cases(audit: Audit) -> dict[str, list[Failure]]:
    """Under their titles."""
    total = f", of {audit.failed:,}" * bool(audit.failed)
    apart = counted(audit.failed_already_wrong, "further case")
    cases = {
        f"The shortest failing cases{total}": audit.failures,
        f"The shortest of {apart}, in which the network gets the input wrong before any edit": (
            audit.already_wrong
        ),
    }
    return {title: some for title, some in cases.items() if some}


def changes(audit: Audit) -> Table:
    return Table(
        "changes",
        f"Changes since the saved audit, whose verdict was: {audit.earlier_verdict}",
        {
            "Trial": "text",
            "Before": "share",
            "Now": "share",
            "Points": "points",
            "Intervals": "text",
        },
        [
            [c.name, c.before, c.after, c.after - c.before, "apart" if c.clear else "overlap"]
            for c in audit.changes
        ]
        if any(change.before != change.after for change in audit.changes)
        else [],
    )


def all_of(audit: Audit, *, brief: bool = False) -> list[Table]:
    tables = [
        surgery(audit),
        logits(audit),
        left_out(audit),
        scores(audit),
        *([] if brief else [controls(audit)]),
        by_input(audit),
        systematicity(audit),
        by_slice(audit.by_class, "word class"),
        by_slice(audit.by_role, "role"),
        by_rule(audit.by_rule),
    ]
    return [table for table in tables if table]


def analogies(found: AnalogyResults) -> list[Table]:
    standard = "the correct output" if found.by_correctness else "the network's own output"
    kinds = Table(
        "analogies",
        "Analogies a − b + c = d, on the network's real encodings",
        {
            "Kind": "text",
            "Count": "count",
            "Holds [95%]": "score",
            "c alone": "share",
            "d itself": "share",
            "Example": "text",
        },
        [
            [
                *(k.kind, k.holds.count, k.holds),
                k.without_arithmetic.value,
                k.true_encoding.value,
                k.example,
            ]
            for k in found.kinds
        ],
        f"An analogy holds if decoding a − b + c gives {standard} for d.",
    )
    schemes = Table(
        "predictions",
        "Which scheme predicts them",
        {
            "Scheme": "text",
            "Predicts": "count",
            "Of those, hold": "score",
            "Of the others, hold": "score",
            "Right": "score",
        },
        [
            [s.scheme, s.predicted.count if s.predicted else 0, s.predicted, s.others, s.right]
            for s in found.schemes
        ],
        "A scheme predicts an analogy if a and c together have the same bindings as b and d.",
    )
    return [kinds, schemes]


def chain_text(chain: Surgery) -> str:
    lines = []
    for number, step in enumerate(chain.steps):
        bound = zip(step.input.split(), step.roles, strict=True)
        lines.append(f"{number}. " + "  ".join(f"{word}:{role}" for word, role in bound))
        lines.append(f"   {step.edit.difference() if step.edit else 'the real encoding'}")
        if step.unseen:
            pairs = ", ".join(f"{filler}:{role}" for filler, role in step.unseen)
            lines.append(f"   predicted, as training never showed them: {pairs}")
        standard = "correct" if step.is_correct_known else "the network's own output"
        lines.append(f"   → {step.output}  ({standard if step.succeeded else 'WRONG'})")
        if not step.succeeded:
            lines.append(f"   {standard}: {step.expected}")
    return "\n".join(lines)
