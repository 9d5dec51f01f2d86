"""A map's program: its causal graph, and the tables of its test."""

from collections.abc import Iterator, Mapping

from matplotlib.figure import Figure

from ...render.tables import Table, tabulate
from ...render.terminal import paragraphs, table_text, wrap
from ...stats.intervals import Estimate
from ...support.wording import counted, listed, probability, quoted, visible
from ..program_figures import Figures, Node, ProgramSummary, ProgramTest
from ..results import MapResult
from .tables import with_interval

_HELD = 0.2  # The graph shows a site that holds this share of a variable.


def _similarity(found: Estimate) -> str:
    return f"{found.value:.2f} [{found.low:.2f}, {found.high:.2f}]"


def _table(
    name: str, title: str, heading: str, rows: Mapping[str, Figures], note: str = ""
) -> Table:
    cells = (
        {
            heading: key,
            "Trials": each.trials,
            "Similarity": _similarity(each.similarity),
            "Agreement": with_interval(each.agreement),
            "Recovered": with_interval(each.recovered),
        }
        for key, each in rows.items()
    )
    return tabulate(name, title, cells, note)


def program_tables(test: ProgramTest) -> list[Table]:
    note = (
        "An interchange gives sites of one layer, mostly used ones, the states of other prompts. "
        "Similarity is 1 less the Jensen-Shannon divergence from the patched model, in bits. "
        "Agreement is how often the likeliest answers are the same. Recovered is as for formulas, "
        "with the program's change in scores added to the model's own unpatched logits."
    )
    rows: dict[str, Figures] = {"The program": test.overall}
    rows |= {f"… on {sort}": each for sort, each in test.by_sort.items()}
    rows |= {f"Baseline: {name}": each for name, each in test.baselines.items()}
    by_layer = {str(layer): each for layer, each in sorted(test.by_layer.items())}
    by_term = "Only that term's vectors are set, at all the sites of a layer that hold it."
    return [
        _table("program", "The program, on fresh interchanges", "Predicted by", rows, note),
        _table("program-layers", "By layer", "Layer", by_layer),
        _table("program-variables", "By variable", "Term", test.by_variable, by_term),
    ]


def worst_cases(test: ProgramTest) -> Iterator[str]:
    for case in test.worst:
        patches = (f"{visible(at)} from {quoted(other)}" for _, at, other in case.patches)
        yield (
            f"{quoted(case.prompt)}, at layer {case.patches[0][0]} with {listed(patches)}. "
            f"The model says {quoted(case.model[0])} ({probability(case.model[1])}), and the "
            f"program {quoted(case.program[0])} ({probability(case.program[1])})."
        )


def program_notes(program: ProgramSummary, result: MapResult) -> str:
    texts = [f"Up to {result.settings.most_rules} rules were allowed."]
    if program.answers_share is not None:
        texts.append(
            f"The answers are the {counted(program.answers, 'likeliest token')}, which have "
            f"{probability(program.answers_share)} of the probability on average."
        )
    if program.unread:
        texts.append(f"The formulas also hold what no rule reads: {'; '.join(program.unread)}.")
    return " ".join(texts)


def _lanes(program: ProgramSummary, result: MapResult) -> list[tuple[str, Node, dict[int, float]]]:
    """List each position with each variable that it holds, and that one's share by layer."""
    lanes = []
    for position in result.survey.positions:
        for node in program.variables:
            shares = {layer: each.get(position, 0) for layer, each in node.sites.items()}
            if max(shares.values(), default=0) >= _HELD:
                lanes.append((position, node, shares))
    return lanes


def graph_figure(program: ProgramSummary, result: MapResult) -> Figure:
    """Draw a lane for each variable at each position. An arrow leads to where one first appears."""
    lanes = _lanes(program, result)
    layers = [joint.layer for joint in result.located]
    size = (max(7.0, 3.5 + 0.4 * len(layers)), 1.2 + 0.34 * len(lanes))
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    for row, (_, node, shares) in enumerate(lanes):
        held = [column for column, layer in enumerate(layers) if shares.get(layer, 0) >= _HELD]
        colour = "#D55E00" if node.is_rule else "#0072B2"
        for column, layer in enumerate(layers):
            axes.barh(row, 0.94, 0.6, column - 0.47, color=colour, alpha=shares.get(layer, 0) * 0.8)
        before = max(0, held[0] - 1)
        earlier = [(other.name, each.get(layers[before], 0)) for _, other, each in lanes]
        earlier[row] = ("", 0)
        is_moved = any(name == node.name and share >= _HELD for name, share in earlier)
        for name in [node.name] if is_moved else node.parents:
            strengths = [share if other == name else 0 for other, share in earlier]
            source = strengths.index(max(strengths))
            if held[0] and strengths[source] >= _HELD:
                arrow = {"arrowstyle": "->", "color": "#444444", "linewidth": 0.8}
                axes.annotate("", (held[0], row), (before, source), arrowprops=arrow)
    axes.set_xticks(range(len(layers)), [str(layer) for layer in layers])
    axes.set_yticks(range(len(lanes)), [f"{visible(at)}: {node.name}" for at, node, _ in lanes])
    axes.set(xlabel="Layer", xlim=(-0.6, len(layers) - 0.4), ylim=(len(lanes) - 0.4, -0.6))
    rules = " (blue) and rules' results (orange)" if any(lane[1].is_rule for lane in lanes) else ""
    axes.set_title(f"Variables{rules}, by position", size=10)
    axes.tick_params(length=0)
    return figure


def figures_text(test: ProgramTest) -> str:
    cases = (wrap(f"- {case}", indent="  ") for case in worst_cases(test))
    return paragraphs(
        *map(table_text, program_tables(test)), "\n".join(["The worst cases", *cases])
    )
