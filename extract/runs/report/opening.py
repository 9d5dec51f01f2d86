"""What every form of a run's report opens with: the network, the finding, the verdict, a table."""

from itertools import groupby

from ...render.tables import Table, tabulate
from ...support.wording import NO_VARIANCE, counted, percent
from ..causal.results import TRUE_ENCODING, TrialScores
from ..causal.study import FitScores
from ..finding import Labelled
from ..schemes.hand_made import BAG
from ..stages.data import DataRecord
from ..stages.fitted import FITTED_RULES
from ..stored.summary import Summary
from .glossary import scheme_means


def network(data: DataRecord) -> str:
    """Say what the network does with an input, and how often it is right."""
    size = counted(data.width // data.layers, "number")
    made = f"turns an input into {size}, its encoding"
    if data.hosts:
        made = f"encodes an input as one state of {size} for each "
        made += "token" if data.hosts.tokens else "word"
    named = "; ".join(name for name in (data.network, data.site) if name)
    text = f"The network ({named}) {made}" if named else f"The network {made}"
    if not data.can_decode:
        return f"{text}. There is no decoder, so no output can be checked."
    text += ", and goes on from that to an output."
    if data.own_accuracy is None:
        return text
    of = f"a sample of {data.sampled:,}" if data.sampled else "the"
    return f"{text} It gets {percent(data.own_accuracy, 2)} of {of} test inputs right."


def setting(data: DataRecord) -> str:
    """Name the grammar and the sizes of the splits."""
    sizes = ", ".join(f"{size:,} {name}" for name, size in data.sizes.items())
    text = f"Grammar {data.task}; {sizes} inputs."
    if data.shared_inputs_left_out:
        shared = counted(data.shared_inputs_left_out, "input")
        text += f" The test leaves out {shared} that training has too."
    if data.sizes["test"] == 1 and not data.hosts:
        text += f" There is no R² on the test split, since {NO_VARIANCE}."
    return text


def stretches(example: Labelled) -> list[tuple[str, str]]:
    """Join the example's neighbouring words that have the same role, as (words, role)."""
    groups = groupby(zip(example.words, example.roles, strict=False), lambda pair: pair[1])
    return [(" ".join(word for word, _ in group), role) for role, group in groups]


def brief(summary: Summary) -> Table:
    """Tabulate the formula's main figures, beside those of the baselines and the true encoding."""
    audit = summary.audit
    fits = {row.name: row for row in summary.comparison}
    surgery = next((f for f in audit.swaps if f.swaps == summary.data.chain), None)
    schemes: dict[str, FitScores] = {"Formula": fits[FITTED_RULES]}
    notes = []
    if surgery:
        notes.append("A swap takes one word's vector out of a true encoding, and adds another's.")
    if summary.baseline != BAG:
        schemes["Hand-made"] = summary.baseline_row
        means = scheme_means(summary.baseline)
        notes.append(
            f"Hand-made is the best scheme that needs no search ({summary.baseline}). Its role is "
            f"{means[0].lower()}{means[1:]}."
        )
    schemes["No roles"] = fits[BAG]
    notes.append("No roles means a bag of words.")

    def row(name: str, cells: list[str], trials: TrialScores | None = None) -> dict[str, object]:
        ceiling = percent(trials.controls[TRUE_ENCODING].value) if trials else None
        named = dict(zip(schemes, cells, strict=True))
        return {"On the test inputs": name, **named, "True encoding": ceiling}

    rows = [row("Roles", [f"{fit.roles:,}" for fit in schemes.values()])]
    for trials, figure, how in (
        (audit.substitution, "substitution", "from the sum"),
        (surgery, "surgery", f"after {counted(summary.data.chain, 'swap')}"),
    ):
        if trials:
            outcome = "Right" if trials.measure == "accuracy" else "Network's own"
            scores = [percent(getattr(fit, figure)) for fit in schemes.values()]
            rows.append(row(f"{outcome} output {how} ({figure})", scores, trials))
    explained = ["–" if fit.r2 is None else f"{fit.r2:z.3f}" for fit in schemes.values()]
    rows.append(row("Variance explained (R²)", explained))
    kinds = dict.fromkeys([*schemes, "True encoding"], "count")
    return tabulate("brief", "", rows, " ".join(notes), kinds)
