"""An audit's figures as tables."""

from collections.abc import Sequence

from ...render.tables import Table, tabulate
from ...stats.intervals import Estimate, Score
from ...support.wording import counted, percent
from ..causal.analogies import AnalogyResults
from ..causal.failures import ABLATION_TRIALS
from ..causal.results import CONTROLS, HAND_MADE, NO_EDIT, Audit, Failure, Slice
from ..causal.suite import TYPICAL_CHAIN
from ..causal.surgery import Surgery
from ..causal.verdict import withheld_pairs_finding


def _value(figure: Score | Estimate | None) -> float | None:
    return figure.value if figure else None


def surgery(audit: Audit) -> Table:
    """Tabulate the score of each kind of trial, beside its controls."""
    figures = audit.figures
    rows = (
        {"Trial": f.name, "Score [95%]": f.score, "Count": f.score.count}
        | {name: _value(f.controls.get(name)) for name in CONTROLS}
        | {"unpatched": _value(f.unpatched), "Unknown": f.unknown or None}
        for f in figures
    )
    by_agreement = [f.name for f in figures if f.measure == "agreement"]
    note = "Whole outputs that are correct"
    if len(by_agreement) == len(figures):
        note = "Whole outputs that agree with the network's own, since no correct ones are known"
    elif by_agreement:
        note += f" (for {', '.join(by_agreement)}: that agree with the network's own)"
    hand_made, others = (
        max((f.controls[name].count for f in figures if name in f.controls), default=0)
        for name in (HAND_MADE, NO_EDIT)
    )
    note += (
        f". The hand-made control is {audit.hand_made}. The true encoding is scored on every "
        f"trial, that control on up to {hand_made:,}, and the others on up to {others:,}."
    )
    if any(f.unpatched for f in figures):
        note += (
            " The model always reads the original input, with its states overwritten. The true "
            "encoding writes in those of the edited input. Unpatched is the model on the edited "
            "input itself."
        )
    if any(f.unknown for f in figures):
        note += (
            " Unknown trials need a word or a role that training never showed, and count as failed."
        )
    title = f"Substitution and surgery with {audit.scheme}, beside the controls"
    return tabulate("surgery", title, rows, note)


def logits(audit: Audit) -> Table:
    """Tabulate how far each kind of patch moves a model's logits."""
    rows = (
        {
            "Trial": f.name,
            "Count": f.logits.count,
            "Recovered [95%]": f.logits.recovered,
            "by true states": _value(f.logits.recovered_ceiling),
            "KL [95%]": f.logits.divergence,
            "KL, true states": _value(f.logits.divergence_ceiling),
            "KL, no edit": _value(f.logits.divergence_unedited),
        }
        for f in audit.figures
        if f.logits
    )
    note = (
        "At the first token in which the old and the new output differ. Editing the input changes "
        "the difference of their two logits, and patching recovers a share of that change. KL is "
        "the divergence, in nats, of the patched model from the model on the edited input. A "
        "language model's answer is spelled with or without a space before it, whichever the "
        "model finds likelier after that prompt."
    )
    kinds = {"Recovered [95%]": "score", "KL, true states": "real", "KL, no edit": "real"}
    return tabulate("logits", "Scores on the logits", rows, note, kinds)


def left_out(audit: Audit) -> Table:
    rows = (
        {"Trial": kind.name, "No answer": kind.no_answer, "Other length": kind.other_tokens}
        for kind in audit.left_out
    )
    note = (
        "The interpreter has no answer for the edited input, or its states do not line up with the "
        "original's, because the number of words or of some word's tokens changes."
    )
    return tabulate("left_out", "Edits that were drawn but not scored", rows, note)


def scores(audit: Audit) -> Table:
    rows = (
        {
            "Trial": f.name,
            "Accuracy": f.accuracy,
            "Agreement": f.agreement,
            "Outside training": f.outside_training,
            "Unchanged edits": f.unchanged.count if f.unchanged else None,
            "Their score": f.unchanged,
        }
        for f in audit.figures
    )
    note = (
        "Accuracy is against the correct output, agreement against the network's own. An edit "
        "of a test input can lead to a training input; the third score leaves those out. "
        "Edits that leave the expected output unchanged are counted apart."
    )
    return tabulate("scores", "Accuracy and agreement", rows, note)


def controls(audit: Audit) -> Table:
    rows = ({"Trial": f.name} | {c: f.controls.get(c) for c in CONTROLS} for f in audit.figures)
    return tabulate("controls", "The controls, with their intervals", rows)


def by_rule(audit: Audit) -> Table:
    rows = (
        {
            "Rule no.": effect.number,
            "Words": effect.support,
            "Its swaps": effect.swaps,
            "Aimed at it": effect.aimed,
            "Edits": effect.aimed.count if effect.aimed else None,
            "R² lost": effect.r2_loss,
            "Subst. lost": effect.substitution_loss,
            "Surgery lost": effect.surgery_loss,
            "Rule": effect.rule,
        }
        for effect in audit.by_rule
    )
    note = (
        "An edit is aimed at a rule if it takes out or puts in a word that the rule labels. "
        "The rest is what is lost when the rule or factor is removed and the fit is redone, "
        "in R² and in percentage points. A negative loss is a gain. "
        f"Substitution and surgery are on up to {ABLATION_TRIALS:,} trials, and surgery is at "
        f"{TYPICAL_CHAIN} swaps, or the longest chain if that is shorter."
    )
    kinds = {"Subst. lost": "loss", "Surgery lost": "loss"}
    return tabulate("by_rule", "By rule", rows, note, kinds)


def by_input(audit: Audit) -> Table:
    rows = (
        {
            "Kind": part.name,
            "Swaps [95%]": part.swaps,
            "True encoding": part.swaps_ceiling,
            "Trials": part.swaps.count if part.swaps else None,
            "Further": part.further or None,
            "Substitution": part.substitution,
            "Its ceiling": part.substitution_ceiling,
            "Inputs": part.inputs,
            "Example": part.example,
        }
        for part in audit.by_input
    )
    note = (
        "Single swaps. A rare length or shape gets further trials: the single swaps that were "
        "not drawn, and then pairs of swaps."
    )
    return tabulate("by_input", "By the length and the shape of the input", rows, note)


def by_slice(slices: Sequence[Slice], what: str) -> Table:
    """Tabulate single swaps by the new word's `what`: "word class" or "role"."""
    heading = what.capitalize()
    rows = ({heading: s.name, "Count": s.score.count, "Score [95%]": s.score} for s in slices)
    return tabulate(f"by_{what.split()[-1]}", f"Single swaps by the new word's {what}", rows)


def systematicity(audit: Audit) -> Table:
    title = "Words in roles that were withheld from the fit"
    if (results := audit.systematicity) is None:
        return tabulate("systematicity", title, [])
    rows = (
        {
            "Encoder": e.encoder,
            "Substitution": e.substitution,
            "Count": e.substitution.count if e.substitution else None,
            "Surgery": e.surgery,
            "Edits": e.surgery.count if e.surgery else None,
            "Each draw (substitution/surgery)": " / ".join(
                " ".join(percent(share, 0) for share in shares)
                for shares in (e.substitution_by_draw, e.surgery_by_draw)
            ),
        }
        for e in results.encoders
    )
    note = (
        "A filler is a word. A lookup table has a free vector for each pair, and so none for a "
        "withheld one. The other scores use such a table with missing pairs predicted from the "
        "rest. Low-rank binding multiplies a small filler vector by a small role vector. "
        f"Pooled over {len(results.withheld)} draws. The intervals hold for these pairs only: the "
        "spread between draws shows how much the choice of pairs matters."
    )
    if results.sizes:
        sizes = ", ".join(map(str, results.sizes))
        note += f" The filler and role sizes, chosen on other withheld pairs, were {sizes}."
    return tabulate("systematicity", title, rows, f"{withheld_pairs_finding(audit)} {note}".strip())


def failing_cases(audit: Audit) -> dict[str, list[Failure]]:
    """Group the audit's failing cases under their titles."""
    total = f", of {audit.failed:,}" if audit.failed else ""
    further = counted(audit.failed_already_wrong, "further case")
    apart = f"The shortest of {further}, in which the network gets the input wrong before any edit"
    cases = {f"The shortest failing cases{total}": audit.failures, apart: audit.already_wrong}
    return {title: failures for title, failures in cases.items() if failures}


def changes(audit: Audit) -> Table:
    """Tabulate how the figures differ from the saved audit's. It is empty if none does."""
    rows = (
        {"Trial": c.name, "Before": c.before, "Now": c.after, "Points": c.after - c.before}
        | {"Intervals": "apart" if c.clear else "overlap"}
        for c in audit.changes
    )
    has_changed = any(change.before != change.after for change in audit.changes)
    title = f"Changes since the saved audit, whose verdict was: {audit.earlier_verdict}"
    return tabulate("changes", title, rows if has_changed else [], kinds={"Points": "points"})


def all_of(audit: Audit, *, brief: bool = False) -> list[Table]:
    """Make every table of an audit that has rows. `brief` leaves out the controls' intervals."""
    makers = (surgery, logits, left_out, scores, controls, by_input, systematicity)
    tables = [make(audit) for make in makers if not (brief and make is controls)]
    tables += [by_slice(audit.by_class, "word class"), by_slice(audit.by_role, "role")]
    return [table for table in (*tables, by_rule(audit)) if table]


def analogies(results: AnalogyResults) -> list[Table]:
    kinds = (
        {
            "Kind": kind.kind,
            "Count": kind.holds.count,
            "Holds [95%]": kind.holds,
            "c alone": kind.without_arithmetic.value,
            "d itself": kind.true_encoding.value,
            "Example": kind.example,
        }
        for kind in results.kinds
    )
    schemes = (
        {
            "Scheme": scheme.scheme,
            "Predicts": scheme.predicted.count if scheme.predicted else 0,
            "Of those, hold": scheme.predicted,
            "Of the others, hold": scheme.others,
            "Right": scheme.right,
        }
        for scheme in results.schemes
    )
    title = "Analogies a − b + c = d, on the network's real encodings"
    reference = "the correct output" if results.by_correctness else "the network's own output"
    holds = f"An analogy holds if decoding a − b + c gives {reference} for d."
    predicts = "A scheme predicts an analogy if a and c together have the same bindings as b and d."
    return [
        tabulate("analogies", title, kinds, holds),
        tabulate("predictions", "Which scheme predicts them", schemes, predicts),
    ]


def chain_text(chain: Surgery) -> str:
    """Write out a chain of swaps: each step's words and roles, its edit and its output."""
    lines = []
    for number, step in enumerate(chain.steps):
        bound = zip(step.input.split(), step.roles, strict=True)
        lines.append(f"{number}. " + "  ".join(f"{word}:{role}" for word, role in bound))
        lines.append(f"   {step.edit.difference() if step.edit else 'the real encoding'}")
        if step.unseen:
            pairs = ", ".join(f"{filler}:{role}" for filler, role in step.unseen)
            lines.append(f"   predicted, as training never showed them: {pairs}")
        reference = "correct" if step.is_correct_known else "the network's own output"
        fault = "the network's own mistake" if step.is_networks_mistake else "WRONG"
        lines.append(f"   → {step.output}  ({reference if step.succeeded else fault})")
        if not step.succeeded:
            lines.append(f"   {reference}: {step.expected}")
    return "\n".join(lines)
